"""Who and what wastes its allocation."""

from dataclasses import replace

from jobglass.metrics import catalogue as m
from jobglass.metrics.catalogue import Metric
from jobglass_dashboards.kit import (
    SAME_TIME,
    TO_LIVE_JOB,
    Api,
    Board,
    Column,
    Link,
    Panel,
    Prom,
    api,
    bars,
    board,
    cell,
    choice,
    data_age,
    graph,
    lookup,
    matching,
    pick,
    row,
    row_limit,
    stat,
    table,
    to_board,
)
from jobglass_dashboards.kit import formats as f
from jobglass_dashboards.kit.columns import override

SCOPE = ("cluster", "user", "project", "queue")
OWNERS = ("user", "project", "queue")
VIEW = (*SCOPE, "rank", "limit")
RANKS = {"cpu": "CPU-hours", "memory": "GiB-hours", "gpu": "GPU-hours", "cost": "Money"}
MEASURES = {"cpu": "CPU", "memory": "Memory", "gpu": "GPU", "time_limit": "Time limit"}
COLOURS = {"CPU": f.BUSY, "Memory": f.OTHER, "GPU": f.GOOD, "Time limit": f.MUTED}
WHICH = {"ended": "Jobs that ended in the time range.", "running": "Running jobs, so far."}

SUMS = "Each ratio is all use over all allocation, so large and long jobs count for more."
BRIEF = replace(f.NUMBER, mappings=(f.UNKNOWN,))  # 24.4 K
LIMIT_USE = replace(f.PERCENT, mappings=(f.UNKNOWN,))
BOUND = f.words({"true": ("≤ at most", f.WARN), "false": ("measured", f.MUTED)}, "boolean")

RATIOS = [
    Column("cpu_efficiency", "CPU", f.EFFICIENCY),
    Column("memory_efficiency", "Memory", f.EFFICIENCY),
    Column("gpu_efficiency", "GPU", f.EFFICIENCY),
]
TIME_LIMIT = Column("time_limit_use", "Time limit", LIMIT_USE, 85, help="Run time over the limit.")
IS_BOUND = Column(
    "memory_is_upper_bound",
    "Memory is",
    BOUND,
    90,
    help="At most: the peak may include file cache, so real use is lower and waste higher.",
)
UNUSED = [
    Column("unused_cpu_hours", "CPU-hours", BRIEF),
    Column("unused_gib_hours", "GiB-hours", BRIEF),
    Column("unused_gpu_hours", "GPU-hours", BRIEF),
]
WASTE_COLUMNS = [
    Column("unused_cpu_hours", "Unused CPU-h", f.HOURS, 112),
    Column("unused_gib_hours", "Unused GiB-h", f.HOURS, 108),
    Column("unused_gpu_hours", "Unused GPU-h", f.HOURS, 112),
    Column("wasted_cost", "Wasted ${currency}", f.MONEY, 100),
]


def _ask(path: str, jobs: str, *variables: str, **params: str) -> Api:
    return api(path, *SCOPE, *variables, timed=jobs == "ended", root="rows", jobs=jobs, **params)


def _only(field: str, source: str) -> Link:
    others = (name for name in VIEW if name != field)
    title = f"Only this {field}"
    return to_board("efficiency", title, *others, time=SAME_TIME, **{field: cell(source)})


def _headline() -> list[Panel]:
    ended, running = (_ask("/efficiency", jobs) for jobs in WHICH)
    ratio = "CPU and GPU: time busy over time allocated. Memory: the peak over the allocation."
    money = [Column("wasted_cost", "Wasted", BRIEF), Column("cost", "Of", BRIEF)]
    return [
        stat(
            2,
            "Efficiency of ended jobs",
            f"{WHICH['ended']} {ratio} {SUMS}",
            ended,
            [*RATIOS, replace(TIME_LIMIT, title="Time")],
            w=6,
            size=28,
        ),
        stat(
            3,
            "Left unused by them",
            "Allocated but not used. A resource that was not measured counts as used.",
            ended,
            UNUSED,
            w=6,
            size=28,
        ),
        stat(
            4,
            "Money, in ${currency}",
            "What the unused hours cost, and what these jobs cost in all. It needs `prices` in "
            "the settings.",
            ended,
            money,
            w=4,
            size=28,
        ),
        stat(
            5,
            "Efficiency of running jobs",
            f"{WHICH['running']} {ratio} {SUMS}",
            running,
            RATIOS,
            w=5,
            size=28,
        ),
        data_age(),
    ]


def _note(id: int, jobs: str) -> Panel:
    return table(
        id,
        "",
        "How many jobs the figures cover, what is missing, and how to get it.",
        _ask("/efficiency/notes", jobs),
        [Column("text", format=f.QUIET, wrap=True)],
        w=12,
        h=2,
        header=False,
    )


def _over_time() -> list[Panel]:
    def quotient(name: str, used: Metric, measured: Metric) -> Prom:
        scope = f"{{{matching(*SCOPE)}}}"
        return Prom(f"sum({used.name}{scope}) / sum({measured.name}{scope})", name)

    shown = replace(f.SHARE_AXIS, max=None)  # use can exceed the allocation
    lines = [replace(column, format=shown, help=None) for column in (*RATIOS, TIME_LIMIT)]
    panels = [
        graph(
            6,
            "Ended jobs, by end time",
            f"Each point covers the jobs that ended from then to the next. {SUMS}",
            api("/efficiency/series", *SCOPE, timed=True),
            [Column("time", format=f.TIME), *lines],
            h=7,
            colours=COLOURS,
            dashed=["Time limit"],
            empty="No job ended in this time range",
        ),
        graph(
            7,
            "Running jobs",
            "CPUs and GPUs busy over those allocated, and peak memory over its allocation, for "
            "the jobs that were running and measured at each moment.",
            [
                quotient("CPU", m.USER_CPUS_USED, m.USER_CPUS_MEASURED),
                quotient("Memory", m.USER_MEMORY_PEAK, m.USER_MEMORY_MEASURED),
                quotient("GPU", m.USER_GPUS_USED, m.USER_GPUS_MEASURED),
            ],
            shown,
            h=7,
            colours=COLOURS,
            empty="No live figures in this time range. The note below names any that are lacking.",
        ),
    ]
    for panel in panels:
        panel.defaults["custom"]["fillOpacity"] = 0
    return panels


def _ranking(id: int, jobs: str, by: str) -> Panel:
    panel = bars(
        id,
        f"${{rank:text}} wasted, by {by}",
        f"{WHICH[jobs]} The eight that wasted the most. Rank by chooses the measure.",
        _ask("/efficiency", jobs, "rank", by=by, limit="8"),
        [Column("name"), Column("wasted", format=replace(BRIEF, colour=f.WARN))],
        h=7,
        empty="Not known",
    )
    # Without this, a lone bar has no name.
    panel.overrides.append(override("wasted", {"displayName": "${__cell_0}"}))
    return panel


def _owners(id: int, jobs: str, by: str) -> Panel:
    cpu, memory, gpu = (replace(column, width=120, grow=True) for column in RATIOS)
    return table(
        id,
        f"By {by}",
        f"{WHICH[jobs]} The most wasteful first. {SUMS} Click a name to narrow the page to it.",
        _ask("/efficiency", jobs, "rank", "limit", by=by),
        [
            Column("name", by.capitalize(), width=130, grow=True, link=_only(by, "value")),
            Column("jobs", "Jobs", f.COUNT, 70),
            Column("cpu_hours", "CPU-hours", f.HOURS, 100),
            *(cpu, memory, IS_BOUND, gpu, TIME_LIMIT),
            *WASTE_COLUMNS,
        ],
        h=12,
        empty="No job matches",
    )


def _jobs(id: int, jobs: str) -> Panel:
    cpu, memory, gpu = (replace(column, format=f.EFFICIENCY_TEXT, width=68) for column in RATIOS)
    return table(
        id,
        "Jobs that wasted the most",
        f"{WHICH[jobs]} The id opens the job, whose verdict says what to ask for next time.",
        _ask("/efficiency/jobs", jobs, "rank", "limit"),
        [
            Column("state", "State", f.STATE, 115),
            Column("job_id", "Job", width=110, link=TO_LIVE_JOB),
            Column("name", "Name", width=100, grow=True),
            Column("user", "User", width=90, link=_only("user", "user")),
            *WASTE_COLUMNS,
            *(cpu, gpu, memory, IS_BOUND, TIME_LIMIT),
            Column("cpus", "CPUs", f.COUNT, 60),
            Column("elapsed_seconds", "Run time", f.SECONDS, 90),
            Column("project", "Project", width=90),
            Column("cluster", "Cluster", width=100),
        ],
        h=12,
        empty="No waste is known",
    )


def _spread(id: int, jobs: str, measure: str) -> Panel:
    name = MEASURES[measure]
    panel = bars(
        id,
        f"{name}: jobs by the share used",
        f"{WHICH[jobs]} How many used each tenth of what they asked for. Past 20,000 ended jobs, "
        "the counts are estimated from a sample.",
        _ask("/efficiency/spread", jobs, measure=measure),
        [Column("name"), Column("jobs", format=replace(f.COUNT, colour=COLOURS[name]))],
        w=6,
        h=8,
        empty="None measured",
    )
    panel.options["minVizHeight"] = 12
    return panel


def _section(first: int, jobs: str) -> tuple[list[Panel], list[Panel]]:
    """What is seen at once, and the tables by owner."""
    rankings = [_ranking(first + n, jobs, by) for n, by in enumerate(OWNERS)]
    spreads = [_spread(first + 3 + n, jobs, measure) for n, measure in enumerate(MEASURES)]
    owners = [_owners(first + 8 + n, jobs, by) for n, by in enumerate(OWNERS)]
    return [*rankings, _jobs(first + 7, jobs), *spreads], owners


def build() -> Board:
    ended, ended_owners = _section(20, "ended")
    running, running_owners = _section(40, "running")
    return board(
        "efficiency",
        "How much of their CPUs, memory, GPUs and time jobs really use, and who wastes the most.",
        [
            *map(pick, SCOPE),
            choice("rank", "Rank by", RANKS),
            row_limit(25),
            lookup("currency", api("/currency"), "currency"),
        ],
        [*_headline(), *_over_time(), _note(8, "ended"), _note(9, "running")],
        [
            row(100, "Ended jobs: waste and spread", ended),
            row(101, "Ended jobs: by user, project and queue", ended_owners, folded=True),
            row(102, "Running jobs: waste and spread", running, folded=True),
            row(103, "Running jobs: by user, project and queue", running_owners, folded=True),
        ],
    )
