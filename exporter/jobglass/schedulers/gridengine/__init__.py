"""Grid Engine and its descendants: Son of Grid Engine, Univa and Open Cluster Scheduler."""

from jobglass.schedulers.gridengine.scheduler import GridEngine

__all__ = ["GridEngine"]
