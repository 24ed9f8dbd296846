"""A dashboard's queries with their variables filled in, as a browser would send them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from jobglass_dashboards.kit.formats import Json
from jobglass_dashboards.kit.queries import PROMETHEUS
from jobglass_dashboards.kit.variables import ALL

VARIABLE = re.compile(r"\$([a-zA-Z_]\w*)|\$\{([\w.]+)(?::\w+)?\}")
POINTS = 200  # in a graph
SHORTEST_STEP_SECONDS = 30
UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class Span:
    """A time range, in epoch seconds."""

    start: int
    end: int

    @property
    def step(self) -> int:
        return max(SHORTEST_STEP_SECONDS, (self.end - self.start) // POINTS)

    def macros(self) -> dict[str, str]:
        length = self.end - self.start
        return {
            **dict.fromkeys(("__from", "__timeFrom"), str(self.start * 1000)),
            **dict.fromkeys(("__to", "__timeTo"), str(self.end * 1000)),
            "__range": f"{length}s",
            "__range_s": str(length),
            "__interval": f"{self.step}s",
            "__interval_ms": str(self.step * 1000),
            "__rate_interval": f"{self.step + 3 * SHORTEST_STEP_SECONDS}s",
        }


@dataclass(frozen=True)
class Replayed:
    where: str  # panel 4 "Jobs"
    panel: Json
    target: Json
    span: Span


def default_span(dashboard: Json, now: float) -> Span:
    """The range on which it opens, which is always `now-6h` or the like."""
    since = dashboard["time"]["from"].removeprefix("now-")
    return Span(int(now) - int(since[:-1]) * UNIT_SECONDS[since[-1]], int(now))


def panels(dashboard: Json) -> Iterator[Json]:
    """Every panel, those in folded rows too, without the rows themselves."""
    for panel in dashboard["panels"]:
        yield from panel["panels"] if panel["type"] == "row" else [panel]


def fill(target: Json, values: Mapping[str, str]) -> Json:
    """Raises KeyError for a variable that has no value."""
    quote = _for_promql if target["datasource"]["type"] == PROMETHEUS else lambda value, _: value

    def walk(part: Any) -> Any:
        if isinstance(part, str):
            return VARIABLE.sub(lambda found: quote(values[found[1] or found[2]], found), part)
        if isinstance(part, dict):
            return {key: walk(value) for key, value in part.items()}
        return [walk(value) for value in part] if isinstance(part, list) else part

    filled: Json = walk(target)
    return filled


def _for_promql(value: str, found: re.Match[str]) -> str:
    if value != ALL and found.string[: found.start()].endswith('=~"'):
        value = re.escape(value)
    return value.replace("\\", "\\\\").replace('"', '\\"')


def resolve(
    dashboard: Json,
    span: Span,
    options: Callable[[Json], list[str]],
    chosen: Mapping[str, str] | None = None,
    login: str = "",
) -> dict[str, str]:
    """A value for each variable and macro: the chosen one, or else the one it opens with.

    `options` runs a variable's filled-in query and returns its `__value` column.
    """
    values = span.macros() | {"__user.login": login}
    for variable in dashboard["templating"]["list"]:
        name, current = variable["name"], variable["current"]["value"]
        value = current[0] if isinstance(current, list) else current
        if value == "$__all":
            value = variable["allValue"]
        value = value.replace("${__user.login}", login)
        if variable["type"] == "query":
            offered = options(fill(variable["query"]["infinityQuery"], values))
            if offered and value != ALL and value not in offered:
                value = offered[0]
        values[name] = (chosen or {}).get(name, value)
    return values


def queries(dashboard: Json, span: Span, values: Mapping[str, str]) -> Iterator[Replayed]:
    """Every panel's queries, ready to send. `values` come from `resolve`."""
    for panel in panels(dashboard):
        where = f'panel {panel["id"]} "{panel["title"]}"'
        for target in panel["targets"]:
            yield Replayed(where, panel, fill(target, values), span)
