"""The series of single running jobs."""

import heapq
from collections.abc import Callable, Sequence
from operator import attrgetter

from jobglass.collect.listing import Listing
from jobglass.metrics import catalogue as m
from jobglass.metrics.catalogue import Metric
from jobglass.metrics.text import Series, clean, keyed_lines, label_text
from jobglass.model import Job
from jobglass.model.efficiency import Ratio, cpu_ratio, gpu_ratio
from jobglass.settings import MetricsSettings

Labelled = Sequence[tuple[str, Job]]

_identity = attrgetter("run_id", "user", "project", "queue")


class JobSeries:
    """Keeps each job's label text from poll to poll, since making it is most of the work."""

    def __init__(self, cluster: str, settings: MetricsSettings) -> None:
        self._cluster, self._settings = cluster, settings
        self._labels: dict[str, tuple[Job, str, str]] = {}

    def render(self, listing: Listing) -> Series:
        if listing.as_of is None:
            return {}
        chosen, dropped = self._choose(listing.running, listing.as_of)
        known, self._labels = self._labels, {}
        for job in chosen:  # should an id be listed twice, one run stands
            kept = known.get(job.job_id)
            if kept is None or (kept[0] is not job and _identity(kept[0]) != _identity(job)):
                kept = self._label(job)
            self._labels[job.job_id] = kept if kept[0] is job else (job, kept[1], kept[2])
        jobs = [(labels, job) for job, labels, _ in self._labels.values()]
        info = [f"{m.JOB_INFO.name}{{{k}{run}}} 1\n" for _, k, run in self._labels.values()]
        with_gpus = [pair for pair in jobs if pair[1].gpus]
        return {
            m.JOBS_WITHOUT_SERIES: keyed_lines(m.JOBS_WITHOUT_SERIES, self._cluster, {(): dropped}),
            m.JOB_INFO: "".join(info).encode(),
            m.JOB_START: _field(m.JOB_START, jobs, "start_time"),
            m.JOB_CPUS: _field(m.JOB_CPUS, jobs, "cpus"),
            m.JOB_MEMORY_ALLOCATED: _field(m.JOB_MEMORY_ALLOCATED, jobs, "memory_bytes"),
            m.JOB_GPUS: _field(m.JOB_GPUS, with_gpus, "gpus"),
            **_usage([pair for pair in jobs if pair[1].usage]),
        }

    def _choose(self, running: Sequence[Job], now: float) -> tuple[Sequence[Job], int]:
        if age := self._settings.min_job_age:
            running = [job for job in running if job.start_time and now - job.start_time >= age]
        dropped = max(0, len(running) - self._settings.max_jobs)
        if dropped:
            running = heapq.nlargest(self._settings.max_jobs, running, key=_size)
        return running, dropped

    def _label(self, job: Job) -> tuple[Job, str, str]:
        user = job.user if self._settings.user_label else None
        values = (self._cluster, job.job_id, user, job.project, job.queue)
        labels = label_text(m.JOB_CPUS.labels, map(clean, values))
        return job, labels, f',run_id="{clean(job.run_id)}"'


def _size(job: Job) -> tuple[int, ...]:
    """Among equals the older job stays, so that the choice does not churn."""
    return job.gpus or 0, job.cpus or 0, job.memory_bytes or 0, -(job.start_time or 0)


def _field(metric: Metric, jobs: Labelled, name: str) -> bytes:
    read, start = attrgetter(name), metric.name + "{"
    text = [f"{start}{k}}} {value}\n" for k, job in jobs if (value := read(job)) is not None]
    return "".join(text).encode()


def _quotient(metric: Metric, jobs: Labelled, part: str, whole: str) -> bytes:
    read, name = attrgetter(part, whole), metric.name
    pairs = [(labels, *read(job)) for labels, job in jobs]
    text = [f"{name}{{{k}}} {min(a / b, 1):.6g}\n" for k, a, b in pairs if a is not None and b]
    return "".join(text).encode()


def _halves(jobs: Labelled, ratio: Callable[[Job], Ratio | None], *metrics: Metric) -> Series:
    found = [(labels, halves) for labels, job in jobs if (halves := ratio(job))]
    used, allocated, efficiency = (metric.name for metric in metrics)
    texts = (
        [f"{used}{{{k}}} {r[0]:.2f}\n" for k, r in found],
        [f"{allocated}{{{k}}} {r[1]:.2f}\n" for k, r in found],
        [f"{efficiency}{{{k}}} {min(r[0] / r[1], 1):.6g}\n" for k, r in found],
    )
    return {metric: "".join(text).encode() for metric, text in zip(metrics, texts, strict=True)}


def _usage(jobs: Labelled) -> Series:
    with_gpus = [pair for pair in jobs if pair[1].gpus]
    quotients = (
        (m.JOB_CPU_RECENT, jobs, "usage.recent_cpus", "cpus"),
        (m.JOB_GPU_RECENT, with_gpus, "usage.recent_gpus", "gpus"),
        (m.JOB_MEMORY_EFFICIENCY, jobs, "usage.peak_memory_bytes", "memory_bytes"),
        (m.JOB_MEMORY_RECENT, jobs, "usage.recent_peak_memory_bytes", "memory_bytes"),
    )
    bounds = [k for k, job in jobs if job.usage and job.usage.memory_is_upper_bound]
    bound = m.JOB_MEMORY_UPPER_BOUND
    return {
        bound: "".join(f"{bound.name}{{{k}}} 1\n" for k in bounds).encode(),
        m.JOB_MEMORY_USED: _field(m.JOB_MEMORY_USED, jobs, "usage.memory_bytes"),
        m.JOB_MEMORY_PEAK: _field(m.JOB_MEMORY_PEAK, jobs, "usage.peak_memory_bytes"),
        **{quotient[0]: _quotient(*quotient) for quotient in quotients},
        **_halves(jobs, cpu_ratio, m.JOB_CPU_USED, m.JOB_CPU_ALLOCATED, m.JOB_CPU_EFFICIENCY),
        **_halves(with_gpus, gpu_ratio, m.JOB_GPU_USED, m.JOB_GPU_ALLOCATED, m.JOB_GPU_EFFICIENCY),
    }
