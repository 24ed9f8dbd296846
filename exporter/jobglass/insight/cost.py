"""What an allocation costs, and how much of that bought nothing. No prices means no cost."""

from collections.abc import Sequence
from typing import NamedTuple

from jobglass.model import Job
from jobglass.model.efficiency import Ratio, cpu_ratio, gpu_ratio, memory_ratio, ran_out_of_memory
from jobglass.settings import Price

GIB = 1 << 30


class Hours(NamedTuple):
    """Hours of each resource, for one job or summed over the jobs of one queue."""

    cpu: float = 0.0
    gb: float = 0.0  # GiB
    gpu: float = 0.0
    node: float = 0.0


def price_for(queue: str | None, prices: Sequence[Price]) -> Price | None:
    """The queue's own prices, or else those that name no queue."""
    own = next((price for price in prices if price.queue == queue), None)
    return own or next((price for price in prices if price.queue is None), None)


def cost_of_hours(queue: str | None, hours: Hours, prices: Sequence[Price]) -> float | None:
    price = price_for(queue, prices)
    if price is None:
        return None
    return (
        hours.cpu * price.cpu_hour
        + hours.gb * price.gb_hour
        + hours.gpu * price.gpu_hour
        + hours.node * price.node_hour
    )


def wasted_cost_of_hours(
    queue: str | None, allocated: Hours, unused: Hours, prices: Sequence[Price]
) -> float | None:
    """A price by node is wasted in the same share as the CPUs, so `unused.node` is not read."""
    idle_nodes = allocated.node * unused.cpu / allocated.cpu if allocated.cpu else 0.0
    return cost_of_hours(queue, unused._replace(node=idle_nodes), prices)


def allocated_hours(job: Job) -> Hours:
    hours = (job.elapsed_seconds or 0) / 3600
    return Hours(
        cpu=hours * (job.cpus or 0),
        gb=hours * (job.memory_bytes or 0) / GIB,
        gpu=hours * (job.gpus or 0),
        node=hours * (job.node_count or 0),
    )


def unused_hours(job: Job) -> Hours | None:
    """None if nothing was measured. A resource that was not measured counts as used."""
    cpu, memory, gpu = cpu_ratio(job), memory_ratio(job), gpu_ratio(job)
    if cpu is None and memory is None and gpu is None:
        return None
    if ran_out_of_memory(job):
        memory = None  # it needed all of it, whatever the last sample showed
    allocated = allocated_hours(job)
    return Hours(
        cpu=allocated.cpu * _unused_share(cpu),
        gb=allocated.gb * _unused_share(memory),
        gpu=allocated.gpu * _unused_share(gpu),
    )


def _unused_share(ratio: Ratio | None) -> float:
    return ratio.unused / ratio.allocated if ratio else 0.0


def cost(job: Job, prices: Sequence[Price]) -> float | None:
    """The cost so far. None without a price, or before the job has started."""
    if not prices or job.start_time is None or job.elapsed_seconds is None:
        return None
    return cost_of_hours(job.queue, allocated_hours(job), prices)


def wasted_cost(job: Job, prices: Sequence[Price]) -> float | None:
    """The part of `cost` that paid for unused resources. None if no usage is known."""
    unused = unused_hours(job) if prices else None
    if unused is None:
        return None
    return wasted_cost_of_hours(job.queue, allocated_hours(job), unused, prices)
