"""Exact sums over any time range: whole days and hours from roll-ups, the edges from jobs."""

from collections.abc import Iterator, Sequence
from operator import add
from typing import Any

import msgspec
import sqlalchemy as sa

from jobglass.history.database import fetch
from jobglass.history.filters import best_index, between, columns_read, matching
from jobglass.history.results import NodeOutcome, Totals
from jobglass.history.rollups import DAY, HOUR, JOB_SUMS, ROLLUPS, constant, floor
from jobglass.history.schema import SUMS, jobs, node_totals, totals
from jobglass.model import JobFilter

_ROLLUP_SUMS: dict[str, sa.ColumnElement[Any]] = {
    name: sa.func.sum(totals.c[name]) for name in SUMS
}

# A span (None for single jobs), and the range of time to read at that span.
Piece = tuple[int | None, int | None, int | None]


def pieces(since: int | None, until: int | None, spans: Sequence[int]) -> Iterator[Piece]:
    """Covers a range with the longest spans that fit."""
    if since is not None and until is not None and since >= until:
        return
    if not spans:
        yield None, since, until
        return
    span, *shorter = spans
    first = None if since is None else since + -since % span
    last = None if until is None else until - until % span
    if first is not None and last is not None and first >= last:
        yield from pieces(since, until, shorter)
        return
    yield span, first, last
    if since is not None:
        yield from pieces(since, first, shorter)
    if until is not None:
        yield from pieces(last, until, shorter)


def _rollups_for(columns: set[str], bucket: int | None) -> dict[int, int]:
    """The number of the roll-up to read, for each span that can be used."""
    usable = [
        rollup
        for rollup in ROLLUPS
        if columns.issubset(rollup.dimensions) and not (bucket and bucket % rollup.span)
    ]
    by_owner = not columns.isdisjoint(("user", "project"))
    return {r.span: r.number for r in reversed(usable) if by_owner or "user" not in r.dimensions}


def grouped(
    connection: sa.Connection,
    selection: JobFilter,
    by: Sequence[str] = (),
    bucket: int | None = None,
    sums: Sequence[str] = SUMS,
) -> Sequence[Any]:
    """Rows of the bucket's start if there is one, the columns `by`, and the `sums`."""
    numbers = _rollups_for(columns_read(selection).union(by), bucket)
    # Most ranges end now. With no job beyond, the unfinished day is as good as a whole one.
    until = selection.until
    later = sa.select(jobs.c.end_time).where(*between(jobs.c.end_time, until, None)).limit(1)
    if until is not None and connection.scalar(later) is None:
        until = None
    parts = []
    for span, since, before in pieces(selection.since, until, sorted(numbers, reverse=True)):
        if span is None:
            table, time, summed = jobs, jobs.c.end_time, JOB_SUMS
            where = matching(connection, selection, jobs, best_index(selection))
        else:
            table, time, summed = totals, totals.c.start, _ROLLUP_SUMS
            where = [totals.c.rollup == constant(numbers[span])]
            where += matching(connection, selection, totals)
        keys = [*([floor(time, bucket)] if bucket else []), *(table.c[name] for name in by)]
        columns = [*keys, *(summed[name] for name in sums)]
        parts.append(
            sa.select(*(column.label(f"c{place}") for place, column in enumerate(columns)))
            .select_from(table)
            .where(*where, *between(time, since, before))
            .group_by(*keys)
        )
    if not parts:
        return []
    every = list(sa.union_all(*parts).subquery().c)
    groups, values = every[: -len(sums)], every[-len(sums) :]
    query = sa.select(*groups, *(sa.func.sum(column).label(column.name) for column in values))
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
        for span, first, last in pieces(since - since % HOUR, None, (DAY, HOUR))
    ]
    node, *values = sa.union_all(*parts).subquery().c
    query = sa.select(node, *(sa.func.sum(column).label(column.name) for column in values))
    return sorted(NodeOutcome(*row) for row in fetch(connection, query.group_by(node)))
