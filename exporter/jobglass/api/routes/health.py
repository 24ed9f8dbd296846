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


class AgeRow(Struct, kw_only=True):
    age_seconds: float | None  # of the oldest queue listing; null if one was never read
    stale: int  # 1 or 0
    status: str  # in words, naming what is stale or down


def health_rows(site: Site, clusters: frozenset[str] | None, *, errors: bool) -> list[HealthRow]:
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
            error=state.error if errors else None,
        )
        for cluster in site.among(clusters)
        for source, state in cluster.health().items()
    ]


@endpoint("/health")
def health(call: Call, query: ClusterQuery) -> Page[HealthRow]:
    """Every source of every cluster."""
    return Page(health_rows(call.site, names(query.cluster), errors=True))


@endpoint("/health/age")
def age(call: Call, query: ClusterQuery) -> Page[AgeRow]:
    """One row for a dashboard's corner: the age of the data, and whether to trust it."""
    rows = health_rows(call.site, names(query.cluster), errors=False)
    queues = [row for row in rows if row.source == "queue"]
    limit = call.site.settings.alerts.stale_after
    stale = [row.cluster for row in queues if not row.up or (row.age_seconds or 0) > limit]
    down = [f"{row.cluster} {row.source}" for row in rows if not row.up]
    ages = [row.age_seconds for row in queues if row.age_seconds is not None]
    if stale:
        status = "STALE: " + ", ".join(stale)
    else:
        status = "DOWN: " + ", ".join(down) if down else "Live"
    oldest = max(ages) if ages and len(ages) == len(queues) else None
    return Page([AgeRow(age_seconds=oldest, stale=int(bool(stale)), status=status)])
