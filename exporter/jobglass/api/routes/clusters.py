"""Each cluster in one row."""

from msgspec import Struct

from jobglass.api.endpoint import Call, ClusterQuery, Page, endpoint, names
from jobglass.api.vitals import allocated, jobs_in
from jobglass.collect.cluster import Cluster
from jobglass.model import State


class ClusterRow(Struct, kw_only=True):
    cluster: str
    scheduler: str
    version: str | None
    manager_host: str | None
    manager_port: int | None
    sources_down: str | None  # a comma list
    health: str  # in words
    age_seconds: int | None  # of the job list
    nodes: int | None
    running: int | None
    pending: int | None
    cpus_allocated_ratio: float | None
    memory_allocated_ratio: float | None
    gpus_allocated_ratio: float | None


@endpoint("/clusters")
def clusters(call: Call, query: ClusterQuery) -> Page[ClusterRow]:
    """Each cluster's scheduler, manager, health and load. `/health` has each source's details."""
    return Page([_row(each, call.site.clock()) for each in call.site.among(names(query.cluster))])


def _row(cluster: Cluster, now: float) -> ClusterRow:
    snapshot, health = cluster.snapshot, cluster.health()
    info, as_of = snapshot.info, snapshot.as_of
    down = [source for source, state in health.items() if not state.up]
    if down:
        verdict = f"Down: {', '.join(down)}"
    elif info.narrowed_view:
        verdict = f"Partial view: {info.narrowed_view}"
    else:
        verdict = "All sources up"
    return ClusterRow(
        cluster=cluster.name,
        scheduler=cluster.scheduler.title,
        version=info.version,
        manager_host=info.manager_host,
        manager_port=info.manager_port,
        sources_down=",".join(down) or None,
        health=verdict,
        age_seconds=None if as_of is None else max(0, int(now - as_of)),
        nodes=len(snapshot.nodes) or None,
        running=None if as_of is None else jobs_in(snapshot.listing, State.RUNNING),
        pending=None if as_of is None else jobs_in(snapshot.listing, State.PENDING),
        cpus_allocated_ratio=allocated(snapshot.nodes, "cpus_allocated", "cpus"),
        memory_allocated_ratio=allocated(snapshot.nodes, "memory_allocated_bytes", "memory_bytes"),
        gpus_allocated_ratio=allocated(snapshot.nodes, "gpus_allocated", "gpus"),
    )
