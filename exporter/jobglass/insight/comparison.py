"""This run against earlier runs of the same job."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from jobglass.insight import words
from jobglass.model import Job, State
from jobglass.model.efficiency import cpu_ratio, memory_ratio, value

FEWEST_RUNS = 3  # below this there is no "usual"
UNUSUAL = 1.5  # times the median
UNUSUAL_SECONDS = 60


class Usual(NamedTuple):
    """Medians over the runs that completed."""

    runs: int
    elapsed_seconds: float | None
    cpus: float | None
    memory_bytes: float | None
    peak_memory_bytes: float | None
    cpu_efficiency: float | None
    memory_efficiency: float | None


def usual(earlier: Sequence[Job]) -> Usual | None:
    runs = [run for run in earlier if run.state is State.COMPLETED]
    if len(runs) < FEWEST_RUNS:
        return None

    def middle(measure: Callable[[Job], float | None]) -> float | None:
        known = [figure for figure in map(measure, runs) if figure is not None]
        return median(known) if known else None

    return Usual(
        runs=len(runs),
        elapsed_seconds=middle(lambda run: run.elapsed_seconds),
        cpus=middle(lambda run: run.cpus),
        memory_bytes=middle(lambda run: run.memory_bytes),
        peak_memory_bytes=middle(lambda run: run.usage.peak_memory_bytes if run.usage else None),
        cpu_efficiency=middle(lambda run: value(cpu_ratio(run))),
        memory_efficiency=middle(lambda run: value(memory_ratio(run))),
    )


def against_earlier(job: Job, earlier: Sequence[Job]) -> str | None:
    """What earlier runs add to the picture, in a sentence."""
    if job.state is State.FAILED and earlier:
        return _failures(job, earlier)
    norm = usual(earlier)
    if norm is None or not norm.elapsed_seconds:
        return None
    text = f"{norm.runs} completed runs of this name typically took "
    text += words.span(norm.elapsed_seconds)
    elapsed = job.elapsed_seconds or 0
    times = elapsed / norm.elapsed_seconds
    if abs(elapsed - norm.elapsed_seconds) >= UNUSUAL_SECONDS:
        if times >= UNUSUAL:
            verb = "took" if job.ended else "has already taken"
            text += f"; this one {verb} {words.number(times)} times as long"
        elif job.ended and times <= 1 / UNUSUAL:
            text += f"; this one took {words.percent(times)} of that"
    return text + "."


def _failures(job: Job, earlier: Sequence[Job]) -> str | None:
    alike = sum(words.status(run) == words.status(job) for run in earlier)
    completed = sum(run.state is State.COMPLETED for run in earlier)
    if len(earlier) == 1:
        outcome = "failed the same way" if alike else "completed" if completed else None
        return outcome and f"The previous run of this name {outcome}."
    parts = [f"{completed} completed"] * bool(completed)
    parts += [f"{alike} failed the same way"] * bool(alike)
    if not parts:
        return None
    return f"Of the last {len(earlier)} runs of this name, {words.listed(parts)}."
