"""What a run uses as it goes. Job totals and each node's figures come from the same curves."""

from functools import lru_cache
from math import sin, tau

from jobglass.model import Usage, UsageSource
from jobglass.schedulers.simulated.dice import between
from jobglass.schedulers.simulated.layout import Lane
from jobglass.schedulers.simulated.profile import GIB
from jobglass.schedulers.simulated.run import Run
from jobglass.schedulers.simulated.timeline import Fate

RECENT_SECONDS = 600
GPU_MEMORY_BYTES = 80 * GIB
_RAMP_SECONDS = 240


def node_weight(position: int) -> float:
    """A node's load against that of the job's first node, which is the fullest."""
    return 1 - position * 0.381966 % 1 * 0.2


@lru_cache
def _total_weight(node_count: int) -> float:
    return sum(map(node_weight, range(node_count)))


class Curves:
    """A run's use of its first node, after so many seconds of running."""

    __slots__ = ("_cpu", "_gpu", "_lane", "_memory", "_pace", "_run")

    def __init__(self, run: Run, lane: Lane) -> None:
        style = lane.workload.habits[run.habit].style
        self._run, self._lane = run, lane
        self._cpu = between(run.dice[2], *style.cpu)
        self._memory = between(run.dice[3], *style.memory)
        self._gpu = between(run.dice[4], *style.gpu)
        self._pace = tau / between(run.dice[5], 900, 3600)
        if run.fate is Fate.LAUNCH_FAILURE:
            self._cpu = self._memory = self._gpu = 0.0

    def _work(self, level: float, seconds: float) -> float:
        """The integral of a level that swells and ebbs, and never passes 1."""
        swing = min(level * 0.3, 1 - level) / 2
        slow, fast = self._pace, self._pace * 3.7
        return level * seconds + swing * (sin(slow * seconds) / slow + sin(fast * seconds) / fast)

    def _rate(self, level: float, seconds: float, window: float) -> float:
        window = min(window, seconds)
        if not window:
            return 0.0
        return (self._work(level, seconds) - self._work(level, seconds - window)) / window

    def cpu_seconds(self, seconds: float) -> float:
        return self._lane.workload.cpus * self._work(self._cpu, seconds)

    def busy_cpus(self, seconds: float, window: float = 60) -> float:
        return self._lane.workload.cpus * self._rate(self._cpu, seconds, window)

    def gpu_seconds(self, seconds: float) -> float:
        """Of each GPU, like the next two."""
        return self._work(self._gpu, seconds)

    def gpu_ratio(self, seconds: float, window: float = 60) -> float:
        return self._rate(self._gpu, seconds, window)

    def gpu_memory(self) -> int:
        return int(GPU_MEMORY_BYTES * (0.02 + 0.9 * self._gpu))

    def peak_memory(self, seconds: float) -> int:
        progress = min(1.0, seconds / self._run.length)
        if self._run.fate is Fate.OUT_OF_MEMORY:
            share = 0.35 + 0.65 * progress
        else:
            share = self._memory * (0.94 + 0.06 * progress)
        ramp = min(1.0, 0.2 + seconds / min(_RAMP_SECONDS, self._run.length))
        return int(self._lane.workload.memory_gb * GIB * share * ramp)

    def memory(self, seconds: float) -> int:
        dip = max(0.0, sin(self._pace * seconds * 1.3)) ** 4
        return int(self.peak_memory(seconds) * (1 - 0.12 * dip))

    def usage(self, seconds: int, *, live: bool) -> Usage:
        weight = _total_weight(self._lane.node_count)
        gpus = self._lane.workload.gpus * self._lane.node_count
        node_peak = self.peak_memory(seconds)
        peak = int(node_peak * weight)
        return Usage(
            cpu_seconds=round(self.cpu_seconds(seconds) * weight, 2),
            measured_seconds=seconds if live else None,
            recent_cpus=self.busy_cpus(seconds, RECENT_SECONDS) * weight if live else None,
            cpu_source=UsageSource.AGENT if live else UsageSource.ACCOUNTING,
            memory_bytes=int(self.memory(seconds) * weight) if live else None,
            peak_memory_bytes=peak,
            node_peak_memory_bytes=node_peak,
            recent_peak_memory_bytes=peak if live else None,
            memory_source=UsageSource.AGENT,
            gpu_seconds=round(self.gpu_seconds(seconds) * gpus, 2) if gpus else None,
            recent_gpus=self.gpu_ratio(seconds, RECENT_SECONDS) * gpus if gpus and live else None,
            peak_gpu_memory_bytes=self.gpu_memory() * gpus if gpus else None,
            gpu_source=UsageSource.AGENT if gpus else None,
        )
