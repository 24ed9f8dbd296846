"""Every cluster of one server, with their history: the one thing that the API and metrics read."""

import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from jobglass import process
from jobglass.collect import lookup
from jobglass.collect.agents import Agents
from jobglass.collect.cluster import Cluster
from jobglass.collect.recorder import Recorder
from jobglass.collect.selection import Selection
from jobglass.files import as_user
from jobglass.history import History, database_url
from jobglass.model import Job, JobFilter, Sort
from jobglass.schedulers.protocol import Context, Scheduler
from jobglass.schedulers.registry import make_scheduler
from jobglass.settings import Settings


class Site:
    def __init__(
        self,
        settings: Settings,
        data_dir: Path,
        *,
        clock: Callable[[], float] = time.time,
        make: Callable[[Context], Scheduler] = make_scheduler,
    ) -> None:
        self.settings, self.data_dir, self.clock = settings, data_dir, clock
        self.history = History(database_url(settings, data_dir))
        self.recorder = Recorder(settings, data_dir)
        self.agents = Agents(settings.agents)
        self.changed = threading.Event()  # set whenever a snapshot is replaced
        self.clusters: dict[str, Cluster] = {}
        for cluster in settings.clusters:
            rights = as_user(settings, cluster.name)
            context = Context(cluster, data_dir, as_user=rights, clock=clock)
            self.clusters[cluster.name] = Cluster(
                settings, context, make(context), self.recorder, self.changed.set
            )

    def start(self, patience: float = 3) -> None:
        """Waits a little for the first polls and the counters, so that no scrape lacks them."""
        self.recorder.start()
        pollers = [p for cluster in self.clusters.values() for p in cluster.pollers.values()]
        for poller in pollers:
            poller.start()
        deadline = time.monotonic() + patience
        for poller in pollers:
            poller.tried.wait(max(0, deadline - time.monotonic()))
        self.recorder.wait_for_counters(deadline)

    def stop(self) -> None:
        for cluster in self.clusters.values():
            for poller in cluster.pollers.values():
                poller.stop()
        self.recorder.stop()
        process.end_all()

    def poll(self) -> None:
        """Reads every source once, in this thread."""
        for cluster in self.clusters.values():
            for poller in cluster.pollers.values():
                poller.poll()

    def among(self, names: frozenset[str] | None) -> list[Cluster]:
        return [c for c in self.clusters.values() if names is None or c.name in names]

    def as_of(self, names: frozenset[str] | None = None) -> float | None:
        """The time of the oldest listing among these clusters."""
        times = (cluster.snapshot.as_of for cluster in self.among(names))
        return min((as_of for as_of in times if as_of is not None), default=None)

    def select(self, wanted: JobFilter) -> Selection:
        return Selection(wanted, self.among(wanted.clusters), self.recorder, self.history)

    def jobs(
        self, wanted: JobFilter, sort: Sort | None = None, limit: int = 500, offset: int = 0
    ) -> tuple[list[Job], int]:
        """One page of live and ended jobs, and how many match in all."""
        return self.select(wanted).page(sort, limit, offset)

    def stream(self, wanted: JobFilter, sort: Sort | None = None) -> Iterator[Job]:
        return self.select(wanted).stream(sort)

    def attempts(self, cluster: str, job_id: str) -> list[Job]:
        """Every attempt that had this id, newest first."""
        return lookup.attempts(self.clusters[cluster], self.recorder, self.history, job_id)

    def find(self, cluster: str, job_id: str, attempt: str | None = None) -> Job | None:
        """That attempt, or the newest. A bare array id gives one of the array's tasks."""
        return lookup.find(self.clusters[cluster], self.recorder, self.history, job_id, attempt)
