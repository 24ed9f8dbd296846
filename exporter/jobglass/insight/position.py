"""Places in the queue. A pending range counts as all the array tasks that it stands for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import inf
from typing import NamedTuple

from jobglass.model import Job, Reason, State

# These would not start even on an empty cluster, so they are in nobody's way.
_SET_ASIDE = frozenset(
    {
        Reason.HELD,
        Reason.DEPENDENCY,
        Reason.DEPENDENCY_NEVER,
        Reason.BEGIN_TIME,
        Reason.LIMIT,
        Reason.NOT_SUBMITTED,
        Reason.ERROR,
    }
)


class Place(NamedTuple):
    ahead: int  # tasks that go first
    own_ahead: int  # those of them that belong to the same user
    total: int  # tasks in line, this job's included


def in_line(job: Job) -> bool:
    """Whether the job competes for resources now."""
    return job.state is State.PENDING and job.reason not in _SET_ASIDE


def turn(job: Job) -> tuple[float, float, int, int, str]:
    """Sorts jobs into the order in which the scheduler considers them."""
    order = inf if job.dispatch_order is None else job.dispatch_order
    # The id's length comes first, so that 9 sorts before 10.
    return order, -(job.priority or 0), job.submit_time, len(job.run_id), job.run_id


def place_of(job: Job, jobs: Iterable[Job]) -> Place | None:
    """One job's place among its cluster's jobs, in one pass. None if it is not in line."""
    if not in_line(job):
        return None
    mine, queue = turn(job), job.queue
    ahead = own = total = 0
    for other in jobs:
        if (other.queue == queue or queue in other.other_queues) and in_line(other):
            total += other.task_count
            if turn(other) < mine:
                ahead += other.task_count
                own += other.task_count if other.user == job.user else 0
    return Place(ahead, own, total)


def jobs_ahead(name: str, jobs: Sequence[Job]) -> list[Job]:
    """The jobs that `Place.ahead` counts, for the one that has this job_id or run_id."""
    named = (job for job in jobs if name in (job.job_id, job.run_id) and in_line(job))
    if (last := max(named, key=turn, default=None)) is None:
        return []
    mine, queue = turn(last), last.queue
    return [
        job
        for job in jobs
        if (job.queue == queue or queue in job.other_queues) and in_line(job) and turn(job) < mine
    ]


class _Line:
    def __init__(self, jobs: list[Job]) -> None:
        # Priorities drift in place, so the keys are taken once.
        turns = sorted((turn(job), job.task_count) for job in jobs)
        self._turns = [key for key, _ in turns]
        self._before = [0, *accumulate(count for _, count in turns)]
        self.total = self._before[-1]

    def ahead_of(self, job: Job) -> int:
        return self._before[bisect_left(self._turns, turn(job))]


class Lines:
    """The lines of one cluster, for looking up many places. Each is sorted on first use."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._waiting: defaultdict[str | None, list[Job]] = defaultdict(list)
        self._lines: dict[str | None, _Line] = {}
        for job in filter(in_line, jobs):
            for queue in (job.queue, *job.other_queues):
                self._waiting[queue].append(job)

    def ahead_of(self, job: Job) -> int:
        """Tasks in line that go before this job, which need not be one of these lines' own."""
        return self._line(job.queue).ahead_of(job)

    def length(self, queue: str | None) -> int:
        return self._line(queue).total

    def _line(self, queue: str | None) -> _Line:
        if queue not in self._lines:
            self._lines[queue] = _Line(self._waiting.get(queue, []))
        return self._lines[queue]
