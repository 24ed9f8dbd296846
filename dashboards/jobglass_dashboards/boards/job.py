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
    link_bar,
    pick,
    row,
    stat,
    table,
    textbox,
    to_board,
    to_queue,
)
from jobglass_dashboards.kit import formats as f

HEADER = api("/job", *JOB)
# By the mark that the server puts first. Faint enough to lie behind either theme's text.
TONE = f.patterns(
    {
        "/^✓.*/": "rgba(86, 166, 75, 0.25)",
        "/^›.*/": "rgba(50, 116, 217, 0.25)",
        "/^!.*/": "rgba(255, 152, 48, 0.25)",
        "/^✕.*/": "rgba(224, 47, 68, 0.25)",
    }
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
        Column("state", "State", f.STATE, 115),
        Column("job_id", "Job", width=100, grow=True),
        Column("name", "Name", width=110, grow=True),
        Column("user", "User", link=users_jobs),
        Column("cluster", "Cluster"),
        Column("queue", "Queue"),
        Column("node_count", "Nodes", f.COUNT, 70),
        Column("cpus", "CPUs", f.COUNT, 65),
        Column("memory_bytes", "Memory", f.BYTES, 90),
        Column("gpus", "GPUs", f.COUNT, 65),
        Column("state_seconds", "Run or wait", f.SECONDS, 105),
        Column("zoom", "Graphs", f.label("Zoom to this run"), 130, zoom, selector="from_ms"),
    ]
    description = "The job. The rest is under All details."
    return table(2, "", description, HEADER, columns, w=21, h=3)


def _verdict() -> list[Panel]:
    """The verdict is a stat, since a table cannot have large text."""
    verdict = stat(
        3,
        "",
        "The verdict: why the job waits, why it failed, or what to ask for next time.",
        api("/job/verdict", *JOB, kind="verdict"),
        [Column("label", hidden=True), Column("marked_text", format=TONE)],
        w=24,
        filled=True,
        colour="transparent",
    )
    verdict.options["reduceOptions"]["values"] = True  # so that the label names it
    verdict.options |= {"textMode": "value_and_name", "text": {"titleSize": 14, "valueSize": 20}}

    def lines(id: int, title: str, about: str, kinds: str, empty: str, w: int) -> Panel:
        columns = [Column("label", format=f.QUIET, width=125, wrap=True), Column("text", wrap=True)]
        query = api("/job/verdict", *JOB, kind=kinds)
        return table(id, title, about, query, columns, w=w, h=9, empty=empty, header=False)

    return [
        verdict,
        lines(7, "Evidence", "What the verdict rests on.", "evidence", "Nothing to add", 10),
        lines(
            8,
            "Lines to paste, and last errors",
            "The directives to use next time, and the end of a failed job's error output.",
            "directive,stderr",
            "Nothing to paste",
            8,
        ),
    ]


def _efficiency() -> list[Panel]:
    figures = [
        Column("cpu_efficiency", "CPU", f.EFFICIENCY),
        Column("memory_efficiency", "Memory", f.EFFICIENCY),
        Column("gpu_efficiency", "GPU", f.EFFICIENCY),
        Column("time_limit_use", "Time", f.PERCENT),
    ]
    return [
        stat(
            4,
            "Use of the allocation",
            "CPU and GPU: busy time over allocated time. Memory: the peak over the allocation. "
            "Time: the run time over the limit.",
            HEADER,
            figures,
            w=6,
            h=4,
            size=26,
        ),
        table(
            5,
            "",
            "Where these figures come from or, when there are none, how to get them.",
            HEADER,
            [Column("usage_note", format=f.QUIET, wrap=True)],
            w=6,
            h=3,
            header=False,
        ),
        link_bar(
            6,
            "Cancel, hold and the other actions, where the site allows them, and downloads.",
            api("/job/links", *JOB, kind="actions,stdout,stderr"),
            w=6,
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
        (50, "Identity", "What the job is, and where it runs.", 13),
        (51, "Capacity", "What it asked for, and what it was given.", 13),
        (52, "More", "Its owner, cost, times and how it was submitted.", 23),
    ]
    panels = [
        facts(id, title, description, api("/job/facts", *JOB, section=title.lower()), w=8, h=h)
        for id, title, description, h in sections
    ]
    own = api("/job/details", *JOB)
    description = "The scheduler's remaining fields and its scheduling messages, in its own words."
    panels.append(facts(53, "From the scheduler", description, own, w=16, h=10))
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
        [_header(), data_age(), *_verdict(), *_efficiency(), *job_usage.totals()],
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
