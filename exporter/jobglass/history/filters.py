"""A JobFilter and a Sort, as SQL."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.expression import UnaryExpression
from sqlalchemy.sql.operators import custom_op

from jobglass.history.database import Query, is_sqlite
from jobglass.history.records import MAX_NUMBER, clean, key
from jobglass.history.rollups import constant
from jobglass.history.schema import jobs
from jobglass.model import ENDED_STATES, NO_NAME, JobFilter, Sort, State

Condition = sa.ColumnElement[bool]

NEWEST_FIRST = Sort("end_time", descending=True)
RATIOS = {
    "cpu": jobs.c.cpu_used / jobs.c.cpu_measured,
    "memory": jobs.c.peak_gib / jobs.c.memory_gib,
    "gpu": jobs.c.gpu_used / jobs.c.gpu_measured,
    "time_limit": sa.case(
        (
            jobs.c.start_time.is_not(None) & (jobs.c.time_limit_seconds > 0),
            jobs.c.elapsed_seconds / jobs.c.time_limit_seconds,
        )
    ),
}

_SORTED_BY: dict[str, tuple[sa.ColumnElement[Any], ...]] = {
    "cpu_efficiency": (RATIOS["cpu"],),
    "memory_efficiency": (RATIOS["memory"],),
    "memory_bytes": (jobs.c.memory_gib,),
    "job_id": (sa.func.length(jobs.c.job_id), jobs.c.job_id),
    "project": (sa.func.nullif(jobs.c.project, ""),),
    "queue": (sa.func.nullif(jobs.c.queue, ""),),
}
_STORED_STATES = ENDED_STATES | {State.UNKNOWN}
# The likeliest to narrow a search come first.
_INDEXED = ("array_id", "user", "exit_reason", "project", "state", "flags", "queue")


def ordering(sort: Sort | None) -> list[sa.ColumnElement[Any]]:
    sort = sort or NEWEST_FIRST
    columns = (*(_SORTED_BY.get(sort.key) or [jobs.c[sort.key]]), jobs.c.cluster, jobs.c.attempt)
    return [
        # Saying it of a column that has no nulls would keep PostgreSQL off its index.
        order.nulls_last() if getattr(column, "nullable", True) else order
        for column in columns
        for order in [column.desc() if sort.descending else column.asc()]
    ]


def wanted(selection: JobFilter) -> dict[str, frozenset[str]]:
    """The columns that the filter narrows to a set of values."""
    every_state = selection.states is not None and selection.states >= _STORED_STATES
    sets = {
        "cluster": selection.clusters,
        "user": selection.users,
        "project": selection.projects,
        "queue": selection.queues,
        "state": None if every_state else selection.states,
        "exit_reason": selection.exit_reasons,
        "flags": selection.flags,
        "reason": selection.reasons,
        "array_id": None if selection.array_id is None else {selection.array_id},
    }
    return {
        name: frozenset(_stored(name, str(value)) for value in values if value)
        for name, values in sets.items()
        if values is not None
    }


def _stored(column: str, value: str) -> str:
    return "" if value == NO_NAME and column in ("project", "queue") else key(value)


def columns_read(selection: JobFilter) -> set[str]:
    """The columns that the filter needs, besides the time."""
    return {
        *wanted(selection),
        *(("user", "project") if selection.visible_to else ()),
        *(("user",) if selection.not_users else ()),
        *(("search",) if selection.text else ()),
        *(("hosts",) if selection.node is not None else ()),
    }


def unindexed(connection: sa.Connection, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """SQLite keeps no statistics here, so we choose its index, by ruling out the others."""
    if not is_sqlite(connection):
        return column
    return UnaryExpression(column, operator=custom_op("+"), type_=column.type)


def _contains(connection: sa.Connection, column: sa.ColumnElement[str], text: str) -> Condition:
    find = sa.func.instr if is_sqlite(connection) else sa.func.strpos
    return find(column, clean(text)) > 0


def matching(
    connection: sa.Connection, selection: JobFilter, table: sa.Table, index: str | None = None
) -> list[Condition]:
    """All of the filter but its time range. Only the column `index` may be looked up by index."""

    def column(name: str) -> sa.ColumnElement[Any]:
        usable = table is not jobs or name == index
        return table.c[name] if usable else unindexed(connection, table.c[name])

    found: list[Condition] = []
    for name, values in wanted(selection).items():
        if name == "flags":
            listed = constant(",") + table.c.flags + constant(",")
            each = (_contains(connection, listed, f",{flag},") for flag in sorted(values))
            found.append(sa.or_(sa.false(), *each))
        else:
            found.append(column(name).in_(sorted(values)))
        # A sparse index is used only by a query that repeats its condition.
        if name == index and name in ("state", "exit_reason", "flags"):
            found.append(table.c[name] != constant("completed" if name == "state" else ""))
    if selection.visible_to:
        user, projects = selection.visible_to
        own = column("user") == key(user) if user else sa.false()
        led = sorted(key(project) for project in projects if project)
        if led:
            project = table.c.project if index == "user" else column("project")
            own |= project.in_(led)
        found.append(own)
    if selection.not_users:
        found.append(column("user").not_in(sorted(map(key, selection.not_users))))
    if selection.ahead_of is not None:  # no ended job is in line
        found.append(sa.false())
    if selection.node is not None:
        one = _contains(connection, table.c.hosts, f",{selection.node},")
        found.append(sa.false() if "," in selection.node else one)
    if selection.text:  # first, since it rules out the most
        found.insert(0, _contains(connection, table.c.search, selection.text.casefold()))
    return found


def best_index(selection: JobFilter) -> str | None:
    narrowed = wanted(selection)
    if State.COMPLETED in narrowed.get("state", ()):
        del narrowed["state"]
    if selection.visible_to:
        narrowed["user"] = frozenset()
    return next((name for name in _INDEXED if name in narrowed), None)


def _storable(time: int) -> int:
    return max(0, min(time, MAX_NUMBER))


def between(time: sa.ColumnElement[int], since: int | None, until: int | None) -> list[Condition]:
    return [
        *([] if since is None else [time >= _storable(since)]),
        *([] if until is None else [time < _storable(until)]),
    ]


def matching_ids(connection: sa.Connection, selection: JobFilter) -> Query:
    index = best_index(selection)
    query = sa.select(jobs.c.id).where(
        *matching(connection, selection, jobs, index),
        *between(jobs.c.end_time, selection.since, selection.until),
    )
    return query.with_hint(jobs, "INDEXED BY jobs_flags", "sqlite") if index == "flags" else query


def stored_times(connection: sa.Connection) -> range:
    """From the oldest end in history to the newest."""
    ends = (sa.select(end(jobs.c.end_time)).scalar_subquery() for end in (sa.func.min, sa.func.max))
    oldest, newest = connection.execute(sa.select(*ends)).one()
    return range(0) if oldest is None else range(oldest, newest + 1)


def narrowed_to(times: range, selection: JobFilter) -> range:
    since, until = selection.since, selection.until
    return range(
        times.start if since is None else max(times.start, since),
        times.stop if until is None else min(times.stop, until),
    )
