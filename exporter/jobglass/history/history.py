"""The questions that history answers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal

import sqlalchemy as sa
from msgspec.structs import replace

from jobglass.history import samples, sums
from jobglass.history.database import Database, Query, fetch, is_sqlite
from jobglass.history.filters import (
    NEWEST_FIRST,
    best_index,
    between,
    matching,
    matching_ids,
    narrowed_to,
    ordering,
    stored_times,
    unindexed,
)
from jobglass.history.records import decode, key
from jobglass.history.results import Bin, NodeOutcome, Percentiles, Span, Stored, Totals
from jobglass.history.rollups import constant
from jobglass.history.schema import jobs
from jobglass.history.writer import Writer, batches
from jobglass.model import Job, JobFilter, Sort

Resource = Literal["cpu", "memory", "gpu"]

MAX_ATTEMPTS = 1000
MAX_RECENT = 200_000
_STREAMED_AT_ONCE = 1000
_FEW_ENOUGH_TO_SORT = 50_000


class History:
    """Every method raises SourceError, naming the cause, if the database cannot answer."""

    def __init__(self, url: str) -> None:
        self.database = Database(url)

    def close(self) -> None:
        self.database.close()

    def store(self, ended: Iterable[Job]) -> Stored:
        """Stores jobs as accounting records, and moves no counter."""
        stored = Stored()
        for batch in batches(ended):
            for cluster in {job.cluster for job in batch}:
                with self.database.writing(cluster) as connection:
                    writer = Writer(connection, cluster, stored=stored)
                    writer.store_accounted(job for job in batch if job.cluster == cluster)
        return stored

    def page(
        self, selection: JobFilter, sort: Sort | None = None, limit: int = 500, offset: int = 0
    ) -> tuple[list[Job], int]:
        """Some of the jobs, by default the newest end first, and how many there are in all."""
        with self.database.reading() as connection:
            total = sums.count(connection, selection)
            limit = min(limit, total - offset)  # so that a search stops at its last match
            if limit <= 0:
                return [], total
            windows = [selection]
            if sort in (None, NEWEST_FIRST):
                windows[:0] = _recent_windows(connection, selection, (offset + limit) / total)
            for window in windows:
                query = matching_ids(connection, window).order_by(*ordering(sort))
                ids = _ids(connection, query.limit(limit).offset(offset))
                if len(ids) == limit:
                    break
            return _by_id(connection, ids), total

    def stream(self, selection: JobFilter, sort: Sort | None = None) -> Iterator[Job]:
        """All the jobs. A slow reader holds only their ids, and no transaction."""
        with self.database.reading() as connection:
            ordered = matching_ids(connection, selection).order_by(*ordering(sort)).subquery()
            listed = sa.func.aggregate_strings(sa.cast(ordered.c.id, sa.Text), ",")
            text = connection.scalar(sa.select(listed)) or ""
        return self._stream(int(match[0]) for match in re.finditer(r"\d+", text))

    def _stream(self, ids: Iterator[int]) -> Iterator[Job]:
        while some := list(islice(ids, _STREAMED_AT_ONCE)):
            with self.database.reading() as connection:
                found = _by_id(connection, some)
            yield from found

    def attempts(self, cluster: str, job_id: str) -> list[Job]:
        """Every attempt that had this id, the newest first."""
        where = [jobs.c.job_id == key(job_id), jobs.c.cluster == key(cluster)]
        with self.database.reading() as connection:
            return _newest(connection, where, MAX_ATTEMPTS)

    def ended_since(self, cluster: str, since: int) -> set[str]:
        """The attempts that ended lately: the newest MAX_RECENT of them at most."""
        where = jobs.c.end_time >= since, jobs.c.cluster == cluster
        query = sa.select(jobs.c.attempt).where(*where).order_by(jobs.c.end_time.desc())
        with self.database.reading() as connection:
            return {row[0] for row in fetch(connection, query.limit(MAX_RECENT))}

    def earlier_runs(self, job: Job, limit: int) -> list[Job]:
        """The same user's runs of that name that ended before this one, the newest first.

        Its own attempts and the other tasks of its array are left out.
        """
        where = [
            jobs.c.user == key(job.user),
            jobs.c.name == key(job.name),
            jobs.c.cluster == job.cluster,
            jobs.c.start_time.is_not(None),
            jobs.c.job_id != key(job.job_id),
        ]
        if job.end_time is not None:
            where.append(jobs.c.end_time <= job.end_time)
        if job.array_id:
            where.append(jobs.c.array_id.is_distinct_from(key(job.array_id)))
        with self.database.reading() as connection:
            return _newest(connection, where, limit)

    def totals(
        self, selection: JobFilter, by: Sequence[str] = (), bucket: int | None = None
    ) -> list[Totals]:
        """One entry for each group that has jobs, in order of time and then of `by`.

        `by` takes cluster, user, project, queue, state, exit_reason and flag. A job counts under
        each of its flags. Buckets start at multiples of their length; over more than a day, use
        whole hours, since others are summed job by job.
        """
        with self.database.reading() as connection:
            return sums.read_totals(connection, selection, by, bucket)

    def most_wasteful(
        self, selection: JobFilter, limit: int, resource: Resource = "cpu"
    ) -> list[Job]:
        """The jobs that left the most hours of a resource unused."""
        waste: sa.ColumnElement[Any] = jobs.c[f"{resource}_unused"]
        with self.database.reading() as connection:
            wide = is_sqlite(connection) and best_index(selection) in (None, "queue")
            if wide and sums.count(connection, selection) > _FEW_ENOUGH_TO_SORT:
                # Walk down from the most wasteful of all: enough of them will match.
                end = unindexed(connection, jobs.c.end_time)
                where = between(end, selection.since, selection.until)
                query = sa.select(jobs.c.id).where(*where, *matching(connection, selection, jobs))
            else:
                query = matching_ids(connection, selection)
                waste = unindexed(connection, waste)
            query = query.where(waste > constant(0)).order_by(waste.desc(), jobs.c.end_time.desc())
            return _by_id(connection, _ids(connection, query.limit(limit)))

    def spread(self, selection: JobFilter, measure: Resource | Literal["time_limit"]) -> list[Bin]:
        """Jobs by their efficiency, or by their use of the time limit, in tenths."""
        with self.database.reading() as connection:
            return samples.read_spread(connection, selection, measure)

    def percentiles(
        self,
        selection: JobFilter,
        measure: Literal["run", "wait"],
        by: Sequence[str] = (),
        points: Sequence[float] = (0.5, 0.95),
        sample_size: int = samples.SAMPLE_SIZE,
    ) -> dict[tuple[Any, ...], Percentiles]:
        """Over the jobs that started. `by` takes cluster, user, project, queue and cpus."""
        with self.database.reading() as connection:
            return samples.read_percentiles(connection, selection, measure, by, points, sample_size)

    def spans(self, selection: JobFilter, sample_size: int) -> list[Span]:
        """The jobs that waited or ran at some time in the range, whenever they ended."""
        with self.database.reading() as connection:
            return samples.read_spans(connection, selection, sample_size)

    def oldest_end(self) -> int | None:
        """How far back history reaches."""
        with self.database.reading() as connection:
            return next(iter(stored_times(connection)), None)

    def node_outcomes(self, cluster: str, since: int) -> list[NodeOutcome]:
        """How jobs ended on each node, from the start of the hour that holds `since`."""
        with self.database.reading() as connection:
            return sums.read_node_outcomes(connection, key(cluster), since)


def _recent_windows(
    connection: sa.Connection, selection: JobFilter, share: float
) -> Iterator[JobFilter]:
    """Ever longer ends of the range, each likelier to hold that share of its jobs.

    No one index gives the jobs of several users, queues or states in order of time, and this
    saves sorting them all.
    """
    times = narrowed_to(stored_times(connection), selection)
    seconds = 60 + int(2 * share * len(times))
    while seconds < len(times) / 2:
        yield replace(selection, since=times.stop - seconds)
        seconds *= 8


def _newest(
    connection: sa.Connection, where: Sequence[sa.ColumnElement[bool]], limit: int
) -> list[Job]:
    query = sa.select(jobs.c.id).where(*where).order_by(*ordering(None)).limit(limit)
    return _by_id(connection, _ids(connection, query))


def _ids(connection: sa.Connection, query: Query) -> list[int]:
    """Queries sort ids alone, so that the records of the jobs passed over are never read."""
    return [row[0] for row in fetch(connection, query)]


def _by_id(connection: sa.Connection, ids: list[int]) -> list[Job]:
    query = sa.select(jobs.c.id, jobs.c.record)
    records: dict[int, str] = {}
    for some in batches(ids):
        records.update(fetch(connection, query.where(jobs.c.id.in_(some))))
    return [decode(records[number]) for number in ids if number in records]
