"""What a scheduler's layout hands to the sampler."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Protocol


@dataclass(slots=True)
class Reading:
    """One job's figures on this node. None is unknown."""

    cpu_seconds: float | None = None
    memory: int | None = None
    cache: int | None = None
    limit: int | None = None
    oom_kills: int | None = None
    processes: int | None = None
    read_bytes: int | None = None
    written_bytes: int | None = None


class LocalJob(Protocol):
    run_id: str | None  # None while the layout cannot tell
    identity: Hashable  # differs between two attempts
    start_time: float

    def memory(self) -> int | None:
        """Memory in use. It is asked far more often than the rest, to catch the peak."""

    def read(self) -> Reading | None:
        """None if the job has just ended."""

    def pids(self) -> list[int]: ...


class Layout(Protocol):
    """How one scheduler keeps its jobs apart on a node."""

    def find(self) -> Iterable[LocalJob]:
        """The jobs here now; none, and at little cost, if this scheduler does not run here."""
