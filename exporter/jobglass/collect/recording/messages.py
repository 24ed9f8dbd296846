"""What the server and the recorder process say to each other, pickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from jobglass.collect.health import SourceHealth
from jobglass.history.records import Entry
from jobglass.insight.flags import LongKey
from jobglass.model import Job, State
from jobglass.settings import Settings


class Report(Struct, frozen=True, kw_only=True):
    """What the recorder knows of one cluster."""

    # `history`, and `accounting` where there is one. `finished` is not known until history has
    # had a success.
    health: Mapping[str, SourceHealth]
    calls: Mapping[str, int] = {}
    finished: Mapping[tuple[str | None, State], int] = {}  # by queue and state
    long_after: Mapping[LongKey, float] = {}  # the 90th percentile of run time
    unused_cpu_seconds: Mapping[tuple[str, str | None], float] = {}  # by user, project; last day


class Orders(NamedTuple):
    """The first message to a new child."""

    settings: Settings
    data_dir: Path
    started: int
    schedulers: dict[str, str]  # the server's registry
    reports: dict[str, Report]  # from its predecessor, so that no count goes back
    sockets: dict[str, int]  # a file descriptor for each cluster
    log_level: int


class Audit(NamedTuple):
    """A whole listing, to check the open runs against."""

    listed: list[str]
    unreadable: frozenset[str]
    now: float


class Changes(NamedTuple):
    listed: list[str]  # attempts that were not in the listing before
    running: list[Job]
    ends: list[Entry]
    audit: Audit | None = None


class Receipt(NamedTuple):
    stored: bool  # if not, the same changes are sent again
    report: Report | None  # None if it has not changed
