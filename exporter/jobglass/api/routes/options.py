"""The choices of the dashboards' variables."""

import contextlib
from typing import Literal

from msgspec import Struct

from jobglass.api.endpoint import Call, Page, endpoint
from jobglass.api.filters import ME, ScopeQuery, job_filter
from jobglass.errors import SourceError
from jobglass.model import JobFilter


class OptionsQuery(ScopeQuery, frozen=True, kw_only=True):
    of: Literal["cluster", "user", "project", "queue"]
    me: bool = False  # put the viewer first, as `@me`


class OptionRow(Struct):
    text: str
    value: str


@endpoint("/options")
def options(call: Call, query: OptionsQuery) -> Page[OptionRow]:
    """The names in use. There is always a row, since Grafana takes none for an error."""
    if query.of == "cluster":
        found = list(call.site.clusters)
    else:
        found = sorted(_in_use(call, query.of, job_filter(call, query)))
    rows = [OptionRow(name, name) for name in found]
    if query.me:
        rows.insert(0, OptionRow(f"Me ({call.viewer.user or 'not a cluster user'})", ME))
    return Page(rows or [OptionRow("All", "*")])


def _in_use(call: Call, field: Literal["user", "project", "queue"], wanted: JobFilter) -> set[str]:
    found: set[str | None] = set()
    clusters = call.site.among(wanted.clusters)
    for cluster in clusters:
        found.update(
            getattr(group, field)
            for group in cluster.snapshot.listing.counts
            if wanted.is_visible(group.user, group.project)
        )
        if field == "queue":
            found.update(queue.name for queue in cluster.snapshot.queues)
    ended = JobFilter(
        clusters=frozenset(cluster.name for cluster in clusters),
        since=wanted.since,
        until=wanted.until,
        visible_to=wanted.visible_to,
    )
    with contextlib.suppress(SourceError):  # the live names still serve
        found.update(getattr(row, field) for row in call.site.history.totals(ended, by=(field,)))
    return {name for name in found if name}
