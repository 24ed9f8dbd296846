"""Joins two accounts of one attempt: what was seen while it ran, and the record of its end."""

from typing import Any

from msgspec.structs import replace

from jobglass.model import Flag, Job, State, Usage
from jobglass.model.efficiency import saw_the_end

# What stays true of a job once it is known. How and when it ended is not among these.
_LASTING = (
    *("name", "project", "department", "queue", "qos", "application", "array_id", "array_index"),
    *("dependency", "parents", "restarts", "eligible_time", "start_time", "elapsed_seconds"),
    *("time_limit_seconds", "priority", "priority_class", "cpus", "memory_bytes", "gpus"),
    *("node_count", "requested_cpus", "requested_memory_bytes", "nodes", "requested_nodes"),
    *("queue_instance", "parallel_environment", "licences", "exclusive", "run_until_cancelled"),
    *("tags", "command", "work_dir", "stdout_path", "stderr_path"),
)
_OF_THE_END = ("exit_code", "signal", "message", "tasks")
# The final figures cannot show these, while they do settle the memory flags.
_LASTING_FLAGS = (Flag.IDLE, Flag.LONG, Flag.DEPENDENCY_NEVER)
_NO_USAGE = Usage()


def merge(best: Job, other: Job) -> Job:
    """`best`, with its gaps filled from `other`. Merging the result in again changes nothing."""
    names = _LASTING + _OF_THE_END if best.state is other.state else _LASTING
    gaps = {
        name: known
        for name in names
        if getattr(best, name) in (None, "", ()) and (known := getattr(other, name)) is not None
    }
    # Accounting can drop an exit code's top bit, which turns a crash (139) into a plain 11.
    if best.state is other.state and best.exit_code and other.exit_code == best.exit_code + 128:
        gaps["exit_code"] = other.exit_code
    job = replace(best, **gaps)
    flags = dict.fromkeys([*best.flags, *(flag for flag in other.flags if flag in _LASTING_FLAGS)])
    return replace(job, flags=tuple(flags), usage=_merge_usage(job, other))


def as_ended(job: Job) -> Job:
    """Without what has no meaning once a job has ended."""
    usage = job.usage and replace(
        job.usage,
        recent_cpus=None,
        memory_bytes=None,
        recent_peak_memory_bytes=None,
        recent_gpus=None,
    )
    return replace(job, usage=usage, expected_start=None, dispatch_order=None)


def _span(job: Job) -> float:
    return (job.usage and job.usage.measured_seconds) or job.elapsed_seconds or 0


def _merge_usage(best: Job, other: Job) -> Usage | None:
    if other.usage is None:
        return best.usage
    ours, theirs = best.usage or _NO_USAGE, other.usage

    # Accounting can lose the CPU time of processes that were killed.
    lost = best.state is not State.COMPLETED and (theirs.cpu_seconds or 0) > (ours.cpu_seconds or 0)
    only_theirs = ours.cpu_seconds is None and theirs.cpu_seconds is not None
    cpu_job = other if lost or only_theirs else best
    gpu_job = other if ours.gpu_seconds is None and theirs.gpu_seconds is not None else best
    cpu, gpu = cpu_job.usage or _NO_USAGE, gpu_job.usage or _NO_USAGE
    # Both figures must cover one span, so the GPUs' time is scaled to the CPUs'.
    span = _span(gpu_job if cpu.cpu_seconds is None else cpu_job)
    gpu_seconds = gpu.gpu_seconds
    if gpu_seconds and _span(gpu_job) not in (0, span):
        gpu_seconds *= span / _span(gpu_job)
    memory = max(best, other, key=lambda each: _trust_in_peak(each, best)).usage or _NO_USAGE
    merged = Usage(
        cpu_seconds=cpu.cpu_seconds,
        measured_seconds=None if span == (best.elapsed_seconds or 0) else span,
        cpu_source=cpu.cpu_source,
        peak_memory_bytes=memory.peak_memory_bytes,
        node_peak_memory_bytes=memory.node_peak_memory_bytes,
        memory_is_upper_bound=memory.memory_is_upper_bound,
        memory_source=memory.memory_source,
        oom_kills=max(ours.oom_kills, theirs.oom_kills),
        gpu_seconds=gpu_seconds,
        peak_gpu_memory_bytes=gpu.peak_gpu_memory_bytes or theirs.peak_gpu_memory_bytes,
        gpu_source=gpu.gpu_source or theirs.gpu_source,
    )
    return None if merged == _NO_USAGE else merged


def _trust_in_peak(measured: Job, job: Job) -> tuple[Any, ...]:
    """The whole run's true peak beats any other, and between two of a kind the higher saw more."""
    usage = measured.usage or _NO_USAGE
    peak = usage.peak_memory_bytes
    true = not usage.memory_is_upper_bound and saw_the_end(measured, job)
    return peak is not None, true, peak or 0
