"""The flags on a job. This runs for every job in every poll, so it allocates little."""

from jobglass.model import ExitReason, Flag, Job, Reason, State, Usage, UsageSource
from jobglass.model.efficiency import ran_out_of_memory
from jobglass.settings import FlagSettings

LongKey = tuple[str | None, str | None, int | None]

_WAITING_FLAGS: dict[Reason | None, tuple[Flag, ...]] = {
    Reason.DEPENDENCY: (Flag.DEPENDENCY,),
    Reason.DEPENDENCY_NEVER: (Flag.DEPENDENCY_NEVER,),
}


def long_key(job: Job) -> LongKey:
    """The jobs that this one's run time is compared with: same queue, project and CPUs."""
    return job.queue, job.project, job.cpus


def flags_of(job: Job, settings: FlagSettings, long_after: float | None) -> tuple[Flag, ...]:
    """`long_after` is the 90th percentile of run time for the job's `long_key`, if known."""
    if job.state is State.PENDING:
        return _WAITING_FLAGS.get(job.reason, ())
    elapsed = job.elapsed_seconds
    if not elapsed:
        return ()
    flags: tuple[Flag, ...] = ()
    usage = job.usage
    settled = elapsed >= settings.grace
    if usage is not None and settled and is_idle(job, usage, settings.idle_below):
        flags += (Flag.IDLE,)
    if long_after is not None and elapsed > long_after:
        flags += (Flag.LONG,)
    if usage is not None and usage.peak_memory_bytes is not None and job.memory_bytes:
        share = usage.peak_memory_bytes / job.memory_bytes
        # An upper bound can prove that memory lay unused, but never that too much was used.
        if share > settings.memory_over and not usage.memory_is_upper_bound:
            flags += (Flag.MEMORY_OVER,)
        # Sampling misses the spike that ends in an out-of-memory kill.
        elif share < settings.memory_under and settled and not ran_out_of_memory(job):
            flags += (Flag.MEMORY_UNDER,)
    return flags


def is_idle(job: Job, usage: Usage, below: float) -> bool:
    """Whether the job keeps less than `below` of one CPU busy, and no GPU either."""
    if job.state is State.SUSPENDED:
        return False
    if job.state is State.RUNNING and usage.recent_cpus is not None:
        return usage.recent_cpus < below and (usage.recent_gpus or 0) < below
    if usage.cpu_seconds is None or not cpu_time_is_whole(job, usage):
        return False
    floor = below * (usage.measured_seconds or job.elapsed_seconds or 0)
    return usage.cpu_seconds < floor and (usage.gpu_seconds or 0) < floor


def cpu_time_is_whole(job: Job, usage: Usage) -> bool:
    """Accounting can lose the CPU time of processes that were killed, or whose node failed."""
    return (
        usage.cpu_source is not UsageSource.ACCOUNTING
        or job.state is State.COMPLETED
        or job.exit_reason is ExitReason.ERROR
    )
