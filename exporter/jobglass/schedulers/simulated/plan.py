"""Who submits each job of a lane, when, and what it asks for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import cos, tau

from jobglass.model import Reason
from jobglass.schedulers.simulated.dice import pick, throw
from jobglass.schedulers.simulated.layout import Lane, Layout
from jobglass.schedulers.simulated.profile import Habit, Pattern
from jobglass.schedulers.simulated.run import NEVER, Run
from jobglass.schedulers.simulated.timeline import CELL, DAY, REQUEUES, Fate

_FIRST_ID = 100_000
_ID_MINUTES = 45 * 1440  # ids wrap around after this long, as real ones do
_STUCK = (
    Reason.HELD,
    Reason.DEPENDENCY_NEVER,
    Reason.UNAVAILABLE,
    Reason.HELD,
    Reason.NOT_SUBMITTED,
    Reason.ERROR,
    Reason.DEPENDENCY_NEVER,
    Reason.OTHER,
    Reason.RESERVATION,
    Reason.HELD,
    Reason.BEGIN_TIME,
)
_FAILURES = frozenset({Fate.ERROR, Fate.TIMEOUT, Fate.OUT_OF_MEMORY, Fate.CRASH})


class Plan:
    """What happens on a cluster if nobody interferes."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._array_order = lru_cache(maxsize=256)(self._order_array)
        # One for each lane, and one more for each array, whose lanes come first.
        self._ids_per_minute = sum(2 if lane.array else 1 for lane in layout.lanes)
        self._parent_lanes = [
            lane for lane in layout.lanes[:100] if lane.nodes and not (lane.array or lane.shared)
        ]

    def habit(self, run: Run) -> Habit:
        return self.layout.lanes[run.lane].workload.habits[run.habit]

    def present(self, lane: Lane, since: int, now: int) -> Iterator[Run]:
        """The lane's runs that were submitted by now and had not ended by `since`."""
        first = lane.timeline.number_at(since) - _overhang(lane)
        current = lane.timeline.number_at(now)
        numbers: Iterable[int] = range(first, current + lane.depth + 1)
        if lane.array:
            # The next array gains a task for each that starts, which keeps the count exact.
            started = sum(each.timeline.number_at(now) % CELL + 1 for each in lane.array)
            following = current // CELL + 1
            order = self._array_order(lane.array[0].index, following)
            numbers = [
                number
                for number in range(first, (following + 1) * CELL)
                if order.get((lane.index, number), 0) <= started
            ]
        return (run for number in numbers if (run := self.run(lane, number)))

    def ended(self, lane: Lane, since: int, until: int) -> Iterator[Run]:
        """The lane's runs with since < end <= until."""
        first, stop = (lane.timeline.number_at(time) - _overhang(lane) for time in (since, until))
        return (run for number in range(first, stop) if (run := self.run(lane, number)))

    def find(self, key: str) -> Run | None:
        try:
            _, lane, number = map(int, key.split("."))
            run = self.run(self.layout.lanes[lane], number)
        except (ValueError, IndexError):
            return None
        return run if run and run.key == key else None

    def next_attempt(self, run: Run) -> Run | None:
        """Of a run that the plan requeues."""
        lane = self.layout.lanes[run.lane]
        return self.run(lane, int(run.key.rpartition(".")[2]) + lane.depth + 1)

    def run(self, lane: Lane, number: int) -> Run | None:
        """None for a job of a shared lane that went to another cluster."""
        times, workload = lane.timeline, lane.workload
        # A requeued run ends just as the lane's next job is submitted, which is its next attempt.
        first, restarts = number, 0
        while times.fate(first - lane.depth - 1) in REQUEUES:
            first, restarts = first - lane.depth - 1, restarts + 1
        # Jobs come in pairs from one user, so that the second can depend on the first.
        batch = throw(f"{lane.words}/pair/{first // 2}")
        if lane.shared and not self._is_ours(times.start(first // 2 * 2 - lane.depth), batch[1]):
            return None

        submit = eligible = times.start(number - lane.depth)
        start, end, fate = times.start(number), times.start(number + 1), times.fate(number)
        run_id = self._id(lane, first)
        array_id = array_index = dependency = None
        pauses: tuple[tuple[int, int], ...] = ()
        length = end - start
        if lane.array:
            leader, cell = lane.array[0], number // CELL
            batch = throw(f"{leader.words}/array/{cell}")
            array_id = self._id(leader, cell * CELL) + len(self.layout.lanes)
            array_index = self._array_order(leader.index, cell)[lane.index, number]
            submit = eligible = leader.timeline.start((cell - 1) * CELL)
        elif workload.pattern is Pattern.SLICED:
            following, end = end, times.start(number + 2)
            pauses = (((start + following) // 2, (following + end) // 2),)
            length = end - start - (pauses[0][1] - pauses[0][0])

        choice = batch[0] * len(workload.habits) // 256
        habit = workload.habits[choice]
        dice = throw(f"{lane.words}/run/{number}")
        reason = habit.waits_for
        limit = int(habit.limit_hours * 3600)
        if lane.nodes is None:
            start, fate, reason = NEVER, Fate.CANCELLED, pick(dice[0], _STUCK)
            length = int(workload.minutes * 60)
            if reason is Reason.DEPENDENCY_NEVER:
                dependency = self._failed_parent(submit, dice[1])
                reason = reason if dependency else Reason.HELD
        elif lane.array:
            limit = max(limit, int(lane.minutes * 60 * CELL / 2 // 3600 + 1) * 3600)
            reason = Reason.LIMIT
        elif lane.depth and not restarts and not pauses:
            if number % 2 and dice[0] < 50 and (dependency := self._parent(lane, number - 1)):
                reason, eligible = Reason.DEPENDENCY, start
            elif dice[0] > 249:
                reason, eligible = Reason.BEGIN_TIME, start
            elif habit.licence and dice[0] > 170:
                reason = Reason.LICENCE
        while limit <= length:
            limit *= 2

        return Run(
            key=f"{run_id}.{lane.index}.{number}",
            lane=lane.index,
            id=run_id,
            habit=choice,
            array_id=array_id,
            array_index=array_index,
            restarts=restarts,
            queue=workload.queue,
            nodes=lane.nodes,
            limit=length if fate is Fate.TIMEOUT else limit,
            reason=reason,
            dependency=dependency,
            submit=submit,
            eligible=eligible,
            start=start,
            pauses=pauses,
            end=end,
            length=length,
            fate=fate,
            dice=dice,
        )

    def _id(self, lane: Lane, number: int) -> int:
        """Rises with the time of submission. A lane submits at most one job a minute."""
        minute = lane.timeline.start(number - lane.depth) // 60
        return _FIRST_ID + minute % _ID_MINUTES * self._ids_per_minute + lane.index

    def _is_ours(self, submit: int, die: int) -> bool:
        """Three waves a third of a day apart add up to a constant, so each job has one taker."""
        ours, chance = self.layout.profile, (die + 0.5) / 256 * 3
        for shift in range(2):
            busiest = ours.busiest_second + (shift - ours.shift) * DAY // 3
            chance -= 1 + 0.9 * cos((submit - busiest) % DAY * tau / DAY)
            if chance < 0:
                return shift == ours.shift
        return ours.shift == 2

    def _order_array(self, leader: int, cell: int) -> dict[tuple[int, int], int]:
        """Array indexes by lane and number, in the order that the tasks start."""
        lanes: Sequence[Lane] = self.layout.lanes[leader].array
        tasks = sorted(
            (lane.timeline.start(number), lane.index, number)
            for lane in lanes
            for number in range(cell * CELL, (cell + 1) * CELL)
        )
        return {(lane, number): index for index, (_, lane, number) in enumerate(tasks, 1)}

    def _parent(self, lane: Lane, number: int) -> str | None:
        fate = lane.timeline.fate(number)
        if fate in REQUEUES or lane.timeline.fate(number - lane.depth - 1) in REQUEUES:
            return None
        return f"{'afterok' if fate is Fate.COMPLETED else 'afterany'}:{self._id(lane, number)}"

    def _failed_parent(self, before: int, die: int) -> str | None:
        for step in range(min(12, len(self._parent_lanes))):
            lane = self._parent_lanes[(die + step * 7) % len(self._parent_lanes)]
            current = lane.timeline.number_at(before)
            for number in range(current - 1, current - 5, -1):
                if lane.timeline.fate(number) in _FAILURES and (run := self.run(lane, number)):
                    return f"afterok:{run.id}"
        return None


def _overhang(lane: Lane) -> int:
    """A job that takes turns outlives the start of the next."""
    return int(lane.workload.pattern is Pattern.SLICED)
