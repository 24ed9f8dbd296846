"""Why one job goes before another, and how long each queue makes jobs wait."""

from dataclasses import replace

from jobglass_dashboards.kit import (
    TO_LIVE_JOB,
    Board,
    Column,
    Panel,
    api,
    board,
    cell,
    choice,
    data_age,
    graph,
    lookup,
    pick,
    row,
    row_limit,
    stat,
    table,
    to_board,
    to_queue,
)
from jobglass_dashboards.kit import formats as f
from jobglass_dashboards.kit.links import RUN, RUN_TIME

SCOPE = ("cluster", "user", "project", "queue")
STATES = {"pending": "Pending", "started": "Running or suspended", "active": "All active"}
POINTS = f.Format(unit="locale")
FRACTION = f.Format(decimals=3)

ONE_CLUSTER = "${ranked:csv}"  # priorities compare only within a cluster
FIRST = [
    Column("state", "State", f.STATE, 110),
    Column("job_id", "Job", width=100, grow=True, link=TO_LIVE_JOB),
    Column("name", "Name", width=100, grow=True),
    Column("task", "Task", width=52, link=to_board("task", "Open this task", time=RUN_TIME, **RUN)),
    Column("user", "User", width=100, grow=True),
]


def _part(field: str, title: str, format: f.Format = POINTS) -> Column:
    return Column(field, title, format, max(80, 16 + 7 * len(title)))


def _without_blanks(panel: Panel) -> Panel:
    """Drops the columns that the chosen cluster's scheduler never fills."""
    names = [column["text"] for column in panel.targets[0]["columns"]]
    options = {"include": {"names": names}, "exclude": {"pattern": "/^(${absent:raw})$/"}}
    panel.transformations.insert(0, {"id": "filterFieldsByName", "options": options})
    return panel


def _jobs(id: int, title: str, description: str, state: str, columns: list[Column]) -> Panel:
    query = api("/scheduling/jobs", *SCOPE, "limit", cluster=ONE_CLUSTER, state=state)
    shown = [*FIRST, *columns]
    return _without_blanks(
        table(id, title, description, query, shown, h=12, empty="No job matches.")
    )


def _allocation() -> Panel:
    return _jobs(
        10,
        "What each priority is made of, on ${ranked}",
        "Jobs in line come first, in the scheduler’s order; a higher priority goes first. Weighted "
        "factors, from age to nice, add up to it. Tickets are override, functional and share tree "
        "tickets. Urgency is the sum of its resource, waiting and deadline parts. "
        "Standing is the owner’s fair-share priority. Only what the scheduler has is shown, and it "
        "is read less often than the job list. Slurm has no factors for a job that is not in line.",
        "${state}",
        [
            Column("queue", "Queue", width=100, grow=True),
            Column("reason", "Waiting for", f.REASON, 100, grow=True),
            _part("total", "Priority"),
            _part("age", "Age"),
            _part("fair_share", "Fair share"),
            _part("size", "Size"),
            _part("queue_factor", "Queue rank"),
            _part("qos", "QoS"),
            _part("resources", "Resources"),
            _part("nice", "Nice"),
            _part("tickets", "Tickets"),
            _part("override_tickets", "Override"),
            _part("functional_tickets", "Functional"),
            _part("share_tree_tickets", "Share tree"),
            _part("posix_priority", "POSIX"),
            _part("urgency", "Urgency"),
            _part("resource_urgency", "Resource"),
            _part("wait_urgency", "Waiting"),
            _part("deadline_urgency", "Deadline"),
            _part("standing", "Standing", f.Format()),
        ],
    )


def _utilisation() -> Panel:
    return _jobs(
        20,
        "Running and suspended jobs on ${ranked}",
        "What each has used, beside its entitlement. Share is its part of all tickets. Tickets, "
        "urgency and POSIX priority are normalised, from 0 to 1, where the scheduler has them.",
        "started",
        [
            Column("queue_instance", "Queue instance", width=100, grow=True),
            Column("elapsed_seconds", "Run time", f.SECONDS, 110),
            Column("cpu_seconds", "CPU time", f.SECONDS, 110),
            Column("memory_used_bytes", "Memory", f.BYTES, 110),
            _part("total", "Priority"),
            _part("share", "Share", replace(f.PERCENT, decimals=2)),
            _part("normalised_tickets", "Tickets", FRACTION),
            _part("normalised_urgency", "Urgency", FRACTION),
            _part("normalised_posix_priority", "POSIX", FRACTION),
            _part("standing", "Standing", f.Format()),
        ],
    )


def _waits() -> list[Panel]:
    waited = replace(f.SECONDS, min=0, colour=f.WARN, cell=f.BAR)
    where = {"cluster": cell("cluster"), "queue": cell("queue")}
    pending = to_queue("user", "project", state="pending", **where)
    held = (
        "A wait runs from when the job could start, so time on hold or behind a dependency is left "
        "out wherever the scheduler records it or a poll saw it."
    )
    return [
        table(
            2,
            "Wait by queue",
            f"For the jobs that ran and ended in the time range, the longest waits first. {held}",
            api("/scheduling/waits", *SCOPE, "limit", timed=True),
            [
                Column("cluster", "Cluster", width=100),
                Column("queue", "Queue", width=95),
                Column("pending", "Pending now", f.COUNT, 110, pending),
                Column("jobs", "Jobs run", f.COUNT, 85),
                Column("median_seconds", "Median", waited),
                Column("p95_seconds", "95th percentile", waited),
            ],
            w=13,
            empty="No job is waiting, and none ran in this time range.",
        ),
        graph(
            3,
            "Mean wait",
            f"For the seven busiest queues, by when the jobs ended. {held}",
            api("/scheduling/waits/trend", *SCOPE, timed=True),
            [Column("time", format=f.TIME), Column("queue"), Column("value", format=f.SECONDS)],
            w=11,
        ),
    ]


def _shares() -> Panel:
    part = replace(f.PERCENT, decimals=1, colour=f.BUSY, max=1, cell=f.BAR)
    ratio = replace(f.PERCENT, steps=((1.25, f.WARN), (2, f.BAD)), cell=f.COLOURED)
    panel = table(
        30,
        "Entitlement and use on ${ranked}",
        "The scheduler’s fair-share tree. Whoever has used more than they are entitled to, over "
        "100%, drops in standing, and their jobs wait longer. Under Slurm’s Fair Tree, a line’s "
        "figures are shares of its parent account’s.",
        api("/scheduling/shares", *SCOPE, cluster=ONE_CLUSTER, limit="1000"),
        [
            Column("project", "Project", width=180),
            Column("user", "User", width=110),
            Column("share_queue", "Queue", width=95, selector="queue"),
            Column("shares", "Shares", POINTS, 85),
            Column("entitled_ratio", "Entitled to", part),
            Column("used_ratio", "Used", part),
            Column("used_of_entitled", "Used ÷ entitled", ratio, 130),
            Column("priority", "Standing", f.Format(), 100),
        ],
        h=10,
        empty="The scheduler reports no fair-share tree.",
    )
    return _without_blanks(panel)


def build() -> Board:
    chosen = api("/scheduling/clusters", "cluster")
    variables = [
        *map(pick, SCOPE),
        lookup("ranked", chosen, "cluster", label="Priorities on", multi=False, includeAll=False),
        choice("state", "Of jobs", STATES),
        row_limit(),
        lookup("absent", api("/scheduling/absent", cluster=ONE_CLUSTER), "fields"),
    ]
    tiles = stat(
        4,
        "",
        "Jobs waiting now, and the waits of those that ran and ended in the time range.",
        api("/scheduling/summary", *SCOPE, timed=True),
        [
            Column(
                "pending",
                "Pending now",
                replace(f.COUNT, colour=f.WARN),
                link=to_queue(*SCOPE, state="pending", sort="-priority"),
            ),
            Column("jobs", "Jobs run", f.COUNT),
            Column("median_seconds", "Median wait", f.SECONDS),
            Column("p95_seconds", "95th percentile", f.SECONDS),
        ],
        w=21,
        h=2,
        size=26,
    )
    return board(
        "scheduling",
        "Why one job goes before another, and how long each queue makes jobs wait.",
        variables,
        [tiles, data_age(h=2)],
        [
            row(100, "Waits", _waits()),
            row(101, "Allocation", [_allocation()]),
            row(102, "Utilisation", [_utilisation()]),
            row(103, "Fair share", [_shares()]),
        ],
    )
