"""One attempt of a simulated job, with its whole life known in advance."""

from msgspec import Struct

from jobglass.model import Reason, State
from jobglass.schedulers.simulated.timeline import Fate

NEVER = 1 << 40  # the time of what is not going to happen


class Run(Struct, frozen=True, kw_only=True, gc=False):
    key: str  # the job's `attempt`
    lane: int
    id: int
    habit: int  # of the lane's workload
    array_id: int | None = None
    array_index: int | None = None
    restarts: int = 0

    queue: str
    nodes: str | None
    limit: int
    boost: int = 0  # added to its priority by hand
    reason: Reason | None = None  # what it waits for besides its turn
    dependency: str | None = None

    submit: int
    eligible: int
    start: int
    pauses: tuple[tuple[int, int], ...] = ()
    end: int
    length: int  # the run time that it needs if nobody interferes
    fate: Fate
    signal: int | None = None  # that a user ended it with

    dice: bytes  # for its usage and its output

    @property
    def job_id(self) -> str:
        return str(self.id) if self.array_id is None else f"{self.array_id}_{self.array_index}"

    def state(self, now: int) -> State | None:
        """None once it has ended."""
        if now >= self.end:
            return None
        if now < self.start:
            return State.PENDING
        for since, until in self.pauses:
            if since <= now < until:
                return State.SUSPENDED
        return State.RUNNING

    def elapsed(self, now: int) -> int:
        now = min(now, self.end)
        seconds = now - self.start
        for since, until in self.pauses:
            seconds -= max(0, min(now, until) - since)
        return max(0, seconds)

    def moments(self) -> list[int]:
        """Every time at which its state changes."""
        return [
            self.submit,
            self.start,
            *(time for pause in self.pauses for time in pause),
            self.end,
        ]
