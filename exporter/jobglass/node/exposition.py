"""A scrape: takes a fresh sample and writes it in Prometheus's text format.

prometheus-client would spend half of a scrape's budget on writing alone.
"""

import time
from dataclasses import dataclass

from jobglass import __version__
from jobglass.node import catalogue
from jobglass.node.catalogue import Metric
from jobglass.node.gpus import Gpus, JobGpus
from jobglass.node.host import read_host
from jobglass.node.jobs import Reading
from jobglass.node.kernel import Faults
from jobglass.node.sampler import Run, Sampler

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Page:
    def __init__(self, cluster: str, node: str) -> None:
        self._labels = f'cluster="{cluster}",node="{node}"'
        self._lines: dict[str, list[str]] = {metric.name: [] for metric in catalogue.METRICS}

    def add(self, metric: Metric, value: float | None, labels: str = "") -> None:
        if value is not None:
            self._lines[metric.name].append(f"{metric.name}{{{self._labels}{labels}}} {value}\n")

    def text(self) -> str:
        return "".join(
            f"# HELP {name} {text}\n# TYPE {name} {kind}\n{''.join(self._lines[name])}"
            for name, kind, _, text in catalogue.METRICS
            if self._lines[name]
        )


@dataclass
class Exposition:
    """No label needs escaping: names are checked at the start, and ids by the layouts."""

    cluster: str
    node: str
    sampler: Sampler
    proc: str
    gpus: Gpus | None = None
    min_age: float = 0
    max_jobs: int = 1024

    def __post_init__(self) -> None:
        self._host_faults = Faults()

    def render(self) -> bytes:
        page = _Page(self.cluster, self.node)
        sample = self.sampler.sample()
        _add_health(page, "jobs", sample.up, self.sampler.faults)

        born_by = time.time() - self.min_age
        grown = [
            (run, reading)
            for run, reading in sample.readings
            if not self.min_age or run.job.start_time <= born_by
        ]
        if len(grown) > self.max_jobs:
            grown.sort(key=lambda pair: (-(pair[1].limit or pair[0].peak), pair[0].job.start_time))
        page.add(catalogue.JOBS, len(sample.readings) + sample.unnamed)
        for reason, count in (
            ("young", len(sample.readings) - len(grown)),
            ("ceiling", max(0, len(grown) - self.max_jobs)),
            ("unnamed", sample.unnamed),
        ):
            page.add(catalogue.JOBS_OMITTED, count, f',reason="{reason}"')

        gpus_up, gpus_by_run = self.gpus.latest() if self.gpus else (None, {})
        if self.gpus and gpus_up is not None:
            _add_health(page, "gpu", gpus_up, self.gpus.faults)
        for run, reading in grown[: self.max_jobs]:
            _add_job(page, run, reading)
            if run in gpus_by_run:
                _add_gpus(page, run, gpus_by_run[run])

        self._host_faults.clean = True
        for metric, value in read_host(self.proc, self._host_faults):
            page.add(metric, value)
        _add_health(page, "host", self._host_faults.clean, self._host_faults)
        page.add(catalogue.INFO, 1, f',version="{__version__}"')
        page.add(catalogue.AGENT_CPU, time.process_time())
        return page.text().encode()


def _add_health(page: _Page, source: str, up: bool, faults: Faults) -> None:
    page.add(catalogue.SOURCE_UP, int(up), f',source="{source}"')
    for reason, count in faults.totals.items():
        page.add(catalogue.ERRORS, count, f',source="{source}",reason="{reason}"')


def _add_job(page: _Page, run: Run, reading: Reading) -> None:
    labels = f',run_id="{run.run_id}"'
    page.add(catalogue.CPU, reading.cpu_seconds, labels)
    page.add(catalogue.MEMORY, reading.memory, labels)
    page.add(catalogue.MEMORY_PEAK, run.peak or reading.memory, labels)
    page.add(catalogue.MEMORY_CACHE, reading.cache, labels)
    page.add(catalogue.MEMORY_LIMIT, reading.limit, labels)
    page.add(catalogue.START_TIME, int(run.job.start_time), labels)
    page.add(catalogue.OOM_KILLS, reading.oom_kills, labels)
    page.add(catalogue.PROCESSES, reading.processes, labels)
    page.add(catalogue.READ, reading.read_bytes, labels)
    page.add(catalogue.WRITTEN, reading.written_bytes, labels)


def _add_gpus(page: _Page, run: Run, gpus: JobGpus) -> None:
    job = f',run_id="{run.run_id}"'
    if gpus.known:
        page.add(catalogue.GPU_BUSY, gpus.busy_seconds, job)
        page.add(catalogue.GPU_WATCHED, gpus.watched_seconds, job)
    page.add(catalogue.GPU_MEMORY_PEAK, gpus.peak_memory, job)
    for uuid, share in gpus.shares.items():
        labels = f'{job},gpu="{uuid}"'
        page.add(catalogue.GPU_USE, share.use, labels)
        page.add(catalogue.GPU_MEMORY, share.memory, labels)
        page.add(catalogue.GPU_CAPACITY, share.capacity, labels)
        page.add(catalogue.GPU_POWER, share.watts, labels)
