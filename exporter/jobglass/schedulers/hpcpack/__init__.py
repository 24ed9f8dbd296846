"""Microsoft HPC Pack 2016 and 2019, through the head node's REST API."""

from jobglass.schedulers.hpcpack.scheduler import HpcPack

__all__ = ["HpcPack"]
