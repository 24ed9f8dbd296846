"""Keeps the usage of running jobs that comes from elsewhere than the queue listing."""

from collections.abc import Sequence
from itertools import chain

from msgspec.structs import replace

from jobglass.collect.usage import AgentUsage
from jobglass.model import Job, State, Usage
from jobglass.schedulers.protocol import Ability, Scheduler
from jobglass.settings import ClusterSettings, Settings

AGENTS, POLLED = "usage", "polled_usage"
# An agents' reading bridges a few missed scrapes, or a short outage of Prometheus. After that it
# is dropped whole: even its peak would make a job that has grown since look wasteful.
MISSED_POLLS, MISSED_SECONDS = 3, 15  # whichever is longer
OUTAGE_SECONDS = 120

_CPU = ("cpu_seconds", "measured_seconds", "recent_cpus", "cpu_source")
_MEMORY = (
    *("memory_bytes", "peak_memory_bytes", "node_peak_memory_bytes", "recent_peak_memory_bytes"),
    *("memory_is_upper_bound", "memory_source"),
)


class LiveUsage:
    def __init__(self, settings: Settings, cluster: ClusterSettings, scheduler: Scheduler) -> None:
        self._scheduler, self._budget = scheduler, cluster.usage_budget
        self._patience = max(MISSED_POLLS * cluster.interval, MISSED_SECONDS)
        self._answered = 0.0  # when Prometheus last did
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
        if source == AGENTS:
            self._answered = now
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
                    if source == AGENTS and self._too_old(taken, job.end_time or now):
                        continue
                    other = best.get(job.attempt) or job.usage
                    usage = _lasting(usage) if job.ended else usage
                    best[job.attempt] = _over(usage, other, job.elapsed_seconds)
        return best

    def _too_old(self, taken: float, until: float) -> bool:
        unreported, age = min(self._answered, until) - taken, abs(until - taken)
        return unreported > self._patience or age > max(OUTAGE_SECONDS, self._patience)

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
    """What an ended job keeps. Its CPU time is left to the scheduler, which saw the last of it."""
    return replace(
        usage,
        cpu_seconds=None,
        cpu_source=None,
        measured_seconds=usage.measured_seconds if usage.gpu_seconds is not None else None,
        recent_cpus=None,
        memory_bytes=None,
        recent_peak_memory_bytes=None,
        recent_gpus=None,
    )


def _over(better: Usage, other: Usage | None, elapsed: int | None) -> Usage:
    """Fills in CPU or memory, each whole, where the better source has none."""
    if other is None:
        return better
    if better.cpu_seconds is None and other.cpu_seconds is not None:
        # CPU and GPU time share one span, so the GPUs' is scaled to the new one.
        gpu, span = better.gpu_seconds, other.measured_seconds or elapsed
        if gpu and span and better.measured_seconds:
            gpu *= span / better.measured_seconds
        better = replace(better, gpu_seconds=gpu, **{name: getattr(other, name) for name in _CPU})
    if better.peak_memory_bytes is None:
        better = replace(better, **{name: getattr(other, name) for name in _MEMORY})
    return better
