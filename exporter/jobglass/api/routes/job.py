"""One job's header and its verdict."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, defstruct
from msgspec.structs import asdict, fields, replace

from jobglass.api import onejob
from jobglass.api.endpoint import Call, JobQuery, Page, endpoint, names
from jobglass.api.rows import JobRow, job_row
from jobglass.insight import words
from jobglass.insight.arrays import Array, judge_array
from jobglass.insight.case import Tone
from jobglass.insight.evidence import SOURCES
from jobglass.insight.verdict import judge
from jobglass.model import Job

MARKS = {Tone.GOOD: "✓", Tone.INFO: "›", Tone.WARNING: "!", Tone.BAD: "✕"}
_HEADER_FIELDS = {field.name: field.type for field in fields(JobRow)} | {
    "status": str,
    "usage_note": str,
    "currency": str,
    "attempts": int,
    "is_array": bool,
}
# A job's row, except that all of it is null when `status` explains why there is no job.
HeaderRow = defstruct("HeaderRow", [(n, kind | None, None) for n, kind in _HEADER_FIELDS.items()])


class VerdictQuery(JobQuery, frozen=True, kw_only=True):
    kind: Annotated[str, Meta(description="A comma list of the kinds of row to return.")] = "*"


class VerdictRow(Struct):
    kind: Literal["verdict", "evidence", "directive", "stderr"]
    label: str | None
    text: str
    tone: Tone | None = None
    marked_text: str | None = None  # a verdict's text, after a mark that stands for its tone


def _verdict_row(text: str, label: str = "Verdict", tone: Tone = Tone.INFO) -> VerdictRow:
    return VerdictRow("verdict", label, text, tone, f"{MARKS[tone]} {text}")


@endpoint("/job", explain=lambda text: HeaderRow(status=text))
def header(call: Call, query: JobQuery) -> Page[HeaderRow]:  # type: ignore[valid-type]
    """One row: the job as in `/jobs`, with its status in words. A bare array id sums the array."""
    job = call.job(query)
    more = {"currency": call.site.settings.currency, "is_array": onejob.opens_array(query, job)}
    if more["is_array"]:
        array, warning = onejob.array_of(call, job)
        return Page([HeaderRow(**_array_row(call, query.job_id, array) | more)], warning=warning)
    more |= {
        "status": words.status(job),
        "usage_note": _usage_note(call, job),
        "attempts": len(onejob.optional(lambda: onejob.attempts_of(call, job)) or [job]),
    }
    return Page([HeaderRow(**asdict(job_row(call, job)) | more)])


def _array_row(call: Call, array_id: str, array: Array) -> dict[str, object]:
    task = array.example
    until = array.end_time or int(call.site.clock())
    whole = Job(
        **{key: getattr(task, key) for key in ("cluster", "user", "name", "project", "queue")},
        job_id=array_id,
        run_id=array_id,
        array_id=array_id,
        attempt="",
        state=array.state,
        native_state="",
        task_count=array.total,
        submit_time=array.submit_time,
        start_time=array.start_time,
        end_time=array.end_time,
        elapsed_seconds=array.start_time and until - array.start_time,
    )
    sums = ("cpu_efficiency", "memory_efficiency", "gpu_efficiency", "cost", "wasted_cost")
    each = ("cpus", "memory_bytes", "gpus", "node_count", "time_limit_seconds", "qos")
    row = replace(
        job_row(call, whole),
        **{key: getattr(array, key) for key in sums},
        **{key: getattr(task, key) for key in each},
    )
    kind = "Array" if array.noun == "task" else "Job"
    return asdict(row) | {
        "status": f"{kind} of {words.count(array.total, array.noun)}: {array.progress}",
        "usage_note": f"Summed over the {array.noun}s that have usage. Open one for its graphs.",
    }


def _usage_note(call: Call, job: Job) -> str:
    usage = job.usage
    if job.start_time is None or usage is None:
        return onejob.usage_hint(call, job) or "It has not started, so it has used nothing."
    sources = {"CPU": usage.cpu_source, "memory": usage.memory_source, "GPU": usage.gpu_source}
    notes = []
    for source, origin in SOURCES.items():
        if figures := words.listed([name for name in sources if sources[name] is source]):
            notes.append(f"{words.opening(figures)} from {origin}.")
    if usage.memory_is_upper_bound:
        notes.append("Memory is an upper bound: it may include file cache.")
    return onejob.usage_hint(call, job) or " ".join(notes)


@endpoint("/job/verdict", explain=_verdict_row)
def verdict(call: Call, query: VerdictQuery) -> Page[VerdictRow]:
    """Why the job waits, why it failed, or what to ask for next time.

    One `verdict` row comes first. Then come its `evidence`, any `directive` lines to paste into
    the script, and the last lines of a failed job's `stderr`, for viewers who may read them.
    """
    job, warning = call.job(query), None
    if onejob.opens_array(query, job):
        array, warning = onejob.array_of(call, job)
        job = array.example
        case = onejob.case_of(call, job)
        found = judge_array(array, case)
    else:
        case = onejob.case_of(call, job)
        found = judge(case)

    scheduler, request = call.cluster_of(job).scheduler, found.request
    # The job as the viewer sees it, since directives could quote the original request.
    lines = onejob.optional(lambda: scheduler.directives(case.job, request)) if request else None
    rows = [
        _verdict_row(found.text, found.label, found.tone),
        *(VerdictRow("evidence", label, text) for label, text in found.evidence),
        *(VerdictRow("directive", "Paste this", line) for line in lines or ()),
        *(VerdictRow("stderr", "Error output", line) for line in case.stderr),
    ]
    kinds = names(query.kind)
    return Page([row for row in rows if kinds is None or row.kind in kinds], warning=warning)
