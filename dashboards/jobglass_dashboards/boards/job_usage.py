"""The job dashboard's graphs.

Ids are reused and jobs are requeued, so labels alone do not name a run. Hidden variables give
the attempt's labels and times, and every query keeps to them.
"""

from dataclasses import replace

from jobglass.metrics import catalogue as server
from jobglass.node import catalogue as agent
from jobglass_dashboards.boards.one_job import JOB
from jobglass_dashboards.kit import Column, Panel, Prom, Row, api, graph, lookup, row, table
from jobglass_dashboards.kit import formats as f

CLOCK_SKEW_SECONDS = 30  # between the scheduler and a node
EXTREMES = 4  # a large job is drawn as this many of its highest nodes, and as many lowest

RUN = 'cluster="$run_cluster", run_id="$run_id"'
CHOSEN = 'node=~"${run_node}([.].*)?"'
DURING = "and on () (vector(time()) >= $run_start <= $run_end)"
TOO_EARLY = f"< $run_start - {CLOCK_SKEW_SECONDS}"

CPUS = f.Format(unit="none", min=0)
SUMMARY = ("min", "mean", "max")
NO_USAGE = "No samples of this run in the time range"
NO_AGENTS = "No samples. Figures by node come from `jobglass node`, run on the compute nodes."
FEW_NODES = (
    f" Of a large job, the {EXTREMES} highest and {EXTREMES} lowest nodes are drawn. "
    "Choose any other under Node."
)


def variables() -> list[f.Json]:
    query = api("/job/run", *JOB, "node")
    fields = {"run_id": "run_id", "run_job": "job_id"}
    fields |= {f"run_{field}": field for field in ("cluster", "node", "start", "end")}
    return [lookup(name, query, field) for name, field in fields.items()]


def _level(metric: agent.Metric, by: str = "node") -> str:
    """An agent's figure, without an earlier attempt's. `max` folds replicated samples."""
    earlier = f"{agent.START_TIME.name}{{{RUN}}} {TOO_EARLY}"
    return f"(max by ({by}) ({metric.name}{{{RUN}}}) unless on (node) ({earlier}) {DURING})"


def _rate(metric: agent.Metric) -> str:
    """Its rate, except where the window reaches back into an earlier attempt."""
    earlier = f"min_over_time({agent.START_TIME.name}{{{RUN}}}[$__rate_interval]) {TOO_EARLY}"
    rate = f"max by (node) (rate({metric.name}{{{RUN}}}[$__rate_interval]))"
    return f"({rate} unless on (node) ({earlier}) {DURING})"


def _of_job(metric: server.Metric) -> str:
    """The server's figure for the whole job, which needs no agent."""
    job = 'cluster="$run_cluster", job_id="$run_job"'
    earlier = f"{server.JOB_START.name}{{{job}}} {TOO_EARLY}"
    return f"(max({metric.name}{{{job}}}) unless on () ({earlier}) {DURING})"


def _few(expr: str, ranked_by: agent.Metric = agent.CPU) -> str:
    """Ranking once, at the range's end, keeps the same nodes all the way across."""
    rank = f"max by (node) (max_over_time({ranked_by.name}{{{RUN}, {CHOSEN}}}[$__range] @ end()))"
    return f"{expr} and on (node) (topk({EXTREMES}, {rank}) or bottomk({EXTREMES}, {rank}))"


def _host(expr: str) -> str:
    return _few(f"max by (node) ({expr}) {DURING}")


def _use(id: int, title: str, more: str, used: str, given: str, format: f.Format) -> Panel:
    return graph(
        id,
        title,
        f"{more} It comes from the nodes' agents, or else from the scheduler.",
        [Prom(used, "In use"), Prom(given, "Allocated")],
        format,
        h=7,
        empty=NO_USAGE,
        colours={"In use": f.BUSY, "Allocated": f.MUTED},
        dashed=["Allocated"],
    )


def totals() -> list[Panel]:
    cpus = _of_job(server.JOB_CPUS)
    return [
        _use(
            20,
            "CPUs",
            "CPUs kept busy, over all the job's nodes.",
            f"sum({_rate(agent.CPU)}) or {_of_job(server.JOB_CPU_RECENT)} * {cpus}",
            cpus,
            CPUS,
        ),
        _use(
            21,
            "Memory",
            "Memory in use, over all the job's nodes. Agents leave out page cache.",
            f"sum({_level(agent.MEMORY)}) or {_of_job(server.JOB_MEMORY_USED)}",
            _of_job(server.JOB_MEMORY_ALLOCATED),
            f.BYTES,
        ),
    ]


def _by_node(id: int, title: str, description: str, expr: str, format: f.Format) -> Panel:
    query = Prom(expr, "{{node}}")
    return graph(
        id, title, description + FEW_NODES, query, format, empty=NO_AGENTS, summary=SUMMARY
    )


def _spread(id: int, title: str, expr: str, format: f.Format) -> Panel:
    names = {"max": "Highest node", "avg": "Mean", "min": "Lowest node"}
    return graph(
        id,
        title,
        "All the job's nodes at once. Lines far apart mean that the work is shared unevenly.",
        [Prom(f"{function}({expr})", name) for function, name in names.items()],
        format,
        h=6,
        empty=NO_AGENTS,
        colours=dict(zip(names.values(), (f.OTHER, f.BUSY, f.WARN), strict=True)),
    )


def nodes_row() -> Row:
    cpu, memory = _rate(agent.CPU), _level(agent.MEMORY)
    disk = [
        Prom(f"sum({_rate(agent.READ)})", "Read"),
        Prom(f"sum({_rate(agent.WRITTEN)})", "Written"),
    ]
    cache = [
        Prom(f"sum({_level(agent.MEMORY)})", "In use"),
        Prom(f"sum({_level(agent.MEMORY_CACHE)})", "Page cache"),
    ]
    panels = [
        _by_node(22, "CPUs busy on each node", "CPUs that the job keeps busy.", _few(cpu), CPUS),
        _by_node(23, "Memory on each node", agent.MEMORY.help, _few(memory, agent.MEMORY), f.BYTES),
        _spread(24, "CPUs busy, across all nodes", cpu, CPUS),
        _spread(25, "Memory, across all nodes", memory, f.BYTES),
        _by_node(26, "CPU time on each node", agent.CPU.help, _few(_level(agent.CPU)), f.SECONDS),
        _by_node(
            27,
            "Processes on each node",
            agent.PROCESSES.help,
            _few(_level(agent.PROCESSES)),
            f.COUNT,
        ),
        graph(
            28,
            "Disk traffic",
            "Block devices, over all nodes. Network file systems are not counted.",
            disk,
            f.Format(unit="binBps"),
            h=6,
            empty="No samples. They need agents, and a cgroup that counts the job's disk traffic.",
        ),
        graph(
            29,
            "Memory and page cache",
            f"Over all nodes. {agent.MEMORY_CACHE.help}",
            cache,
            f.BYTES,
            h=6,
            empty=NO_AGENTS,
            stacked=True,
            colours={"In use": f.BUSY, "Page cache": f.MUTED},
        ),
    ]
    return row(101, "Usage by node", panels, folded=True)


def gpu_row() -> Row:
    def each(metric: agent.Metric) -> Prom:
        # Eight characters of a UUID are enough to tell one node's GPUs apart.
        level = _few(_level(metric, "node, gpu"))
        short = f'label_replace({level}, "device", "$1", "gpu", "(?:GPU-)?(.{{1,8}}).*")'
        return Prom(short, "{{node}} {{device}}")

    gpus = _of_job(server.JOB_GPUS)
    used = f"sum({_level(agent.GPU_USE, 'node, gpu')}) or {_of_job(server.JOB_GPU_RECENT)} * {gpus}"
    none = "No samples: the job has no GPUs, or no agent reads them"
    panels = [
        _use(30, "GPUs", "GPUs kept busy, over all the job's nodes.", used, gpus, CPUS),
        *(
            graph(
                id,
                title,
                metric.help + FEW_NODES,
                each(metric),
                format,
                h=7,
                empty=none,
                summary=SUMMARY,
            )
            for id, title, metric, format in (
                (31, "Use of each GPU", agent.GPU_USE, replace(f.PERCENT, max=1)),
                (32, "Memory on each GPU", agent.GPU_MEMORY, f.BYTES),
                (33, "Power of each GPU", agent.GPU_POWER, f.Format(unit="watt")),
            )
        ),
    ]
    return row(102, "GPUs", panels, folded=True)


def hosts_row() -> Row:
    here = '{cluster="$run_cluster"}'
    used = f"{agent.HOST_MEMORY_USED.name}{here}"
    panels = [
        table(
            34,
            "Nodes now",
            "The job's nodes as the scheduler sees them now, with every job on them.",
            api("/job/nodes", *JOB),
            [
                Column("node", "Node"),
                Column("state", "State", f.NODE_STATE, 130),
                Column("reason", "Reason", width=110),
                Column("cpus_allocated", "CPUs given", f.COUNT, 105),
                Column("cpus", "CPUs", f.COUNT, 65),
                Column("load", "Load", f.Format(decimals=1), 70),
                Column("memory_used_bytes", "Memory used", f.BYTES, 120),
                Column("memory_bytes", "Memory", f.BYTES, 90),
            ],
            h=7,
            w=12,
        ),
        table(
            35,
            "Processes now",
            "The job's process ids, asked of each node's agent.",
            api("/job/processes", *JOB, "node"),
            [
                Column("node", "Node", width=140),
                Column("process_count", "Processes", f.COUNT, 100),
                Column("pids", "Process ids", wrap=True),
            ],
            h=7,
            w=12,
        ),
        _by_node(36, "Host load", agent.HOST_LOAD.help, _host(agent.HOST_LOAD.name + here), CPUS),
        _by_node(37, "Host memory in use", agent.HOST_MEMORY_USED.help, _host(used), f.BYTES),
    ]
    return row(103, "Hosts and processes", panels, folded=True)
