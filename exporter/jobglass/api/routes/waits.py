"""How long jobs wait: from when one could start, so without time on hold, until it did."""

from collections import Counter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from jobglass.api.endpoint import Call, Page, endpoint
from jobglass.api.filters import RowsQuery, ScopeQuery
from jobglass.api.memo import shared
from jobglass.api.routes.workload_graphs import (
    MAX_QUEUES,
    QueueValueRow,
    at,
    buckets_of,
    frame_of,
    queue_name,
)
from jobglass.api.workload import workloads
from jobglass.errors import SourceError
from jobglass.history.results import Percentiles
from jobglass.model import NO_NAME, State


class WaitSummaryRow(Struct, kw_only=True):
    pending: int = 0  # now
    # Of the jobs that ran and ended in the range. Null if none did, or history cannot be read.
    jobs: int | None = None
    median_seconds: float | None = None
    p95_seconds: float | None = None


class WaitRow(WaitSummaryRow, kw_only=True):
    cluster: str
    queue: str


def _pending(call: Call, query: ScopeQuery) -> Counter[tuple[str, str | None]]:
    found = Counter[tuple[str, str | None]]()
    for work in workloads(call, query):
        for group, count in work.counts():
            if group.state is State.PENDING:
                found[work.name, group.queue] += count
    return found


def _percentiles(
    call: Call, query: ScopeQuery, *by: str
) -> tuple[dict[tuple[Any, ...], Percentiles], str | None]:
    frame, read = frame_of(call, query), call.site.history.percentiles
    wanted = replace(frame.wanted, until=frame.until + 60)
    try:
        return shared(
            call.site, ("waits", wanted, by, frame.minute), lambda: read(wanted, "wait", by)
        ), None
    except SourceError as error:
        return {}, str(error)


@endpoint("/scheduling/summary")
def summary(call: Call, query: ScopeQuery) -> Page[WaitSummaryRow]:
    """One row: `/scheduling/waits` for all the chosen queues together."""
    row = WaitSummaryRow(pending=_pending(call, query).total())
    found, warning = _percentiles(call, query)
    if overall := found.get(()):
        row.jobs, (row.median_seconds, row.p95_seconds) = overall
    return Page([row], warning=warning)


@endpoint("/scheduling/waits")
def waits(call: Call, query: RowsQuery) -> Page[WaitRow]:
    """Waits by queue, the longest first. Past 20,000 jobs the figures come from a sample."""
    pending, (found, warning) = _pending(call, query), _percentiles(call, query, "cluster", "queue")
    rows = []
    for cluster, queue in pending.keys() | found.keys():
        row = WaitRow(cluster=cluster, queue=queue or NO_NAME, pending=pending[cluster, queue])
        if waited := found.get((cluster, queue)):
            row.jobs, (row.median_seconds, row.p95_seconds) = waited
        rows.append(row)
    rows.sort(key=lambda row: (-(row.p95_seconds or 0), row.cluster, row.queue))
    return Page(rows[: query.limit], len(rows), warning=warning)


@endpoint("/scheduling/waits/trend")
def wait_trend(call: Call, query: ScopeQuery) -> Page[QueueValueRow]:
    """The mean wait in seconds of the jobs that ended in each period, for the busiest queues."""
    frame = frame_of(call, query)
    starts, wanted = buckets_of(frame)
    try:
        found = shared(
            call.site,
            ("wait trend", wanted, starts, frame.minute),
            lambda: call.site.history.totals(wanted, ("cluster", "queue"), starts.step),
        )
    except SourceError as error:
        return Page([], warning=str(error))
    found = [each for each in found if each.time in starts]
    runs = Counter[tuple[str | None, str | None]]()
    for each in found:
        runs[each.cluster, each.queue] += each.started
    busiest = dict(runs.most_common(MAX_QUEUES))
    return Page(
        [
            QueueValueRow(
                at(min(each.time + starts.step, frame.until)),
                queue_name(frame, each.cluster, each.queue),
                each.wait_seconds / each.started,
            )
            for each in found
            if each.time is not None and each.started and (each.cluster, each.queue) in busiest
        ]
    )
