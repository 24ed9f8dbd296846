"""The terms in which a simulated cluster's hardware, queues and users are described."""

from dataclasses import dataclass
from enum import Enum, auto

from jobglass.model import Reason
from jobglass.schedulers.simulated.dice import Span

GIB = 1 << 30


@dataclass(frozen=True)
class Style:
    """How much of its allocation a job uses, as a range of shares."""

    cpu: Span
    memory: Span
    gpu: Span = (0.0, 0.0)


@dataclass(frozen=True)
class Habit:
    """A job that one user submits again and again."""

    user: str
    project: str
    name: str
    program: str
    style: Style
    limit_hours: float
    licence: str | None = None
    waits_for: Reason | None = None  # besides its turn


class Pattern(Enum):
    PLAIN = auto()
    ARRAY = auto()
    SLICED = auto()  # two jobs take turns, so one is always suspended
    WIDE = auto()  # a single job over a large part of the cluster


@dataclass(frozen=True)
class Workload:
    """Jobs of one size and one usual run time in one queue. Sizes are for each node."""

    queue: str
    cpus: int
    memory_gb: int
    minutes: float
    habits: tuple[Habit, ...]
    share: float = 1  # of the running jobs, against the cluster's other workloads
    backlog: float = 1  # likewise, of the jobs that wait behind each running one
    gpus: int = 0
    nodes: int = 1
    pattern: Pattern = Pattern.PLAIN


@dataclass(frozen=True)
class Hardware:
    prefix: str
    instance_type: str
    cpus: int
    memory_gb: int
    gpus: int = 0


@dataclass(frozen=True)
class Partition:
    hardware: Hardware
    limit_hours: int
    priority: int
    priority_class: str | None = None


@dataclass(frozen=True)
class Profile:
    shift: int  # which third of the day its users work: 0, 1 or 2
    queues: dict[str, Partition]  # the first is the default
    workloads: tuple[Workload, ...]
    daytime: Workload  # what it runs in the lanes that it shares with the other clusters
    licences: tuple[str, ...] = ()
    tickets: bool = False  # orders its queue by tickets and urgency, not by weighted factors

    @property
    def busiest_second(self) -> int:
        """Of the day, in UTC: early afternoon where its users are."""
        return (13 + 8 * self.shift) % 24 * 3600
