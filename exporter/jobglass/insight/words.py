"""Numbers, times and states as a person would say them."""

import signal
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import pairwise

from jobglass.model import ExitReason, Job, Reason, State

_SPANS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))

WAITS_FOR = {
    Reason.RESOURCES: "Waiting for resources",
    Reason.PRIORITY: "Waiting behind other jobs",
    Reason.DEPENDENCY: "Waiting for another job",
    Reason.DEPENDENCY_NEVER: "Will never start: its dependency cannot be met",
    Reason.HELD: "On hold",
    Reason.BEGIN_TIME: "Waiting for its start time",
    Reason.LICENCE: "Waiting for a licence",
    Reason.LIMIT: "Waiting under a limit",
    Reason.RESERVATION: "Waiting for a reservation",
    Reason.UNAVAILABLE: "Waiting for nodes or a queue that are out of service",
    Reason.NOT_SUBMITTED: "Not submitted yet",
    Reason.ERROR: "Stopped by an error before it started",
    Reason.OTHER: "Waiting",
}
_ENDED_BY = {
    ExitReason.ERROR: "error",
    ExitReason.TIMEOUT: "out of time",
    ExitReason.OUT_OF_MEMORY: "out of memory",
    ExitReason.NODE_FAILURE: "node failure",
    ExitReason.PREEMPTED: "preempted",
    ExitReason.SIGNAL: "killed by a signal",
    ExitReason.LAUNCH_FAILURE: "could not start",
}


def number(value: float) -> str:
    """About three figures, and never an exponent."""
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.{1 if value >= 1 else 2}f}".rstrip("0").rstrip(".")


def size(value: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if value < 1024:
            return f"{number(value)} {unit}"
        value /= 1024
    return f"{number(value)} TiB"


def span(seconds: float) -> str:
    """The two largest units, as in 2 h 5 min."""
    left = max(0, int(seconds))
    for (unit, length), (smaller, part) in pairwise(_SPANS):
        if left >= length:
            rest = left % length // part
            return f"{left // length} {unit}" + (f" {rest} {smaller}" if rest else "")
    return f"{left} s" if left else "under 1 s"


def count(value: float, noun: str) -> str:
    figure = number(value)
    return f"{figure} {noun}" if figure == "1" else f"{figure} {noun}s"


def percent(ratio: float) -> str:
    return "under 1%" if 0 < ratio < 0.01 else f"{ratio:.0%}"


def money(amount: float, currency: str) -> str:
    return f"under 0.01 {currency}" if 0 < amount < 0.005 else f"{amount:,.2f} {currency}"


def moment(epoch: float, zone: tzinfo | None) -> str:
    """With no zone, in the server's."""
    return f"{datetime.fromtimestamp(epoch).astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """a, b and c; or a, b and 7 more."""
    if len(names) > most:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def opening(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def signal_name(code: int) -> str:
    try:
        return signal.Signals(code).name
    except ValueError:
        return f"signal {code}"


def cause(job: Job) -> str | None:
    """Why an attempt ended badly, in two or three words."""
    if job.exit_reason is ExitReason.SIGNAL and job.signal:
        return f"killed by {signal_name(job.signal)}"
    if job.exit_reason in (None, ExitReason.ERROR) and job.state is State.FAILED and job.exit_code:
        return f"exit code {job.exit_code}"
    return job.exit_reason and _ENDED_BY[job.exit_reason]


def status(job: Job) -> str:
    if job.state is State.PENDING:
        return WAITS_FOR[job.reason or Reason.OTHER]
    if job.state is State.UNKNOWN:
        return f"Unknown ({job.native_state})" if job.native_state else "Unknown"
    why = cause(job)
    return job.state.capitalize() + (f": {why}" if why else "")


def queue(job: Job) -> str:
    return job.queue or "the cluster"


def resources(job: Job) -> str:
    """4 CPUs, 8 GiB of memory and 1 GPU."""
    parts = (
        job.cpus and count(job.cpus, "CPU"),
        job.memory_bytes and f"{size(job.memory_bytes)} of memory",
        job.gpus and count(job.gpus, "GPU"),
    )
    return listed([part for part in parts if part])
