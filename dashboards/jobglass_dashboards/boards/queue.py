"""The job list."""

from dataclasses import replace

from jobglass.model import State
from jobglass_dashboards.boards.one_job import task_table
from jobglass_dashboards.kit import (
    CHOOSE_ALL,
    SAME_TIME,
    TO_LIVE_JOB,
    Board,
    Column,
    Link,
    Panel,
    api,
    board,
    cell,
    choice,
    data_age,
    link_bar,
    pager,
    pick,
    row,
    row_limit,
    stat,
    table,
    textbox,
    to_board,
    to_queue,
)
from jobglass_dashboards.kit import formats as f
from jobglass_dashboards.kit.links import RUN, RUN_TIME

SCOPE = ("cluster", "user", "project", "queue", "q")
FILTERS = (*SCOPE, "flag", "reason", "exit_reason", "node", "not_user", "ahead_of")
VIEW = (*FILTERS, "state", "sort", "limit", "page")

STATES = {
    "active": "Active",
    **{str(state): state.capitalize() for state in (State.PENDING, State.RUNNING, State.SUSPENDED)},
    "ended": "Recent",
    **{state: state.capitalize() for state in ("completed", "failed", "cancelled", "requeued")},
}
SORTS = {
    "*": "Newest",
    "submit_time": "Oldest",
    "-elapsed_seconds": "Longest run",
    "-priority": "Priority",
    "-cpus": "Most CPUs",
    "-memory_bytes": "Most memory",
    "-gpus": "Most GPUs",
    "cpu_efficiency": "Lowest CPU use",
    "memory_efficiency": "Lowest memory use",
    "job_id": "Job id",
    "name": "Name",
    "user": "User",
}

JOBS = api("/jobs", *VIEW, timed=True)
TO_TASKS = to_board(
    "queue",
    "List its tasks below",
    *VIEW,
    time=SAME_TIME,
    tasks_cluster=cell("cluster"),
    tasks_of=cell("family_id"),
)
TO_OWN_TASK = to_board("task", "Open this task", time=RUN_TIME, **RUN)


def _only(field: str) -> Link:
    others = (name for name in VIEW if name not in (field, "page"))
    return to_queue(*others, title=f"Only this {field}", page="1", **{field: cell(field)})


STATE = Column("state", "State", f.STATE, 115)
JOB = Column("job_id", "Job", width=120, link=TO_LIVE_JOB)
WHERE = [
    Column("user", "User", width=90, link=_only("user")),
    Column("project", "Project", width=100),
    Column("cluster", "Cluster", width=100),
    Column("queue", "Queue", width=90),
]
SIZE = [
    Column("cpus", "CPUs", f.COUNT, 60),
    Column("memory_bytes", "Memory", f.BYTES, 80),
    Column("gpus", "GPUs", f.COUNT, 60),
    Column("family_tasks", "Tasks", f.COUNT, 60, TO_TASKS),
]
TIME = Column("state_seconds", "Run or wait", f.SECONDS, 100)
FLAGS = Column("flags", "Flags", f.FLAGS, 150, grow=True)

MAIN_COLUMNS = [
    STATE,
    JOB,
    Column("name", "Name", width=150, grow=True),
    *WHERE,
    TIME,
    Column("why", "Reason", f.ANY_REASON, 115),
    *SIZE,
    Column("cpu_efficiency", "CPU use", f.EFFICIENCY_TEXT, 75),
    Column("memory_efficiency", "Memory use", f.EFFICIENCY_TEXT, 100),
    FLAGS,
]
ALL_COLUMNS = [
    STATE,
    JOB,
    Column("array_index", "Task", width=80, link=TO_OWN_TASK),
    Column("name", "Name", width=200),
    Column("native_state", "Code", width=130),
    Column("native_state_text", "Which means", width=280),
    *WHERE,
    Column("department", "Department", width=120),
    Column("priority", "Priority", f.Format(), 90),
    Column("priority_class", "Class", width=110),
    *SIZE,
    Column("tasks_queued", "Queued", f.COUNT, 80),
    Column("tasks_running", "Running", f.COUNT, 85),
    Column("tasks_finished", "Finished", f.COUNT, 85),
    Column("tasks_failed", "Failed", f.COUNT, 75),
    Column("tasks_cancelled", "Cancelled", f.COUNT, 95),
    TIME,
    Column("native_reason", "Pending reason", width=180),
    Column("submit_time", "Submitted", f.TIME, 125),
    Column("expected_start", "Expected start", f.TIME, 125),
    Column("start_time", "Started", f.TIME, 125),
    Column("end_time", "Ended", f.TIME, 125),
    Column("time_limit_seconds", "Time limit", f.SECONDS, 100),
    Column("exit_reason", "Exit reason", f.EXIT_REASON, 125),
    Column("exit_code", "Exit code", f.Format(), 90),
    Column("message", "Error message", width=260),
    Column("requested_nodes", "Nodes asked for", width=140),
    Column("nodes", "Nodes given", width=160),
    Column("exclusive", "Exclusive", f.YES_NO, 95),
    Column("run_until_cancelled", "Until cancelled", f.YES_NO, 130),
    Column("gpu_efficiency", "GPU use", f.EFFICIENCY_TEXT, 110),
    FLAGS,
]


def _tiles() -> Panel:
    def tile(field: str, title: str, state: str) -> Column:
        colour = f.STATE_COLOURS.get(state, f.PLAIN)
        # A link within one dashboard leaves alone any variable that it does not set.
        reset = {"state": state, "reason": CHOOSE_ALL, "exit_reason": CHOOSE_ALL, "page": "1"}
        reset |= {"node": "", "not_user": "", "ahead_of": ""}
        link = to_queue(*SCOPE, "flag", "sort", "limit", title=f"Show: {title}", **reset)
        return Column(field, title, replace(f.COUNT, colour=colour), link=link)

    shown = [state for state in STATES if state != "requeued"]
    return stat(
        2,
        "",
        "Jobs in each state, with array tasks counted. Click a figure to list them. Recent jobs "
        "are those that ended in the time range.",
        api("/jobs/counts", *SCOPE, "flag", timed=True),
        [*(tile(state, STATES[state], state) for state in shown), tile("all", "All", CHOOSE_ALL)],
        w=16,
        h=2,
        size=26,
    )


def build() -> Board:
    variables = [
        pick("cluster"),
        pick("user", query=api("/options", "cluster", timed=True, of="user", me="true")),
        *map(pick, ("project", "queue")),
        choice("state", "Show", STATES, "active", with_all=True),
        textbox("q", "Search"),
        choice("flag", "Flag", {"any": "Any flag", **f.texts(f.FLAG_WORDS)}, with_all=True),
        choice("reason", "Waiting for", f.texts(f.REASONS), with_all=True),
        choice("exit_reason", "Ended by", f.texts(f.EXIT_REASONS), with_all=True),
        textbox("node", "Node"),
        textbox("not_user", "Not user"),
        textbox("ahead_of", "Ahead of job"),
        choice("sort", "Sort", SORTS),
        row_limit(),
        pager("Page"),
        textbox("tasks_cluster", "Tasks: cluster", hidden=True),
        textbox("tasks_of", "Tasks: job", hidden=True),
    ]
    panels = [
        _tiles(),
        link_bar(
            3,
            "Links for the whole filtered list, not only this page. They work for 15 minutes.",
            api("/jobs/links", *FILTERS, "state", "sort", timed=True),
            w=5,
        ),
        data_age(h=2),
        table(
            4,
            "Jobs",
            "Active jobs, newest first, then those that ended in the time range. The id opens the "
            "job, and Tasks lists its tasks below. CPU use and memory use are shares of the "
            "allocation, over the run so far.",
            JOBS,
            MAIN_COLUMNS,
            h=16,
            empty="No job matches. Try Show: All, Page: 1, or a longer time range.",
        ),
        task_table(
            5,
            "Tasks of job ${tasks_of}",
            api("/jobs/tasks", cluster="${tasks_cluster}", job_id="${tasks_of}"),
            h=7,
        ),
    ]
    every_column = table(
        6,
        "Jobs, with every column",
        "The same list. Scroll sideways for the rest. A fact that the scheduler lacks is blank.",
        JOBS,
        ALL_COLUMNS,
        h=17,
        empty="No job matches.",
    )
    every_column.options["frozenColumns"] = {"left": 2}  # Grafana 11.6 has none, and ignores it
    return board(
        "queue",
        "Every cluster's jobs: waiting, running and lately ended.",
        variables,
        panels,
        [row(100, "Every column", [every_column], folded=True)],
        refresh="30s",
    )
