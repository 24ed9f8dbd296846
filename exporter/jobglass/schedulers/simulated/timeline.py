"""When each job of a lane starts, and how it ends.

A lane runs jobs back to back, numbered from the epoch. Time is cut into cells of eight jobs, and
each cell is worked out alone, so any moment can be reached without simulating the ones before.
"""

from bisect import bisect_right
from enum import StrEnum
from itertools import accumulate
from math import sin, tau

from jobglass.schedulers.simulated.dice import Span, between, throw

CELL = 8
DAY = 86400
_SHORTEST = 120  # stays over a minute after the day's squeeze, which job ids rely on
_SWING = 0.35 * DAY / tau  # jobs are 35% shorter in the afternoon and as much longer at night


class Fate(StrEnum):
    COMPLETED = "completed"
    ERROR = "error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    CRASH = "crash"
    NODE_FAILURE = "node_failure"
    LAUNCH_FAILURE = "launch_failure"
    PREEMPTED = "preempted"
    CANCELLED = "cancelled"
    KILLED = "killed"
    REQUEUED = "requeued"
    REQUEUED_PREEMPTED = "requeued_preempted"
    REQUEUED_NODE_FAILURE = "requeued_node_failure"


REQUEUES = frozenset({Fate.REQUEUED, Fate.REQUEUED_PREEMPTED, Fate.REQUEUED_NODE_FAILURE})
Odds = tuple[Fate, ...]  # one for each face of a die


def _odds(**faces: int) -> Odds:
    bad = [Fate(name) for name, count in faces.items() for _ in range(count)]
    return (*bad, *[Fate.COMPLETED] * (256 - len(bad)))


USUAL = _odds(
    error=11,
    timeout=5,
    out_of_memory=5,
    crash=2,
    node_failure=1,
    launch_failure=1,
    preempted=1,
    cancelled=6,
    requeued_preempted=3,
    requeued_node_failure=1,
)
ARRAY_TASK = _odds(error=2, out_of_memory=1)
FAULTY_NODE = _odds(crash=80, node_failure=40, launch_failure=20)
SAFE = _odds()

# The run time that a fate allows, against the usual one.
_LENGTHS: dict[Fate, Span] = {
    Fate.ERROR: (0.01, 0.5),
    Fate.TIMEOUT: (1.5, 2.0),
    Fate.OUT_OF_MEMORY: (0.2, 0.8),
    Fate.LAUNCH_FAILURE: (0.0, 0.0),
}
_CUT_SHORT = (0.1, 0.8)


class Timeline:
    __slots__ = ("_busiest", "_cells", "_odds", "_offset", "_span", "_words")

    def __init__(
        self, words: str, seconds: float, odds: Odds, *, offset: float, busiest: int | None
    ) -> None:
        """`offset` moves the cells by a share of one; `busiest` is a second of the day."""
        self._words = words
        self._span = int(seconds * CELL)
        self._offset = int(offset * self._span)
        self._odds = odds
        self._busiest = busiest
        self._cells: dict[int, tuple[tuple[int, ...], tuple[Fate, ...]]] = {}

    def start(self, number: int) -> int:
        return self._cell(number // CELL)[0][number % CELL]

    def fate(self, number: int) -> Fate:
        return self._cell(number // CELL)[1][number % CELL]

    def number_at(self, time: int) -> int:
        """The job that holds the lane at this time."""
        cell = (time - self._offset) // self._span
        while self._edge(cell) > time:
            cell -= 1
        while self._edge(cell + 1) <= time:
            cell += 1
        return cell * CELL + bisect_right(self._cell(cell)[0], time) - 1

    def _edge(self, cell: int) -> int:
        return self._squeeze(cell * self._span + self._offset)

    def _squeeze(self, time: float) -> int:
        if self._busiest is None:
            return int(time)
        return int(time - _SWING * sin((time - self._busiest) % DAY * tau / DAY))

    def _cell(self, cell: int) -> tuple[tuple[int, ...], tuple[Fate, ...]]:
        found = self._cells.get(cell)
        if found is None:
            if len(self._cells) >= 6:
                self._cells = {}
            found = self._cells[cell] = self._work_out(cell)
        return found

    def _work_out(self, cell: int) -> tuple[tuple[int, ...], tuple[Fate, ...]]:
        dice = throw(f"{self._words}/cell/{cell}")
        fates = [self._odds[die] for die in dice[:CELL]]
        if fates[-1] is Fate.TIMEOUT:  # its end is the cell's, so cannot move to a round limit
            fates[-1] = Fate.COMPLETED
        lengths = [_length(fate, die) for fate, die in zip(fates, dice[CELL:], strict=False)]
        scale = (self._span - CELL * _SHORTEST) / (sum(lengths) or 1)
        steps = [_SHORTEST + length * scale for length in lengths[:-1]]
        first = cell * self._span + self._offset
        starts = [self._squeeze(time) for time in accumulate(steps, initial=float(first))]
        for index, fate in enumerate(fates):
            if fate is Fate.TIMEOUT:
                seconds = starts[index + 1] - starts[index]
                starts[index + 1] -= seconds % next(s for s in (3600, 600, 60) if s <= seconds)
        return tuple(starts), tuple(fates)


def _length(fate: Fate, die: int) -> float:
    if fate is Fate.COMPLETED:
        return between(die, 0.8, 1.2) if die < 244 else 1.4 + (die - 244) / 14  # a few stragglers
    return between(die, *_LENGTHS.get(fate, _CUT_SHORT))
