"""Queries to the jobglass API, through Infinity, and to Prometheus."""

from collections.abc import Sequence
from dataclasses import dataclass

from jobglass_dashboards.kit.columns import Column
from jobglass_dashboards.kit.formats import Json

INFINITY = "yesoreyeram-infinity-datasource"
PROMETHEUS = "prometheus"


@dataclass(frozen=True)
class Sources:
    """The uids of the two data sources. Boards are built with these and rendered with any."""

    api: str = "jobglass-api"
    prometheus: str = "jobglass-prom"


@dataclass(frozen=True)
class Api:
    path: str
    params: dict[str, str]
    root: str = "rows"  # "" reads the reply itself, as one row with `total`

    def target(self, ref_id: str, columns: Sequence[Column], format: str) -> Json:
        params = [{"key": key, "value": value} for key, value in self.params.items()]
        return {
            "refId": ref_id,
            "datasource": {"type": INFINITY, "uid": Sources.api},
            "type": "json",
            "source": "url",
            "parser": "backend",
            "format": format,
            "url": self.path,
            "url_options": {"method": "GET", "params": params},
            "root_selector": self.root,
            "columns": [
                {"selector": c.selector or c.field, "text": c.field, "type": c.format.type}
                for c in columns
            ],
        }


@dataclass(frozen=True)
class Prom:
    expr: str
    legend: str = "__auto"  # or text with {{label}}

    def target(self, ref_id: str, columns: Sequence[Column], format: str) -> Json:
        over_time = format == "timeseries"
        return {
            "refId": ref_id,
            "datasource": {"type": PROMETHEUS, "uid": Sources.prometheus},
            "editorMode": "code",
            "expr": self.expr,
            "legendFormat": self.legend,
            "format": "table" if columns else "time_series",
            "range": over_time,
            "instant": not over_time,
        }


Query = Api | Prom


def api(path: str, *variables: str, timed: bool = False, root: str = "rows", **params: str) -> Api:
    """`api("/jobs", "cluster", "user", timed=True, state="failed")`

    Each named variable is sent as the parameter of that name. `timed` sends the time range.
    """
    sent = {name: f"${{{name}:csv}}" for name in variables}
    if timed:
        sent |= {"from": "${__timeFrom}", "to": "${__timeTo}"}
    return Api(path, sent | params, root)


def matching(*variables: str) -> str:
    """PromQL matchers for variables named after labels: `cluster=~"$cluster", user=~"$user"`."""
    return ", ".join(f'{name}=~"${name}"' for name in variables)
