"""One task of a job."""

from jobglass_dashboards.boards.one_job import JOB, facts, job_variables, task_table
from jobglass_dashboards.kit import (
    TO_JOB,
    Board,
    Column,
    Link,
    Panel,
    api,
    board,
    data_age,
    row,
    table,
    textbox,
)


def _section(id: int, section: str, description: str, *, w: int, h: int) -> Panel:
    query = api("/task", *JOB, "task_id", section=section)
    return facts(id, section.capitalize(), description, query, w=w, h=h)


def build() -> Board:
    header = table(
        2,
        "",
        "The job that this task belongs to.",
        api("/job", *JOB),
        [
            Column("job_id", "Job", width=150, link=Link("Back to the job", TO_JOB.url)),
            Column("status", "Status"),
            Column("name", "Name"),
            Column("user", "User", width=120),
            Column("cluster", "Cluster", width=120),
            Column("queue", "Queue", width=120),
        ],
        w=21,
        h=3,
    )
    panels = [
        header,
        data_age(),
        _section(
            3,
            "summary",
            "How the task ended and where it ran, with its process ids and parallel host file "
            "where the scheduler keeps them.",
            w=12,
            h=17,
        ),
        _section(4, "configuration", "How the scheduler set the task up.", w=12, h=17),
    ]
    environment = _section(
        5, "environment", "The task's variables. Values that look secret are masked.", w=24, h=12
    )
    trace = _section(6, "trace", "What the node's daemon did for this task.", w=24, h=12)
    siblings = task_table(7, "Tasks of job ${job_id}", api("/job/tasks", *JOB))
    return board(
        "task",
        "One step, array task or container.",
        [*job_variables(), textbox("task_id", "Task")],
        panels,
        [
            row(100, "Environment", [environment], folded=True),
            row(101, "Trace", [trace], folded=True),
            row(102, "The job's other tasks", [siblings], folded=True),
        ],
        since="now-6h",
    )
