"""A cluster that is a pure function of its seed, name, size and the time. See docs/demo.md."""

from jobglass.schedulers.simulated.scheduler import Simulated
from jobglass.schedulers.simulated.setup import Setup

__all__ = ["Setup", "Simulated"]
