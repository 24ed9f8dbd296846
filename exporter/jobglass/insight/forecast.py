"""When a set of jobs in one queue should be done. docs/workload.md has the method's errors."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from jobglass.insight.position import Lines, in_line, turn
from jobglass.model import Job, Reason, State

RUN_PERCENTILE = 0.7
RUN_HISTORY_SECONDS = 7 * 86400
MIN_RUNS = 10  # behind a usual run time, or a throughput
RATE_WINDOWS = (3600, 86400)  # the shortest that holds enough runs is used
_OVERDUE_SHARE = 0.2  # of its run so far: the least that a running job is still given

# These wait for a person, so no history says when they will start.
_STUCK = frozenset({Reason.HELD, Reason.DEPENDENCY_NEVER, Reason.NOT_SUBMITTED, Reason.ERROR})


class Lack(StrEnum):
    """Why there is no estimate."""

    RUNS = "too few runs"
    THROUGHPUT = "too little throughput"
    STUCK = "none can start"


class Pace(NamedTuple):
    """What history says. None where it holds too little."""

    run_seconds: float | None  # the 70th percentile for jobs like these
    ends_per_second: float | None  # of everyone's runs in the queue


def is_stuck(job: Job) -> bool:
    return job.state is State.PENDING and job.reason in _STUCK


def throughput(runs: Sequence[int]) -> float | None:
    """Ends per second, from the runs that ended within each of RATE_WINDOWS."""
    rates = (n / window for n, window in zip(runs, RATE_WINDOWS, strict=True) if n >= MIN_RUNS)
    return next(rates, None)


def time_to_finish(jobs: Sequence[Job], lines: Lines, pace: Pace, now: float) -> float | Lack:
    """Seconds until the last of these active jobs ends, leaving out those that are stuck."""
    jobs = [job for job in jobs if not is_stuck(job)]
    if not jobs:
        return Lack.STUCK
    if (usual := pace.run_seconds) is None:
        return Lack.RUNS
    waiting = [job for job in jobs if job.state is State.PENDING]
    started = [job for job in jobs if job.state is not State.PENDING]
    running_for = max((_time_left(job, usual) for job in started), default=0.0)
    if not waiting:
        return running_for
    if not pace.ends_per_second:
        return Lack.THROUGHPUT
    wait = max(
        _starts_needed(waiting, lines) / pace.ends_per_second,
        _rounds_under_quota(waiting, len(started)) * usual,
        *((job.eligible_time or now) - now for job in waiting),
    )
    return max(running_for, wait + max(_time_left(job, usual) for job in waiting))


def _time_left(job: Job, usual: float) -> float:
    elapsed = 0 if job.state is State.PENDING else job.elapsed_seconds or 0
    left = max(usual - elapsed, _OVERDUE_SHARE * elapsed)
    return min(left, max(0, job.time_limit_seconds - elapsed)) if job.time_limit_seconds else left


def _starts_needed(waiting: Sequence[Job], lines: Lines) -> int:
    """Each job that ends makes room for one. Jobs that are not yet in line join its back."""
    if later := sum(job.task_count for job in waiting if not in_line(job)):
        return lines.length(waiting[0].queue) + later
    last = max(waiting, key=turn)
    return lines.ahead_of(last) + last.task_count


def _rounds_under_quota(waiting: Sequence[Job], running: int) -> float:
    """Under a quota, only the end of one of these jobs lets the next start."""
    limited = sum(job.task_count for job in waiting if job.reason is Reason.LIMIT)
    return limited / running if running else 0
