"""One job: its header, verdict and usage, and then a folded row for everything else."""

from dataclasses import replace

from jobglass_dashboards.boards import job_files, job_usage
from jobglass_dashboards.boards.one_job import JOB, facts, job_variables, task_requests, task_table
from jobglass_dashboards.kit import (
    TO_JOB,
    TO_LIVE_JOB,
    Board,
    Column,
    Panel,
    Row,
    api,
    board,
    cell,
    data_age,
    pick,
    row,
    stat,
    table,
    textbox,
    to_board,
    to_queue,
    to_url,
)
from jobglass_dashboards.kit import formats as f

HEADER = api("/job", *JOB)
TONE = f.words(
    {"good": ("✓", f.GOOD), "info": ("›", f.BUSY), "warning": ("!", f.WARN), "bad": ("✕", f.BAD)}
)


def _header() -> Panel:
    users_jobs = to_queue(
        title="This user's jobs",
        time="from=now-24h&to=now",
        cluster=cell("cluster"),
        user=cell("user"),
    )
    zoom = replace(TO_LIVE_JOB, title="Set the time range to this run")
    columns = [
        Column("state", "State", f.STATE, 120),
        Column("job_id", "Job", width=120),
        Column("name", "Name"),
        Column("user", "User", width=100, link=users_jobs),
        Column("project", "Project", width=110),
        Column("cluster", "Cluster", width=90),
        Column("queue", "Queue", width=100),
        Column("node_count", "Nodes", f.COUNT, 70),
        Column("cpus", "CPUs", f.COUNT, 65),
        Column("memory_bytes", "Memory", f.BYTES, 90),
        Column("gpus", "GPUs", f.COUNT, 65),
        Column("state_seconds", "Run or wait", f.SECONDS, 105),
        Column("zoom", "Graphs", f.label("Zoom to this run"), 135, zoom, selector="from_ms"),
    ]
    description = "The job. The rest is under All details."
    return table(2, "", description, HEADER, columns, w=21, h=3)


def _verdict() -> Panel:
    return table(
        3,
        "Verdict",
        "Why the job waits, why it failed, or what to ask for next time, and then the evidence.",
        api("/job/verdict", *JOB),
        [
            Column("tone", format=TONE, width=36),
            Column("label", format=f.QUIET, width=170),
            Column("text", wrap=True),
        ],
        w=16,
        h=8,
        header=False,
    )


def _efficiency() -> list[Panel]:
    figures = [
        Column("cpu_efficiency", "CPU", f.EFFICIENCY),
        Column("memory_efficiency", "Memory", f.EFFICIENCY),
        Column("gpu_efficiency", "GPU", f.EFFICIENCY),
        Column("time_limit_use", "Time limit", f.PERCENT),
    ]
    return [
        stat(
            4,
            "Use of the allocation",
            "CPU and GPU: busy time over allocated time. Memory: the peak over the allocation. "
            "Time limit: the run time over the limit.",
            HEADER,
            figures,
            w=8,
            h=4,
            size=32,
        ),
        table(
            5,
            "",
            "Where these figures come from or, when there are none, how to get them.",
            HEADER,
            [Column("usage_note", format=f.QUIET, wrap=True)],
            w=8,
            h=2,
            header=False,
        ),
        table(
            6,
            "",
            "Cancel, hold and the other actions, where the site allows them. You confirm first.",
            api("/job/links", *JOB, kind="actions,stdout,stderr"),
            [Column("label", link=to_url("Open", "url"))],
            w=8,
            h=2,
            header=False,
        ),
    ]


def _tasks_row() -> Row:
    query = api("/job/tasks", *JOB, "offset")
    array = facts(
        40,
        "The array as a whole",
        "Its progress, which tasks failed, and what those share.",
        api("/job/array", *JOB),
        w=24,
        h=5,
    )
    panels = [task_table(41, "Tasks", query, h=10), task_requests(42, query), array]
    return row(107, "Tasks", panels, folded=True)


def _runs_row() -> Row:
    job = Column("job_id", "Job", width=130, link=TO_JOB)
    ran = Column("elapsed_seconds", "Run time", f.SECONDS, 100)
    ended = Column("end_time", "Ended", f.TIME, 125)
    attempts = table(
        43,
        "Attempts",
        "Each time that the job was queued or requeued, newest first. The id opens that attempt.",
        api("/job/attempts", *JOB),
        [
            Column("number", "No.", f.COUNT, 55),
            job,
            Column("status", "Status"),
            Column("nodes", "Nodes", width=140),
            Column("start_time", "Started", f.TIME, 125),
            ended,
            ran,
            Column("shown", "Shown", f.YES_NO, 80),
        ],
        w=15,
        h=5,
    )
    parent = to_board("job", "Open this job", cluster=cell("cluster"), job_id=cell("job_id"))
    parents = table(
        44,
        "Parent jobs",
        "The jobs that this one depends on.",
        api("/job/parents", *JOB),
        [replace(job, link=parent), Column("status", "Status"), Column("name", "Name", width=160)],
        w=9,
        h=5,
    )
    earlier = table(
        45,
        "Against earlier runs",
        "This run, and earlier jobs with the same user and name.",
        api("/job/earlier", *JOB),
        [
            Column("run", "Run"),
            job,
            Column("state", "State", f.STATE, 120),
            Column("exit_reason", "Reason", f.EXIT_REASON, 125),
            ended,
            ran,
            Column("cpus", "CPUs", f.COUNT, 65),
            Column("memory_bytes", "Memory", f.BYTES, 90),
            Column("peak_memory_bytes", "Peak memory", f.BYTES, 120),
            Column("cpu_efficiency", "CPU use", f.EFFICIENCY, 140),
            Column("memory_efficiency", "Memory use", f.EFFICIENCY, 140),
        ],
        h=9,
    )
    return row(108, "Attempts, parents and earlier runs", [attempts, parents, earlier], folded=True)


def _details_row() -> Row:
    sections = [
        (50, "Identity", "identity", "What the job is, and where it runs."),
        (51, "Capacity", "capacity", "What it asked for, and what it was given."),
        (52, "More", "more", "Its owner, cost, times and how it was submitted."),
    ]
    panels = [
        facts(id, title, description, api("/job/facts", *JOB, section=section), w=8, h=13)
        for id, title, section, description in sections
    ]
    own = api("/job/details", *JOB)
    description = "The scheduler's remaining fields and its scheduling messages, in its own words."
    panels.append(facts(53, "From the scheduler", description, own, w=24, h=10))
    return row(109, "All details", panels, folded=True)


def build() -> Board:
    variables = [
        *job_variables(),
        pick("node", multi=False, query=api("/job/choices", *JOB, of="node")),
        *job_usage.variables(),
        *job_files.variables(),
        textbox("offset", "Skip rows"),
    ]
    return board(
        "job",
        "One job: where it is, why, what it uses and what it printed.",
        variables,
        [_header(), data_age(), _verdict(), *_efficiency(), *job_usage.totals()],
        [
            job_usage.nodes_row(),
            job_usage.gpu_row(),
            job_usage.hosts_row(),
            *job_files.rows(),
            _tasks_row(),
            _runs_row(),
            _details_row(),
        ],
        since="now-6h",
    )
