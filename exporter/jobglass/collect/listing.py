"""One poll's jobs. Each listing is made from the last, at a cost that follows what changed."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, TypeVar, cast

from jobglass.model import Flag, Job, Reason, State

T = TypeVar("T")

MAX_REMEMBERED = 32


class Group(NamedTuple):
    user: str
    project: str | None
    queue: str | None
    state: State
    reason: Reason | None
    flags: tuple[Flag, ...]


_share = attrgetter(*Group._fields, "task_count", "end_time")


class Listing:
    """Readers change nothing here."""

    def __init__(self) -> None:
        self.as_of: float | None = None
        self.by_attempt: dict[str, Job] = {}  # lately ended jobs too
        self.counts: dict[Group, int] = {}  # active jobs, with array tasks counted
        self._running: dict[str, Job] = {}
        self._remembered: dict[Hashable, object] = {}

    def after(self, changed: Iterable[Job], gone: Iterable[str], as_of: float | None) -> "Listing":
        """The next listing: these jobs are new or different, and these attempts have left."""
        new = Listing()
        new.as_of, new.counts = as_of, self.counts.copy()
        jobs = new.by_attempt = self.by_attempt.copy()
        running = new._running = self._running.copy()
        for attempt in gone:
            running.pop(attempt, None)
            new._count(jobs.pop(attempt, None), -1)
        for job in changed:
            if (old := jobs.get(job.attempt)) is job:
                continue
            jobs[job.attempt] = job
            if job.state is State.RUNNING:
                running[job.attempt] = job
            elif old:
                running.pop(job.attempt, None)
            if old is None or _share(old) != _share(job):
                new._count(old, -1)
                new._count(job, 1)
        return new

    def _count(self, job: Job | None, sign: int) -> None:
        if job and job.end_time is None:
            group = Group(job.user, job.project, job.queue, job.state, job.reason, job.flags)
            if count := self.counts.get(group, 0) + sign * job.task_count:
                self.counts[group] = count
            else:
                self.counts.pop(group, None)

    @cached_property
    def active(self) -> tuple[Job, ...]:
        """Newest first. Scrapes do without this, so it waits for the first table."""
        active = [job for job in self.by_attempt.values() if job.end_time is None]
        # Two passes on plain keys are quicker than one on pairs.
        active.sort(key=attrgetter("attempt"), reverse=True)
        active.sort(key=attrgetter("submit_time"), reverse=True)
        return tuple(active)

    @cached_property
    def running(self) -> tuple[Job, ...]:
        return tuple(self._running.values())

    def remember(self, key: Hashable, work: Callable[[], T]) -> T:
        """Does `work` once for this listing, however many viewers ask for it."""
        remembered = self._remembered
        if key not in remembered:
            if len(remembered) >= MAX_REMEMBERED:
                remembered = self._remembered = {}
            remembered[key] = work()
        return cast(T, remembered[key])
