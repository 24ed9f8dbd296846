"""What many tests share."""

from tests.support.basics import NOW, free_port, make_job, need, need_root, samples, wait_for
from tests.support.fakes import TOKEN, FakeScheduler, make_site
from tests.support.servers import Prometheus, Server

__all__ = [
    "NOW",
    "TOKEN",
    "FakeScheduler",
    "Prometheus",
    "Server",
    "free_port",
    "make_job",
    "make_site",
    "need",
    "need_root",
    "samples",
    "wait_for",
]
