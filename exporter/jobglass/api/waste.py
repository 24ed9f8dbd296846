"""Adds up ended or running jobs for the efficiency routes."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from jobglass.api.filters import on_this_site
from jobglass.api.memo import shared
from jobglass.collect.cluster import Cluster
from jobglass.collect.listing import Listing
from jobglass.collect.matching import matching
from jobglass.collect.site import Site
from jobglass.history.results import Totals
from jobglass.insight.cost import price_for, unused_hours, wasted_cost
from jobglass.insight.waste import Sums, added, priced, sums_of
from jobglass.model import Job, JobFilter

Which = Literal["ended", "running"]
Rank = Literal["cpu", "memory", "gpu", "cost"]

# History has no prices, so the costliest jobs are sought among those that wasted the most hours.
COST_CANDIDATES = 500


class Group(NamedTuple):
    """Jobs of one queue of one cluster, since prices go by those."""

    cluster: str
    queue: str | None
    user: str | None
    project: str | None
    sums: Sums


def sums_from(totals: Totals) -> Sums:
    halves = (totals.cpu_ratio, totals.memory_ratio, totals.gpu_ratio, totals.time_limit_ratio)
    return Sums._make(
        (
            *(totals.jobs, totals.measured, totals.memory_upper_bounds),
            *(half for ratio in halves for half in ratio or (0, 0)),
            *totals.allocated_hours,
            *totals.unused_hours,
            *(0, 0, 0, 0),
        )
    )


def groups(site: Site, wanted: JobFilter, which: Which, by: str | None = None) -> list[Group]:
    """`by` names a field of Group that must be filled in besides the cluster and the queue."""
    if which == "running":
        clusters = site.among(wanted.clusters)
        return [group for each in clusters for group in _running_groups(each, wanted)]
    dimensions = ("cluster", "queue", *([by] if by in ("user", "project") else []))
    return [
        Group(name, row.queue, row.user, row.project, priced(sums_from(row), row.queue, prices))
        for row in site.history.totals(on_this_site(site, wanted), dimensions)
        for name in [row.cluster or ""]
        for prices in [site.clusters[name].settings.prices]
    ]


def running_jobs(site: Site, wanted: JobFilter) -> Iterator[Job]:
    for cluster in site.among(wanted.clusters):
        yield from matching(cluster.snapshot.listing.running, wanted)


def _running_groups(cluster: Cluster, wanted: JobFilter) -> Iterator[Group]:
    listing, prices = cluster.snapshot.listing, cluster.settings.prices

    def add_up() -> list[tuple[Job, Group]]:
        owned = defaultdict(list)
        for job in listing.running:
            owned[job.queue, job.user, job.project].append(job)
        return [
            (jobs[0], Group(cluster.name, *key, priced(added(map(sums_of, jobs)), key[0], prices)))
            for key, jobs in owned.items()
        ]

    found = shared(listing, "running sums", add_up)
    # The jobs of a group agree in all that is filtered here, so one of them stands for it.
    passed = set(map(id, matching([job for job, _ in found], wanted)))
    return (group for job, group in found if id(job) in passed)


def most_wasteful(site: Site, wanted: JobFilter, which: Which, rank: Rank, limit: int) -> list[Job]:
    def wasted(job: Job) -> float:
        if rank == "cost":
            return wasted_cost(job, site.clusters[job.cluster].settings.prices) or 0
        hours = unused_hours(job)
        return hours[("cpu", "memory", "gpu").index(rank)] if hours else 0

    def ranked(jobs: Iterable[Job]) -> list[Job]:
        return [job for job in heapq.nlargest(limit, jobs, wasted) if wasted(job) > 0]

    def running(listing: Listing) -> list[Job]:
        key = "wasteful", replace(wanted, since=None, until=None, clusters=None), rank, limit
        return shared(listing, key, lambda: ranked(matching(listing.running, wanted)))

    if which == "running":
        listings = (cluster.snapshot.listing for cluster in site.among(wanted.clusters))
        return ranked(job for listing in listings for job in running(listing))
    if rank == "cost":
        return ranked(_priced_jobs(site, wanted))
    return site.history.most_wasteful(on_this_site(site, wanted), limit, rank)


def _priced_jobs(site: Site, wanted: JobFilter) -> Iterator[Job]:
    for cluster in site.among(wanted.clusters):
        prices, found = cluster.settings.prices, dict[str, Job]()
        there = replace(wanted, clusters=frozenset({cluster.name}))
        if price_for(None, prices) is None:  # jobs with no price must not crowd the others out
            named = frozenset(price.queue for price in prices if price.queue)
            there = replace(there, queues=named & (wanted.queues or named))
        charged: Sequence[tuple[Literal["cpu", "memory", "gpu"], bool]] = (
            ("cpu", any(price.cpu_hour or price.node_hour for price in prices)),
            ("memory", any(price.gb_hour for price in prices)),
            ("gpu", any(price.gpu_hour for price in prices)),
        )
        for resource, has_price in charged:
            jobs = site.history.most_wasteful(there, COST_CANDIDATES, resource) if has_price else []
            found |= {job.attempt: job for job in jobs}
        yield from found.values()
