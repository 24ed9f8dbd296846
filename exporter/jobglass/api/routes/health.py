"""How fresh the data is."""

from datetime import datetime

from msgspec import Struct

from jobglass.api.endpoint import Call, ClusterQuery, Page, endpoint, moment, names
from jobglass.collect.site import Site


class HealthRow(Struct, kw_only=True):
    cluster: str
    source: str
    up: bool
    status: str  # up or down
    last_success: datetime | None
    age_seconds: float | None
    duration_seconds: float | None
    rejected: int
    error: str | None


def health_rows(site: Site, clusters: frozenset[str] | None) -> list[HealthRow]:
    now = site.clock()
    return [
        HealthRow(
            cluster=cluster.name,
            source=source,
            up=state.up,
            status="up" if state.up else "down",
            last_success=moment(state.last_success),
            age_seconds=state.last_success and round(max(0, now - state.last_success), 1),
            duration_seconds=state.duration_seconds and round(state.duration_seconds, 3),
            rejected=state.rejected,
            error=state.error,
        )
        for cluster in site.among(clusters)
        for source, state in cluster.health().items()
    ]


@endpoint("/health")
def health(call: Call, query: ClusterQuery) -> Page[HealthRow]:
    """Every source of every cluster."""
    return Page(health_rows(call.site, names(query.cluster)))
