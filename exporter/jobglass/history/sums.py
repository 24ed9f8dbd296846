"""Exact sums over any time range: whole days and hours from roll-ups, the edges from jobs."""

from collections.abc import Iterator, Sequence
from operator import add
from typing import Any

import msgspec
import sqlalchemy as sa

from jobglass.history.database import fetch
from jobglass.history.filters import (
    best_index,
    between,
    columns_read,
    matching,
    narrowed_to,
    stored_times,
)
from jobglass.history.results import NodeOutcome, Totals
from jobglass.history.rollups import DAY, HOUR, JOB_SUMS, ROLLUPS, SIX_DAYS, constant, floor
from jobglass.history.schema import SUMS, jobs, node_totals, totals
from jobglass.model import JobFilter

_ROLLUP_SUMS: dict[str, sa.ColumnElement[Any]] = {
    name: sa.func.sum(totals.c[name]) for name in SUMS
}

_MOST_SEEKS = 1000
_END_OF_TIME = DAY << 30


def pieces(since: int, until: int, spans: Sequence[int]) -> Iterator[tuple[int | None, int, int]]:
    """Covers a range with the longest spans that fit. A span of None stands for single jobs."""
    if since >= until:
        return
    if not spans:
        yield None, since, until
        return
    span, *shorter = spans
    first, last = since + -since % span, until - until % span
    if first >= last:
        yield from pieces(since, until, shorter)
    else:
        yield from pieces(since, first, shorter)
        yield span, first, last
        yield from pieces(last, until, shorter)


def _widened(stored: range, wanted: range) -> tuple[int, int]:
    """Where no job lies beyond an edge, as when a range ends now, the edge need not be ragged."""
    since, until = wanted.start, wanted.stop
    return (
        since - since % SIX_DAYS if since == stored.start else since,
        until + -until % SIX_DAYS if until == stored.stop else until,
    )


def _rollups_for(columns: set[str], bucket: int | None) -> dict[int, int]:
    """The number of the roll-up to read, for each span that can be used."""
    usable = [
        rollup
        for rollup in ROLLUPS
        if columns.issubset(rollup.dimensions) and not (bucket and bucket % rollup.span)
    ]
    by_owner = not columns.isdisjoint(("user", "project"))
    return {r.span: r.number for r in reversed(usable) if by_owner or "user" not in r.dimensions}


def _sum(column: sa.ColumnElement[Any], kind: sa.types.TypeEngine[Any]) -> sa.ColumnElement[Any]:
    """Cast, since PostgreSQL adds whole numbers up to a decimal."""
    return sa.cast(sa.func.sum(column), kind).label(column.name)


def grouped(
    connection: sa.Connection,
    selection: JobFilter,
    by: Sequence[str] = (),
    bucket: int | None = None,
    sums: Sequence[str] = SUMS,
) -> Sequence[Any]:
    """Rows of the bucket's start if there is one, the columns `by`, and the `sums`."""
    numbers = _rollups_for(columns_read(selection).union(by), bucket)
    stored = stored_times(connection)
    if not (times := narrowed_to(stored, selection)):
        return []
    parts = []
    for span, since, until in pieces(*_widened(stored, times), sorted(numbers, reverse=True)):
        if span is None:
            table, time, summed = jobs, jobs.c.end_time, JOB_SUMS
            where = matching(connection, selection, jobs, best_index(selection))
        else:
            table, time, summed = totals, totals.c.start, _ROLLUP_SUMS
            where = [totals.c.rollup == constant(numbers[span])]
            where += matching(connection, selection, totals)
            # Naming each start lets the key be followed further, to the cluster and the user.
            if selection.users and len(starts := range(since, until, span)) <= _MOST_SEEKS:
                where.append(time.in_(starts))
        keys = [*([floor(time, bucket)] if bucket else []), *(table.c[name] for name in by)]
        columns = [*keys, *(summed[name] for name in sums)]
        parts.append(
            sa.select(*(column.label(f"c{place}") for place, column in enumerate(columns)))
            .select_from(table)
            .where(*where, *between(time, since, until))
            .group_by(*keys)
        )
    every = list(sa.union_all(*parts).subquery().c)
    groups, values = every[: -len(sums)], every[-len(sums) :]
    query = sa.select(*groups, *(_sum(column, sa.Double()) for column in values))
    return fetch(connection, query.group_by(*groups).having(sa.func.sum(values[0]) > 0))


def count(connection: sa.Connection, selection: JobFilter) -> int:
    return sum(int(row[0]) for row in grouped(connection, selection, sums=["records"]))


def read_totals(
    connection: sa.Connection, selection: JobFilter, by: Sequence[str], bucket: int | None
) -> list[Totals]:
    columns = ["flags" if name == "flag" else name for name in by]
    names = [*(["time"] if bucket else []), *by]
    groups = {
        tuple(row[: len(names)]): row[len(names) :]
        for row in grouped(connection, selection, columns, bucket)
    }
    if "flag" in names:
        groups = _by_single_flag(groups, names.index("flag"))
    rows = [
        dict(zip([*names, *SUMS], [*(None if v == "" else v for v in group), *sums], strict=True))
        for group, sums in sorted(groups.items())
    ]
    return msgspec.convert(rows, list[Totals], strict=False)


def _by_single_flag(groups: dict[tuple[Any, ...], Any], place: int) -> dict[tuple[Any, ...], Any]:
    split: dict[tuple[Any, ...], Any] = {}
    for group, sums in groups.items():
        for flag in group[place].split(","):
            single = (*group[:place], flag, *group[place + 1 :])
            split[single] = list(map(add, split[single], sums)) if single in split else sums
    return split


def read_node_outcomes(connection: sa.Connection, cluster: str, since: int) -> list[NodeOutcome]:
    table = node_totals.c
    counts = table.jobs, table.failed, table.node_failures
    parts = [
        sa.select(table.node, *counts).where(
            table.cluster == cluster, table.span == span, *between(table.start, first, last)
        )
        for span, first, last in pieces(since - since % HOUR, _END_OF_TIME, (DAY, HOUR))
    ]
    node, *values = sa.union_all(*parts).subquery().c
    query = sa.select(node, *(_sum(column, sa.BigInteger()) for column in values))
    return sorted(NodeOutcome(*row) for row in fetch(connection, query.group_by(node)))
