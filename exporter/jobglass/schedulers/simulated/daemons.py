"""The logs of the simulated manager and of the daemon on each node."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.simulated.output import stamp
from jobglass.schedulers.simulated.run import Run
from jobglass.schedulers.simulated.timeline import DAY, Fate
from jobglass.schedulers.simulated.words import ENDINGS
from jobglass.schedulers.simulated.world import World

Event = tuple[int, str]

_MANAGER_SECONDS = 2 * 3600
_MANAGER_LANES = 300
_REMEMBERED = 200
_NODE_TROUBLE = {
    Fate.OUT_OF_MEMORY: "error: job {} passed its memory limit, and the kernel killed it",
    Fate.TIMEOUT: "job {} reached its time limit; sending TERM",
    Fate.LAUNCH_FAILURE: "error: the prolog of job {} could not mount /scratch",
}


class DaemonLogs:
    """Each log holds recent events, and all those of the jobs that were lately looked up."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._asked: OrderedDict[str, None] = OrderedDict()

    def remember(self, attempt: str) -> None:
        with self.world.lock:
            self._asked[attempt] = None
            self._asked.move_to_end(attempt)
            if len(self._asked) > _REMEMBERED:
                self._asked.popitem(last=False)

    def manager(self, now: int) -> bytes:
        world, since = self.world, now - _MANAGER_SECONDS
        lanes = world.layout.lanes[:_MANAGER_LANES]
        recent = (
            event
            for run in world.between(since, now, lanes)
            for event in self._manager_events(run)
            if event[0] > since
        )
        asked = (event for run in self._asked_runs(now) for event in self._manager_events(run))
        return _text({*recent, *asked, (since, "simctl: this log is simulated")}, now)

    def node(self, name: str, now: int) -> bytes:
        world, since = self.world, now - DAY
        lanes = [lane for lane in world.layout.lanes if name in expand_hosts(lane.nodes)]
        events = {(since, f"simd on {name}: this log is simulated")}
        for run in (*world.between(since, now, lanes), *self._asked_runs(now)):
            if name in expand_hosts(run.nodes) and run.start <= run.end:
                events.update(self._node_events(run))
        return _text(events, now)

    def _asked_runs(self, now: int) -> list[Run]:
        with self.world.lock:
            return [run for attempt in self._asked for run in self.world.find(attempt, now)]

    def _manager_events(self, run: Run) -> Iterator[Event]:
        job, habit = f"job {run.id}", self.world.plan.habit(run)
        if run.array_id:
            job += f" (task {run.array_index} of array {run.array_id})"
        yield run.submit, f"{job} submitted by {habit.user} to {run.queue}"
        if run.start <= run.end:
            yield run.start, f"{job} started on {run.nodes}"
        for since, until in run.pauses:
            if since < run.end:
                yield since, f"{job} suspended"
            if until < run.end:
                yield until, f"{job} resumed"
        ending = ENDINGS[run.fate]
        yield run.end, f"{job} ended: {ending.native}. {ending.message or ''}".rstrip(". ")

    def _node_events(self, run: Run) -> Iterator[Event]:
        yield run.start, f"launching job {run.id} for {self.world.plan.habit(run).user}"
        if run.nodes == self.world.layout.faulty_node and run.fate is not Fate.COMPLETED:
            yield run.end - 2, f"error: uncorrected memory fault in bank 3, under job {run.id}"
        if trouble := _NODE_TROUBLE.get(run.fate):
            yield run.end - 1, trouble.format(run.id)
        yield run.end, f"job {run.id} is done; its cgroup was removed"


def _text(events: Iterable[Event], now: int) -> bytes:
    return "".join(
        f"[{stamp(time)}] {text}\n" for time, text in sorted(events) if time <= now
    ).encode()
