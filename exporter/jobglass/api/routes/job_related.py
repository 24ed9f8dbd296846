"""The jobs around one job: its parents, its attempts, earlier runs and its array."""

from datetime import datetime

from msgspec import Struct

from jobglass.api import onejob
from jobglass.api.endpoint import Call, Explained, JobQuery, Page, endpoint, moment
from jobglass.api.rows import time_range
from jobglass.insight import words
from jobglass.insight.case import facts
from jobglass.insight.comparison import usual
from jobglass.model import ExitReason, Job, State
from jobglass.model.efficiency import cpu_ratio, memory_ratio, value


class ParentRow(Struct, kw_only=True):
    cluster: str | None = None
    job_id: str | None = None
    name: str | None = None
    state: State | None = None
    exit_reason: ExitReason | None = None
    status: str


class RunRow(Struct, kw_only=True):
    run: str | None = None  # among earlier runs: which this is
    number: int | None = None  # among attempts: 1 for the first
    shown: bool | None = None  # the one that was asked for
    status: str | None = None
    cluster: str | None = None
    job_id: str | None = None
    attempt: str | None = None
    state: State | None = None
    native_state: str | None = None
    exit_reason: ExitReason | None = None
    exit_code: int | None = None
    nodes: str | None = None
    submit_time: datetime | None = None
    start_time: datetime | None = None
    end_time: datetime | None = None
    elapsed_seconds: float | None = None
    cpus: float | None = None
    memory_bytes: float | None = None
    peak_memory_bytes: float | None = None
    cpu_efficiency: float | None = None
    memory_efficiency: float | None = None
    from_ms: str | None = None
    to_ms: str | None = None


class ArrayRow(Struct):
    name: str | None
    value: str


@endpoint("/job/parents", explain=lambda text: ParentRow(status=text))
def parents(call: Call, query: JobQuery) -> Page[ParentRow]:
    """The jobs that this one depends on."""
    job = call.job(query)
    if not job.parents:
        raise Explained("No dependency on another job is recorded.")
    rows = [
        ParentRow(
            cluster=job.cluster,
            job_id=job_id,
            name=parent.name if parent else None,
            state=parent.state if parent else None,
            exit_reason=parent.exit_reason if parent else None,
            status=words.status(parent) if parent else "No record of it",
        )
        for job_id, parent in onejob.parents_of(call, job).items()
    ]
    return Page(rows, len(job.parents))


@endpoint("/job/attempts", explain=lambda text: RunRow(status=text))
def attempts(call: Call, query: JobQuery) -> Page[RunRow]:
    """Every attempt of the job, newest first."""
    job = _single(call, query)
    found = onejob.attempts_of(call, job)
    return Page([_row(call, run, job, number=len(found) - i) for i, run in enumerate(found)])


@endpoint("/job/earlier", explain=lambda text: RunRow(run=text))
def earlier(call: Call, query: JobQuery) -> Page[RunRow]:
    """This run, the median of earlier completed runs with its user and name, and those runs."""
    job = _single(call, query)
    runs = onejob.earlier_runs(call, job)
    if not runs:
        raise Explained("History holds no earlier run with this user and name.")
    rows = [_row(call, job, job, label="This run")]
    if norm := usual(runs):
        figures = norm._asdict()
        rows.append(RunRow(run=f"Median of {figures.pop('runs')} completed runs", **figures))
    return Page(rows + [_row(call, run, job, label="Earlier") for run in runs])


@endpoint("/job/array", explain=lambda text: ArrayRow(None, text))
def array(call: Call, query: JobQuery) -> Page[ArrayRow]:
    """The job's array as a whole: its progress, which tasks failed and what they share."""
    job = call.job(query)
    if job.array_id is None:
        raise Explained("It is not part of an array.")
    whole, warning = onejob.array_of(call, job)
    nouns = f"{whole.noun}s"
    found = facts(
        (nouns.capitalize(), f"{whole.total:,}: {whole.progress}"),
        (f"Failed {nouns}", whole.failed or "None"),
        *whole.shared,
        (f"Completed {nouns} took", whole.run_times),
        ("Note", warning),
    )
    return Page([ArrayRow(*fact) for fact in found], warning=warning)


def _single(call: Call, query: JobQuery) -> Job:
    job = call.job(query)
    if onejob.opens_array(query, job):
        raise Explained("This is shown for each task. Open one to see it.")
    return job


def _row(
    call: Call, run: Job, shown: Job, *, label: str | None = None, number: int | None = None
) -> RunRow:
    from_ms, to_ms, _ = time_range(run, call.site.clock())
    return RunRow(
        run=label,
        number=number,
        shown=run.attempt == shown.attempt,
        status=words.status(run),
        cluster=run.cluster,
        job_id=run.job_id,
        attempt=run.attempt,
        state=run.state,
        native_state=run.native_state,
        exit_reason=run.exit_reason,
        exit_code=run.exit_code,
        nodes=run.nodes,
        submit_time=moment(run.submit_time),
        start_time=moment(run.start_time),
        end_time=moment(run.end_time),
        elapsed_seconds=run.elapsed_seconds,
        cpus=run.cpus,
        memory_bytes=run.memory_bytes,
        peak_memory_bytes=run.usage.peak_memory_bytes if run.usage else None,
        cpu_efficiency=value(cpu_ratio(run)),
        memory_efficiency=value(memory_ratio(run)),
        from_ms=from_ms,
        to_ms=to_ms,
    )
