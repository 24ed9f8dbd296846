"""Keeps the usage of running jobs that comes from elsewhere than the queue listing."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import asdict, replace

from jobglass.collect.usage import AgentUsage
from jobglass.model import Job, State, Usage
from jobglass.schedulers.protocol import Ability, Scheduler
from jobglass.settings import ClusterSettings, Settings

AGENTS, POLLED = "usage", "polled_usage"
FRESH_SECONDS = 120  # or three polls; after that a reading no longer tells what a job does now


class LiveUsage:
    def __init__(self, settings: Settings, cluster: ClusterSettings, scheduler: Scheduler) -> None:
        self._scheduler, self._budget = scheduler, cluster.usage_budget
        self._fresh_for = max(FRESH_SECONDS, 3 * cluster.interval)
        # Each source's readings by attempt, with when they were taken. Agents come last, to win.
        self._readings: dict[str, dict[str, tuple[float, Usage]]] = {}
        self._asked: dict[str, int] = {}  # in which round; the clock could step back
        self._round = 0
        if cluster.usage_budget and Ability.POLLED_USAGE in scheduler.abilities:
            self._readings[POLLED] = {}
        if settings.prometheus_url and Ability.AGENTS in scheduler.abilities:
            self._readings[AGENTS] = {}
            self._agents = AgentUsage(settings, cluster.name)
        self.sources = tuple(self._readings)
        # Whether a running job with no usage is a fault, or just how this site is set up.
        self.expected = bool(self.sources) or Ability.LIVE_USAGE in scheduler.abilities
        self._listed: Sequence[Job] = ()

    def read(self, source: str, running: Sequence[Job], now: float) -> bool:
        """Takes new readings, and says whether there were any."""
        found = self._agents.read(running, now) if source == AGENTS else self._poll(running)
        # An ended job keeps its last reading while it is listed, so that history gets it.
        listed = {job.attempt for job in chain(running, self._listed) if job.start_time}
        kept = {key: value for key, value in self._readings[source].items() if key in listed}
        self._readings[source] = kept | {key: (now, usage) for key, usage in found.items()}
        return bool(found)

    def current(self, listed: Sequence[Job], now: float) -> dict[str, Usage]:
        """The best figures for each job that has a reading, by attempt."""
        self._listed = listed
        best: dict[str, Usage] = {}
        for source, readings in self._readings.items():
            for job in listed if readings else ():
                if reading := readings.get(job.attempt):
                    taken, usage = reading
                    if job.ended or (source == AGENTS and abs(now - taken) > self._fresh_for):
                        usage = _lasting(usage)
                    best[job.attempt] = _over(usage, best.get(job.attempt) or job.usage)
        return best

    def _poll(self, running: Sequence[Job]) -> dict[str, Usage]:
        """Asks about the jobs that have waited longest for their turn."""
        running = [job for job in running if job.state is State.RUNNING]
        asked = self._asked = {job.attempt: self._asked.get(job.attempt, 0) for job in running}
        turn = sorted(running, key=lambda job: (asked[job.attempt], -(job.cpus or 0)))
        del turn[self._budget :]
        self._round += 1
        asked.update((job.attempt, self._round) for job in turn)
        return self._scheduler.poll_usage(turn) if turn else {}


def _lasting(usage: Usage) -> Usage:
    """Only the peaks, which stay true however old the reading is."""
    return Usage(
        peak_memory_bytes=usage.peak_memory_bytes,
        node_peak_memory_bytes=usage.node_peak_memory_bytes,
        memory_is_upper_bound=usage.memory_is_upper_bound,
        memory_source=usage.memory_source,
        peak_gpu_memory_bytes=usage.peak_gpu_memory_bytes,
        gpu_seconds=usage.gpu_seconds,
        gpu_source=usage.gpu_source,
        measured_seconds=usage.measured_seconds if usage.gpu_seconds is not None else None,
    )


def _over(better: Usage, other: Usage | None) -> Usage:
    """Fills in CPU or memory, each whole, where the better source has none."""
    if other is None:
        return better
    for word, missing in (
        ("cpu", better.cpu_seconds is None),
        ("memory", better.peak_memory_bytes is None),
    ):
        if missing:
            parts = {name: value for name, value in asdict(other).items() if word in name}
            parts.pop("peak_gpu_memory_bytes", None)
            if word == "cpu" and other.cpu_seconds is not None:
                parts["measured_seconds"] = other.measured_seconds
            better = replace(better, **parts)
    return better
