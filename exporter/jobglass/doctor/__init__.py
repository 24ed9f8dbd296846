"""Checks the chain from the scheduler to Grafana, and says how to mend each break."""

from jobglass.doctor.chain import examine
from jobglass.doctor.findings import Finding, Level, Subject

__all__ = ["Finding", "Level", "Subject", "examine"]
