"""Slurm 22.05 to 26.05, through its commands' text output."""

from jobglass.schedulers.slurm.scheduler import Slurm

__all__ = ["Slurm"]
