"""The panels.

Each starts with (id, title, description, query). Ids are part of an embedded panel's URL, so
they never change. Then comes what is shown: Columns for an API query, a Format for Prometheus.
Sizes are in grid units: 24 to the width, and 38 pixels each in height.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

import attrs
from grafanalib import core

from jobglass_dashboards.kit.columns import Column, override, with_link_fields
from jobglass_dashboards.kit.formats import (
    BAD,
    BUSY,
    GOOD,
    PLAIN,
    TIME,
    WARN,
    Format,
    Json,
    patterns,
)
from jobglass_dashboards.kit.links import Link, to_url
from jobglass_dashboards.kit.queries import Api, Prom, Query, api

Shown = Format | Sequence[Column]
DATA_AGE_ID = 1


@attrs.define(slots=False, kw_only=True)
class Panel(core.Panel):  # type: ignore[misc]
    """Emits only what today's Grafana reads. Change `options` or `defaults` for a special case."""

    id: int
    title: str
    description: str
    kind: str
    w: int
    h: int
    targets: list[Json] = attrs.Factory(list)
    transformations: list[Json] = attrs.Factory(list)
    options: Json = attrs.Factory(dict)
    defaults: Json = attrs.Factory(dict)
    overrides: list[Json] = attrs.Factory(list)

    def to_json_data(self) -> Json:
        optional = {
            "datasource": self.targets[0]["datasource"] if self.targets else None,
            "timeFrom": self.timeFrom,
            "transparent": self.transparent,
        }
        return {
            "id": self.id,
            "type": self.kind,
            "title": self.title,
            "description": self.description,
            "gridPos": self.gridPos,
            **{key: value for key, value in optional.items() if value},
            "targets": self.targets,
            "transformations": self.transformations,
            "options": self.options,
            "fieldConfig": {"defaults": self.defaults, "overrides": self.overrides},
        }


def _panel(
    kind: str,
    heading: tuple[int, str, str],
    query: Query | Sequence[Prom],
    shown: Shown,
    size: tuple[int, int],
    empty: str,
    colour: str = PLAIN,
) -> Panel:
    id, title, description = heading
    queries = [query] if isinstance(query, Query) else query
    columns = [] if isinstance(shown, Format) else with_link_fields(shown)
    format = kind if kind in ("timeseries", "logs") else "table"
    panel = Panel(id=id, title=title, description=description, kind=kind, w=size[0], h=size[1])
    panel.targets = [q.target(ascii_uppercase[i], columns, format) for i, q in enumerate(queries)]
    panel.defaults = {"color": {"mode": "thresholds"}, "noValue": empty}
    panel.defaults |= Format(colour=colour).config()
    if isinstance(shown, Format):
        panel.defaults |= shown.config()
    overrides = (column.override(kind == "table") for column in columns)
    panel.overrides = [each for each in overrides if each["properties"]]
    if columns and format == "table":
        # Infinity sorts columns by name, and Prometheus adds its own.
        names = [column.field for column in columns]
        order = {name: index for index, name in enumerate(names)}
        panel.transformations = [{"id": "organize", "options": {"indexByName": order}}]
        if isinstance(queries[0], Prom):
            only = {"id": "filterFieldsByName", "options": {"include": {"names": names}}}
            panel.transformations.insert(0, only)
    return panel


def _reduce(shown: Shown, every_row: bool) -> Json:
    names = [] if isinstance(shown, Format) else [c.title or c.field for c in shown if not c.hidden]
    # Grafana reads this as a JavaScript regular expression over the displayed names.
    escaped = ("".join(f"\\{c}" if c in r"\^$.*+?()[]{}|/" else c for c in n) for n in names)
    fields = f"/^({'|'.join(escaped)})$/" if names else ""
    return {"calcs": ["lastNotNull"], "fields": fields, "values": every_row}


def table(
    id: int,
    title: str,
    description: str,
    query: Query,
    columns: Sequence[Column],
    *,
    w: int = 24,
    h: int = 8,
    empty: str = "Nothing to show",
    header: bool = True,
) -> Panel:
    """Rows keep the order in which they arrive."""
    panel = _panel("table", (id, title, description), query, columns, (w, h), empty)
    panel.options = {"showHeader": header, "cellHeight": "sm", "frameIndex": 0}
    panel.defaults["custom"] = {"align": "auto", "cellOptions": {"type": "auto"}, "minWidth": 80}
    # `empty` would otherwise fill every null cell too.
    panel.overrides.insert(0, override(".*", {"noValue": ""}, "byRegexp"))
    return panel


def stat(
    id: int,
    title: str,
    description: str,
    query: Query | Sequence[Prom],
    shown: Shown,
    *,
    w: int = 3,
    h: int = 3,
    empty: str = "–",
    link: Link | None = None,
    filled: bool = False,
    size: int | None = None,
    named: bool | None = None,
    colour: str = PLAIN,
) -> Panel:
    """One figure for each column of the first row, or for each series.

    `filled` colours the background. `size` fixes the text's height in pixels. Figures are named
    when there are several columns or queries, or with `named`.
    """
    panel = _panel("stat", (id, title, description), query, shown, (w, h), empty, colour)
    if named is None:
        named = any(isinstance(each, Sequence) and len(each) > 1 for each in (query, shown))
    # Only a figure that is one row's own can link with that row's fields.
    by_row = not isinstance(shown, Format) and any(column.link for column in shown)
    panel.options = {
        "reduceOptions": _reduce(shown, by_row),
        "colorMode": "background_solid" if filled else "value",
        "graphMode": "none",
        "justifyMode": "center",
        "orientation": "auto",
        "textMode": "value_and_name" if named else "value",
        "wideLayout": False,
        "showPercentChange": False,
        "percentChangeColorMode": "standard",
        "text": {"valueSize": size, "titleSize": max(12, size // 2)} if size else {},
    }
    if link:
        panel.defaults["links"] = [link]
    return panel


def bars(
    id: int,
    title: str,
    description: str,
    query: Query | Sequence[Prom],
    shown: Shown,
    *,
    w: int = 8,
    h: int = 8,
    empty: str = "Nothing to show",
    upright: bool = False,
) -> Panel:
    """A bar for each series, or for each row. The columns are its name and then its value."""
    if not isinstance(shown, Format):
        # A title would be added to every bar's name.
        shown = [replace(column, title="") for column in shown]
    panel = _panel("bargauge", (id, title, description), query, shown, (w, h), empty, BUSY)
    panel.defaults.setdefault("min", 0)
    by_row = not isinstance(shown, Format)
    panel.options = {
        "reduceOptions": {"calcs": ["lastNotNull"], "fields": "", "values": by_row, "limit": 100},
        "orientation": "vertical" if upright else "horizontal",
        "displayMode": "basic",
        "valueMode": "text",
        "namePlacement": "auto" if upright else "left",
        "showUnfilled": True,
        "sizing": "manual",
        "minVizWidth": 8,
        "minVizHeight": 16,
        "maxVizHeight": 28,
        "text": {"valueSize": 13},  # with a titleSize too, Grafana cuts the names short
    }
    return panel


def graph(
    id: int,
    title: str,
    description: str,
    query: Query | Sequence[Prom],
    shown: Shown,
    *,
    w: int = 12,
    h: int = 8,
    empty: str = "Nothing in this time range",
    colours: Mapping[str, str] | None = None,
    dashed: Sequence[str] = (),
    stacked: bool = False,
    as_bars: bool = False,
    summary: Sequence[str] = (),
) -> Panel:
    """Values over time. From the API: a TIME column, numbers, and at most one text to split by.

    `colours` and `dashed` name series. `summary` ("min", "mean", "max") makes the legend a table.
    """
    split = [] if isinstance(shown, Format) else [c for c in shown if c.format.type == "string"]
    if split and not isinstance(shown, Format):
        name = f"${{__field.labels.{split[0].field}}}"
        shown = [replace(c, title=name if c.format.type == "number" else "") for c in shown]
    panel = _panel("timeseries", (id, title, description), query, shown, (w, h), empty)
    panel.defaults["color"] = {"mode": "palette-classic"}
    panel.defaults.setdefault("min", 0)
    panel.defaults["custom"] = {
        "drawStyle": "bars" if as_bars else "line",
        "lineWidth": 1 if as_bars or stacked else 2,
        "fillOpacity": 70 if as_bars else 35 if stacked else 8 if colours else 0,
        "showPoints": "never" if as_bars else "auto",
        "pointSize": 4,
        "spanNulls": False,
        "axisSoftMax": 1,  # a line of zeros would otherwise get an axis up to 100
        "stacking": {"mode": "normal" if stacked else "none", "group": "A"},
    }
    # By pattern, since a series that is absent just now is no mistake.
    for series, colour in (colours or {}).items():
        fixed = {"color": {"mode": "fixed", "fixedColor": colour}}
        panel.overrides.append(override(f"/^{series}$/", fixed, "byRegexp"))
    for series in dashed:
        style = {"custom.lineStyle": {"fill": "dash", "dash": [8, 6]}, "custom.fillOpacity": 0}
        style |= {"custom.stacking": {"mode": "none"}, "custom.lineWidth": 1}
        panel.overrides.append(override(f"/^{series}$/", style, "byRegexp"))
    panel.options = {
        "legend": {
            "showLegend": True,
            "displayMode": "table" if summary else "list",
            "placement": "right" if summary else "bottom",
            "calcs": list(summary),
        },
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    return panel


def logs(
    id: int,
    title: str,
    description: str,
    query: Api,
    *,
    w: int = 24,
    h: int = 12,
    extra: Sequence[str] = ("id",),
    show_time: bool = False,
) -> Panel:
    """Rows of `timestamp` and `body`, as plain monospace text. `extra` may add "severity"."""
    columns = [Column("timestamp", format=Format(TIME.type)), *map(Column, ["body", *extra])]
    panel = _panel("logs", (id, title, description), query, columns, (w, h), "No lines")
    panel.options = {
        "sortOrder": "Ascending",
        "showTime": show_time,
        "wrapLogMessage": True,
        "dedupStrategy": "none",
        "prettifyLogMessage": False,
        "showLabels": False,
        "showCommonLabels": False,
        "showLogContextToggle": False,
        "enableLogDetails": False,
    }
    return panel


def downloads(id: int, query: Api, *, h: int) -> Panel:
    """Rows of `label` and `url`, in a narrow list."""
    description = "These links are for you alone, and work for 15 minutes."
    columns = [Column("label", link=to_url("Download", "url"), wrap=True)]
    return table(id, "Download", description, query, columns, w=4, h=h, header=False)


def link_bar(id: int, description: str, query: Api, *, w: int, h: int = 2) -> Panel:
    """Rows of `label` and `url`, side by side."""
    columns = [Column("label", link=to_url("Open", "url"))]
    return stat(id, "", description, query, columns, w=w, h=h, size=14, colour=BUSY)


def data_age(*, w: int = 3, h: int = 3, cluster: str = "${cluster:csv}", size: int = 14) -> Panel:
    """Every dashboard has this one, as panel 1. With no answer at all, it is an alarm too."""
    look = patterns({"/^STALE.*/": BAD, "/^FAILING.*/": WARN, "/.+ old$/": f"dark-{GOOD}"})
    return stat(
        DATA_AGE_ID,
        "Data age",
        "Time since the scheduler last gave its job list, for the oldest of the chosen clusters. "
        "FAILING: the last poll failed. STALE: what this dashboard shows is out of date.",
        api("/freshness", cluster=cluster),
        [Column("text", format=look)],
        w=w,
        h=h,
        empty="NO DATA",
        filled=True,
        size=size,
        colour=BAD,
    )
