"""Histograms and percentiles: of every job while there are few, and of a fixed sample beyond."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from jobglass.history.database import Query, fetch
from jobglass.history.filters import RATIOS, best_index, between, matching
from jobglass.history.records import MAX_LOT
from jobglass.history.results import Bin, Percentiles, Span
from jobglass.history.rollups import constant
from jobglass.history.schema import jobs
from jobglass.history.sums import grouped
from jobglass.model import JobFilter

SAMPLE_SIZE = 20_000
BINS = 10

_SECONDS = {"run": jobs.c.elapsed_seconds, "wait": jobs.c.wait_seconds}


def _lowest_lot(population: float, size: float) -> int:
    """The lot from which on at most `size` jobs are left. Lot 1 alone has no index."""
    if population <= size:
        return 0
    return min(MAX_LOT, max(2, math.ceil(math.log2(population / size))))


def _samples(
    connection: sa.Connection, selection: JobFilter, query: Query, size: int, *, each_queue: bool
) -> Iterator[tuple[Query, int]]:
    """The query, narrowed to each part of the sample, with how many jobs a drawn one stands for.

    With `each_queue` the queues share the sample equally, so that a small one is not missed.
    """
    counts = dict(grouped(connection, selection, ["queue"], sums=["records"]))
    population = sum(counts.values())
    index = best_index(selection)
    by_owner = index in ("array_id", "user", "project")
    queues_by_lot = defaultdict(list)
    for queue, records in counts.items():
        if each_queue and population > size and not by_owner:
            queues_by_lot[_lowest_lot(records, max(size / len(counts), size / 20))].append(queue)
        else:
            queues_by_lot[_lowest_lot(population, size)].append(queue)
    for lot, queues in queues_by_lot.items():
        sample = query
        where = between(jobs.c.end_time, selection.since, selection.until)
        if by_owner or population <= size:
            where += [*matching(connection, selection, jobs, index), jobs.c.lot >= lot]
        else:
            where += [*matching(connection, selection, jobs), jobs.c.queue.in_(queues)]
            if lot:
                where += [jobs.c.lot > constant(1), jobs.c.lot.in_(range(lot, MAX_LOT + 1))]
                sample = sample.with_hint(jobs, "INDEXED BY jobs_lot", "sqlite")
        yield sample.where(*where), 1 << lot


def read_spread(connection: sa.Connection, selection: JobFilter, measure: str) -> list[Bin]:
    ratio = RATIOS[measure]
    # Comparisons, since the two databases round a cast differently.
    place = sa.case(*((ratio < (n + 1) / BINS, n) for n in range(BINS - 1)), else_=BINS - 1)
    counts: Counter[int] = Counter()
    bins = sa.select(place.label("bin")).where(ratio.is_not(None))
    for sample, weight in _samples(connection, selection, bins, SAMPLE_SIZE, each_queue=True):
        drawn = sample.subquery()
        query = sa.select(drawn.c.bin, sa.func.count().label("jobs")).group_by(drawn.c.bin)
        counts.update({n: found * weight for n, found in fetch(connection, query)})
    return [Bin(n / BINS, (n + 1) / BINS, counts[n]) for n in range(BINS)]


def read_percentiles(
    connection: sa.Connection,
    selection: JobFilter,
    measure: str,
    by: Sequence[str],
    points: Sequence[float],
    size: int,
) -> dict[tuple[Any, ...], Percentiles]:
    seconds = _SECONDS[measure]
    keys = [sa.cast(jobs.c.cpus, sa.BigInteger) if name == "cpus" else jobs.c[name] for name in by]
    listed = sa.func.aggregate_strings(sa.cast(sa.cast(seconds, sa.BigInteger), sa.Text), ",")
    labelled = (column.label(f"c{place}") for place, column in enumerate([*keys, listed]))
    query = sa.select(*labelled).where(jobs.c.start_time.is_not(None)).group_by(*keys)
    found = {}
    for sample, weight in _samples(connection, selection, query, size, each_queue="queue" in by):
        for *group, text in fetch(connection, sample):
            if text:
                values = sorted(msgspec.json.decode(f"[{text}]"))
                found[tuple(None if part == "" else part for part in group)] = Percentiles(
                    len(values) * weight, tuple(_percentile(values, point) for point in points)
                )
    return found


def read_spans(connection: sa.Connection, selection: JobFilter, size: int) -> list[Span]:
    job = jobs.c
    times = job.submit_time, job.start_time, job.end_time
    query = sa.select(job.cluster, job.queue, *times, job.task_count, job.memory_gib)
    query = query.where(*between(job.submit_time, None, selection.until))
    ended_since = replace(selection, until=None)
    return [
        Span(cluster, queue or None, submit, start, end, tasks * weight, gib and gib * 2**30)
        for sample, weight in _samples(connection, ended_since, query, size, each_queue=True)
        for cluster, queue, submit, start, end, tasks, gib in fetch(connection, sample)
    ]


def _percentile(ordered: Sequence[int], point: float) -> float:
    """Interpolates between the two nearest values, as SQL's percentile_cont does."""
    place = point * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)
