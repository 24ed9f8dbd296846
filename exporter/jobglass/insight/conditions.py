"""The alert rules' conditions, worked out without Prometheus. A test holds the two together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import inf
from typing import Literal, NamedTuple

from jobglass.insight.cost import GIB
from jobglass.model import Job, Usage
from jobglass.model.efficiency import cpu_ratio, gpu_ratio, share, value
from jobglass.settings import AlertSettings

Severity = Literal["critical", "warning", "info"]

STALE = "JobglassDataStale"
NODES_DOWN = "JobglassNodesDown"
FAILURES = "JobglassFailureSurge"
BACKLOG = "JobglassBacklogGrowing"
UNREPORTED = "JobglassUsageUnreported"
IDLE = "JobglassJobIdle"
NEAR_LIMIT = "JobglassJobMemoryNearLimit"
LOW_GPU = "JobglassJobLowGpuEfficiency"
LOW_CPU = "JobglassJobLowCpuEfficiency"
LOW_MEMORY = "JobglassJobLowMemoryEfficiency"
NEVER = "JobglassDependencyNeverMet"
USER_WASTE = "JobglassUserWaste"
PROJECT_WASTE = "JobglassProjectWaste"

_WARNINGS = (NODES_DOWN, FAILURES, BACKLOG, UNREPORTED, IDLE, NEAR_LIMIT, LOW_GPU)
# The most urgent first.
SEVERITIES: dict[str, Severity] = {
    STALE: "critical",
    **dict.fromkeys(_WARNINGS, "warning"),
    **dict.fromkeys((LOW_CPU, LOW_MEMORY, NEVER, USER_WASTE, PROJECT_WASTE), "info"),
}


class Hour(NamedTuple):
    """A cluster's last hour."""

    ended: int
    failed: int
    pending_before: int | None  # at its start


class Facts(NamedTuple):
    age: float | None  # of the job list
    running: int
    pending: int
    never_starting: int
    nodes_down: int | None
    unreported: int | None  # None where no source of usage is set up
    by_rule: Mapping[str, int]  # running jobs that meet each rule on jobs
    hour: Hour | None
    unused_cpu_seconds: Mapping[tuple[str, str | None], float]  # by user and project; last day


def title(alert: str) -> str:
    """JobglassJobLowCpuEfficiency is "Job low CPU efficiency"."""
    words = " ".join(re.findall(r"[A-Z][a-z]*", alert)[1:]).capitalize()
    return words.replace("cpu", "CPU").replace("gpu", "GPU")


def busy_cpus(job: Job, usage: Usage) -> float | None:
    """Lately or, from a source that has no recent figure, over the run."""
    if usage.recent_cpus is not None:
        return usage.recent_cpus if job.cpus else None
    ratio = cpu_ratio(job)
    return ratio and ratio.value * (job.cpus or 0)


def job_conditions(job: Job, usage: Usage, alerts: AlertSettings) -> Iterator[str]:
    """For a running job that is past `job_grace`."""
    busy, gpu = busy_cpus(job, usage), share(usage.recent_gpus, job.gpus)
    if gpu is None and job.gpus:
        gpu = value(gpu_ratio(job))
    if busy is not None and job.cpus:
        if max(busy, (gpu or 0) * (job.gpus or 0)) < alerts.idle_below:
            yield IDLE
        elif busy / job.cpus < alerts.cpu_below and (gpu is None or gpu < alerts.gpu_below):
            yield LOW_CPU
    if gpu is not None and gpu < alerts.gpu_below:
        yield LOW_GPU
    if held := job.memory_bytes:
        peak = usage.peak_memory_bytes
        now = None if usage.memory_is_upper_bound else usage.memory_bytes
        low = peak is not None and peak / held < alerts.memory_below
        if low and held - (peak or 0) >= alerts.memory_unused_gb * GIB:
            yield LOW_MEMORY
        if now is not None and now / held >= alerts.memory_near_limit:
            yield NEAR_LIMIT


def pending_at(jobs: Iterable[Job], then: float) -> int:
    """How many of these jobs, active or ended since, were waiting at that time."""
    return sum(
        job.task_count
        for job in jobs
        if job.submit_time <= then and (job.start_time or job.end_time or inf) > then
    )


def holding(facts: Facts, alerts: AlertSettings, user_label: bool) -> dict[str, int]:
    """The conditions that hold, each with how many jobs, nodes, users or projects it concerns."""
    found = dict(facts.by_rule)
    found[STALE] = int(facts.age is None or facts.age > alerts.stale_after)
    found[NEVER] = facts.never_starting
    if facts.nodes_down and facts.nodes_down >= alerts.nodes_down:
        found[NODES_DOWN] = facts.nodes_down
    if facts.unreported and facts.unreported > alerts.unreported_ratio * facts.running:
        found[UNREPORTED] = facts.unreported
    if facts.hour:
        ended, failed, before = facts.hour
        if failed >= max(1, alerts.failure_min_jobs) and failed / ended >= alerts.failure_ratio:
            found[FAILURES] = failed
        grown = before is not None and facts.pending > (1 + alerts.backlog_growth) * before
        if grown and facts.pending >= alerts.backlog_min_jobs:
            found[BACKLOG] = facts.pending
    if user_label:
        found[USER_WASTE] = _wasteful(facts, 0, alerts.user_waste_cpu_hours)
    found[PROJECT_WASTE] = _wasteful(facts, 1, alerts.project_waste_cpu_hours)
    return {alert: found[alert] for alert in SEVERITIES if found.get(alert)}


def _wasteful(facts: Facts, part: int, most_hours: float) -> int:
    seconds = Counter[str | None]()
    for owner, unused in facts.unused_cpu_seconds.items():
        seconds[owner[part]] += round(unused)
    return sum(total / 3600 > most_hours for name, total in seconds.items() if name)
