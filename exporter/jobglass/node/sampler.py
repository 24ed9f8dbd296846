"""Follows the jobs on this node, and keeps the peak of each."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jobglass.node.cgroups import Tree
from jobglass.node.jobs import Layout, LocalJob, Reading
from jobglass.node.kernel import Faults
from jobglass.node.layouts.gridengine import GridEngineLayout
from jobglass.node.layouts.lsf import LsfLayout
from jobglass.node.layouts.slurm import SlurmLayout


@dataclass(slots=True, eq=False)
class Run:
    """One attempt of one job on this node."""

    run_id: str
    job: LocalJob
    peak: int = 0
    cpu_seconds: float = 0


class Sample(NamedTuple):
    readings: list[tuple[Run, Reading]]
    unnamed: int
    up: bool


class Sampler:
    """Safe to call from any thread."""

    def __init__(self, node: str, cgroup_root: Path, proc: Path, spool: Path | None) -> None:
        self.faults = Faults()
        self._tree = Tree(str(cgroup_root), str(proc), self.faults)
        self._layouts: list[Layout] = [
            SlurmLayout(self._tree, node, str(proc)),
            LsfLayout(self._tree),
        ]
        if spool:
            self._layouts.append(GridEngineLayout(spool, str(proc), self.faults))
        self._lock = threading.Lock()
        self._runs: dict[Hashable, Run] = {}
        self._unnamed = 0

    def watch_peaks(self) -> None:
        """The cheap sample between scrapes. The kernel's own peak includes page cache."""
        with self._lock:
            for run in self._find():
                run.peak = max(run.peak, run.job.memory() or 0)

    def sample(self) -> Sample:
        with self._lock:
            readings = []
            for run in self._find():
                if (reading := run.job.read()) is None:
                    continue
                if reading.cpu_seconds is not None:
                    if reading.cpu_seconds < run.cpu_seconds:
                        # Older kernels give a new cgroup the number of the one just removed.
                        self._tree.forget(run.job.identity)
                        run.peak = 0
                    run.cpu_seconds = reading.cpu_seconds
                run.peak = max(run.peak, reading.memory or 0)
                readings.append((run, reading))
            return Sample(readings, self._unnamed, self.faults.clean)

    def runs(self) -> list[Run]:
        """As of the last sample."""
        return list(self._runs.values())

    def pids(self, run_id: str) -> list[int]:
        with self._lock:
            return sorted(
                {p for run in self._find() if run.run_id == run_id for p in run.job.pids()}
            )

    def owners(self) -> dict[int, Run]:
        with self._lock:
            return {pid: run for run in self._find() for pid in run.job.pids()}

    def _find(self) -> list[Run]:
        self.faults.clean = True
        self._tree.refresh()
        self._unnamed = 0
        newest: dict[str, LocalJob] = {}
        for layout in self._layouts:
            for job in layout.find():
                if job.run_id is None:
                    self._unnamed += 1
                elif job.start_time >= newest.get(job.run_id, job).start_time:
                    newest[job.run_id] = job
        runs = {}
        for run_id, job in newest.items():
            run = runs[job.identity] = self._runs.get(job.identity) or Run(run_id, job)
            run.job = job
        self._runs = runs
        return list(runs.values())
