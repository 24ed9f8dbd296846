"""What history answers, besides jobs."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from jobglass.model import ExitReason, Flag, State
from jobglass.model.efficiency import Ratio

_NEXT_TO_NOTHING = 1e-6  # taking a replaced job out of a sum can leave a rounding error


def _ratio(used: float, allocated: float) -> Ratio | None:
    return Ratio(max(0.0, used), allocated) if allocated > _NEXT_TO_NOTHING else None


def _hours(*seconds: float) -> tuple[float, ...]:
    return tuple(value / 3600 if value > _NEXT_TO_NOTHING else 0.0 for value in seconds)


class Totals(Struct, frozen=True, kw_only=True, gc=False):
    """The sums of one group of ended jobs. A dimension that was not asked for is None."""

    time: int | None = None  # the start of the bucket
    cluster: str | None = None
    user: str | None = None
    project: str | None = None
    queue: str | None = None
    state: State | None = None
    exit_reason: ExitReason | None = None
    flag: Flag | None = None

    records: int = 0  # rows of a page
    jobs: int = 0  # these, and the five below, count array tasks
    completed: int = 0
    failed: int = 0
    cancelled: int = 0
    requeued: int = 0
    unknown: int = 0

    turnaround_seconds: float = 0  # over `jobs`
    started: int = 0
    wait_seconds: float = 0  # over `started`, like the next
    run_seconds: float = 0

    # Both halves of each ratio, over the jobs that have both. Memory is in GiB-seconds.
    measured: int = 0  # jobs with a CPU efficiency
    cpu_used: float = 0
    cpu_measured: float = 0
    gpu_used: float = 0
    gpu_measured: float = 0
    memory_used: float = 0
    memory_measured: float = 0
    memory_upper_bounds: int = 0  # jobs whose peak includes page cache
    limit_used: float = 0
    limit_asked: float = 0

    # In resource-seconds, over all jobs. A resource that was not measured counts as used.
    cpu_allocated: float = 0
    memory_allocated: float = 0
    gpu_allocated: float = 0
    node_allocated: float = 0
    cpu_unused: float = 0
    memory_unused: float = 0
    gpu_unused: float = 0

    @property
    def cpu_ratio(self) -> Ratio | None:
        return _ratio(self.cpu_used, self.cpu_measured)

    @property
    def memory_ratio(self) -> Ratio | None:
        return _ratio(self.memory_used, self.memory_measured)

    @property
    def gpu_ratio(self) -> Ratio | None:
        return _ratio(self.gpu_used, self.gpu_measured)

    @property
    def time_limit_ratio(self) -> Ratio | None:
        return _ratio(self.limit_used, self.limit_asked)

    @property
    def allocated_hours(self) -> tuple[float, ...]:
        """Hours of CPUs, GiB, GPUs and nodes."""
        return _hours(
            self.cpu_allocated, self.memory_allocated, self.gpu_allocated, self.node_allocated
        )

    @property
    def unused_hours(self) -> tuple[float, ...]:
        """Hours of CPUs, GiB and GPUs."""
        return _hours(self.cpu_unused, self.memory_unused, self.gpu_unused)


class Bin(NamedTuple):
    """Jobs whose ratio is from `low` up to `high`. The last bin also holds all above it."""

    low: float
    high: float
    jobs: int


class Percentiles(NamedTuple):
    jobs: int  # how many the group holds; an estimate if it was sampled
    values: tuple[float, ...]  # seconds, one for each point asked for


class Span(NamedTuple):
    """When a job waited and ran."""

    cluster: str
    queue: str | None
    submit_time: int
    start_time: int | None
    end_time: int | None
    tasks: float  # array tasks, times the jobs that this one stands for in a sample
    memory_bytes: float | None  # for one task


class NodeOutcome(NamedTuple):
    node: str
    jobs: int  # that ended there
    failed: int  # of these, in the state `failed`
    node_failures: int  # of `jobs`, ended by a node or launch failure, requeued ones too


@dataclass
class Stored:
    """What became of the jobs given to history."""

    loaded: int = 0
    present: int = 0
    rejected: int = 0

    def add(self, other: "Stored") -> None:
        self.loaded += other.loaded
        self.present += other.present
        self.rejected += other.rejected

    def __str__(self) -> str:
        return f"{self.loaded} loaded, {self.present} already present, {self.rejected} rejected"
