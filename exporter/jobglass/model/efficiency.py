"""Both halves of each efficiency ratio. History stores them, and roll-ups divide their sums."""

from typing import NamedTuple

from jobglass.model.job import Job, Usage
from jobglass.model.states import ExitReason, State


class Ratio(NamedTuple):
    used: float
    allocated: float

    @property
    def value(self) -> float:
        return self.used / self.allocated

    @property
    def unused(self) -> float:
        return max(0.0, self.allocated - self.used)


def _ratio(used: float | None, allocated: float | None) -> Ratio | None:
    return Ratio(used, allocated) if used is not None and allocated else None


def _measured_seconds(job: Job, usage: Usage) -> float:
    return usage.measured_seconds or job.elapsed_seconds or 0


def ran_out_of_memory(job: Job) -> bool:
    """If so it needed all its memory, whatever the samples of its peak show."""
    return job.exit_reason is ExitReason.OUT_OF_MEMORY or bool(job.usage and job.usage.oom_kills)


def saw_the_end(measured: Job, job: Job) -> bool:
    """Whether `measured` has figures for nearly all of `job`'s run. If not, its peak may be low."""
    elapsed = job.elapsed_seconds or 0
    seen = _measured_seconds(measured, measured.usage) if measured.usage else 0
    return elapsed - seen <= max(600, elapsed / 10)


def cpu_ratio(job: Job) -> Ratio | None:
    """CPU seconds used and allocated."""
    if (usage := job.usage) is None:
        return None
    return _ratio(usage.cpu_seconds, _measured_seconds(job, usage) * (job.cpus or 0))


def gpu_ratio(job: Job) -> Ratio | None:
    """GPU seconds busy and allocated."""
    if (usage := job.usage) is None:
        return None
    return _ratio(usage.gpu_seconds, _measured_seconds(job, usage) * (job.gpus or 0))


def memory_ratio(job: Job) -> Ratio | None:
    """Bytes at the peak and bytes allocated. Weigh both by the run time before adding jobs up."""
    return _ratio(job.usage.peak_memory_bytes, job.memory_bytes) if job.usage else None


def time_limit_ratio(job: Job) -> Ratio | None:
    """Seconds run and seconds asked for."""
    return _ratio(job.elapsed_seconds, job.time_limit_seconds) if job.start_time else None


def share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def efficiency_of(used: float | None, allocated: float | None) -> float | None:
    """`value`, for halves that are not one job's Ratio."""
    return value(_ratio(used, allocated))


def value(ratio: Ratio | None) -> float | None:
    """As published, from 0 to 1. Use beyond the allocation shows in the two halves."""
    return None if ratio is None else min(ratio.value, 1.0)


def wait_seconds(job: Job, now: float) -> int | None:
    """Time spent able to start but not started, which leaves out holds where that is known."""
    until = job.start_time or (int(now) if job.state is State.PENDING else None)
    return None if until is None else max(0, until - (job.eligible_time or job.submit_time))
