"""A job as one flat row, holding only what the viewer may see."""

from datetime import datetime

from msgspec import Struct

from jobglass.api.endpoint import Call, moment
from jobglass.insight.cost import cost, wasted_cost
from jobglass.model import ExitReason, Job, Reason, State, Usage, UsageSource
from jobglass.model.efficiency import (
    cpu_ratio,
    efficiency_of,
    gpu_ratio,
    memory_ratio,
    time_limit_ratio,
    value,
    wait_seconds,
)

_NO_USAGE = Usage()
MARGIN_SECONDS = 60  # around a run, so that its first and last samples are in view


class JobRow(Struct, kw_only=True, gc=False):
    cluster: str
    job_id: str
    run_id: str
    attempt: str
    array_id: str | None
    array_index: str | None
    name: str
    user: str
    project: str | None
    department: str | None
    queue: str | None
    qos: str | None
    priority: float | None
    priority_class: str | None

    state: State
    native_state: str
    native_state_text: str | None  # the code in plain words
    reason: Reason | None
    native_reason: str | None
    exit_reason: ExitReason | None
    exit_code: int | None
    signal: int | None
    why: str | None  # the reason or the exit reason, whichever applies
    flags: str | None  # a comma list
    message: str | None  # private

    submit_time: datetime | None
    start_time: datetime | None
    end_time: datetime | None
    expected_start: datetime | None
    elapsed_seconds: int | None
    wait_seconds: int | None  # able to start, but not started
    state_seconds: int | None  # time running, or while pending, time since it was submitted
    time_limit_seconds: int | None
    # The run's time range, for links. `zoom_to` is `to_ms`, or "now" while the job is active.
    from_ms: str
    to_ms: str
    zoom_to: str

    task_count: int
    family_id: str  # the id whose tasks to list: its array's, or its own
    family_tasks: int  # `tasks_total` where the job contains tasks, else `task_count`
    tasks_total: int | None  # these six count the tasks inside one job
    tasks_queued: int | None
    tasks_running: int | None
    tasks_finished: int | None
    tasks_failed: int | None
    tasks_cancelled: int | None

    cpus: int | None
    memory_bytes: int | None
    gpus: int | None
    node_count: int | None
    nodes: str | None
    requested_nodes: str | None
    exclusive: bool | None
    run_until_cancelled: bool | None

    cpu_seconds: float | None
    memory_used_bytes: int | None
    peak_memory_bytes: int | None
    memory_is_upper_bound: bool | None
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    recent_cpu_efficiency: float | None
    recent_memory_efficiency: float | None
    recent_gpu_efficiency: float | None
    time_limit_use: float | None
    cpu_source: UsageSource | None
    memory_source: UsageSource | None
    gpu_source: UsageSource | None
    cost: float | None
    wasted_cost: float | None


def time_range(job: Job, now: float) -> tuple[str, str, str]:
    """`from_ms`, `to_ms` and `zoom_to`."""
    start = (job.start_time or job.submit_time) - MARGIN_SECONDS
    end = f"{(job.end_time or int(now)) + MARGIN_SECONDS}000"
    return f"{start}000", end, end if job.ended else "now"


def job_row(call: Call, job: Job) -> JobRow:
    cluster, now = call.cluster_of(job), call.site.clock()
    usage, tasks, prices = job.usage or _NO_USAGE, job.tasks, cluster.settings.prices
    from_ms, to_ms, zoom_to = time_range(job, now)
    pending = job.state is State.PENDING
    return JobRow(
        cluster=job.cluster,
        job_id=job.job_id,
        run_id=job.run_id,
        attempt=job.attempt,
        array_id=job.array_id,
        array_index=job.array_index,
        name=job.name,
        user=job.user,
        project=job.project,
        department=job.department,
        queue=job.queue,
        qos=job.qos,
        priority=job.priority,
        priority_class=job.priority_class,
        state=job.state,
        native_state=job.native_state,
        native_state_text=cluster.scheduler.explain(job.native_state),
        reason=job.reason,
        native_reason=job.native_reason,
        exit_reason=job.exit_reason,
        exit_code=job.exit_code,
        signal=job.signal,
        why=job.reason or job.exit_reason,
        flags=",".join(job.flags) or None,
        message=job.message if job.message and call.viewer.may_read(job) else None,
        submit_time=moment(job.submit_time),
        start_time=moment(job.start_time),
        end_time=moment(job.end_time),
        expected_start=moment(job.expected_start),
        elapsed_seconds=job.elapsed_seconds,
        wait_seconds=wait_seconds(job, now),
        state_seconds=max(0, int(now) - job.submit_time) if pending else job.elapsed_seconds,
        time_limit_seconds=job.time_limit_seconds,
        from_ms=from_ms,
        to_ms=to_ms,
        zoom_to=zoom_to,
        task_count=job.task_count,
        family_id=job.array_id or job.job_id,
        family_tasks=tasks.total if tasks else job.task_count,
        tasks_total=tasks.total if tasks else None,
        tasks_queued=tasks.queued if tasks else None,
        tasks_running=tasks.running if tasks else None,
        tasks_finished=tasks.finished if tasks else None,
        tasks_failed=tasks.failed if tasks else None,
        tasks_cancelled=tasks.cancelled if tasks else None,
        cpus=job.cpus,
        memory_bytes=job.memory_bytes,
        gpus=job.gpus,
        node_count=job.node_count,
        nodes=job.nodes,
        requested_nodes=job.requested_nodes,
        exclusive=job.exclusive,
        run_until_cancelled=job.run_until_cancelled,
        cpu_seconds=usage.cpu_seconds,
        memory_used_bytes=usage.memory_bytes,
        peak_memory_bytes=usage.peak_memory_bytes,
        memory_is_upper_bound=(
            None if usage.peak_memory_bytes is None else usage.memory_is_upper_bound
        ),
        cpu_efficiency=value(cpu_ratio(job)),
        memory_efficiency=value(memory_ratio(job)),
        gpu_efficiency=value(gpu_ratio(job)),
        recent_cpu_efficiency=efficiency_of(usage.recent_cpus, job.cpus),
        recent_memory_efficiency=efficiency_of(usage.recent_peak_memory_bytes, job.memory_bytes),
        recent_gpu_efficiency=efficiency_of(usage.recent_gpus, job.gpus),
        time_limit_use=value(time_limit_ratio(job)),
        cpu_source=usage.cpu_source,
        memory_source=usage.memory_source,
        gpu_source=usage.gpu_source,
        cost=cost(job, prices) if prices else None,
        wasted_cost=wasted_cost(job, prices) if prices else None,
    )
