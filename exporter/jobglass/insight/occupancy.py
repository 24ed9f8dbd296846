"""How many jobs waited and ran at past moments, worked out from the jobs' own times."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

MAX_POINTS = 300
_STEPS = (30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)

QueueKey = tuple[str, str | None]  # cluster and queue
# The queue's key; submit, start and end times; tasks; and the memory of each.
Life = tuple[str, str | None, int, int | None, int | None, float, float | None]


class Occupancy(NamedTuple):
    """Each list has a value for each moment. A suspended job counts as running."""

    pending: list[float]
    running: list[float]
    memory_bytes: dict[QueueKey, list[float]]


def step_for(seconds: int, points: int = MAX_POINTS, least: int = 0) -> int:
    """A round step that covers this long in at most that many points."""
    needed = max(least, -(-seconds // points))
    return next((step for step in _STEPS if step >= needed), needed + -needed % _STEPS[-1])


def occupancy(lives: Iterable[Life], moments: range) -> Occupancy:
    """A job waits from its submission, runs from its start, and is gone at its end."""
    first, step, count = moments.start, moments.step, len(moments)

    def place(time: int | None) -> int:
        """The first moment at or after this time."""
        if time is None:
            return count
        found = -((first - time) // step)
        return 0 if found < 0 else count if found > count else found

    pending, running = [0.0] * (count + 1), [0.0] * (count + 1)
    memory: defaultdict[QueueKey, list[float]] = defaultdict(lambda: [0.0] * (count + 1))
    for cluster, queue, submit, start, end, tasks, size in lives:
        gone = place(end)
        begun = gone if start is None else place(start)
        if (came := place(submit)) < begun:
            pending[came] += tasks
            pending[begun] -= tasks
        if begun < gone:
            running[begun] += tasks
            running[gone] -= tasks
            if size:
                changes = memory[cluster, queue]
                changes[begun] += tasks * size
                changes[gone] -= tasks * size

    def levels(changes: list[float]) -> list[float]:
        return [max(0, round(level)) for level in accumulate(changes[:count])]

    by_queue = {key: levels(changes) for key, changes in memory.items()}
    return Occupancy(levels(pending), levels(running), by_queue)
