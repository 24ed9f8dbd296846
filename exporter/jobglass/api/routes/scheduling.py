"""Why one job goes before another: the parts of each priority, and fair share."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from jobglass.api.endpoint import Call, ClusterQuery, Page, endpoint, names
from jobglass.api.filters import RowsQuery
from jobglass.api.memo import shared
from jobglass.api.rows import time_range
from jobglass.api.workload import Workload, workloads
from jobglass.collect.cluster import Cluster
from jobglass.collect.matching import matching
from jobglass.insight.position import in_line, turn
from jobglass.insight.priority import PARTS, parts_of, parts_offered, standing_of
from jobglass.model import Job, Priority, Reason, State, Usage, efficiency
from jobglass.schedulers.protocol import Ability

_STATES = {
    "pending": frozenset({State.PENDING}),
    "started": frozenset({State.RUNNING, State.SUSPENDED}),
    "active": None,
}


class PrioritiesQuery(RowsQuery, frozen=True, kw_only=True):
    state: Literal["pending", "started", "active"] = "active"


class PriorityRow(Priority, frozen=True, kw_only=True):
    """A job with the parts of its priority. `total` is the priority."""

    cluster: str
    job_id: str
    attempt: str
    task: str | None
    state: State
    reason: Reason | None
    name: str
    user: str
    project: str | None
    standing: float | None  # the priority of its owner's line in the fair-share tree
    queue_instance: str | None
    cpu_seconds: float | None
    memory_used_bytes: int | None
    elapsed_seconds: int | None
    from_ms: str
    to_ms: str
    zoom_to: str


def _order(job: Job) -> tuple[int, tuple[float, float, int, int, str]]:
    return 0 if in_line(job) else 1 if job.state is State.PENDING else 2, turn(job)


@endpoint("/scheduling/jobs")
def jobs(call: Call, query: PrioritiesQuery) -> Page[PriorityRow]:
    """By cluster: jobs in line, in the scheduler's order; other waiting jobs; then started ones."""
    rows: list[PriorityRow] = []
    total = 0
    for work in workloads(call, query):
        found = _in_order(work, query.state)
        total += len(found)
        rows += _priority_rows(work, found[: query.limit - len(rows)])
    return Page(rows, total)


def _in_order(work: Workload, state: str) -> Sequence[Job]:
    listing, wanted = work.listing, replace(work.wanted, states=_STATES[state])
    ordered = shared(listing, "in order", lambda: sorted(listing.active, key=_order))
    return shared(listing, ("in order", wanted), lambda: matching(ordered, wanted))


def _priority_rows(work: Workload, jobs: Sequence[Job]) -> Iterator[PriorityRow]:
    snapshot = work.cluster.snapshot
    standing = standing_of(snapshot.shares)
    for job, parts in zip(jobs, parts_of(jobs, snapshot.priorities), strict=True):
        usage = job.usage or Usage()
        from_ms, to_ms, zoom_to = time_range(job, work.site.clock())
        yield PriorityRow(
            **asdict(parts),
            cluster=job.cluster,
            job_id=job.job_id,
            attempt=job.attempt,
            task=job.array_index,
            state=job.state,
            reason=job.reason,
            name=job.name,
            user=job.user,
            project=job.project,
            standing=standing(job),
            queue_instance=job.queue_instance or job.queue,
            cpu_seconds=usage.cpu_seconds,
            memory_used_bytes=usage.memory_bytes,
            elapsed_seconds=job.elapsed_seconds,
            from_ms=from_ms,
            to_ms=to_ms,
            zoom_to=zoom_to,
        )


class NameRow(Struct):
    cluster: str


@endpoint("/scheduling/clusters")
def chosen_clusters(call: Call, query: ClusterQuery) -> Page[NameRow]:
    """The choices of a variable: these clusters, or all if none of them exists."""
    clusters = call.site.among(names(query.cluster)) or call.site.among(None)
    return Page([NameRow(cluster.name) for cluster in clusters])


class AbsentRow(Struct):
    fields: str  # joined by |


@endpoint("/scheduling/absent")
def absent(call: Call, query: ClusterQuery) -> Page[AbsentRow]:
    """One row: the scheduling dashboard's columns that would be blank for these clusters."""
    clusters = call.site.among(names(query.cluster))
    offered = {part for cluster in clusters for part in _offered(call, cluster)}
    fields = [part for part in (*PARTS, "standing") if part not in offered]
    if not any(share.queue for cluster in clusters for share in cluster.snapshot.shares):
        fields.append("share_queue")
    return Page([AbsentRow("|".join(fields) or "none")])


def _offered(call: Call, cluster: Cluster) -> set[str]:
    snapshot = cluster.snapshot
    key = "parts", cluster.name, id(snapshot.priorities), int(call.site.clock()) // 60
    parts = shared(call.site, key, lambda: parts_offered(snapshot.priorities))
    has_standing = any(share.priority is not None for share in snapshot.shares)
    return parts | {"standing"} if has_standing else parts


class ShareRow(Struct, kw_only=True):
    cluster: str | None = None
    project: str | None = None  # or why there is no tree
    user: str | None = None
    queue: str | None = None
    shares: float | None = None
    entitled_ratio: float | None = None
    used_ratio: float | None = None
    used_of_entitled: float | None = None
    priority: float | None = None  # higher goes first


@endpoint("/scheduling/shares")
def shares(call: Call, query: RowsQuery) -> Page[ShareRow]:
    """The fair-share tree, in the scheduler's order. A filter spares lines that lack its field."""
    rows, works = [], workloads(call, query)
    for work in works:
        wanted = work.wanted
        for share in work.cluster.snapshot.shares:
            named = (
                (share.user, wanted.users),
                (share.project, wanted.projects),
                (share.queue, wanted.queues),
            )
            if any(name and chosen is not None and name not in chosen for name, chosen in named):
                continue
            if wanted.is_visible(share.user, share.project):
                ratio = efficiency.share(share.used_ratio, share.entitled_ratio)
                rows.append(ShareRow(cluster=work.name, used_of_entitled=ratio, **asdict(share)))
    if works and not any(Ability.SHARES in work.cluster.scheduler.abilities for work in works):
        rows = [ShareRow(project=f"Not offered by {works[0].cluster.scheduler.title}")]
    return Page(rows[: query.limit], len(rows))
