"""Steps, and a job's usage as the sum of theirs."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jobglass.model import Job, Usage, UsageSource
from jobglass.schedulers.slurm import values
from jobglass.schedulers.slurm.config import Config
from jobglass.schedulers.slurm.framing import Row

ReadTime = Callable[[bytes], int | None]


class Step(NamedTuple):
    start: int | None
    end: int | None
    cpu_seconds: float | None
    memory_bytes: int | None  # the peak, over all its tasks
    node_memory_bytes: int | None  # at most this much on one node


def parse_step(row: Row, config: Config, read_time: ReadTime = values.epoch) -> Step:
    tasks = values.size(row.get("NTasks", b"")) or 1
    nodes = values.size(row.get("NNodes", b"")) or 1
    largest_task = values.size(row.get("MaxRSS", b"")) or 0
    total = values.size(values.pairs(row.get("TRESUsageInTot", b"")).get(b"mem", b""))
    if total is None or (nodes > 1 and config.misses_later_nodes):
        total = largest_task * tasks
    total = max(total, largest_task)
    on_node = min(total, largest_task * math.ceil(tasks / nodes)) if nodes > 1 else total
    return Step(
        start=read_time(row.get("Start", b"")),
        end=read_time(row.get("End", b"")),
        cpu_seconds=cpu_seconds(row),
        memory_bytes=total or None,
        node_memory_bytes=on_node or None,
    )


def cpu_seconds(row: Row) -> float | None:
    if "TotalCPU" in row:
        return values.duration(row["TotalCPU"])
    user, system = (values.duration(row.get(name, b"")) for name in ("UserCPU", "SystemCPU"))
    return None if user is None or system is None else user + system


def add_up(
    job: Job, steps: Sequence[Step], config: Config, source: UsageSource = UsageSource.ACCOUNTING
) -> Usage | None:
    peak = _peak(steps, [step.memory_bytes for step in steps], job.memory_bytes)
    node_peak = peak
    if peak and (job.node_count or 1) > 1:
        node_peak = min(peak, _peak(steps, [s.node_memory_bytes for s in steps], None) or peak)
    times = [step.cpu_seconds for step in steps if step.cpu_seconds is not None]
    # A site that gathers nothing reports zeros throughout.
    cpu = round(sum(times), 3) if any(times) or (times and peak) else None
    if cpu is None and peak is None:
        return None
    return Usage(
        cpu_seconds=cpu,
        cpu_source=None if cpu is None else source,
        peak_memory_bytes=peak,
        node_peak_memory_bytes=node_peak,
        memory_is_upper_bound=peak is not None and config.memory_includes_cache,
        memory_source=None if peak is None else source,
    )


def _peak(steps: Sequence[Step], sizes: Sequence[int | None], limit: int | None) -> int | None:
    """The largest sum over steps that ran at the same time."""
    largest = max(filter(None, sizes), default=0)
    changes = []
    for step, size in zip(steps, sizes, strict=True):
        # One that lasted under a second cannot be placed among the others.
        if size and step.start and (step.end or math.inf) > step.start:
            changes += [(step.start, size), (step.end or math.inf, -size)]
    held = together = 0
    for _, change in sorted(changes):  # within one second, ends come before starts
        held += change
        together = max(together, held)
    # Their peaks need not have coincided, so the sum is no evidence of going over the limit.
    return max(largest, min(together, limit or together)) or None
