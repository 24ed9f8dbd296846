"""The reply of `qstat -j -xml`: what was submitted, each task's usage, and scheduler messages."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from msgspec import Struct

from jobglass.model import Rejected, Usage, UsageSource
from jobglass.schedulers.gridengine import markup, values

_START = b"<JB_job_number>"
_DRIFTING = re.compile(rb"<(?:JB_nurg|JAT_ntix)>[^<]*<[^>]*>")
_NUMBER = re.compile(rb"<JB_job_number>(\d{1,10})<")
_SUBMITTED = re.compile(rb"<JB_submission_time>([^<]*)<")


class Submission(Struct, frozen=True, kw_only=True, gc=False):
    submit_time: int | None
    not_before: int | None = None
    concurrency: int = 0  # the most tasks of the array that may run at once
    command: str | None = None
    work_dir: str | None = None
    stdout_path: str | None = None
    stderr_path: str | None = None
    merged: bool = False
    tags: str | None = None
    usage: dict[int, Usage] = {}  # by task number, like the next
    errors: dict[int, str] = {}
    readable: bool = True


@dataclass
class Messages:
    """What the scheduler said in its last run."""

    by_job: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    general: list[str] = field(default_factory=list)  # about queues, not about any one job


@dataclass
class Submissions:
    jobs: dict[int, Submission] = field(default_factory=dict)
    messages: Messages = field(default_factory=Messages)
    rejected: list[Rejected] = field(default_factory=list)


def job_blocks(chunks: Iterable[bytes], messages: Messages) -> Iterator[bytes]:
    """Each job's elements, less its variables. `messages` is filled once all have been taken."""
    for piece in markup.pieces(chunks, _START, "qstat -j", "detailed_job_info", "unknown_jobs"):
        block, _, tail = piece.partition(b"</djob_info>")
        block = block.rpartition(b"</element>")[0]
        # The variables are the bulk of the reply, and where its raw bytes and secrets are.
        before, found, after = block.partition(b"<JB_env_list>")
        yield before + after.partition(b"</JB_env_list>")[2] if found else block
        if tail:
            _read_messages(tail, messages)


def _read_messages(tail: bytes, messages: Messages) -> None:
    own, _, general = tail.partition(b"<SME_global_message_list>")
    pattern = re.compile(rb"<ULNG_value>(\d{1,10})<|(<MES_message>[^<]*</MES_message>)")
    for part in (own, general):
        numbers = []
        for number, message in pattern.findall(part):
            if number:
                numbers.append(int(number))
                continue
            with suppress(ValueError):  # a message may quote a user's request
                text = markup.parse(message)[0].text or ""
                for job in numbers:
                    messages.by_job[job].append(text)
                if part is general:
                    messages.general.append(text)
            numbers = []


def usage_values(element: Element, tag: str) -> dict[str, float]:
    return {
        entry.findtext("UA_name", ""): values.number(entry.findtext("UA_value") or 0)
        for entry in element.iterfind(f"{tag}/*")
    }


def task_usage(task: Element) -> list[dict[str, float]]:
    """The figures of a task's own script, and then of each parallel task that it started."""
    return [usage_values(task, "JAT_scaled_usage_list")] + [
        usage_values(part, "PET_scaled_usage") for part in task.iterfind("JAT_task_list/*")
    ]


def to_usage(parts: list[dict[str, float]]) -> Usage | None:
    def total(name: str) -> float | None:
        found = [part[name] for part in parts if name in part]
        return sum(found) if found and min(found) >= 0 else None

    # Without resident sizes, which only later editions report, there is only address space.
    resident = bool(total("maxrss"))
    cpu = total("cpu")
    sizes = ("rss", "maxrss") if resident else ("vmem", "maxvmem")
    now, peak = (int(total(name) or 0) for name in sizes)
    if cpu is None and not peak:
        return None
    return Usage(
        cpu_seconds=cpu,
        cpu_source=None if cpu is None else UsageSource.SCHEDULER,
        memory_bytes=now or None,
        peak_memory_bytes=peak or None,
        memory_is_upper_bound=bool(peak) and not resident,
        memory_source=UsageSource.SCHEDULER if peak else None,
    )


def variables(job: Element, tag: str) -> str | None:
    pairs = (
        f"{entry.findtext('VA_variable')}={entry.findtext('VA_value', '')}"
        for entry in job.iterfind(f"{tag}/*")
    )
    return ",".join(pairs) or None


def _submission(block: bytes) -> Submission:
    job = markup.parse(block)
    usage, errors = {}, {}
    for task in job.iterfind("JB_ja_tasks/*"):
        index = int(task.findtext("JAT_task_number") or 1)
        if used := to_usage(task_usage(task)):
            usage[index] = used
        if said := markup.texts(task, "JAT_message_list/*/QIM_message"):
            errors[index] = said[-1]
    script = job.findtext("JB_script_file")
    arguments = markup.texts(job, "JB_job_args/*/ST_name")
    return Submission(
        submit_time=values.timestamp(job.findtext("JB_submission_time")),
        not_before=values.timestamp(job.findtext("JB_execution_time")),
        concurrency=int(job.findtext("JB_ja_task_concurrency") or 0),
        command=shlex.join([script, *arguments]) if script else None,
        work_dir=job.findtext("JB_cwd") or None,
        stdout_path=_path(job, "JB_stdout_path_list"),
        stderr_path=_path(job, "JB_stderr_path_list"),
        merged=job.findtext("JB_merge_stderr") in ("true", "1"),
        tags=variables(job, "JB_context"),
        usage=usage,
        errors=errors,
    )


def _path(job: Element, tag: str) -> str | None:
    paths = job.find(tag)
    return None if paths is None else paths.findtext("*/PN_path") or None


class SubmissionReader:
    """Parses only the jobs that changed since its last reply."""

    def __init__(self) -> None:
        self._known: dict[int, Submission] = {}

    def read(self, chunks: Iterable[bytes]) -> Submissions:
        reply = Submissions()
        known = {}
        for block in job_blocks(chunks, reply.messages):
            number = _NUMBER.match(block)
            if not number:
                reply.rejected.append(Rejected("qstat -j: a job has no legible number"))
                continue
            key = hash(_DRIFTING.sub(b"", block))
            try:
                found = known[key] = self._known.get(key) or _submission(block)
            except ValueError as error:
                reply.rejected.append(Rejected(f"details of job {int(number[1])}: {error}"))
                found = Submission(submit_time=_salvage_time(block), readable=False)
            reply.jobs[int(number[1])] = found
        self._known = known
        return reply


def _salvage_time(block: bytes) -> int | None:
    """The job's key is made from it, and so it must outlive the rest of the details."""
    found = _SUBMITTED.search(block)
    with suppress(ValueError):
        return values.timestamp(found[1].decode() if found else None)
    return None
