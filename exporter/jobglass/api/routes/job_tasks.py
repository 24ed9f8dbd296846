"""The parts of one job: array tasks, steps, tasks and containers."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from jobglass.api import onejob
from jobglass.api.endpoint import (
    PRIVATE,
    Call,
    Explained,
    JobQuery,
    Limit,
    Names,
    Offset,
    Page,
    endpoint,
    moment,
    names,
)
from jobglass.api.routes.job_facts import (
    FactRow,
    SectionQuery,
    detail_rows,
    explained,
    fact_rows,
    in_sections,
)
from jobglass.api.rows import time_range
from jobglass.errors import JobglassError
from jobglass.insight import words
from jobglass.model import Detail, Job, Sort, State, Task, Usage
from jobglass.model.efficiency import efficiency_of
from jobglass.schedulers.protocol import Ability


class TasksQuery(JobQuery, frozen=True, kw_only=True):
    state: Names = "*"
    limit: Limit = 500
    offset: Offset = 0


class TaskQuery(SectionQuery, frozen=True, kw_only=True):
    task_id: Annotated[
        str, Meta(max_length=1024, description="From `/job/tasks`. Unset, the job's own task.")
    ] = ""


class TaskRow(Struct, kw_only=True, gc=False):
    cluster: str | None = None
    job_id: str | None = None  # an array task's own
    attempt: str | None = None
    task_id: str | None = None
    kind: str | None = None
    name: str
    state: State | None = None
    native_state: str | None = None
    reason: str | None = None
    exit_code: int | None = None
    command: str | None = None  # private
    message: str | None = None  # private
    task_count: int | None = None
    cpus: int | None = None
    memory_bytes: int | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    elapsed_seconds: int | None = None
    time_limit_seconds: int | None = None
    nodes: str | None = None
    required_nodes: str | None = None
    exclusive: bool | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    cpu_efficiency: float | None = None
    from_ms: str | None = None
    to_ms: str | None = None


@endpoint("/job/tasks", explain=lambda text: TaskRow(name=text))
def tasks(call: Call, query: TasksQuery) -> Page[TaskRow]:
    """For a bare array id, the array's tasks. For any other job, its steps, tasks or containers."""
    job, states = call.job(query), names(query.state.lower())
    if onejob.opens_array(query, job):
        chosen = states and frozenset(state for state in State if state in states)
        selection = call.site.select(replace(onejob.array_filter(call, job), states=chosen))
        runs, total = selection.page(Sort("job_id"), query.limit, query.offset)
        rows = [_row(call, run, _as_task(call, run)) for run in runs]
        return Page(rows, total, warning=selection.warning)
    found = [task for task in onejob.tasks_of(call, job) if states is None or task.state in states]
    page = found[query.offset : query.offset + query.limit]
    return Page([_row(call, job, task) for task in page], len(found))


@endpoint("/task", explain=explained)
def task(call: Call, query: TaskQuery) -> Page[FactRow]:
    """One task, in the sections `summary`, `configuration`, `environment` and `trace`.

    Values that look like secrets are masked. Most of it is for viewers who may read the job's
    files.
    """
    job, task_id = call.job(query), query.task_id
    if onejob.opens_array(query, job):
        job, task_id = _array_task(call, job, task_id), ""
    part = _find_task(call, job, task_id)
    rows = fact_rows("summary", _summary(call, job, part or _as_task(call, job)))
    if call.viewer.may_read(job):
        nothing = "The scheduler has no such record of this task."
    else:
        nothing = PRIVATE
    try:
        more = detail_rows(call, job, _details(call, job, part.task_id if part else ""))
    except JobglassError as error:
        more, nothing = [], str(error)
        rows.append(FactRow("summary", "More", nothing))
    # The scheduler's own word on a fact replaces the general one.
    told = {(row.section, row.name) for row in more}
    rows = in_sections(query, [row for row in rows if (row.section, row.name) not in told] + more)
    return Page(rows or [explained(nothing)])


def _array_task(call: Call, job: Job, task_id: str) -> Job:
    runs = call.site.stream(onejob.array_filter(call, job)) if task_id else ()
    for run in runs:
        if task_id in (run.job_id, run.array_index):
            return run
    raise Explained(f"Choose one of the tasks of job {job.array_id}.")


def _find_task(call: Call, job: Job, task_id: str) -> Task | None:
    """None stands for the job's own task. Only an id that the scheduler listed goes back to it."""
    if task_id in ("", job.job_id):
        return None
    own = task_id == job.array_index
    tasks = (
        onejob.optional(lambda: onejob.tasks_of(call, job)) or []
        if own
        else onejob.tasks_of(call, job)
    )
    found = next((task for task in tasks if task.task_id == task_id), None)
    if found is None and not own:
        raise Explained(f"Job {job.job_id} has no such task.")
    return found


def _details(call: Call, job: Job, task_id: str) -> list[Detail]:
    cluster = call.cluster_of(job)
    onejob.require(cluster, Ability.TASK_DETAILS)

    def read(node: str, path: str) -> bytes | None:
        return call.site.agents.task_file(onejob.node_named(cluster, node), path)

    key = (job.attempt, task_id)
    return cluster.ask("task", key, lambda: cluster.scheduler.task_details(job, task_id, read))


def _as_task(call: Call, job: Job) -> Task:
    seen = onejob.as_seen(call, job)
    return Task(
        task_id=job.job_id,
        kind="array task" if job.array_index else "job",
        state=job.state,
        native_state=job.native_state,
        name=job.name,
        reason=job.reason or job.exit_reason,
        exit_code=job.exit_code,
        start_time=job.start_time,
        end_time=job.end_time,
        time_limit_seconds=job.time_limit_seconds,
        cpus=job.cpus,
        memory_bytes=job.memory_bytes,
        nodes=job.nodes,
        required_nodes=job.requested_nodes,
        exclusive=job.exclusive,
        usage=job.usage,
        command=seen.command,
        message=seen.message,
    )


def _elapsed(call: Call, job: Job, task: Task) -> int | None:
    if task.start_time is None:
        return None
    if task.task_id == job.job_id and task.start_time == job.start_time:
        return job.elapsed_seconds  # which leaves out time suspended
    return max(0, (task.end_time or job.end_time or int(call.site.clock())) - task.start_time)


def _row(call: Call, job: Job, task: Task) -> TaskRow:
    usage, elapsed = task.usage or Usage(), _elapsed(call, job, task)
    allocated = (usage.measured_seconds or elapsed or 0) * (task.cpus or 0)
    from_ms, to_ms, _ = time_range(job, call.site.clock())
    return TaskRow(
        cluster=job.cluster,
        job_id=job.job_id,
        attempt=job.attempt,
        task_id=task.task_id,
        kind=task.kind,
        name=task.name,
        state=task.state,
        native_state=task.native_state,
        reason=task.reason,
        exit_code=task.exit_code,
        command=task.command,
        message=task.message,
        task_count=job.task_count,
        cpus=task.cpus,
        memory_bytes=task.memory_bytes,
        start_time=moment(task.start_time),
        end_time=moment(task.end_time),
        elapsed_seconds=elapsed,
        time_limit_seconds=task.time_limit_seconds,
        nodes=task.nodes,
        required_nodes=task.required_nodes,
        exclusive=task.exclusive,
        cpu_seconds=usage.cpu_seconds,
        peak_memory_bytes=usage.peak_memory_bytes,
        cpu_efficiency=efficiency_of(usage.cpu_seconds, allocated),
        from_ms=from_ms,
        to_ms=to_ms,
    )


def _summary(call: Call, job: Job, task: Task) -> dict[str, str | None]:
    zone, elapsed = call.cluster_of(job).settings.zone, _elapsed(call, job, task)
    usage = task.usage or Usage()
    return {
        "Job": job.job_id,
        "Task": None if task.task_id == job.job_id else f"{task.kind} {task.task_id}",
        "Name": task.name,
        "State": f"{task.state.capitalize()} ({task.native_state})",
        "Reason": task.reason and task.reason.replace("_", " "),
        "Exit code": None if task.exit_code is None else str(task.exit_code),
        "Error": task.message,
        "Command": task.command,
        "Nodes": task.nodes,
        "CPUs": f"{task.cpus:,}" if task.cpus else None,
        "Started": words.moment(task.start_time, zone) if task.start_time else None,
        "Ended": words.moment(task.end_time, zone) if task.end_time else None,
        "Run time": None if elapsed is None else words.span(elapsed),
        "CPU time": None if usage.cpu_seconds is None else words.span(usage.cpu_seconds),
        "Peak memory": words.size(usage.peak_memory_bytes) if usage.peak_memory_bytes else None,
    }
