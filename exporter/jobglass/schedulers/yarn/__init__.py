"""Hadoop YARN, through the ResourceManager's REST API. DataFlow's jobs are watched this way."""

from jobglass.schedulers.yarn.scheduler import Yarn

__all__ = ["Yarn"]
