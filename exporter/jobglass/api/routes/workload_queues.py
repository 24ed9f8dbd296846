"""The chosen users' jobs beside everyone else's, and when they should be done."""

from collections import Counter, defaultdict
from datetime import datetime

from msgspec import Struct

from jobglass.api.endpoint import Call, Page, endpoint, moment
from jobglass.api.filters import RowsQuery, ScopeQuery
from jobglass.api.memo import shared
from jobglass.api.routes.workload import cluster_row
from jobglass.api.workload import Workload, window_ms, workloads
from jobglass.errors import SourceError
from jobglass.insight import words
from jobglass.insight.forecast import Lack, is_stuck, time_to_finish
from jobglass.insight.position import in_line, turn
from jobglass.model import NO_NAME, Job, State
from jobglass.model.times import HOUR

Key = tuple[str | None, str | None]  # queue and project

NO_HISTORY = "history is down"


class QueueRow(Struct, kw_only=True):
    """`others_` figures are for the whole queue, and null where there is no one else to show."""

    cluster: str
    queue: str
    project: str
    pending: int
    running: int
    suspended: int
    # The run ids of the first and the last of these jobs in line, and who goes before each.
    next_run_id: str | None = None
    last_run_id: str | None = None
    others_ahead_of_next: int | None = None
    others_ahead_of_last: int | None = None
    others_running: int | None = None
    others_suspended: int | None = None
    ended: int | None = None  # in the last hour, like the next
    others_ended: int | None = None
    usual_run_seconds: float | None = None  # the 70th percentile
    finish_seconds: float | None = None
    expected_finish: datetime | None = None
    stuck: int = 0  # held, or unable to start, and so not in the estimate
    note: str | None = None
    from_ms: str
    to_ms: str


@endpoint("/workload/queues")
def queues(call: Call, query: RowsQuery) -> Page[QueueRow]:
    """By queue and project, the most active jobs first. Without enough history, no estimate."""
    found = [_shared_rows(work) for work in workloads(call, query)]
    rows = [row for some, _ in found for row in some]
    rows.sort(key=lambda row: (-_active(row), row.cluster, row.queue, row.project))
    return Page(rows[: query.limit], len(rows), warning=next((w for _, w in found if w), None))


def _active(row: QueueRow) -> int:
    return row.pending + row.running + row.suspended


def _shared_rows(work: Workload) -> tuple[list[QueueRow], str | None]:
    return shared(work.listing, ("queues", work.wanted, work.now), lambda: _rows(work))


def _rows(work: Workload) -> tuple[list[QueueRow], str | None]:
    groups: defaultdict[Key, list[Job]] = defaultdict(list)
    for job in work.active():
        groups[job.queue, job.project].append(job)
    others = Counter[tuple[str | None, State]]()
    for group, count in work.listing.counts.items():
        if work.is_others(group):
            others[group.queue, group.state] += count
    rows = {key: _live_row(work, key, jobs, others) for key, jobs in groups.items()}
    try:
        mine, theirs = Counter[Key](), Counter[str | None]()
        for each in work.everyone_ended(work.now - HOUR, work.now):
            if work.is_chosen(each):
                mine[each.queue, each.project] += each.jobs
            elif work.is_others(each):
                theirs[each.queue] += each.jobs
        rows |= {key: _live_row(work, key, [], others) for key in mine.keys() - rows.keys()}
        for key, row in rows.items():
            row.ended, row.others_ended = mine[key], theirs[key[0]] if work.sees_others else None
            _estimate(work, row, key, groups[key])
    except SourceError as error:
        for row in rows.values():
            row.note = row.note or f"No estimate: {NO_HISTORY}"
        return list(rows.values()), str(error)
    return list(rows.values()), None


def _live_row(
    work: Workload, key: Key, jobs: list[Job], others: Counter[tuple[str | None, State]]
) -> QueueRow:
    queue, project = key
    count = Counter[State]()
    for job in jobs:
        count[job.state] += job.task_count
    from_ms, to_ms = window_ms(work.now - HOUR, work.now)
    row = QueueRow(
        cluster=work.name,
        queue=queue or NO_NAME,
        project=project or NO_NAME,
        pending=count[State.PENDING],
        running=count[State.RUNNING],
        suspended=count[State.SUSPENDED],
        stuck=sum(job.task_count for job in jobs if is_stuck(job)),
        from_ms=from_ms,
        to_ms=to_ms,
    )
    if not work.sees_others:
        return row
    row.others_running = others[queue, State.RUNNING]
    row.others_suspended = others[queue, State.SUSPENDED]
    if line := sorted(filter(in_line, jobs), key=turn):
        everyone, own = work.lines(queue), work.lines(queue, work.wanted.users)
        row.next_run_id, row.last_run_id = line[0].run_id, line[-1].run_id
        row.others_ahead_of_next, row.others_ahead_of_last = (
            max(0, everyone.ahead_of(job) - own.ahead_of(job)) for job in (line[0], line[-1])
        )
    return row


def _estimate(work: Workload, row: QueueRow, key: Key, jobs: list[Job]) -> None:
    pace = work.pace(*key)
    row.usual_run_seconds = pace.run_seconds
    if not jobs:
        return
    left = time_to_finish(jobs, work.lines(key[0]), pace, work.now)
    if isinstance(left, Lack):
        row.note = f"No estimate: {left}"
        return
    row.finish_seconds, row.expected_finish = round(left), moment(work.now + left)
    if row.stuck:
        row.note = f"Leaves out {row.stuck:,} that cannot start"


class SummaryRow(Struct, kw_only=True):
    pending: int | None
    running: int | None
    suspended: int | None
    completed: int | None  # in the last hour, like the next
    failed: int | None
    finish_seconds: float | None  # null unless every queue with a job that can start has one
    finish: str  # the same in words, or why there is none
    from_ms: str
    to_ms: str


@endpoint("/workload/summary")
def summary(call: Call, query: ScopeQuery) -> Page[SummaryRow]:
    """One row: the sums of `/workload/clusters`, and the latest estimate of `/workload/queues`."""
    works = workloads(call, query)
    if not works:
        return Page([])
    clusters = [cluster_row(work) for work in works]
    warning = next((why for _, why in clusters if why), None)

    def total(field: str) -> int | None:
        known = [count for row, _ in clusters if (count := getattr(row, field)) is not None]
        return sum(known) if known else None

    rows = [row for work in works for row in _shared_rows(work)[0]]
    moving = [row.finish_seconds for row in rows if _active(row) > row.stuck]
    seconds = max(filter(None, moving), default=0) if moving and None not in moving else None
    if works[0].wanted.users == frozenset():
        finish = "You are not a cluster user: choose one"
    elif seconds is not None:
        finish = f"In about {words.span(_rounded(seconds))}"
    elif moving:
        finish = f"No estimate: {NO_HISTORY if warning else 'too little history'}"
    elif any(map(_active, rows)):
        finish = f"No estimate: {Lack.STUCK}"
    else:
        finish = "No active jobs" if total("pending") is not None else "Not known"
    row = SummaryRow(
        pending=total("pending"),
        running=total("running"),
        suspended=total("suspended"),
        completed=total("completed"),
        failed=total("failed"),
        finish_seconds=seconds,
        finish=finish,
        from_ms=clusters[0][0].from_ms,
        to_ms=clusters[0][0].to_ms,
    )
    return Page([row], warning=warning)


def _rounded(seconds: float) -> float:
    """Up, and no finer than the estimate deserves."""
    step = HOUR if seconds > 3 * HOUR else 600 if seconds > 1800 else 60
    return max(step, seconds + -seconds % step)
