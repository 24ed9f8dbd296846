"""A job's tasks: their list, their counts and their output."""

import re
from collections import Counter
from typing import NamedTuple

from jobglass.errors import SourceError
from jobglass.model import ENDED_STATES, JobFiles, State, Task, TaskCounts
from jobglass.schedulers.hpcpack import states
from jobglass.schedulers.hpcpack.api import PAGE_ROWS, Api, Properties
from jobglass.schedulers.hpcpack.shares import Shares
from jobglass.schedulers.hpcpack.times import TimeFormat
from jobglass.schedulers.hpcpack.values import Row
from jobglass.schedulers.http import Query
from jobglass.schedulers.replies import read_each

MAX_TASKS = 20_000  # listed for one job
MAX_OUTPUTS = 100
MAX_FILES = 16  # among those; each takes a process to read

TASK = Properties(
    required=(
        *("TaskId", "Name", "State", "CommandLine", "ExitCode", "ErrorMessage", "DependsOn"),
        *("StartTime", "EndTime", "RuntimeSeconds", "HasRuntime", "MinCores", "RequiredNodes"),
        "IsExclusive",
    ),
    optional=("PendingReason", "AllocatedNodes", "AllocatedCoreIds"),
)
_COUNTED = Properties(("State",), ("AllocatedCoreIds",))
_OUTPUT = Properties(
    ("TaskId", "State", "Output", "StdOutFilePath", "StdErrFilePath", "WorkDirectory"),
    ("AllocatedNodes",),
)
_FOLDER = Properties(("WorkDirectory",))
_TASK_ID = re.compile(r"[0-9]{1,10}\.([0-9]{1,10})(?:\.([0-9]{1,10}))?")


class Census(NamedTuple):
    counts: TaskCounts
    cores: int  # that its running tasks hold


def _first(
    api: Api, job_id: str, properties: Properties, state: str = "", rows: int = PAGE_ROWS
) -> tuple[list[Row], int]:
    query: Query = {"$filter": f"TaskState eq {state}"} if state else {}
    found, total = api.first(f"/jobs/{job_id}/tasks", properties, query, rows)
    return read_each(found, Row.parse, "task").records, total


def census(api: Api, job_id: str) -> Census:
    """One request, or five for a sweep that is too long for one page."""
    rows, total = _first(api, job_id, _COUNTED)
    count = Counter(states.state_of(row["State"]) for row in rows)
    if total > len(rows):
        rows, count[State.RUNNING] = _first(api, job_id, _COUNTED, "Running", 10 * PAGE_ROWS)
        for native in states.ENDED:
            count[states.state_of(native)] = _first(api, job_id, _COUNTED, native, 1)[1]
    started = [count[s] for s in (State.RUNNING, State.COMPLETED, State.FAILED, State.CANCELLED)]
    counts = TaskCounts(
        queued=max(0, total - sum(started)),
        **dict(zip(("running", "finished", "failed", "cancelled"), started, strict=True)),
    )
    running = (row for row in rows if states.state_of(row["State"]) is State.RUNNING)
    return Census(counts, len({core for row in running for core in row.cores()}))


def list_tasks(api: Api, job_id: str) -> list[Task]:
    rows = api.rows(f"/jobs/{job_id}/tasks", TASK, {}, lambda rows: len(rows) >= MAX_TASKS).rows
    times = api.times()
    batch = read_each(rows, lambda raw: parse_task(Row.parse(raw), times), "a task")
    if batch.rejected and not batch.records:
        raise SourceError(f"HPC Pack sent {batch.rejected[0].why}")
    return list({task.task_id: task for task in batch.records}.values())


def parse_task(row: Row, times: TimeFormat) -> Task:
    state = states.state_of(row.required("State"))
    pending, ended = state is State.PENDING, state in ENDED_STATES
    after = row["DependsOn"] and f"Depends on {row['DependsOn']}"
    words = "" if row["PendingReason"] == "None" else row["PendingReason"]
    return Task(
        task_id=row.required("TaskId"),
        kind="task",
        state=state,
        native_state=row["State"],
        name=row["Name"],
        reason=(words or after or None) if pending else None,
        exit_code=row.number("ExitCode") if ended else None,
        start_time=None if pending else times.parse(row["StartTime"]),
        end_time=times.parse(row["EndTime"]) if ended else None,
        time_limit_seconds=row.time_limit(),
        cpus=len(row.cores()) or row.positive("MinCores"),
        nodes=None if pending else row.hosts("AllocatedNodes"),
        required_nodes=row.hosts("RequiredNodes"),
        exclusive=row.flag("IsExclusive"),
        command=row["CommandLine"] or None,
        message=row["ErrorMessage"] or None,
    )


def task_paths(job_id: str, task_id: str) -> tuple[str, str]:
    """The routes of a task and, for one of a sweep (22.1.3), of that instance."""
    found = _TASK_ID.fullmatch(task_id)
    if not found:
        raise SourceError(f"Job {job_id} has no such task.")
    path = f"/jobs/{job_id}/tasks/{found[1]}"
    return path, f"{path}/subtasks/{found[2]}" if int(found[2] or 0) else path


def outputs(
    api: Api, job_id: str, stream: str, node: str | None, shares: Shares
) -> dict[str, bytes | JobFiles]:
    """Failed tasks come first. The head node keeps whatever was not sent to a file, as one text."""
    rows, total = _first(api, job_id, _OUTPUT)
    if total > len(rows):
        rows += _first(api, job_id, _OUTPUT, "Failed", MAX_OUTPUTS)[0]
    logs: dict[str, bytes | JobFiles] = {}
    files: set[JobFiles] = set()
    for row in sorted(rows, key=lambda row: row["State"] != "Failed"):
        hosts = (row.hosts("AllocatedNodes") or "unknown").split(",")
        path = row["StdErrFilePath" if stream == "stderr" else "StdOutFilePath"]
        text = f"[Written to {path}]\n" if path else row["Output"]
        started = states.state_of(row["State"]) is not State.PENDING
        if text and started and (node is None or node.upper() in hosts):
            file = shares.log(row["WorkDirectory"], path) if path else None
            if file and file not in files and len(files) < MAX_FILES:
                files.add(file)
            else:
                file = None
            logs.setdefault(f"{node or hosts[0]}/{row['TaskId']}", file or text.encode())
        if len(logs) == MAX_OUTPUTS:
            break
    return logs


def work_directories(api: Api, job_id: str) -> list[str]:
    rows = _first(api, job_id, _FOLDER, rows=MAX_OUTPUTS)[0]
    return [row["WorkDirectory"] for row in rows if row["WorkDirectory"]]
