"""What the queue, job and task dashboards share."""

from jobglass_dashboards.kit import (
    TO_JOB,
    TO_TASK,
    Api,
    Column,
    Panel,
    api,
    lookup,
    pick,
    table,
    textbox,
)
from jobglass_dashboards.kit import formats as f

JOB = ("cluster", "job_id", "attempt")

TASK = Column("task_id", "Task", width=150, link=TO_TASK)
STATE = Column("state", "State", f.STATE, 120)


def job_variables() -> list[f.Json]:
    """An id is sought in every cluster until one is chosen. Typing another resets the attempt."""
    attempts = api("/job/choices", "cluster", "job_id", of="attempt")
    return [
        pick("cluster", multi=False),
        textbox("job_id", "Job"),
        lookup("attempt", attempts, "value", "text", label="Attempt"),
    ]


def task_table(id: int, title: str, query: Api, *, h: int = 8) -> Panel:
    columns = [
        TASK,
        Column("name", "Name", width=180, grow=True, wrap=True),
        STATE,
        Column("reason", "Reason", f.ANY_REASON, 125),
        Column("exit_code", "Exit code", f.Format(), 90),
        Column("cpus", "CPUs", f.COUNT, 65),
        Column("start_time", "Started", f.TIME, 125),
        Column("end_time", "Ended", f.TIME, 125),
        Column("elapsed_seconds", "Run time", f.SECONDS, 100),
        Column("nodes", "Nodes", width=140),
        Column("cpu_efficiency", "CPU use", f.EFFICIENCY_TEXT, 85),
        Column("peak_memory_bytes", "Peak memory", f.BYTES, 120),
        Column("job_link", "Job", f.TEXT, 130, TO_JOB, selector="job_id"),
    ]
    description = (
        "An array's tasks, or a job's steps, tasks or containers. The id opens the task. The first "
        "500 are listed; on the job's dashboard, Skip rows reaches the rest."
    )
    return table(id, title, description, query, columns, h=h, empty="No tasks")


def task_requests(id: int, query: Api) -> Panel:
    columns = [
        TASK,
        Column("kind", "Kind", width=100),
        Column("native_state", "Code", width=140),
        Column("command", "Command line", wrap=True),
        Column("message", "Failure message", wrap=True),
        Column("required_nodes", "Nodes required", width=140),
        Column("exclusive", "Exclusive", f.YES_NO, 95),
        Column("memory_bytes", "Memory", f.BYTES, 90),
        Column("time_limit_seconds", "Time limit", f.SECONDS, 100),
        Column("cpu_seconds", "CPU time", f.SECONDS, 100),
    ]
    description = "The same tasks. Commands and messages show only to those who may read the job."
    return table(id, "What each task ran and asked for", description, query, columns)


def facts(id: int, title: str, description: str, query: Api, *, w: int, h: int) -> Panel:
    """A name and value table."""
    columns = [
        Column("name", format=f.QUIET, width=170 if w < 12 else 260),
        Column("value", wrap=True),
    ]
    return table(id, title, description, query, columns, w=w, h=h, header=False)
