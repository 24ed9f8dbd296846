"""Efficiency and waste: in all, by owner, over time, and job by job."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from jobglass.api import waste
from jobglass.api.endpoint import Call, Limit, NoQuery, Page, endpoint, moment
from jobglass.api.filters import ScopeQuery, job_filter, on_this_site
from jobglass.api.rows import time_range
from jobglass.collect.cluster import Cluster
from jobglass.errors import SourceError
from jobglass.insight import words
from jobglass.insight.waste import BINS, Sums, added, priced, spread, sums_of
from jobglass.model import NO_NAME, Job, State
from jobglass.model.times import DAY, HOUR
from jobglass.schedulers.protocol import Ability

BUCKETS = (600, HOUR, 3 * HOUR, 6 * HOUR, DAY, 6 * DAY)
MOST_POINTS = 60


class WhichQuery(ScopeQuery, frozen=True, kw_only=True):
    jobs: Annotated[waste.Which, Meta(description="Ended in the range, or running now.")] = "ended"


class RankQuery(WhichQuery, frozen=True, kw_only=True):
    rank: Annotated[waste.Rank, Meta(description="The waste to order by.")] = "cpu"
    limit: Limit = 100


class GroupQuery(RankQuery, frozen=True, kw_only=True):
    by: Literal["all", "cluster", "user", "project", "queue"] = "all"


class SpreadQuery(WhichQuery, frozen=True, kw_only=True):
    measure: Literal["cpu", "memory", "gpu", "time_limit"] = "cpu"


class Figures(Struct, kw_only=True):
    cpu_efficiency: float | None = None
    memory_efficiency: float | None = None
    memory_is_upper_bound: bool | None = None  # for one job of the group at least
    gpu_efficiency: float | None = None
    time_limit_use: float | None = None
    cpu_hours: float | None = None
    unused_cpu_hours: float | None = None
    unused_gib_hours: float | None = None
    unused_gpu_hours: float | None = None
    cost: float | None = None
    wasted_cost: float | None = None

    def fill(self, sums: Sums) -> None:
        self.cpu_efficiency, self.memory_efficiency = sums.cpu, sums.memory
        self.gpu_efficiency, self.time_limit_use = sums.gpu, sums.time_limit
        self.memory_is_upper_bound = None if sums.memory is None else sums.upper_bounds > 0
        self.cpu_hours, self.unused_cpu_hours = sums.cpu_hours, sums.wasted("cpu")
        self.unused_gib_hours, self.unused_gpu_hours = sums.wasted("memory"), sums.wasted("gpu")
        self.cost, self.wasted_cost = sums.cost if sums.with_cost else None, sums.wasted("cost")


class GroupRow(Figures, kw_only=True):
    name: str
    value: str | None = None  # the filter that selects this group
    jobs: int | None = None
    measured: int | None = None  # jobs with a CPU efficiency
    wasted: float | None = None  # the figure that `rank` names


class WastefulRow(Figures, kw_only=True):
    name: str
    cluster: str | None = None
    job_id: str | None = None
    attempt: str | None = None
    user: str | None = None
    project: str | None = None
    queue: str | None = None
    state: State | None = None
    cpus: int | None = None
    gpus: int | None = None
    elapsed_seconds: int | None = None
    from_ms: str | None = None
    to_ms: str | None = None
    zoom_to: str | None = None


class PointRow(Figures, kw_only=True):
    time: datetime | None  # the start of the interval in which these jobs ended


class BinRow(Struct):
    name: str
    low: float
    high: float | None  # the last bin has no top
    jobs: int


class NoteRow(Struct):
    text: str


class CurrencyRow(Struct):
    currency: str


@endpoint("/efficiency", explain=lambda text: GroupRow(name=text))
def efficiency(call: Call, query: GroupQuery) -> Page[GroupRow]:
    """Efficiency and waste for each group, the most wasteful first.

    Each ratio is a sum over a sum, for the jobs that were measured. With no prices, cost is null.
    """
    parts = defaultdict(list)
    for group in waste.groups(call.site, job_filter(call, query), query.jobs, query.by):
        parts[None if query.by == "all" else getattr(group, query.by)].append(group.sums)
    rows = []
    for name, each in parts.items():
        sums, unnamed = added(each), "All" if query.by == "all" else f"(no {query.by})"
        row = GroupRow(name=name or unnamed, value=name or NO_NAME, jobs=sums.jobs)
        row.measured, row.wasted = sums.measured, sums.wasted(query.rank)
        row.fill(sums)
        rows.append(row)
    rows.sort(key=lambda row: (-(row.wasted or 0), -(row.cpu_hours or 0), row.name))
    return Page(rows[: query.limit], len(rows))


@endpoint("/efficiency/jobs", explain=lambda text: WastefulRow(name=text))
def wasteful_jobs(call: Call, query: RankQuery) -> Page[WastefulRow]:
    """The jobs that wasted the most.

    Ended jobs are ranked by cost among each cluster's 500 most wasteful of each priced resource.
    """
    wanted = job_filter(call, query)
    jobs = waste.most_wasteful(call.site, wanted, query.jobs, query.rank, query.limit)
    return Page([_wasteful_row(call, job) for job in jobs])


def _wasteful_row(call: Call, job: Job) -> WastefulRow:
    same = ("cluster", "job_id", "attempt", "name", "user", "project", "queue", "state")
    row = WastefulRow(**{field: getattr(job, field) for field in same})
    row.cpus, row.gpus, row.elapsed_seconds = job.cpus, job.gpus, job.elapsed_seconds
    row.from_ms, row.to_ms, row.zoom_to = time_range(job, call.site.clock())
    row.fill(priced(sums_of(job), job.queue, call.cluster_of(job).settings.prices))
    return row


@endpoint("/efficiency/series")
def series(call: Call, query: ScopeQuery) -> Page[PointRow]:
    """Efficiency of ended jobs by their end time, with no cost. An interval with none is null."""
    wanted = on_this_site(call.site, job_filter(call, query))
    since = wanted.since or 0
    span = (wanted.until or call.site.clock()) - since
    bucket = next((size for size in BUCKETS if span <= size * MOST_POINTS), BUCKETS[-1])
    try:
        found = {row.time or 0: row for row in call.site.history.totals(wanted, bucket=bucket)}
    except SourceError as error:
        return Page([], warning=str(error))
    # One null is enough to break the line, however long the gap.
    gaps = {start + bucket for start in sorted(found)[:-1]}
    rows = []
    for start in sorted(found.keys() | gaps):
        rows.append(PointRow(time=moment(max(start, since, 1))))
        if start in found:
            rows[-1].fill(waste.sums_from(found[start]))
    return Page(rows)


@endpoint("/efficiency/spread")
def efficiency_spread(call: Call, query: SpreadQuery) -> Page[BinRow]:
    """Jobs by tenths of their efficiency, or of their time limit. No rows if none was measured.

    Past 20,000 ended jobs, the counts are estimated from a sample.
    """
    wanted = on_this_site(call.site, job_filter(call, query))
    if query.jobs == "running":
        counts = spread(waste.running_jobs(call.site, wanted), query.measure)
    else:
        try:
            counts = [each.jobs for each in call.site.history.spread(wanted, query.measure)]
        except SourceError as error:
            return Page([], warning=str(error))
    rows = [
        BinRow(f"{n * 10}–{n * 10 + 10}%", n / BINS, (n + 1) / BINS, jobs)
        for n, jobs in enumerate(counts)
    ]
    rows[-1].name, rows[-1].high = "90% up", None
    return Page(rows if any(counts) else [])


@endpoint("/efficiency/notes", explain=NoteRow)
def notes(call: Call, query: WhichQuery) -> Page[NoteRow]:
    """One row: how many jobs the figures cover, what they lack, and how to get it."""
    wanted = job_filter(call, query)
    sums = added(group.sums for group in waste.groups(call.site, wanted, query.jobs))
    said = list(_coverage(sums, query.jobs))
    clusters = call.site.among(wanted.clusters)
    if query.jobs == "running":
        lacking = defaultdict(list)
        for cluster in clusters:
            if not cluster.usage.expected:
                lacking[_how_to_get_usage(cluster)].append(cluster.name)
        said += [f"No live figures from {words.listed(on)}: {how}" for how, on in lacking.items()]
    elif unpriced := [cluster.name for cluster in clusters if not cluster.settings.prices]:
        said.append(f"No cost for {words.listed(unpriced)}: set `prices` to see it.")
    return Page([NoteRow(" ".join(said))])


def _coverage(sums: Sums, which: str) -> Iterator[str]:
    if not sums.jobs:
        yield f"No {which} job matches."
        return
    yield f"CPU use is known for {sums.measured:,} of {words.count(sums.jobs, f'{which} job')}."
    if sums.upper_bounds:
        yield f"Memory is an upper bound: for {sums.upper_bounds:,} it may include file cache."


def _how_to_get_usage(cluster: Cluster) -> str:
    if Ability.AGENTS in cluster.scheduler.abilities:
        return "run `jobglass node` on the compute nodes and set prometheus_url."
    return f"not offered by {cluster.scheduler.title}."


@endpoint("/currency")
def currency(call: Call, query: NoQuery) -> Page[CurrencyRow]:
    """The currency of every cost."""
    return Page([CurrencyRow(call.site.settings.currency)])
