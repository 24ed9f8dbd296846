"""What a check is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from jobglass.settings import Settings
from jobglass.setup.grafana_api import Grafana

Row = dict[str, Any]


class Level(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    WARNING = "warning"  # it works, with something missing that a site may not want
    BROKEN = "BROKEN"


@dataclass(frozen=True)
class Finding:
    level: Level
    link: str
    text: str
    remedy: str = ""


Findings = Iterator[Finding]


def ok(link: str, text: str) -> Finding:
    return Finding(Level.OK, link, text)


def skipped(link: str, text: str) -> Finding:
    return Finding(Level.SKIPPED, link, text)


def warning(link: str, text: str, remedy: str) -> Finding:
    return Finding(Level.WARNING, link, text, remedy)


def broken(link: str, text: str, remedy: str) -> Finding:
    return Finding(Level.BROKEN, link, text, remedy)


@dataclass(frozen=True, kw_only=True)
class Subject:
    settings: Settings
    rows: Callable[..., list[Row]]  # asks the server: a route, then its parameters
    timeout: float  # of one request
    prometheus_url: str | None = None
    grafana: Grafana | None = None
    ca_file: str | None = None
    embedded: bool = False  # whether the site shows Grafana in frames


def some(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
