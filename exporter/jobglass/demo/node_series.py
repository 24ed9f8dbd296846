"""The series that agents would publish on the simulated nodes, under the agents' own names."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from uuid import UUID

from jobglass import __version__
from jobglass.collect.cluster import Cluster
from jobglass.collect.site import Site
from jobglass.demo.agents import simulation, worker_count
from jobglass.model import Node, State
from jobglass.model.hosts import expand_hosts
from jobglass.node import catalogue as m
from jobglass.node.catalogue import Metric
from jobglass.schedulers.simulated.dice import throw
from jobglass.schedulers.simulated.profile import GIB
from jobglass.schedulers.simulated.usage import GPU_MEMORY_BYTES, node_weight
from jobglass.schedulers.simulated.world import Started

MAX_JOB_NODES = 1500  # pairs of a job and one of its nodes, in each cluster
MAX_HOSTS = 1500
_IDLE_WATTS, _BUSY_WATTS = 70, 400

Samples = dict[Metric, list[str]]


class NodeSeries:
    """Call it for the text. A cluster is rendered again only when it has been polled again."""

    def __init__(self) -> None:
        self._rendered: dict[str, tuple[tuple[float, bool], dict[Metric, str]]] = {}
        self._host_cpu: dict[tuple[str, str], tuple[int, float]] = {}  # when, and the count then

    def __call__(self, site: Site) -> bytes:
        for name, cluster in site.clusters.items():
            if (as_of := cluster.snapshot.as_of) is not None:
                inputs = as_of, bool(cluster.snapshot.nodes)
                if name not in self._rendered or self._rendered[name][0] != inputs:
                    self._rendered[name] = inputs, self._render(cluster, int(site.clock()))
        pieces = []
        for metric in m.METRICS:
            if text := "".join(series.get(metric, "") for _, series in self._rendered.values()):
                name = metric.name
                pieces.append(f"# HELP {name} {metric.help}\n# TYPE {name} {metric.type}\n{text}")
        return "".join(pieces).encode()

    def _render(self, cluster: Cluster, now: int) -> dict[Metric, str]:
        samples: Samples = defaultdict(list)
        everything = simulation(cluster).world.started(now)
        shown: Counter[str] = Counter()
        for started in _chosen(everything):
            _add_job(samples, cluster.name, started, now)
            shown.update(expand_hosts(started.run.nodes))
        found = Counter(name for each in everything for name in expand_hosts(each.run.nodes))
        answering = [node for node in cluster.snapshot.nodes if node.load is not None]
        for node in sorted(answering, key=lambda node: node.name not in shown)[:MAX_HOSTS]:
            labels = f'cluster="{cluster.name}",node="{node.name}"'
            for metric, more, value in (
                (m.HOST_CPU, "", self._busy_seconds(cluster.name, node, now)),
                (m.HOST_CPUS, "", node.cpus),
                (m.HOST_LOAD, "", node.load),
                (m.HOST_MEMORY, "", node.memory_bytes),
                (m.HOST_MEMORY_USED, "", node.memory_used_bytes),
                (m.INFO, f',version="{__version__}"', 1),
                (m.SOURCE_UP, ',source="jobs"', 1),
                (m.JOBS, "", found[node.name]),
                (m.JOBS_OMITTED, ',reason="ceiling"', found[node.name] - shown[node.name]),
            ):
                samples[metric].append(f"{metric.name}{{{labels}{more}}} {value}\n")
        return {metric: "".join(lines) for metric, lines in samples.items()}

    def _busy_seconds(self, cluster: str, node: Node, now: int) -> float:
        """Counts from the demo's start, as a host counts from its boot."""
        then, total = self._host_cpu.get((cluster, node.name), (now, 0.0))
        total += max(0, now - then) * (node.load or 0)
        self._host_cpu[cluster, node.name] = now, total
        return round(total, 2)


def _chosen(everything: list[Started]) -> Iterator[Started]:
    """Whole jobs, in an order that does not change from poll to poll."""
    room = MAX_JOB_NODES
    for started in sorted(everything, key=lambda each: (not each.lane.brisk, each.lane.index)):
        room -= started.lane.node_count
        if room < 0:
            return
        yield started


@lru_cache(maxsize=8192)
def _gpu_name(cluster: str, node: str, lane: int, number: int) -> str:
    return f"GPU-{UUID(bytes=throw(f'{cluster}/{node}/{lane}/{number}')[:16])}"


def _add_job(samples: Samples, cluster: str, started: Started, now: int) -> None:
    run, curves, workload = started.run, started.curves, started.lane.workload
    seconds, limit = run.elapsed(now), workload.memory_gb * GIB
    cpu, memory, peak = (
        curves.cpu_seconds(seconds),
        curves.memory(seconds),
        curves.peak_memory(seconds),
    )
    use = curves.gpu_ratio(seconds) if workload.gpus and started.job.state is State.RUNNING else 0
    for position, node in enumerate(expand_hosts(run.nodes)):
        labels, weight = (
            f'cluster="{cluster}",node="{node}",run_id="{run.id}"',
            node_weight(position),
        )
        values = {
            m.CPU: round(cpu * weight, 2),
            m.MEMORY: int(memory * weight),
            m.MEMORY_PEAK: int(peak * weight),
            m.MEMORY_CACHE: min(int(cpu * 20_000), max(0, limit - peak) // 4),
            m.MEMORY_LIMIT: limit,
            m.START_TIME: run.start,
            m.OOM_KILLS: 0,
            m.PROCESSES: 1 + worker_count(started),
            m.READ: int(cpu * weight * 60_000),
            m.WRITTEN: int(cpu * weight * 15_000),
        }
        if workload.gpus:
            values[m.GPU_BUSY] = round(curves.gpu_seconds(seconds) * workload.gpus, 2)
            values[m.GPU_WATCHED] = seconds
            values[m.GPU_MEMORY_PEAK] = curves.gpu_memory() * workload.gpus
        for metric, value in values.items():
            samples[metric].append(f"{metric.name}{{{labels}}} {value}\n")
        for number in range(workload.gpus):
            gpu = _gpu_name(cluster, node, run.lane, number)
            for metric, value in (
                (m.GPU_USE, round(use, 4)),
                (m.GPU_MEMORY, curves.gpu_memory()),
                (m.GPU_CAPACITY, GPU_MEMORY_BYTES),
                (m.GPU_POWER, round(_IDLE_WATTS + use * (_BUSY_WATTS - _IDLE_WATTS), 1)),
            ):
                samples[metric].append(f'{metric.name}{{{labels},gpu="{gpu}"}} {value}\n')
