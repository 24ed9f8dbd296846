"""Sums by the hour, the day and six days, changed in the same transaction as the jobs."""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from jobglass.history.database import insert_many, upsert
from jobglass.history.records import key
from jobglass.history.schema import DIMENSIONS, SUMS, jobs, node_totals, totals
from jobglass.model import ExitReason, State

HOUR = 3600
DAY = 86400
SIX_DAYS = 6 * DAY  # a month is a few of these and a few days
SPANS = (SIX_DAYS, DAY, HOUR)


class Rollup(NamedTuple):
    number: int  # what its rows are stored under
    span: int
    dimensions: tuple[str, ...]


_OUTCOME = ("cluster", "queue", "state", "exit_reason", "flags")
_OWNER = ("cluster", "user", "project", "queue")
# A query reads those with the fewest dimensions that will do, so they come first.
ROLLUPS = (
    Rollup(1, HOUR, ("cluster", "queue")),
    Rollup(2, DAY, _OUTCOME),
    Rollup(3, HOUR, _OUTCOME),
    Rollup(4, SIX_DAYS, _OWNER),
    Rollup(5, DAY, _OWNER),
    Rollup(6, HOUR, _OWNER),
    Rollup(7, SIX_DAYS, DIMENSIONS),
    Rollup(8, DAY, DIMENSIONS),
    Rollup(9, HOUR, DIMENSIONS),
)

_NODE_FAULTS = (ExitReason.NODE_FAILURE, ExitReason.LAUNCH_FAILURE)


def constant(value: int | str) -> sa.ColumnElement[Any]:
    """One of our own values, written into the SQL so that planners can see it."""
    if isinstance(value, str):
        return sa.literal_column(f"'{value}'", sa.Text)
    return sa.literal_column(f"{value:d}", sa.BigInteger)


def _shares() -> dict[str, sa.ColumnElement[Any]]:
    """What one job adds to each sum. Null adds nothing."""
    job, one = jobs.c, constant(1)
    started = job.start_time.is_not(None)
    limited = started & (job.time_limit_seconds > constant(0)) & job.elapsed_seconds.is_not(None)
    ended_later = job.end_time > job.submit_time
    return {
        "records": one,
        "jobs": job.task_count,
        **{
            state: sa.case((job.state == constant(state), job.task_count))
            for state in ("completed", "failed", "cancelled", "requeued", "unknown")
        },
        "turnaround_seconds": sa.case(
            (ended_later, (job.end_time - job.submit_time) * job.task_count)
        ),
        "started": sa.case((started, one)),
        "wait_seconds": job.wait_seconds,
        "run_seconds": sa.case((started, job.elapsed_seconds)),
        "measured": sa.case((job.cpu_used.is_not(None), one)),
        "memory_used": job.peak_gib * job.elapsed_seconds,
        "memory_measured": sa.case(
            (job.peak_gib.is_not(None), job.memory_gib * job.elapsed_seconds)
        ),
        "memory_upper_bounds": sa.case((job.peak_is_upper_bound, one)),
        "limit_used": sa.case((limited, job.elapsed_seconds)),
        "limit_asked": sa.case((limited, job.time_limit_seconds)),
        "cpu_allocated": job.cpus * job.elapsed_seconds,
        "memory_allocated": job.memory_gib * job.elapsed_seconds,
        "gpu_allocated": job.gpus * job.elapsed_seconds,
        "node_allocated": job.node_count * job.elapsed_seconds,
        **{name: job[name] for name in ("cpu_used", "cpu_measured", "gpu_used", "gpu_measured")},
        **{name: job[name] for name in ("cpu_unused", "memory_unused", "gpu_unused")},
    }


JOB_SUMS: dict[str, sa.ColumnElement[Any]] = {
    name: sa.func.coalesce(sa.func.sum(share), constant(0)) for name, share in _shares().items()
}


def floor(time: sa.ColumnElement[int], span: int) -> sa.ColumnElement[int]:
    return time - time % constant(span)


# The rows that a change concerns: those named, or all of a cluster's above an id.
_NAMED = jobs.c.id.in_(sa.bindparam("ids", expanding=True))
_NEWER = (jobs.c.id > sa.bindparam("after")) & (jobs.c.cluster == sa.bindparam("of"))


@cache
def _statements(dialect: str, named: bool, sign: int) -> list[sa.Executable]:
    statements: list[sa.Executable] = []
    for number, span, dimensions in ROLLUPS:
        start = floor(jobs.c.end_time, span)
        shares = (
            sa.select(
                constant(number),
                start,
                *(jobs.c[name] if name in dimensions else constant("") for name in DIMENSIONS),
                *(JOB_SUMS[name] if sign > 0 else -JOB_SUMS[name] for name in SUMS),
            )
            .where(_NAMED if named else _NEWER)
            .group_by(start, *(jobs.c[name] for name in dimensions))
        )
        insert = upsert(dialect, totals).from_select(totals.c.keys(), shares)
        added = {name: totals.c[name] + insert.excluded[name] for name in SUMS}
        statements.append(
            insert.on_conflict_do_update(index_elements=totals.primary_key, set_=added)
        )
    return statements


def add_newer(connection: sa.Connection, cluster: str, after: int) -> None:
    """Adds the cluster's jobs whose id is above `after`."""
    _apply(connection, cluster, {"after": after, "of": cluster}, 1)


def add(connection: sa.Connection, cluster: str, ids: list[int]) -> None:
    _apply(connection, cluster, {"ids": ids}, 1)


def subtract(connection: sa.Connection, cluster: str, ids: list[int]) -> None:
    """Takes out jobs that are about to be deleted or replaced."""
    hours = _apply(connection, cluster, {"ids": ids}, -1)
    numbers = [rollup.number for rollup in ROLLUPS]
    starts = {hour - hour % span for hour in hours for span in SPANS}
    for table, kind, emptied in (
        (totals, totals.c.rollup.in_(numbers), totals.c.records == 0),
        (node_totals, node_totals.c.span.in_((DAY, HOUR)), node_totals.c.jobs == 0),
    ):
        where = kind, table.c.start.in_(starts), table.c.cluster == cluster, emptied
        connection.execute(table.delete().where(*where))


def _apply(connection: sa.Connection, cluster: str, which: dict[str, Any], sign: int) -> set[int]:
    """Returns the hours that it touched."""
    named = "ids" in which
    for statement in _statements(connection.dialect.name, named, sign):
        connection.execute(statement, which)

    columns = floor(jobs.c.end_time, HOUR), jobs.c.hosts, jobs.c.state, jobs.c.exit_reason
    ends = connection.execute(sa.select(*columns).where(_NAMED if named else _NEWER), which).all()
    ended, failed, faults = (Counter[tuple[int, int, str]]() for _ in range(3))
    for hour, hosts, state, exit_reason in ends:
        nodes = set(map(key, hosts[1:-1].split(","))) if hosts else ()
        places = [(span, hour - hour % span, node) for span in (DAY, HOUR) for node in nodes]
        ended.update(places)
        if state == State.FAILED:
            failed.update(places)
        if exit_reason in _NODE_FAULTS:
            faults.update(places)
    insert_many(
        connection,
        node_totals,
        node_totals.c.keys(),
        [
            (
                cluster,
                *place,
                sign * count,
                sign * failed.get(place, 0),
                sign * faults.get(place, 0),
            )
            for place, count in ended.items()
        ],
        "ON CONFLICT (cluster, span, start, node) DO UPDATE SET "
        + ", ".join(
            f"{name} = node_totals.{name} + excluded.{name}"
            for name in ("jobs", "failed", "node_failures")
        ),
    )
    return {end[0] for end in ends}
