"""One user's work, beside everyone else's."""

from dataclasses import replace

from jobglass_dashboards.boards.workload_graphs import SCOPE, graphs
from jobglass_dashboards.kit import (
    CHOOSE_ALL,
    SAME_TIME,
    TO_LIVE_JOB,
    Api,
    Board,
    Column,
    Link,
    Panel,
    api,
    board,
    cell,
    data_age,
    pick,
    row,
    row_limit,
    stat,
    table,
    to_board,
    to_queue,
)
from jobglass_dashboards.kit import formats as f

OWNER = ("cluster", "queue", "project")  # what a row of two of the tables stands for
ME = "${user:csv}"
_ZERO = {"type": "value", "options": {"0": {"color": f.MUTED, "index": 0}}}


def _query(path: str, *more: str) -> Api:
    return api(path, *SCOPE, *more)


def _count(colour: str = f.PLAIN) -> f.Format:
    """A zero stays grey, so that colour draws the eye only to what is there."""
    return replace(f.COUNT, colour=colour, mappings=(_ZERO, f.UNKNOWN), cell=f.COLOURED)


def _state(state: str) -> f.Format:
    return _count(f.STATE_COLOURS.get(state, f.PLAIN))


def _window(since: str = "from_ms", until: str = "to_ms") -> str:
    return f"from={cell(since)}&to={cell(until)}"


def _list(from_row: tuple[str, ...], time: str = "", **filters: str) -> Link:
    """The jobs that a figure counts: this board's filters, except those that its row narrows."""
    kept = [name for name in SCOPE if name not in from_row]
    return to_queue(*kept, time=time, **{name: cell(name) for name in from_row}, **filters)


def _others(time: str = "", **filters: str) -> Link:
    return to_queue(time=time, cluster=cell("cluster"), not_user=ME, **filters)


def _narrowing(field: str, width: int) -> Column:
    kept = [name for name in (*SCOPE, "limit") if name != field]
    link = to_board("workload", f"Only this {field}", *kept, time=SAME_TIME, **{field: cell(field)})
    return Column(field, field.capitalize(), width=width, link=link)


def _figure(field: str, title: str, format: f.Format, link: Link | None = None) -> Column:
    """As wide as its title."""
    return Column(field, title, format, max(72, 26 + 7 * len(title)), link)


CLUSTER = _narrowing("cluster", 100)
QUEUE = _narrowing("queue", 90)
PROJECT = _narrowing("project", 90)
ACTIVE = ("pending", "running", "suspended")
ENDED = ("completed", "failed", "cancelled")


def _headline() -> list[Panel]:
    tiles = [Column(s, s.capitalize(), _state(s), link=_list((), state=s)) for s in ACTIVE]
    tiles += [
        Column(s, f"{s.capitalize()}, 1 h", _state(s), link=_list((), _window(), state=s))
        for s in ("completed", "failed")
    ]
    summary = _query("/workload/summary")
    counts = "The chosen users' jobs, with array tasks counted. Click a figure to list them."
    return [
        stat(2, "", counts, summary, tiles, w=14, size=30),
        stat(
            3,
            "Last job expected to end",
            "The latest of the estimates below, which are rough and more often early than late. "
            "It leaves out jobs that are held or cannot start.",
            summary,
            [Column("finish")],
            w=7,
            size=22,
        ),
        data_age(),
    ]


def _queues() -> Panel:
    def mine(state: str) -> Column:
        return _figure(state, state.capitalize(), _state(state), _list(OWNER, state=state))

    def theirs(state: str, title: str, time: str = "") -> Column:
        link = _others(time, queue=cell("queue"), state=state)
        return _figure(f"others_{state}", title, _count(), link)

    def ahead(which: str) -> Column:
        link = _others(state="pending", ahead_of=cell(f"{which}_run_id"), sort="-priority")
        return _figure(f"others_ahead_of_{which}", f"Ahead of {which}", _count(), link)

    columns = [
        CLUSTER,
        QUEUE,
        PROJECT,
        Column("finish_seconds", "Done in", f.SECONDS, 85),
        mine("pending"),
        ahead("next"),
        ahead("last"),
        mine("running"),
        theirs("running", "Others run."),
        mine("suspended"),
        theirs("suspended", "Others susp."),
        _figure("ended", "Ended, 1 h", _count(f.GOOD), _list(OWNER, _window(), state="ended")),
        theirs("ended", "Others ended", _window()),
        Column("usual_run_seconds", "Usual run", f.SECONDS, 85),
        Column("expected_finish", "Done by", f.TIME, 115),
        Column("note", "Note", f.QUIET, 110, grow=True, wrap=True),
    ]
    return table(
        10,
        "My jobs beside other people’s",
        "Each coloured count is followed by other people’s in the same queue. Ahead of next "
        "and last: their jobs in line ahead of the first and the last of mine. Usual run: the "
        "70th percentile of the last week’s run times. Done in: the line ahead divided by the "
        "queue’s throughput, plus a usual run. A count opens its jobs; a name narrows this page.",
        _query("/workload/queues", "limit"),
        columns,
        h=10,
        empty="No active jobs, and none ended in the last hour.",
    )


def _clusters() -> Panel:
    def count(field: str, title: str, state: str, time: str = "") -> Column:
        return Column(field, title, _state(state), link=_list(("cluster",), time, state=state))

    columns = [
        CLUSTER,
        *(count(state, state.capitalize(), state) for state in ACTIVE),
        *(count(state, f"{state.capitalize()}, 1 h", state, _window()) for state in ENDED),
        count("ended", "All ended, 1 h", "ended", _window()),
        count("ended_5m", "All ended, 5 min", "ended", _window("from_5m_ms")),
        Column("ended_5m_per_hour", "Hourly at that rate", _count()),
    ]
    return table(
        30,
        "Now and in the last hour",
        "All ended is the throughput: every attempt, whatever its outcome. A count opens its jobs.",
        _query("/workload/clusters"),
        columns,
        h=5,
    )


def _days() -> Panel:
    columns = [CLUSTER]
    for day in ("today", "yesterday"):
        time = _window(f"{day}_from_ms", f"{day}_to_ms")
        for state in ENDED:
            link = _list(("cluster",), time, state=state)
            title = f"{state.capitalize()} {day}"
            columns.append(_figure(f"{day}_{state}", title, _state(state), link))
        columns.append(_figure(f"{day}_turnaround_seconds", f"Turnaround {day}", f.SECONDS))
    columns.append(Column("zone", "Time zone", f.QUIET))
    return table(
        40,
        "Jobs that ended",
        "Days run from midnight in the cluster’s time zone. Turnaround is the mean from "
        "submission to end, without requeued attempts. A count opens its jobs.",
        _query("/workload/days"),
        columns,
        h=5,
    )


def _flags() -> list[Panel]:
    tiles = [
        Column(flag.value, text, _count(colour), link=_list((), state="active", flag=flag.value))
        for flag, (text, colour) in f.FLAG_WORDS.items()
    ]
    columns = [
        Column("flags", "Flags", f.FLAGS, 200),
        Column("job_id", "Job", link=TO_LIVE_JOB),
        Column("name", "Name", width=200),
        Column("state", "State", f.STATE),
        *(Column(name, name.capitalize()) for name in ("user", "cluster", "queue")),
        Column("state_seconds", "Run or wait", f.SECONDS),
        Column("cpu_efficiency", "CPU use", f.EFFICIENCY_TEXT),
        Column("memory_efficiency", "Memory use", f.EFFICIENCY_TEXT),
    ]
    flagged = api("/jobs", *SCOPE, "limit", state="active", flag="any", sort="-elapsed_seconds")
    return [
        stat(
            50,
            "",
            "Idle: running with no CPU use. Long: past the 90th percentile for its queue, project "
            "and CPUs. Dependency: waiting on one; dead if it can never be met. Memory: the peak "
            "is under the reservation, or well over it. Click a figure to list those jobs.",
            _query("/workload/flags"),
            tiles,
            w=24,
            h=2,
            size=26,
        ),
        table(
            51,
            "Active jobs with a flag",
            "The longest running first. The id opens the job, whose verdict says what to do.",
            flagged,
            columns,
            empty="No active job has a flag.",
        ),
    ]


def _reasons() -> Panel:
    link = _list(("cluster", "queue"), state="pending", reason=cell("reason"))
    waited = replace(f.SECONDS, min=0, colour=f.WARN, cell=f.BAR)
    return table(
        60,
        "Why jobs wait",
        "Pending jobs by queue and reason, and how long ago they were submitted.",
        _query("/workload/reasons", "limit"),
        [
            CLUSTER,
            QUEUE,
            Column("reason", "Waiting for", f.REASON, 140),
            Column("jobs", "Jobs", _state("pending"), 80, link),
            Column("mean_seconds", "Mean wait so far", waited),
            Column("longest_seconds", "Longest wait so far", waited),
        ],
        empty="No job is waiting.",
    )


def _exits() -> list[Panel]:
    def count(field: str, title: str, colour: str, **filters: str) -> Column:
        link = _list(OWNER, _window(), **filters)
        # The longest of these titles would not fit an equal share of a laptop's screen.
        width = 120 if "exit_reason" in filters and len(title) > 12 else None
        return Column(field, title, _count(colour), width, link)

    def last_day(id: int, title: str, description: str, counts: list[Column]) -> Panel:
        return table(
            id,
            title,
            f"{description} A count opens its jobs in the queue, from where they can be exported "
            "or, if the site allows it, controlled.",
            _query("/workload/exits", "limit"),
            [CLUSTER, QUEUE, PROJECT, *counts],
            empty="No job ended in the last 24 hours, or history cannot be read.",
        )

    outcomes = [count(s, s.capitalize(), f.STATE_COLOURS[s], state=s) for s in ENDED]
    reasons = [
        count(why.value, text, colour, state="ended", exit_reason=why.value)
        for why, (text, colour) in f.EXIT_REASONS.items()
    ]
    flags = [
        count(flag.value, text, colour, state=CHOOSE_ALL, flag=flag.value)
        for flag, (text, colour) in f.FLAG_WORDS.items()
    ]
    return [
        last_day(
            70,
            "How jobs ended in the last 24 hours",
            "The most failures first. Exit reasons count requeued attempts too.",
            outcomes + reasons,
        ),
        last_day(
            71,
            "Jobs with a flag in the last 24 hours",
            "Jobs that ended with each flag, and active jobs that have it now.",
            flags,
        ),
    ]


def _licences() -> list[Panel]:
    in_use = replace(f.PERCENT, max=1, colour=f.BUSY, steps=((0.9, f.WARN), (1, f.BAD)), cell=f.BAR)
    named = [Column("feature", "Feature", width=105), Column("cluster", "Cluster", width=100)]
    return [
        table(
            80,
            "Features",
            "Licences that the scheduler counts, and those of FlexNet servers. The fullest first.",
            api("/licences", "cluster", "user", "limit"),
            [
                *named,
                Column("server", "Counted by", f.QUIET),
                Column("used_ratio", "In use", in_use),
                Column("total", "Total", f.COUNT, 62),
                Column("free", "Free", f.COUNT, 62),
                Column("mine", "Mine", _count(), 62),
            ],
            w=12,
            h=7,
            empty="No licences. To read FlexNet’s, set the cluster’s lmstat command.",
        ),
        table(
            81,
            "Checkouts",
            "Who holds each feature: the chosen users first, and then the largest holders.",
            api("/licences/checkouts", "cluster", "user", "limit"),
            [
                *named,
                Column("user", "User", width=75),
                Column("count", "Held", f.COUNT, 62),
                Column("hosts", "Hosts"),
                Column("job_ids", "Jobs"),
            ],
            w=12,
            h=7,
            empty="No licence is checked out.",
        ),
    ]


def build() -> Board:
    variables = [
        pick("cluster"),
        pick("user", me=True),
        pick("project"),
        pick("queue"),
        row_limit(50),
    ]
    return board(
        "workload",
        "How my jobs are moving, beside everyone else's, and when they should be done.",
        variables,
        _headline(),
        [
            row(100, "By queue and project", [_queues()]),
            row(101, "Over time", graphs()),
            row(102, "By cluster", [_clusters()]),
            row(103, "Today and yesterday", [_days()]),
            row(104, "Flags", _flags()),
            row(105, "Pending reasons", [_reasons()]),
            row(106, "Exit analysis", _exits()),
            row(107, "Licences", _licences()),
        ],
    )
