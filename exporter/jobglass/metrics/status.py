"""The few series that are made afresh at each scrape: health, counters, nodes and licences."""

from collections import Counter, defaultdict

from jobglass.collect.cluster import Cluster
from jobglass.collect.recorder import Report
from jobglass.collect.snapshot import Snapshot
from jobglass.metrics import catalogue as m
from jobglass.metrics.catalogue import Metric
from jobglass.metrics.text import Key, Series, clean, keyed_lines
from jobglass.model import ENDED_STATES, NodeState

_CAPACITY = {
    m.CPUS: "cpus",
    m.CPUS_ALLOCATED: "cpus_allocated",
    m.MEMORY: "memory_bytes",
    m.MEMORY_ALLOCATED: "memory_allocated_bytes",
    m.GPUS: "gpus",
    m.GPUS_ALLOCATED: "gpus_allocated",
}

Samples = defaultdict[Metric, dict[Key, float | None]]


def status(cluster: Cluster, report: Report) -> Series:
    snapshot, samples = cluster.snapshot, Samples(dict)
    samples[m.CLUSTER_INFO][cluster.settings.scheduler, clean(snapshot.info.version)] = 1
    for source, health in cluster.health().items():
        samples[m.SOURCE_UP][source,] = int(health.up)
        samples[m.SOURCE_LAST_SUCCESS][source,] = health.last_success
        samples[m.SOURCE_DURATION][source,] = health.duration_seconds
        samples[m.RECORDS_REJECTED][source,] = health.rejected
    samples[m.SCHEDULER_CALLS] = {(source,): n for source, n in cluster.calls().items()}
    # Until the stored counters have been read, a zero would look like a reset.
    if "history" in report.health and report.health["history"].last_success:
        finished: Counter[Key] = Counter()
        for queue in snapshot.queues:
            finished.update({(clean(queue.name), state): 0 for state in sorted(ENDED_STATES)})
        for (name, state), count in report.finished.items():
            finished[clean(name), state] += count
        samples[m.JOBS_FINISHED] = dict(finished)
    return _render(cluster.name, samples)


def capacity(snapshot: Snapshot) -> Series:
    samples = Samples(dict)
    if snapshot.nodes:
        states = Counter(node.state for node in snapshot.nodes)
        samples[m.NODES] = {(state,): states[state] for state in NodeState}
    for metric, field in _CAPACITY.items():
        known = [n for node in snapshot.nodes if (n := getattr(node, field)) is not None]
        samples[metric][()] = sum(known) if known else None
    for licence in snapshot.licences:
        key = clean(licence.feature), clean(licence.server)
        samples[m.LICENCES][key], samples[m.LICENCES_USED][key] = licence.total, licence.used
    return _render(snapshot.cluster, samples)


def _render(cluster: str, samples: Samples) -> Series:
    return {metric: keyed_lines(metric, cluster, values) for metric, values in samples.items()}
