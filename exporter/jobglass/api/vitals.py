"""A cluster's vital signs, gathered once for all the panels of all the screens."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from jobglass.api.memo import shared
from jobglass.collect.cluster import Cluster
from jobglass.collect.listing import Listing
from jobglass.collect.site import Site
from jobglass.errors import SourceError
from jobglass.insight import conditions
from jobglass.insight.conditions import Facts, Hour
from jobglass.model import Flag, Job, JobFilter, Node, NodeState, State
from jobglass.model.efficiency import efficiency_of, share
from jobglass.model.times import HOUR
from jobglass.settings import AlertSettings

MOST_REPLAYED = 100_000  # ended jobs that are read to find the backlog of an hour ago


class Running(NamedTuple):
    by_rule: Counter[str]
    idle: list[Job]
    unreported: int
    cpu_efficiency: float | None


class Vitals(NamedTuple):
    facts: Facts
    idle: Sequence[Job]
    cpu_efficiency: float | None
    cpus_allocated: float | None
    gpus_allocated: float | None


def jobs_in(listing: Listing, state: State) -> int:
    return sum(count for group, count in listing.counts.items() if group.state is state)


def allocated(nodes: Sequence[Node], part: str, whole: str) -> float | None:
    """The share of a resource that is given to jobs, over the nodes that tell both."""
    known = [pair for pair in map(attrgetter(part, whole), nodes) if None not in pair]
    return share(sum(given for given, _ in known), sum(held for _, held in known))


def vitals(site: Site, cluster: Cluster) -> Vitals:
    """The age is always the present one, so that nothing kept can hide an outage."""
    as_of = cluster.snapshot.as_of
    found = shared(cluster.snapshot, ("vitals", site.clock() // 60), lambda: _gather(site, cluster))
    age = None if as_of is None else max(0, site.clock() - as_of)
    return found._replace(facts=found.facts._replace(age=age))


def _gather(site: Site, cluster: Cluster) -> Vitals:
    listing, nodes = cluster.snapshot.listing, cluster.snapshot.nodes
    running = shared(listing, "vitals", lambda: _running(listing, site.settings.alerts))
    never = (n for group, n in listing.counts.items() if Flag.DEPENDENCY_NEVER in group.flags)
    try:
        key = "last hour", cluster.name, listing.as_of is None, site.clock() // 60
        hour = shared(site, key, lambda: _last_hour(site, cluster))
    except SourceError:
        hour = None
    facts = Facts(
        age=None,
        running=jobs_in(listing, State.RUNNING),
        pending=jobs_in(listing, State.PENDING),
        never_starting=sum(never),
        nodes_down=sum(node.state is NodeState.DOWN for node in nodes) if nodes else None,
        unreported=running.unreported if cluster.usage.expected else None,
        by_rule=running.by_rule,
        hour=hour,
        unused_cpu_seconds=site.recorder.report(cluster.name).unused_cpu_seconds,
    )
    cpus, gpus = (allocated(nodes, f"{name}_allocated", name) for name in ("cpus", "gpus"))
    return Vitals(facts, running.idle, running.cpu_efficiency, cpus, gpus)


def _running(listing: Listing, alerts: AlertSettings) -> Running:
    settled = (listing.as_of or 0) - alerts.job_grace
    by_rule, idle = Counter[str](), []
    unreported, used, measured = 0, 0.0, 0
    for job in listing.running:
        usage = job.usage
        if usage and (busy := conditions.busy_cpus(job, usage)) is not None:
            used, measured = used + busy, measured + (job.cpus or 0)
        if job.start_time is None or job.start_time > settled:
            continue
        unreported += usage is None or usage.cpu_seconds is None
        for alert in conditions.job_conditions(job, usage, alerts) if usage else ():
            by_rule[alert] += 1
            if alert == conditions.IDLE:
                idle.append(job)
    return Running(by_rule, idle, unreported, efficiency_of(used, measured))


def _last_hour(site: Site, cluster: Cluster) -> Hour:
    """The earlier backlog comes from the jobs' own times, so a restart does not lose the trend."""
    since = int(site.clock()) - HOUR
    wanted = JobFilter(clusters=frozenset({cluster.name}), since=since)
    totals = site.history.totals(wanted)
    ended, failed = sum(row.jobs for row in totals), sum(row.failed for row in totals)
    if sum(row.records for row in totals) > MOST_REPLAYED:
        return Hour(ended, failed, None)
    listed = cluster.snapshot.listing.by_attempt
    gone = (job for job in site.history.stream(wanted) if job.attempt not in listed)
    return Hour(ended, failed, conditions.pending_at(chain(listed.values(), gone), since))
