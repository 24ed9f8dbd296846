"""Reads the agents' figures back from Prometheus, and adds them up for each running job."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jobglass.collect.prometheus import Prometheus, Values
from jobglass.errors import SourceError
from jobglass.model import Job, State, Usage, UsageSource
from jobglass.model.hosts import expand_hosts
from jobglass.node import catalogue
from jobglass.settings import Settings

# How much earlier than the scheduler a node may believe that a job started.
CLOCK_SKEW_SECONDS = 30


def queries(cluster: str, window: float) -> dict[str, str]:
    """All that a poll asks. `_before` is the same figure as the recent window opened."""
    only = f"{{cluster={json.dumps(cluster, ensure_ascii=False)}}}"
    span = f"{max(1, round(window))}s"
    cpu, memory = catalogue.CPU.name + only, catalogue.MEMORY.name + only
    busy, watched = catalogue.GPU_BUSY.name + only, catalogue.GPU_WATCHED.name + only
    by_job = {
        "start": catalogue.START_TIME.name + only,
        "cpu": cpu,
        "cpu_before": f"{cpu} offset {span}",
        "memory": memory,
        "peak": catalogue.MEMORY_PEAK.name + only,
        "recent_peak": f"max_over_time({memory}[{span}])",
        "oom_kills": f"{catalogue.OOM_KILLS.name}{only} > 0",
        "gpu_busy": busy,
        "gpu_busy_before": f"{busy} offset {span}",
        "gpu_watched": watched,
        "gpu_watched_before": f"{watched} offset {span}",
        "gpu_peak": catalogue.GPU_MEMORY_PEAK.name + only,
    }
    # `max` folds the copies that a pair of Prometheus servers makes, and drops their labels.
    return {name: f"max by (run_id, node) ({query})" for name, query in by_job.items()} | {
        "time": f"max by (node) (timestamp({cpu}))",
        "time_before": f"max by (node) (timestamp({cpu} offset {span}))",
    }


@dataclass(slots=True)
class _Total:
    """A counter that is carried over its resets."""

    last: float = 0
    carried: float = 0

    def add(self, value: float, *, reset: bool) -> float:
        if reset:
            self.carried, self.last = self.carried + self.last, 0
        self.last = max(self.last, value)
        return self.carried + self.last


@dataclass(slots=True)
class _Share:
    """What is known of one attempt on one node. It outlives a restart of that node's agent."""

    start: float | None = None
    cpu: _Total = field(default_factory=_Total)
    gpu_busy: _Total = field(default_factory=_Total)
    gpu_watched: _Total = field(default_factory=_Total)
    peak: float = 0
    oom_kills: float = 0
    gpu_peak: float = 0


@dataclass(slots=True)
class _Run:
    shares: dict[str, _Share] = field(default_factory=dict)
    elapsed: int | None = None
    suspended: float = 0  # seconds, in all
    last_suspended: float = -math.inf


@dataclass(slots=True)
class _Reading:
    """One node's part of a job's usage."""

    time: float
    cpu: float | None = None
    recent_cpus: float | None = None
    memory: float | None = None
    peak: float | None = None
    recent_peak: float | None = None
    oom_kills: float = 0
    gpus: float | None = None  # kept busy, on average
    recent_gpus: float | None = None
    gpu_peak: float | None = None


def _sum(values: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    total = 0.0
    for value in values:
        if value is None:
            return None
        total += value
    return total


def _whole(value: float | None) -> int | None:
    return None if value is None else int(value)


def _rate(
    used: float, used_before: float | None, time: float, before: float | None
) -> float | None:
    if used_before is None or before is None or used < used_before or time <= before:
        return None
    return (used - used_before) / (time - before)


class AgentUsage:
    """One for each cluster, used by one thread. A poll costs the same queries at any size."""

    def __init__(self, settings: Settings, cluster_name: str) -> None:
        if not settings.prometheus_url:
            raise SourceError("set prometheus_url to read usage from node agents")
        self._prometheus = Prometheus(settings.prometheus_url, settings.prometheus)
        self._window = float(settings.prometheus.window)
        self._queries = queries(cluster_name, self._window)
        intervals = [each.interval for each in settings.clusters if each.name == cluster_name]
        self._listing_age = 2 * max(intervals, default=30) + 2
        self._runs: dict[str, _Run] = {}

    def read(self, jobs: Sequence[Job], now: float) -> dict[str, Usage]:
        """The usage of the running and suspended jobs among these, by attempt.

        A job is left out, and a single figure is None, unless all the job's nodes report it.
        """
        found = {name: self._prometheus.query(text, now) for name, text in self._queries.items()}
        reporting: dict[str, list[str]] = {}
        for run_id, node in found["cpu"].keys() | found["memory"].keys():
            reporting.setdefault(run_id, []).append(node)

        usages, runs = {}, {}
        for job in jobs:
            if job.state not in (State.RUNNING, State.SUSPENDED) or job.start_time is None:
                continue
            run = runs[job.attempt] = self._runs.get(job.attempt) or _Run()
            self._note_suspension(run, job, job.start_time, now)
            wanted = _nodes_of(job, reporting.get(job.run_id, ()))
            readings = [
                reading
                for node in wanted
                if node and (reading := self._read(found, run, (job.run_id, node), job.start_time))
            ]
            if readings and len(readings) == len(wanted):
                usages[job.attempt] = _add_up(job, readings, job.start_time + run.suspended)
        self._runs = runs
        return usages

    def _note_suspension(self, run: _Run, job: Job, started: int, now: float) -> None:
        """A run time that has just moved comes from a fresh listing, so its lag is suspension."""
        if job.state is State.SUSPENDED:
            run.last_suspended = now
        if job.elapsed_seconds is not None and job.elapsed_seconds != run.elapsed:
            run.elapsed = job.elapsed_seconds
            lag = now - started - job.elapsed_seconds
            run.suspended = lag if lag > self._listing_age else 0

    def _read(
        self, found: dict[str, Values], run: _Run, key: tuple[str, str], started: int
    ) -> _Reading | None:
        node = key[1]
        start, time = found["start"].get(key), found["time"].get(("", node))
        if start is not None and start < started - CLOCK_SKEW_SECONDS:
            return None  # an earlier attempt's cgroup
        if time is not None and time < started:
            return None  # scraped before this attempt began
        share = run.shares.get(node) or run.shares.setdefault(node, _Share(start))
        reading = _Reading(time or started)
        age = reading.time - started
        # Until then, the window could reach back into an earlier attempt.
        young = age <= self._window + CLOCK_SKEW_SECONDS

        if (cpu := found["cpu"].get(key)) is not None and age > 0:
            # Slurm makes a new cgroup for each step on a node that holds no step in between.
            reading.cpu = share.cpu.add(cpu, reset=cpu < share.cpu.last and start != share.start)
            share.start = start
            if not young:
                before = found["time_before"].get(("", node))
                reading.recent_cpus = _rate(cpu, found["cpu_before"].get(key), reading.time, before)
            if reading.recent_cpus is None and age <= 2 * self._window + CLOCK_SKEW_SECONDS:
                reading.recent_cpus = reading.cpu / age

        if (memory := found["memory"].get(key)) is not None:
            reading.memory = memory
            reading.peak = share.peak = max(share.peak, memory, found["peak"].get(key, 0))
            reading.recent_peak = share.peak if young else found["recent_peak"].get(key)

        busy, watched = found["gpu_busy"].get(key), found["gpu_watched"].get(key)
        if busy is not None and watched:
            reset = watched < share.gpu_watched.last
            all_busy = share.gpu_busy.add(busy, reset=reset)
            reading.gpus = all_busy / share.gpu_watched.add(watched, reset=reset)
            if young or watched <= self._window:
                reading.recent_gpus = busy / watched
            else:
                before = found["gpu_watched_before"].get(key)
                reading.recent_gpus = _rate(
                    busy, found["gpu_busy_before"].get(key), watched, before
                )
        if (gpu_peak := found["gpu_peak"].get(key)) is not None:
            reading.gpu_peak = share.gpu_peak = max(share.gpu_peak, gpu_peak)
        reading.oom_kills = share.oom_kills = max(share.oom_kills, found["oom_kills"].get(key, 0))
        if reading.time - run.last_suspended <= self._window + self._listing_age:
            reading.recent_cpus = reading.recent_gpus = None  # or the pause would read as idling
        return reading


def _nodes_of(job: Job, reporting: Sequence[str]) -> list[str | None]:
    """For each node of the job, the label that its agent uses, or None if it does not report."""
    hosts = dict.fromkeys(expand_hosts(job.nodes))
    # Some schedulers name a node with its domain, and an agent's default name has none.
    labels = {node.partition(".")[0]: node for node in reporting} | {n: n for n in reporting}
    nodes = (
        [labels.get(host) or labels.get(host.partition(".")[0]) for host in hosts]
        if hosts
        else list(reporting)
    )
    nodes = list(dict.fromkeys(nodes)) if len(nodes) > 1 else nodes
    # Some list only the first node of a parallel job.
    missing = max(len(hosts), job.node_count or 0) - len(nodes)
    return nodes + [None] * missing


def _add_up(job: Job, readings: list[_Reading], since: float) -> Usage:
    # Nodes are scraped at different moments, and the sum of their counters fits the mean one.
    measured: float | None = sum(each.time for each in readings) / len(readings) - since
    if job.state is State.SUSPENDED or not measured or measured <= 0:
        measured = job.elapsed_seconds
    cpu = _sum(each.cpu for each in readings)
    peak = _sum(each.peak for each in readings)
    # Agents on a GPU node say 0 for every job that uses none, whether it asked for one or not.
    gpus = _sum(each.gpus for each in readings) if job.gpus else None
    gpu_peak = _sum(each.gpu_peak for each in readings) if job.gpus else None
    return Usage(
        cpu_seconds=cpu,
        measured_seconds=measured,
        recent_cpus=_sum(each.recent_cpus for each in readings),
        cpu_source=None if cpu is None else UsageSource.AGENT,
        memory_bytes=_whole(_sum(each.memory for each in readings)),
        peak_memory_bytes=_whole(peak),
        node_peak_memory_bytes=None if peak is None else int(max(r.peak or 0 for r in readings)),
        recent_peak_memory_bytes=_whole(_sum(each.recent_peak for each in readings)),
        memory_source=None if peak is None else UsageSource.AGENT,
        oom_kills=int(sum(each.oom_kills for each in readings)),
        gpu_seconds=gpus * measured if gpus is not None and measured else None,
        recent_gpus=_sum(each.recent_gpus for each in readings) if job.gpus else None,
        peak_gpu_memory_bytes=_whole(gpu_peak),
        gpu_source=None if gpus is None and gpu_peak is None else UsageSource.AGENT,
    )
