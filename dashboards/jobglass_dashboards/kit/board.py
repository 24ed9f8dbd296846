"""A dashboard: its grid, and its JSON."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
from grafanalib import core

from jobglass_dashboards.kit.formats import Json
from jobglass_dashboards.kit.links import BOARDS, navigation
from jobglass_dashboards.kit.panels import Panel
from jobglass_dashboards.kit.queries import INFINITY, PROMETHEUS, Sources

GRID_WIDTH = 24
SCHEMA_VERSION = 41  # Grafana 11.6's own, so no release migrates what we wrote for it


@attrs.define(slots=False, kw_only=True)
class Row(core.RowPanel):  # type: ignore[misc]
    id: int
    title: str
    panels: list[Panel]
    collapsed: bool

    def to_json_data(self) -> Json:
        return {
            "id": self.id,
            "type": "row",
            "title": self.title,
            "gridPos": self.gridPos,
            "collapsed": self.collapsed,
            "panels": self.panels if self.collapsed else [],
        }


@attrs.define(slots=False, kw_only=True)
class Board(core.Dashboard):  # type: ignore[misc]
    uid: str
    title: str
    description: str
    tags: list[str]
    refresh: str
    links: list[Json]
    panels: list[Panel | Row]
    variables: list[Json]
    since: str

    def to_json_data(self) -> Json:
        return {
            "uid": self.uid,
            "title": self.title,
            "description": self.description,
            "tags": self.tags,
            "schemaVersion": SCHEMA_VERSION,
            "editable": True,
            "graphTooltip": core.GRAPH_TOOLTIP_MODE_SHARED_CROSSHAIR,
            "time": {"from": self.since, "to": "now"},
            "timezone": "browser",
            "refresh": self.refresh,
            "links": self.links,
            "annotations": {"list": []},
            "templating": {"list": self.variables},
            "panels": self.panels,
        }


def row(id: int, title: str, panels: Sequence[Panel], *, folded: bool = False) -> Row:
    """A heading that folds. A folded row's queries do not run until it is opened."""
    return Row(id=id, title=title, panels=list(panels), collapsed=folded)


def board(
    name: str,
    description: str,
    variables: Sequence[Json],
    panels: Sequence[Panel],
    rows: Sequence[Row] = (),
    *,
    since: str = "now-24h",
    refresh: str = "1m",
) -> Board:
    """`name` is a key of BOARDS. Each panel takes the highest place that fits, leftmost first."""
    return Board(
        uid=f"jobglass-{name}",
        title=f"jobglass: {BOARDS[name]}",
        description=description,
        tags=["jobglass"],
        refresh=refresh,
        since=since,
        links=navigation(name, [each["name"] for each in variables]),
        variables=list(variables),
        panels=list(_lay_out(panels, rows)),
    )


def _place(panels: Sequence[Panel], top: int) -> int:
    """Gives each panel its position, and returns the y below them all."""
    skyline = [top] * GRID_WIDTH
    for panel in panels:
        y, x = min((max(skyline[x : x + panel.w]), x) for x in range(GRID_WIDTH - panel.w + 1))
        panel.gridPos = core.GridPos(h=panel.h, w=panel.w, x=x, y=y)
        skyline[x : x + panel.w] = [y + panel.h] * panel.w
    return max(skyline)


def _lay_out(panels: Sequence[Panel], rows: Sequence[Row]) -> Iterator[Panel | Row]:
    y = _place(panels, 0)
    yield from panels
    for each in rows:
        each.gridPos = core.GridPos(h=1, w=GRID_WIDTH, x=0, y=y)
        below = _place(each.panels, y + 1)
        yield each
        if not each.collapsed:
            yield from each.panels
        y = y + 1 if each.collapsed else below


def render(dashboard: Board, sources: Sources) -> Json:
    """The dashboard as plain JSON values, pointed at these data sources."""
    uids = {INFINITY: sources.api, PROMETHEUS: sources.prometheus}

    def point(value: Json) -> Any:
        is_source = value.keys() == {"type", "uid"}
        return value | {"uid": uids[value["type"]]} if is_source else value

    text = json.dumps(dashboard, default=lambda part: part.to_json_data())
    rendered: Json = json.loads(text, object_hook=point)
    return rendered
