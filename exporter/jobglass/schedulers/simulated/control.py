"""Job control. Each action rewrites the rest of a run's life, and the change is kept as an edit."""

from itertools import count, islice
from signal import Signals

from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Action, Job, Reason, State
from jobglass.model.hosts import expand_hosts, join_hosts
from jobglass.schedulers.simulated.inventory import spare_name
from jobglass.schedulers.simulated.run import NEVER, Run
from jobglass.schedulers.simulated.timeline import REQUEUES, Fate
from jobglass.schedulers.simulated.world import World

RESTART_SECONDS = 300  # the wait of a job that has lost its turn
_BOOST = 10_000
_FATAL = frozenset(Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "KILL", "TERM"))
_ADMIN_ONLY = frozenset({Action.KILL, Action.RUN_NOW})
_STARTED = frozenset({Action.CANCEL, Action.KILL, Action.REQUEUE})
_WAITING = frozenset({Action.CANCEL, Action.SWITCH_QUEUE})
_IN_LINE = frozenset({Action.HOLD, Action.MOVE_UP, Action.MOVE_DOWN, Action.RUN_NOW})
_DONE = {
    Action.CANCEL: "was cancelled",
    Action.KILL: "was killed",
    Action.SIGNAL: "was sent the signal",
    Action.SUSPEND: "is suspended",
    Action.RESUME: "is running again",
    Action.HOLD: "is held",
    Action.RELEASE: "was released",
    Action.REQUEUE: "was requeued",
    Action.MOVE_UP: "was moved up",
    Action.MOVE_DOWN: "was moved down",
    Action.SWITCH_QUEUE: "was moved to that queue",
    Action.RUN_NOW: "has started",
}


def allowed(state: State | None, reason: Reason | None, *, admin: bool) -> frozenset[Action]:
    actions: frozenset[Action] = frozenset()
    if state is State.RUNNING:
        actions = _STARTED | {Action.SIGNAL, Action.SUSPEND}
    elif state is State.SUSPENDED:
        actions = _STARTED | {Action.RESUME}
    elif state is State.PENDING:
        actions = _WAITING | ({Action.RELEASE} if reason is Reason.HELD else _IN_LINE)
    return actions if admin else actions - _ADMIN_ONLY


def control(world: World, job: Job, action: Action, argument: str | None, now: int) -> str:
    with world.lock:
        runs = [
            run
            for run in world.find(job.attempt, now)
            if action in allowed(run.state(now), run.reason, admin=True)
        ]
        if not runs:
            raise SourceError(f"Job {job.job_id} has moved on, so that no longer applies")
        change = _Change(world, now)
        for run in runs:
            change.apply(run, action, argument or "")
        world.edits.add(change.runs)
    return f"Job {job.job_id} {_DONE[action]}"


class _Change:
    def __init__(self, world: World, now: int) -> None:
        self.runs: list[Run] = []
        self._world, self._now = world, now
        self._taken = {
            name
            for run in world.edits.read().values()
            if run.end > now
            for name in expand_hosts(run.nodes)
        }

    def apply(self, run: Run, action: Action, argument: str) -> None:
        now = self._now
        past = tuple((since, min(until, now)) for since, until in run.pauses if since <= now)
        match action:
            case Action.MOVE_UP | Action.MOVE_DOWN:
                run = replace(run, boost=_BOOST if action is Action.MOVE_UP else -_BOOST // 10)
            case Action.SWITCH_QUEUE:
                run = self._switched(run, argument)
            case Action.CANCEL | Action.KILL:
                run = self._ended(run, Fate.CANCELLED if action is Action.CANCEL else Fate.KILLED)
            case Action.SIGNAL if (signal := _signal(argument)) in _FATAL:
                run = replace(self._ended(run, Fate.CRASH), signal=int(signal))
            case Action.REQUEUE:
                run = self._detached(run)
                again = replace(run, key=f"{run.key}r", restarts=run.restarts + 1, submit=now)
                self.runs.append(self._started(again, now + RESTART_SECONDS))
                run = self._ended(run, Fate.REQUEUED)
            case Action.HOLD:
                run = replace(self._detached(run), reason=Reason.HELD, start=NEVER, end=NEVER)
            case Action.RELEASE:
                run = self._released(run)
            case Action.RUN_NOW:
                run = self._started(self._detached(run), now)
            case Action.SUSPEND:
                run = replace(self._detached(run), pauses=(*past, (now, NEVER)), end=NEVER)
            case Action.RESUME:
                # It ends when it would have, since the lane's next job needs its place.
                fate = Fate.COMPLETED if run.fate is Fate.TIMEOUT else run.fate
                end = max(run.start + run.length, now + 60)
                run = replace(run, pauses=past, end=end, fate=fate)
        self.runs.append(run)

    def _ended(self, run: Run, fate: Fate) -> Run:
        start = run.start if run.start <= self._now else NEVER
        return replace(self._detached(run), start=start, end=self._now, fate=fate)

    def _detached(self, run: Run) -> Run:
        """Drops the later attempts that the plan had in store for it."""
        plan, later = self._world.plan, run
        while later.fate in REQUEUES and (following := plan.next_attempt(later)):
            self.runs.append(replace(following, submit=NEVER, start=NEVER, end=NEVER))
            later = following
        return replace(run, fate=Fate.COMPLETED) if run.fate in REQUEUES else run

    def _started(self, run: Run, start: int) -> Run:
        return replace(
            run,
            reason=None,
            dependency=None,
            nodes=self._spare_nodes(run),
            eligible=self._now,
            start=start,
            pauses=(),
            end=start + run.length,
            fate=Fate.COMPLETED if run.start == NEVER else run.fate,
        )

    def _released(self, run: Run) -> Run:
        planned = self._world.plan.find(run.key)
        if not planned or not self._now < planned.start < NEVER:
            return self._started(run, self._now + RESTART_SECONDS)
        eligible = max(planned.eligible, self._now)
        return replace(
            run, reason=planned.reason, eligible=eligible, start=planned.start, end=planned.end
        )

    def _switched(self, run: Run, queue: str) -> Run:
        queues = self._world.layout.profile.queues
        if queue not in queues:
            raise SourceError(f"There is no such queue. Choose from {', '.join(queues)}")
        needs, has = self._world.layout.lanes[run.lane].workload, queues[queue].hardware
        if needs.cpus > has.cpus or needs.memory_gb > has.memory_gb or needs.gpus > has.gpus:
            raise SourceError(f"The nodes of {queue} are too small for this job")
        run = replace(run, queue=queue)
        return replace(run, nodes=self._spare_nodes(run))

    def _spare_nodes(self, run: Run) -> str | None:
        layout = self._world.layout
        names = (spare_name(layout.profile.queues[run.queue].hardware, n) for n in count(1))
        free = (name for name in names if name not in self._taken)
        chosen = list(islice(free, layout.lanes[run.lane].node_count))
        self._taken.update(chosen)
        return join_hosts(chosen)


def _signal(name: str) -> Signals:
    try:
        return Signals[f"SIG{name.upper().removeprefix('SIG')}"]
    except KeyError:
        raise SourceError("That is not a signal's name, such as USR1 or TERM") from None
