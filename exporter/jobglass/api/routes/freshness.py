"""The data's age, which every dashboard shows."""

from typing import Literal

from msgspec import Struct

from jobglass.api.endpoint import Call, ClusterQuery, Page, endpoint, names
from jobglass.collect.cluster import Cluster

Status = Literal["fresh", "failing", "stale"]
SEVERITY: tuple[Status, ...] = ("fresh", "failing", "stale")
MISSED_POLLS = 2


class FreshnessRow(Struct):
    cluster: str | None
    status: Status
    age_seconds: int | None
    text: str  # "12 s old", or starting with FAILING or STALE


@endpoint("/freshness")
def freshness(call: Call, query: ClusterQuery) -> Page[FreshnessRow]:
    """One row, for the worst of these clusters.

    `failing`: the last poll of the job list failed. `stale`: that list is older than
    `alerts.stale_after` and than two polls, or was never read.
    """
    clusters = call.site.among(names(query.cluster))
    rows = [_freshness(call, cluster, len(clusters) > 1) for cluster in clusters]
    unknown = FreshnessRow(None, "stale", None, "NO SUCH CLUSTER")
    worst = max(rows, key=lambda r: (SEVERITY.index(r.status), r.age_seconds or 0), default=unknown)
    return Page([worst])


def is_stale(call: Call, cluster: Cluster) -> bool:
    return _freshness(call, cluster, named=False).status == "stale"


def _freshness(call: Call, cluster: Cluster, named: bool) -> FreshnessRow:
    as_of, name = cluster.snapshot.as_of, f"{cluster.name}, " if named else ""
    if as_of is None:
        return FreshnessRow(cluster.name, "stale", None, f"STALE: {name}never read")
    age = max(0, int(call.site.clock() - as_of))
    if age > max(call.site.settings.alerts.stale_after, MISSED_POLLS * cluster.settings.interval):
        return FreshnessRow(cluster.name, "stale", age, f"STALE: {name}{_brief(age)}")
    if not cluster.health()["queue"].up:
        return FreshnessRow(cluster.name, "failing", age, f"FAILING: {name}{_brief(age)}")
    return FreshnessRow(cluster.name, "fresh", age, f"{_brief(age)} old")


def _brief(seconds: int) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit}"
    return f"{seconds} s"
