"""All that is known of one cluster at one moment. Scrapes and tables read only this."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, TypeVar, cast

from jobglass.model import ClusterInfo, Job, Licence, Node, Priority, Queue, Reason, Share, State

T = TypeVar("T")

MAX_REMEMBERED = 32


class Group(NamedTuple):
    user: str
    project: str | None
    queue: str | None
    state: State
    reason: Reason | None


class Listing:
    """One poll's jobs, with what is worked out from them. Readers change nothing here."""

    def __init__(self, jobs: Iterable[Job] = (), as_of: float | None = None) -> None:
        self.as_of = as_of
        self.by_attempt = {job.attempt: job for job in jobs}  # lately ended ones too
        active = [job for job in self.by_attempt.values() if job.end_time is None]
        # Two passes on plain keys are quicker than one on pairs.
        active.sort(key=attrgetter("attempt"), reverse=True)
        active.sort(key=attrgetter("submit_time"), reverse=True)
        self.active = tuple(active)
        self._remembered: dict[Hashable, object] = {}

    @cached_property
    def running(self) -> tuple[Job, ...]:
        running = State.RUNNING
        return tuple([job for job in self.active if job.state is running])

    @cached_property
    def counts(self) -> Mapping[Group, int]:
        """Active jobs, with array tasks counted."""
        counts: defaultdict[tuple[str, str | None, str | None, State, Reason | None], int]
        counts = defaultdict(int)
        for job in self.active:
            counts[job.user, job.project, job.queue, job.state, job.reason] += job.task_count
        return {Group(*key): count for key, count in counts.items()}

    def remember(self, key: Hashable, work: Callable[[], T]) -> T:
        """Does `work` once for this listing, however many viewers ask for it."""
        remembered = self._remembered
        if key not in remembered:
            if len(remembered) >= MAX_REMEMBERED:
                remembered = self._remembered = {}
            remembered[key] = work()
        return cast(T, remembered[key])


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot:
    cluster: str
    listing: Listing = field(default_factory=Listing)
    info: ClusterInfo = field(default_factory=ClusterInfo)
    nodes: tuple[Node, ...] = ()
    queues: tuple[Queue, ...] = ()
    priorities: tuple[Priority, ...] = ()
    shares: tuple[Share, ...] = ()
    scheduler_licences: tuple[Licence, ...] = ()
    server_licences: tuple[Licence, ...] = ()

    @property
    def as_of(self) -> float | None:
        """When the queue was last read; None until it has been."""
        return self.listing.as_of

    @property
    def jobs(self) -> tuple[Job, ...]:
        """Active jobs with their usage and flags, newest first."""
        return self.listing.active

    @property
    def licences(self) -> tuple[Licence, ...]:
        return self.scheduler_licences + self.server_licences

    @cached_property
    def node_by_name(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}
