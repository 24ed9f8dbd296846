"""Divides a cluster's jobs into lanes, and builds the nodes that the lanes need.

A lane is a fixed place on some nodes. It always has one job running and `depth` jobs waiting: as
one starts, another is submitted. So the counts are exact and no node is ever overfull.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from jobglass.schedulers.simulated import timeline
from jobglass.schedulers.simulated.profile import Hardware, Pattern, Profile, Workload
from jobglass.schedulers.simulated.profiles import PROFILES
from jobglass.schedulers.simulated.setup import JOBS_PER_LANE, Setup
from jobglass.schedulers.simulated.timeline import CELL, Timeline

ARRAY_WIDTH = 8  # lanes that share one array
# Only this many lanes of a kind keep their pace. The others run longer jobs, so that a large
# cluster's history and its changes in each poll stay bounded.
BRISK_LANES = 200
_SLOWDOWN = 6
_LONGEST_MINUTES = 1100
_PARKED_SHARE = 0.05
_WIDEST = 500
_GOLDEN = 0.6180339887  # its multiples spread evenly


@dataclass(slots=True)
class Lane:
    index: int
    words: str  # seeds all its chance
    workload: Workload
    timeline: Timeline
    minutes: float
    brisk: bool
    depth: int = 0
    nodes: str | None = None  # None for a seat whose jobs wait and never start
    node_count: int = 1
    shared: bool = False
    array: Sequence["Lane"] = ()  # the lanes that run its arrays, itself included


@dataclass
class _Rack:
    """The nodes of one kind, filled one after another."""

    hardware: Hardware
    count: int = 0
    _open: dict[int, tuple[str, int]] = field(default_factory=dict)  # by workload: node, room left

    def name(self, number: int) -> str:
        return f"{self.hardware.prefix}{number:04}"

    def add(self, count: int = 1) -> str:
        first, self.count = self.count + 1, self.count + count
        if count == 1:
            return self.name(first)
        return f"{self.hardware.prefix}[{first:04}-{self.count:04}]"

    def place(self, workload: Workload, node_count: int) -> str:
        if node_count > 1:
            return self.add(node_count)
        node, room = self._open.get(id(workload), ("", 0))
        if not room:
            has = self.hardware
            node, room = (
                self.add(),
                min(has.cpus // workload.cpus, has.memory_gb // workload.memory_gb),
            )
            if workload.gpus:
                room = min(room, has.gpus // workload.gpus)
        self._open[id(workload)] = node, room - 1
        return node


def _split(total: int, weights: Sequence[float]) -> list[int]:
    """Whole numbers in these proportions that add up to the total."""
    marks = list(accumulate(weights, initial=0.0))
    edges = [round(total * mark / (marks[-1] or 1)) for mark in marks]
    return [high - low for low, high in pairwise(edges)]


class Layout:
    def __init__(self, cluster: str, setup: Setup) -> None:
        self.cluster = cluster
        self.setup = setup
        self.profile: Profile = PROFILES[setup.kind]
        self.lanes: list[Lane] = []
        self.faulty_node: str | None = None
        self._racks = {q.hardware: _Rack(q.hardware) for q in self.profile.queues.values()}

        running = round(setup.jobs / JOBS_PER_LANE)
        self._add_running(running)
        self._add_waiting(setup.jobs - running)
        self._add_shared()

        rack = self._rack(self.profile.workloads[0])
        self.idle_node, self.drained_node, self.down_node = rack.add(), rack.add(), rack.add()
        self.nodes = {
            rack.name(number + 1): hardware
            for hardware, rack in self._racks.items()
            for number in range(rack.count)
        }

    def ends_per_hour(self) -> float:
        return sum(60 / lane.minutes / (3 if lane.shared else 1) for lane in self.lanes)

    def _rack(self, workload: Workload) -> _Rack:
        return self._racks[self.profile.queues[workload.queue].hardware]

    def _add(
        self,
        workload: Workload,
        odds: timeline.Odds,
        *,
        brisk: bool,
        words: str | None = None,
        turn: int | None = None,
        minutes: float | None = None,
    ) -> Lane:
        """A lane with `words` of its own is the same in every cluster."""
        index = len(self.lanes)
        minutes = minutes or workload.minutes
        if not brisk:
            minutes = max(minutes, min(minutes * _SLOWDOWN, _LONGEST_MINUTES))
        busiest = None if words else self.profile.busiest_second
        words = words or f"{self.setup.seed}/{self.cluster}/{index}"
        offset = (1 + (index if turn is None else turn)) * _GOLDEN % 1
        times = Timeline(words, minutes * 60, odds, offset=offset, busiest=busiest)
        self.lanes.append(Lane(index, words, workload, times, minutes, brisk))
        return self.lanes[-1]

    def _add_running(self, count: int) -> None:
        workloads = self.profile.workloads
        wide = [w for w in workloads if w.pattern is Pattern.WIDE and count >= 20]
        shares = [workload.share for workload in workloads]
        counts = Counter(dict(enumerate(_split(count - len(wide), shares))))
        brisk = _split(BRISK_LANES, shares)
        for position, workload in enumerate(workloads):
            if workload.pattern is Pattern.ARRAY:
                # Arrays stay few, so that a large cluster is large in records too.
                in_arrays = min(counts[position], max(2 * ARRAY_WIDTH, count // 200))
                counts[position + 1] += counts[position] - in_arrays
                self._add_arrays(workload, in_arrays)
                continue
            odds = timeline.SAFE if workload.pattern is Pattern.SLICED else timeline.USUAL
            for number in range(counts[position]):
                lane = self._add(workload, odds, brisk=number <= brisk[position])
                self._place(lane, workload.nodes)
        for workload in wide:
            self._place(
                self._add(workload, timeline.SAFE, brisk=True), min(_WIDEST, count * 3 // 5)
            )

    def _add_arrays(self, workload: Workload, count: int) -> None:
        for first in range(0, count, ARRAY_WIDTH):
            group: list[Lane] = []
            turn = len(self.lanes)
            for number in range(first, min(first + ARRAY_WIDTH, count)):
                faulty = number in (1, 2) and not self.profile.tickets
                odds = timeline.FAULTY_NODE if faulty else timeline.ARRAY_TASK
                lane = self._add(workload, odds, brisk=first < 2 * ARRAY_WIDTH, turn=turn)
                lane.array, lane.depth = group, CELL
                group.append(lane)
                if faulty:
                    lane.nodes = self.faulty_node = self.faulty_node or self._rack(workload).add()
                else:
                    self._place(lane, 1)

    def _place(self, lane: Lane, node_count: int) -> None:
        lane.nodes = self._rack(lane.workload).place(lane.workload, node_count)
        lane.node_count = node_count

    def _add_waiting(self, count: int) -> None:
        free = [lane for lane in self.lanes if not lane.array]
        count -= sum(lane.depth + (lane.workload.pattern is Pattern.SLICED) for lane in self.lanes)
        weights = [lane.workload.backlog for lane in free]
        depths = _split(int(count * (1 - _PARKED_SHARE)), weights)
        for lane, depth in zip(free, depths, strict=True):
            lane.depth = depth
        plain = [w for w in self.profile.workloads if w.pattern is Pattern.PLAIN and w.backlog]
        for number in range(count - sum(depths)):
            workload = plain[number % len(plain)]
            seat = self._add(workload, timeline.SAFE, brisk=number < BRISK_LANES, minutes=1500)
            seat.node_count = workload.nodes

    def _add_shared(self) -> None:
        for number in range(self.setup.shared_lanes):
            lane = self._add(
                self.profile.daytime,
                timeline.USUAL,
                brisk=number < BRISK_LANES,
                words=f"{self.setup.seed}//{number}",
                turn=number,
            )
            lane.shared, lane.depth = True, JOBS_PER_LANE - 1
            self._place(lane, 1)
