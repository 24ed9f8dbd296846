"""IBM Spectrum LSF 10.1."""

from jobglass.schedulers.lsf.scheduler import Lsf

__all__ = ["Lsf"]
