"""The rows of `qstat -xml`: one for each running task, and one for each pending range."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from jobglass.model import Batch, Priority, Rejected
from jobglass.schedulers.gridengine import ids, markup, values

_DRIFTING = re.compile(
    rb"<(?:JAT_prio|JAT_ntix|JAT_share|JB_nurg|JB_nppri|JB_\w\wcontr|[ofs]?tickets|mem_usage"
    rb"|io_usage)>[^<]*<[^>]*>"
)
_PRIORITY = re.compile(rb"<JAT_prio>(-?\d{1,12}(?:\.\d+)?)<")
_NUMBER = re.compile(rb"<JB_job_number>(\d{1,10})<")
_TASK = re.compile(rb"<tasks>(\d{1,10})<")


class Row(Struct, frozen=True, kw_only=True, gc=False):
    number: int
    tasks: str | None  # None unless the job is an array
    task_count: int
    letters: str
    name: str
    user: str
    project: str | None
    department: str | None
    submit_time: int | None  # a row has this or the next, never both
    start_time: int | None
    queue_instance: str | None
    slots: int
    parallel_environment: str | None
    posix_priority: int
    cpu_seconds: float | None  # of all its parallel tasks
    requests: dict[str, str]
    requested_queues: tuple[str, ...]
    dependency: str | None
    parents: tuple[str, ...]  # those that have yet to end

    @property
    def run_id(self) -> str:
        return ids.run_id(self.number, self.tasks) if self.task_count == 1 else str(self.number)


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for piece in markup.pieces(chunks, b"<job_list", "qstat", "job_info"):
        yield markup.through(piece, b"</job_list>")


def _parse_row(block: bytes) -> Row:
    element = markup.parse(block)[0]
    row = markup.fields(element)
    ranges = values.task_ranges(row["tasks"]) if row.get("tasks") else []
    task_count = sum(map(len, ranges)) or 1
    submit_time = values.timestamp(row.get("JB_submission_time") or row.get("JAT_submission_time"))
    start_time = values.timestamp(row.get("JAT_start_time"))
    if not (submit_time or start_time):
        raise ValueError("it has neither a submission time nor a start time")
    if not (row.get("state") and row.get("JB_owner")):
        raise ValueError("it has no state or no owner")
    environments = element.findall("granted_pe") + element.findall("requested_pe")
    waits_for = [
        f"{option} {','.join(names)}"
        for option, tag in (
            ("-hold_jid", "predecessor_jobs_req"),
            ("-hold_jid_ad", "ad_predecessor_jobs_req"),
        )
        if tag in row and (names := markup.texts(element, tag))
    ]
    return Row(
        number=int(row["JB_job_number"]),
        tasks=(row["tasks"] if task_count > 1 else str(ranges[0][0])) if ranges else None,
        task_count=task_count,
        letters=row["state"],
        name=row.get("full_job_name") or row.get("JB_name", ""),
        user=row["JB_owner"],
        project=values.word(row.get("JB_project")),
        department=values.word(row.get("JB_department")),
        submit_time=submit_time,
        start_time=start_time,
        queue_instance=row.get("queue_name") or None,
        slots=values.count(row["slots"]),
        parallel_environment=next((pe.get("name") for pe in environments), None),
        posix_priority=int(row.get("JB_priority") or 0),
        cpu_seconds=values.optional_number(row.get("cpu_usage")),
        requests={
            request.get("name", ""): request.text or ""
            for tag in ("def_hard_request", "hard_request")
            for request in element.findall(tag)
        },
        requested_queues=markup.texts(element, "hard_req_queue"),
        dependency=" ".join(waits_for) or None,
        parents=markup.texts(element, "predecessor_jobs")
        + markup.texts(element, "ad_predecessor_jobs"),
    )


def _rejected(block: bytes, error: Exception) -> Rejected:
    number, task = _NUMBER.search(block), _TASK.search(block)
    run = number and ids.run_id(int(number[1]), task[1].decode() if task else None)
    why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return Rejected(f"qstat row of job {run or 'unknown'}: {why}", run)


class RowReader:
    """Parses only the rows that changed since its last reply."""

    def __init__(self) -> None:
        self._known: dict[int, Row] = {}

    def read(self, chunks: Iterable[bytes]) -> Batch[tuple[Row, float | None]]:
        """Each row with its priority, which is 0 in qstat where it was not computed."""
        batch: Batch[tuple[Row, float | None]] = Batch()
        known = {}
        for block in _blocks(chunks):
            steady = _DRIFTING.sub(b"", block)
            key = hash(steady)
            try:
                row = known[key] = self._known.get(key) or _parse_row(steady)
            except (ValueError, KeyError) as error:
                batch.rejected.append(_rejected(block, error))
                continue
            priority = _PRIORITY.search(block)
            batch.records.append((row, (float(priority[1]) if priority else 0) or None))
        self._known = known
        return batch


def parse_priorities(chunks: Iterable[bytes]) -> Batch[Priority]:
    batch: Batch[Priority] = Batch()
    best: dict[str, Priority] = {}
    for block in _blocks(chunks):
        try:
            priority = _priority(markup.fields(markup.parse(block)[0]))
        except (ValueError, KeyError) as error:
            batch.rejected.append(_rejected(block, error))
            continue
        # An array's pending ranges share a run id, and come in order of priority.
        best.setdefault(priority.run_id, priority)
    batch.records = list(best.values())
    return batch


def _priority(row: dict[str, str]) -> Priority:
    number, tasks = int(row["JB_job_number"]), row.get("tasks") or "1"
    total = values.optional_number(row.get("JAT_prio")) or None

    def part(tag: str) -> float | None:
        # The scheduler passes over jobs that cannot start, and qstat then prints zeros.
        return values.optional_number(row.get(tag)) if total else None

    urgencies = [part("JB_rrcontr"), part("JB_wtcontr"), part("JB_dlcontr")]
    return Priority(
        run_id=ids.run_id(number, tasks) if tasks.isdecimal() else str(number),
        queue=row.get("queue_name", "").partition("@")[0] or None,
        total=total,
        share=part("JAT_share"),
        tickets=part("tickets"),
        override_tickets=part("otickets"),
        functional_tickets=part("ftickets"),
        share_tree_tickets=part("stickets"),
        normalised_tickets=part("JAT_ntix"),
        urgency=None if None in urgencies else sum(filter(None, urgencies)),
        resource_urgency=urgencies[0],
        wait_urgency=urgencies[1],
        deadline_urgency=urgencies[2],
        normalised_urgency=part("JB_nurg"),
        posix_priority=values.optional_number(row.get("JB_priority")),
        normalised_posix_priority=part("JB_nppri"),
    )
