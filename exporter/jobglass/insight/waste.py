"""Efficiency and waste of many jobs together. Sums are divided; ratios are never averaged."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jobglass.insight.cost import (
    GIB,
    Hours,
    allocated_hours,
    cost_of_hours,
    unused_hours,
    wasted_cost_of_hours,
)
from jobglass.model import Job
from jobglass.model.efficiency import (
    Ratio,
    cpu_ratio,
    efficiency_of,
    gpu_ratio,
    memory_ratio,
    time_limit_ratio,
)
from jobglass.settings import Price

BINS = 10
RATIOS = {
    "cpu": cpu_ratio,
    "memory": memory_ratio,
    "gpu": gpu_ratio,
    "time_limit": time_limit_ratio,
}

_NOTHING = Ratio(0, 0)
_NO_HOURS = Hours()


class Sums(NamedTuple):
    """What one job, or a group, adds up to. A ratio is None where nothing was measured."""

    jobs: int = 0
    measured: int = 0  # jobs with a CPU efficiency
    upper_bounds: int = 0  # jobs whose peak memory may include file cache
    # Both halves of each ratio, in seconds. Memory is in GiB-seconds.
    cpu_used: float = 0
    cpu_measured: float = 0
    memory_used: float = 0
    memory_measured: float = 0
    gpu_used: float = 0
    gpu_measured: float = 0
    limit_used: float = 0
    limit_asked: float = 0
    # The fields of `Hours`: allocated, and then unused.
    cpu_hours: float = 0
    gib_hours: float = 0
    gpu_hours: float = 0
    node_hours: float = 0
    unused_cpu_hours: float = 0
    unused_gib_hours: float = 0
    unused_gpu_hours: float = 0
    # Set by `priced`: the number of groups that have each figure, and its sum.
    with_cost: int = 0
    cost: float = 0
    with_wasted_cost: int = 0
    wasted_cost: float = 0

    @property
    def cpu(self) -> float | None:
        return efficiency_of(self.cpu_used, self.cpu_measured)

    @property
    def memory(self) -> float | None:
        return efficiency_of(self.memory_used, self.memory_measured)

    @property
    def gpu(self) -> float | None:
        return efficiency_of(self.gpu_used, self.gpu_measured)

    @property
    def time_limit(self) -> float | None:
        return efficiency_of(self.limit_used, self.limit_asked)

    def wasted(self, what: str) -> float | None:
        """Unused hours of `cpu`, `memory` or `gpu`, or their `cost`. None if it is not known."""
        known, amount = {
            "cpu": (self.cpu_measured, self.unused_cpu_hours),
            "memory": (self.memory_measured, self.unused_gib_hours),
            "gpu": (self.gpu_measured, self.unused_gpu_hours),
            "cost": (self.with_wasted_cost, self.wasted_cost),
        }[what]
        return amount if known else None


def added(parts: Iterable[Sums]) -> Sums:
    return Sums(*map(sum, zip(*parts, strict=True)))


def sums_of(job: Job) -> Sums:
    cpu, memory = cpu_ratio(job), memory_ratio(job)
    weight = (job.elapsed_seconds or 0) / GIB  # a long job's peak counts for more
    peak, held = memory or _NOTHING
    return Sums._make(
        (
            job.task_count,
            cpu is not None,
            bool(memory and job.usage and job.usage.memory_is_upper_bound),
            *(cpu or _NOTHING),
            peak * weight,
            held * weight,
            *(gpu_ratio(job) or _NOTHING),
            *(time_limit_ratio(job) or _NOTHING),
            *allocated_hours(job),
            *(unused_hours(job) or _NO_HOURS)[:3],
            *(0, 0, 0, 0),
        )
    )


def priced(sums: Sums, queue: str | None, prices: Sequence[Price]) -> Sums:
    """The sums of jobs of one queue, with their cost if that queue has a price."""
    allocated = Hours(sums.cpu_hours, sums.gib_hours, sums.gpu_hours, sums.node_hours)
    unused = Hours(sums.unused_cpu_hours, sums.unused_gib_hours, sums.unused_gpu_hours)
    cost = cost_of_hours(queue, allocated, prices)
    if cost is None:
        return sums
    return sums._replace(
        with_cost=1,
        cost=cost,
        with_wasted_cost=bool(sums.cpu_measured or sums.memory_measured or sums.gpu_measured),
        wasted_cost=wasted_cost_of_hours(queue, allocated, unused, prices) or 0,
    )


def spread(jobs: Iterable[Job], measure: str) -> list[int]:
    """Jobs by tenths of a ratio. The last tenth also holds all above it."""
    counts = [0] * BINS
    for ratio in filter(None, map(RATIOS[measure], jobs)):
        counts[min(BINS - 1, int(BINS * ratio.used / ratio.allocated))] += 1
    return counts
