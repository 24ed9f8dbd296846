"""The scheduler and its nodes."""

from dataclasses import replace

from jobglass.metrics import catalogue as m
from jobglass.model import NodeState
from jobglass.node import catalogue as agent
from jobglass_dashboards.kit import (
    CHOOSE_ALL,
    SAME_TIME,
    TO_LIVE_JOB,
    Board,
    Column,
    Panel,
    Prom,
    Row,
    api,
    board,
    cell,
    choice,
    data_age,
    downloads,
    graph,
    logs,
    matching,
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

LIST = ("queue", "q", "sort", "limit")
CLUSTER = matching("cluster")
SORTS = {
    "trouble": "Trouble first",
    "*": "As listed",
    "load": "Highest load",
    "memory": "Fullest memory",
    "unused": "Most unused CPUs",
}

SHARE = replace(f.PERCENT, max=1, colour=f.BUSY, cell=f.BAR, mappings=(f.UNKNOWN,))
USED = replace(SHARE, colour=f.OTHER)
HEALTH = f.patterns({"/^Down.*/": f.BAD, "/^Partial.*/": f.WARN, "/^All.*/": f.GOOD})
AGE = f.Format(unit="s", decimals=0)
OUTCOMES = {"done": f.GOOD, "failed": f.BAD, "refused": f.WARN, "unknown": f.MUTED}

# It sets the cluster too, since two clusters may have a node of one name.
TO_NODE = to_board(
    "cluster",
    "Show this node's jobs and log",
    *LIST,
    "state",
    time=SAME_TIME,
    cluster=cell("cluster"),
    node=cell("node"),
    page="1",
)
NODE = Column("node", "Node", width=100, link=TO_NODE)


def _summary() -> Panel:
    only = to_board(
        "cluster", "Only this cluster", time=SAME_TIME, cluster=cell("cluster"), node=""
    )

    def listed(state: str) -> Column:
        link = to_queue(cluster=cell("cluster"), state=state)
        return Column(state, state.capitalize(), f.COUNT, 80, link)

    return table(
        2,
        "",
        "Each cluster's scheduler and manager, and whether every source answers. Sources, below, "
        "has each one's age and error.",
        api("/clusters", "cluster"),
        [
            Column("cluster", "Cluster", width=105, link=only),
            Column("health", "Health", HEALTH, 115, grow=True, wrap=True),
            Column("age_seconds", "Age", AGE, 60),
            Column("scheduler", "Scheduler", width=100),
            Column("version", "Version", width=125),
            Column("manager_host", "Manager", width=150),
            Column("manager_port", "Port", f.Format(unit="none"), 60),
            Column("nodes", "Nodes", f.COUNT, 65),
            listed("running"),
            listed("pending"),
            Column("cpus_allocated_ratio", "CPUs given", SHARE, 115, grow=True),
            Column("memory_allocated_ratio", "Memory given", SHARE, 115, grow=True),
            Column("gpus_allocated_ratio", "GPUs given", SHARE, 115, grow=True),
        ],
        h=5,
    )


def _states() -> Panel:
    def tile(field: str, title: str, look: f.Format, state: str) -> Column:
        link = to_board("cluster", f"Show: {title}", "cluster", *LIST, time=SAME_TIME, state=state)
        return Column(field, title, look, link=link)

    tiles = [
        tile(str(state), text[2:], replace(f.COUNT, colour=f.MUTED, steps=((1, colour),)), state)
        for state, (text, colour) in f.NODE_STATES.items()
    ]
    return stat(
        3,
        "",
        "Nodes in each state. Click a figure to list them.",
        api("/nodes/counts", "cluster", "queue", q="${q:raw}"),
        [tile("all", "Nodes", f.COUNT, CHOOSE_ALL), *tiles],
        w=21,
        h=2,
        size=26,
        empty="No nodes are listed",
    )


def _nodes() -> Panel:
    return table(
        4,
        "Nodes",
        "Given: allocated to jobs. Load and Memory used: the host's own figures, as shares of the "
        "whole node. Click a node to list its jobs below.",
        api("/nodes", "cluster", "queue", "state", "sort", "limit", q="${q:raw}"),
        [
            Column("state", "State", f.NODE_STATE, 135),
            NODE,
            Column("cluster", "Cluster", width=105),
            Column("reason", "Reason", width=150, grow=True, wrap=True),
            Column("queues", "Queues", width=150),
            Column("jobs", "Jobs", f.COUNT, 55, TO_NODE),
            Column("cpus", "CPUs", f.COUNT, 60),
            Column("cpus_allocated_ratio", "CPUs given", SHARE, 115),
            Column("load_ratio", "Load", USED, 115),
            Column("memory_bytes", "Memory", f.BYTES, 85),
            Column("memory_allocated_ratio", "Memory given", SHARE, 115),
            Column("memory_used_ratio", "Memory used", USED, 115),
            Column("gpus", "GPUs", f.COUNT, 60),
            Column("gpus_allocated", "Given", f.COUNT, 65),
            Column("native_state", "Scheduler's code", f.QUIET, 140),
        ],
        h=11,
        empty="No node matches",
    )


def _jobs() -> Panel:
    return table(
        5,
        "Running jobs ${node}",
        "What runs on the chosen node or, with none chosen, anywhere; the largest first. The "
        "figures are each whole job's, over all its nodes and its run so far.",
        api("/jobs", "cluster", "node", "limit", state="running,suspended", sort="-cpus"),
        [
            Column("state", "State", f.STATE, 115),
            Column("job_id", "Job", width=120, link=TO_LIVE_JOB),
            Column("name", "Name", width=130, grow=True),
            Column("user", "User", width=90),
            Column("cluster", "Cluster", width=100),
            Column("nodes", "Nodes", width=110),
            Column("cpus", "CPUs", f.COUNT, 60),
            Column("elapsed_seconds", "Run time", f.SECONDS, 90),
            Column("time_limit_seconds", "Time limit", f.SECONDS, 90),
            Column("cpu_seconds", "CPU time", f.SECONDS, 95),
            Column("cpu_efficiency", "CPU use", f.EFFICIENCY_TEXT, 75),
            Column("memory_used_bytes", "Memory now", f.BYTES, 105),
            Column("memory_bytes", "Allocated", f.BYTES, 85),
            Column("memory_efficiency", "Peak use", f.EFFICIENCY_TEXT, 80),
            Column("gpu_efficiency", "GPU use", f.EFFICIENCY_TEXT, 75),
            Column("flags", "Flags", f.FLAGS, 150),
        ],
        h=7,
        empty="No job is running there.",
    )


def _failing() -> Panel:
    jobs = to_queue(
        cluster=cell("cluster"), node=cell("node"), state="ended", time="from=now-7d&to=now"
    )
    return table(
        6,
        "Nodes that fail an unusual share of jobs",
        "Over the last 7 days, at least twice the share of the other nodes of the same queues, and "
        "too many to be chance. It is a lead, not proof: one broken array can cause it.",
        api("/nodes/failing", "cluster"),
        [
            replace(NODE, width=85),
            Column("cluster", "Cluster", width=100),
            Column("finding", "Counting", width=110, grow=True, wrap=True),
            Column("failures", "Count", f.COUNT, 65),
            Column("jobs", "Of jobs", f.COUNT, 75, jobs),
            Column("failure_ratio", "Share", replace(f.PERCENT, colour=f.BAD, cell=f.COLOURED), 65),
            Column("peer_failure_ratio", "Others", replace(f.PERCENT, decimals=1), 70),
        ],
        w=12,
        h=7,
        empty="No node stands out over the last 7 days",
    )


def _graphs() -> list[Panel]:
    def given(name: str, part: str, whole: str) -> Prom:
        return Prom(f"sum({part}{{{CLUSTER}}}) / (sum({whole}{{{CLUSTER}}}) > 0)", name)

    out = (NodeState.DOWN, NodeState.DRAINED, NodeState.DRAINING, NodeState.UNKNOWN)
    states = f'{m.NODES.name}{{{CLUSTER}, state=~"{"|".join(out)}"}}'
    return [
        graph(
            7,
            "Given to jobs",
            "The share of all nodes' CPUs, memory and GPUs that is allocated.",
            [
                given("CPUs", m.CPUS_ALLOCATED.name, m.CPUS.name),
                given("Memory", m.MEMORY_ALLOCATED.name, m.MEMORY.name),
                given("GPUs", m.GPUS_ALLOCATED.name, m.GPUS.name),
            ],
            f.SHARE_AXIS,
            w=6,
            h=7,
            colours={"CPUs": f.BUSY, "Memory": f.OTHER, "GPUs": f.GOOD},
        ),
        graph(
            8,
            "Nodes out of service",
            "Nodes that take no new jobs, leaving out those that are powered down on purpose.",
            Prom(f"sum by (state) ({states})", "{{state}}"),
            f.COUNT,
            w=6,
            h=7,
            colours=f.NODE_STATE_COLOURS | {NodeState.DRAINING: "yellow"},
            stacked=True,
        ),
    ]


def _node_graphs() -> Row:
    here = f'{{{CLUSTER}, node="$node"}}'
    empty = "Choose a node. These graphs need its agent."
    cpus = graph(
        10,
        "CPUs busy on ${node}",
        "Each job's use of this node, by the id that agents know it by, and the node's size.",
        [
            Prom(f"rate({agent.CPU.name}{here}[$__rate_interval])", "{{run_id}}"),
            Prom(f"{agent.HOST_CPUS.name}{here}", "All CPUs"),
        ],
        f.NUMBER,
        stacked=True,
        dashed=["All CPUs"],
        empty=empty,
    )
    memory = graph(
        11,
        "Memory in use on ${node}",
        "Each job's memory on this node, without file cache, and the node's size.",
        [
            Prom(f"{agent.MEMORY.name}{here}", "{{run_id}}"),
            Prom(f"{agent.HOST_MEMORY.name}{here}", "All memory"),
        ],
        f.BYTES,
        stacked=True,
        dashed=["All memory"],
        empty=empty,
    )
    return row(100, "The node over time", [cpus, memory], folded=True)


def _sources() -> Row:
    status = f.words({"up": ("✓ Up", f.GOOD), "down": ("✕ Down", f.BAD)})
    panel = table(
        12,
        "Sources",
        "Everything that jobglass polls, with those that are down first. `queue` is the job list. "
        "Unreadable counts the records skipped since the server started.",
        api("/health", "cluster"),
        [
            Column("status", "Status", status, 100),
            Column("cluster", "Cluster", width=130),
            Column("source", "Source", width=130),
            Column("age_seconds", "Age", AGE, 90),
            Column("last_success", "Last answered", f.EXACT_TIME, 175),
            Column("duration_seconds", "Took", f.Format(unit="s"), 90),
            Column("rejected", "Unreadable", f.COUNT, 105),
            Column("error", "Error", wrap=True),
        ],
        h=11,
    )
    panel.options["sortBy"] = [{"displayName": "Status", "desc": False}]
    return row(101, "Sources", [panel], folded=True)


def _logs() -> Row:
    paging = "For admins. The newest lines load first: raise Log page for older ones."
    search = "${log_search:raw}"
    extra = ("id", "severity")
    manager = api("/cluster/log", "cluster", "page", q=search)
    node = api("/node/log", "cluster", "node", "page", q=search)
    panels = [
        logs(13, "Manager's log", paging, manager, w=10, extra=extra),
        logs(14, "Daemon log of the node ${node}", paging, node, w=10, extra=extra),
        downloads(15, api("/cluster/links", "cluster", "node"), h=12),
    ]
    return row(102, "Daemon logs (admins)", panels, folded=True)


def _audit() -> Row:
    ids = {field: cell(field) for field in ("cluster", "job_id", "attempt")}
    outcome = f.words({name: (name.capitalize(), colour) for name, colour in OUTCOMES.items()})
    panel = table(
        16,
        "Actions on jobs",
        "Every action asked for through jobglass, newest first. Admins and support see all of "
        "them; others see their own, and those done to their jobs.",
        api("/audit", "cluster", "limit"),
        [
            Column("time", "Time", f.EXACT_TIME, 175),
            Column("outcome", "Outcome", outcome, 95),
            Column("login", "By", width=130),
            Column("action", "Action", width=115),
            Column("argument", "With", width=100),
            Column("cluster", "Cluster", width=105),
            Column("job_id", "Job", width=120, link=to_board("job", "Open this job", **ids)),
            Column("owner", "Owner", width=100),
            Column("message", "Message", wrap=True),
        ],
        h=9,
        empty="No action has been recorded",
    )
    return row(103, "Audit record", [panel], folded=True)


def build() -> Board:
    states = {str(state): text[2:] for state, (text, _) in f.NODE_STATES.items()}
    return board(
        "cluster",
        "The scheduler's health, the nodes, and the jobs on each.",
        [
            pick("cluster"),
            pick("queue"),
            choice("state", "State", states, with_all=True),
            textbox("q", "Search"),
            choice("sort", "Sort", SORTS),
            row_limit(250),
            textbox("node", "Node"),
            textbox("log_search", "Log search"),
            pager("Log page"),
        ],
        [_states(), data_age(h=2), _summary(), _nodes(), _jobs(), _failing(), *_graphs()],
        [_node_graphs(), _sources(), _logs(), _audit()],
    )
