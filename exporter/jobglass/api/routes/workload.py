"""The chosen users' jobs, counted by cluster, day, flag, pending reason and exit reason.

Rows of ended jobs carry `from_ms` and `to_ms`: with those, `/jobs` lists what was counted.
"""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from jobglass.api.endpoint import Call, Page, endpoint, moment
from jobglass.api.filters import RowsQuery, ScopeQuery
from jobglass.api.memo import shared
from jobglass.api.workload import Workload, window_ms, workloads
from jobglass.errors import SourceError
from jobglass.history.results import Totals
from jobglass.insight.days import Day, day_of
from jobglass.model import NO_NAME, Flag, Job, Reason, State
from jobglass.model.times import DAY, HOUR

FIVE_MINUTES = 300
_FINAL = (State.COMPLETED, State.FAILED, State.CANCELLED)


def _sum(groups: list[Totals], field: str) -> Any:
    return sum(getattr(group, field) for group in groups)


class ClusterRow(Struct, kw_only=True):
    cluster: str
    # Null until the job list has been read.
    pending: int | None = None
    running: int | None = None
    suspended: int | None = None
    # In the last hour. These and the rest are null while history cannot be read.
    completed: int | None = None
    failed: int | None = None
    cancelled: int | None = None
    ended: int | None = None  # every attempt, so requeued ones too
    ended_5m: int | None = None
    ended_5m_per_hour: int | None = None
    from_ms: str
    from_5m_ms: str
    to_ms: str


def cluster_row(work: Workload) -> tuple[ClusterRow, str | None]:
    """The row, and why part of it is missing."""
    from_ms, to_ms = window_ms(work.now - HOUR, work.now)
    from_5m_ms, _ = window_ms(work.now - FIVE_MINUTES, work.now)
    row = ClusterRow(cluster=work.name, from_ms=from_ms, from_5m_ms=from_5m_ms, to_ms=to_ms)
    if work.listing.as_of is not None:
        live = Counter[State]()
        for group, count in work.counts():
            live[group.state] += count
        row.pending, row.running = live[State.PENDING], live[State.RUNNING]
        row.suspended = live[State.SUSPENDED]
    try:
        hour, lately = (work.ended(work.now - span, work.now) for span in (HOUR, FIVE_MINUTES))
    except SourceError as error:
        return row, str(error)
    row.completed, row.failed = _sum(hour, "completed"), _sum(hour, "failed")
    row.cancelled, row.ended = _sum(hour, "cancelled"), _sum(hour, "jobs")
    row.ended_5m = _sum(lately, "jobs")
    row.ended_5m_per_hour = _sum(lately, "jobs") * (HOUR // FIVE_MINUTES)
    return row, None


@endpoint("/workload/clusters")
def clusters(call: Call, query: ScopeQuery) -> Page[ClusterRow]:
    """For each cluster, active jobs and those that ended in the last hour and five minutes."""
    found = [cluster_row(work) for work in workloads(call, query)]
    return Page([row for row, _ in found], warning=next((why for _, why in found if why), None))


class DaysRow(Struct, kw_only=True):
    """Figures are null while history cannot be read, and yesterday's if it began later."""

    cluster: str
    zone: str
    today: str  # the date there
    today_completed: int | None = None
    today_failed: int | None = None
    today_cancelled: int | None = None
    today_turnaround_seconds: float | None = None  # the mean from submission to end, of those three
    today_from_ms: str
    today_to_ms: str
    yesterday_completed: int | None = None
    yesterday_failed: int | None = None
    yesterday_cancelled: int | None = None
    yesterday_turnaround_seconds: float | None = None
    yesterday_from_ms: str
    yesterday_to_ms: str


@endpoint("/workload/days")
def days(call: Call, query: ScopeQuery) -> Page[DaysRow]:
    """Jobs that ended today and yesterday, by each cluster's own calendar."""
    page = Page[DaysRow]([])
    for work in workloads(call, query):
        zone = work.cluster.settings.zone
        today, yesterday = day_of(work.now, zone), day_of(work.now, zone, 1)
        fields: dict[str, Any] = {}
        for name, day in (("today", today), ("yesterday", yesterday)):
            fields[f"{name}_from_ms"], fields[f"{name}_to_ms"] = window_ms(day.since, day.until)
        try:
            fields |= _day_figures(work, "today", today)
            if (call.site.history.oldest_end() or today.since) < today.since:
                fields |= _day_figures(work, "yesterday", yesterday)
        except SourceError as error:
            page.warning = str(error)
        where = str(zone or datetime.fromtimestamp(work.now).astimezone().tzname())
        page.rows.append(DaysRow(cluster=work.name, zone=where, today=str(today.date), **fields))
    return page


def _day_figures(work: Workload, name: str, day: Day) -> dict[str, float]:
    """A requeued attempt is not the end of its job, so it has no turnaround."""
    ended = [each for each in work.ended(day.since, day.until, "state") if each.state in _FINAL]
    figures = {f"{name}_{state}": _sum(ended, state) for state in _FINAL}
    if jobs := _sum(ended, "jobs"):
        figures[f"{name}_turnaround_seconds"] = _sum(ended, "turnaround_seconds") / jobs
    return figures


class FlagsRow(Struct, kw_only=True):
    idle: int = 0
    long: int = 0
    dependency: int = 0
    dependency_never: int = 0
    memory_under: int = 0
    memory_over: int = 0


@endpoint("/workload/flags")
def flags(call: Call, query: ScopeQuery) -> Page[FlagsRow]:
    """One row: the active jobs that have each flag."""
    found = Counter[Flag]()
    for work in workloads(call, query):
        for group, count in work.counts():
            found.update(dict.fromkeys(group.flags, count))
    return Page([FlagsRow(**{flag.value: count for flag, count in found.items()})])


class ReasonRow(Struct, kw_only=True):
    cluster: str
    queue: str
    reason: Reason
    jobs: int
    # Since they were submitted.
    mean_seconds: float
    longest_seconds: int
    oldest_submit_time: datetime | None


@endpoint("/workload/reasons")
def reasons(call: Call, query: RowsQuery) -> Page[ReasonRow]:
    """Pending jobs by queue and reason, the most first, with how long they have waited."""
    rows = [row for work in workloads(call, query) for row in _shared_reasons(work)]
    rows.sort(key=lambda row: (-row.jobs, row.cluster, row.queue, row.reason))
    return Page(rows[: query.limit], len(rows))


def _shared_reasons(work: Workload) -> list[ReasonRow]:
    return shared(work.listing, ("reasons", work.wanted, work.now), lambda: _reasons(work))


def _reasons(work: Workload) -> list[ReasonRow]:
    groups: defaultdict[tuple[str | None, Reason], list[Job]] = defaultdict(list)
    for job in work.active(replace(work.wanted, states=frozenset({State.PENDING}))):
        groups[job.queue, job.reason or Reason.OTHER].append(job)
    rows, now = [], int(work.site.clock())
    for (queue, reason), jobs in groups.items():
        count = sum(job.task_count for job in jobs)
        waited = sum(max(0, now - job.submit_time) * job.task_count for job in jobs)
        oldest = min(job.submit_time for job in jobs)
        row = ReasonRow(
            cluster=work.name,
            queue=queue or NO_NAME,
            reason=reason,
            jobs=count,
            mean_seconds=waited / max(1, count),
            longest_seconds=max(0, now - oldest),
            oldest_submit_time=moment(oldest),
        )
        rows.append(row)
    return rows


class ExitRow(FlagsRow, kw_only=True):
    """The flags count active jobs as well as ended ones."""

    cluster: str
    queue: str
    project: str
    ended: int = 0
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    # By exit reason. A requeued or cancelled attempt may have one too.
    error: int = 0
    timeout: int = 0
    out_of_memory: int = 0
    node_failure: int = 0
    preempted: int = 0
    signal: int = 0
    launch_failure: int = 0
    from_ms: str
    to_ms: str


@endpoint("/workload/exits")
def exits(call: Call, query: RowsQuery) -> Page[ExitRow]:
    """The last 24 hours by queue and project, the most failures first.

    While history cannot be read there are no rows, since a zero would be a guess.
    """
    try:
        rows = [row for work in workloads(call, query) for row in _exits(work)]
    except SourceError as error:
        return Page([], warning=str(error))
    rows.sort(key=lambda row: (-row.failed, -row.ended, row.cluster, row.queue, row.project))
    return Page(rows[: query.limit], len(rows))


def _exits(work: Workload) -> list[ExitRow]:
    since, until = work.minute - DAY, work.minute
    counts: defaultdict[tuple[str | None, str | None], Counter[str]] = defaultdict(Counter)
    for each in work.ended(since, until, "exit_reason"):
        count = counts[each.queue, each.project]
        count.update(
            ended=each.jobs, completed=each.completed, failed=each.failed, cancelled=each.cancelled
        )
        if each.exit_reason:
            count[each.exit_reason.value] += each.jobs
    for each in work.ended(since, until, "flag"):
        if each.flag:
            counts[each.queue, each.project][each.flag.value] += each.jobs
    for group, jobs in work.counts():
        for flag in group.flags:
            counts[group.queue, group.project][flag.value] += jobs
    from_ms, to_ms = window_ms(since, until)
    return [
        ExitRow(
            cluster=work.name,
            queue=queue or NO_NAME,
            project=project or NO_NAME,
            from_ms=from_ms,
            to_ms=to_ms,
            **count,
        )
        for (queue, project), count in counts.items()
    ]
