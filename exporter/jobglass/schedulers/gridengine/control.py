"""Job control. Exit codes mislead here, so each action is judged by the state that follows it."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

from jobglass.errors import NotOffered, SourceError
from jobglass.model import Action, Job, Reason, State
from jobglass.schedulers.gridengine import ids, values
from jobglass.schedulers.gridengine.cell import Cell
from jobglass.schedulers.gridengine.rows import Row, RowReader

PRIORITY_STEP = 100
CONFIRM_PAUSES = (0.0, 0.2, 0.5, 1.0, 2.0)
_TARGET = r"[0-9]+(?:\.[0-9]+(?:-[0-9]+(?::[0-9]+)?)?)?"
_TARGETS = rf"{_TARGET}(?: {_TARGET})*"
USER_COMMANDS = {
    "qdel": rf"(?:-f )?{_TARGETS}",
    "qhold": _TARGETS,
    "qrls": rf"(?:-h [os] )?{_TARGETS}",
    "qmod": rf"-(?:sj|usj|rj|cj) {_TARGETS}",
    "qalter": rf"(?:-p -?[0-9]{{1,4}}|-q {ids.QUEUE_NAME.pattern}) [0-9]+",
}
ACTIONS = frozenset(Action) - {Action.SIGNAL, Action.RUN_NOW}


class Plan(NamedTuple):
    commands: list[list[str]]  # tried in turn until one has the effect
    reached: Callable[[Row], bool]  # true of each of the job's rows afterwards
    words: str


def allowed_actions(job: Job, *, admin: bool) -> frozenset[Action]:
    if job.ended:
        return frozenset()
    letters, pending = job.native_state, job.state is State.PENDING
    started = job.state in (State.RUNNING, State.SUSPENDED) and "d" not in letters
    rules = {
        Action.CANCEL: "d" not in letters,
        Action.KILL: admin,
        Action.SUSPEND: started and "s" not in letters,
        Action.RESUME: started and "s" in letters,
        Action.HOLD: pending and "h" not in letters,
        Action.RELEASE: "h" in letters and job.reason is not Reason.DEPENDENCY,
        Action.REQUEUE: started or "E" in letters,
        Action.MOVE_UP: pending and admin,
        Action.MOVE_DOWN: pending,
        Action.SWITCH_QUEUE: pending,
    }
    return frozenset(action for action, allowed in rules.items() if allowed)


def control(cell: Cell, job: Job, action: Action, argument: str | None, user: str) -> str:
    if action not in ACTIONS:
        raise NotOffered(f"{action.replace('_', ' ').capitalize()}: not offered by Grid Engine")
    if action is Action.SWITCH_QUEUE and not ids.QUEUE_NAME.fullmatch(argument or ""):
        raise SourceError("give the name of a queue, such as all.q")
    before = [] if job.ended else _rows(cell, job)
    if not before:
        raise SourceError(f"job {job.job_id} is no longer in the queue")
    plan = _plan(job, action, argument or "", before[0], user)
    removes = action in (Action.CANCEL, Action.KILL)
    answers = []
    for command in plan.commands:
        reply = cell.runner.run(command, user=user, check=False)
        answers.append(" ".join(f"{reply.stdout.decode(errors='replace')} {reply.stderr}".split()))
        for pause in CONFIRM_PAUSES:
            time.sleep(pause)
            rows = _rows(cell, job)
            if (rows or removes) and all(map(plan.reached, rows)):
                return f"Job {job.job_id} {'is being deleted' if rows and removes else plan.words}."
            if not rows or re.search(r"denied|not allowed|no permission|privileges", answers[-1]):
                break
    raise SourceError(f"{plan.commands[0][0]} had no effect: {answers[0][:500] or 'no message'}")


def _plan(job: Job, action: Action, argument: str, row: Row, user: str) -> Plan:
    number = str(row.number)
    # To these commands a comma would start another job's number.
    parts = job.array_index.split(",") if job.array_index else []
    targets = [f"{number}.{part}" for part in parts] or [number]
    whole = ", like the rest of its array" if parts else ""
    match action:
        case Action.CANCEL:
            return Plan([["qdel", *targets]], lambda now: "d" in now.letters, "was deleted")
        case Action.KILL:
            return Plan([["qdel", "-f", *targets]], lambda now: False, "was deleted by force")
        case Action.SUSPEND:
            return Plan([["qmod", "-sj", *targets]], lambda now: "s" in now.letters, "is suspended")
        case Action.RESUME:
            command = ["qmod", "-usj", *targets]
            return Plan([command], lambda now: "s" not in now.letters, "was resumed")
        case Action.HOLD:
            return Plan([["qhold", *targets]], lambda now: "h" in now.letters, "is held")
        case Action.RELEASE:
            kinds = [[]] if user == job.user else [[], ["-h", "o"], ["-h", "s"]]
            return Plan(
                [["qrls", *kind, *targets] for kind in kinds],
                lambda now: "h" not in now.letters or bool(now.parents),
                "was released" + (", and waits for other jobs" if row.parents else ""),
            )
        case Action.REQUEUE if "E" in row.letters:
            command = ["qmod", "-cj", *targets]
            return Plan([command], lambda now: "E" not in now.letters, "will be tried again")
        case Action.REQUEUE:
            return Plan(
                [["qmod", "-rj", *targets]],
                lambda now: "R" in now.letters and now.start_time != row.start_time,
                "was rescheduled",
            )
        case Action.SWITCH_QUEUE:
            return Plan(
                [["qalter", "-q", argument, number]],
                lambda now: now.requested_queues == (argument,),
                f"now asks for {argument}{whole}",
            )
    step = PRIORITY_STEP if action is Action.MOVE_UP else -PRIORITY_STEP
    priority = max(-1023, min(1024, row.posix_priority + step))
    return Plan(
        [["qalter", "-p", str(priority), number]],
        lambda now: now.posix_priority == priority,
        f"now has the POSIX priority {priority}{whole}",
    )


def _rows(cell: Cell, job: Job) -> list[Row]:
    """The rows that hold any of the job's tasks now."""
    number, tasks = ids.number_of(job), values.task_ranges(job.array_index or "1")
    return [
        row
        for row, _ in RowReader().read(cell.listing(job.user)).records
        if row.number == number
        and row.user == job.user
        and any(_overlap(a, b) for a in tasks for b in values.task_ranges(row.tasks or "1"))
    ]


def _overlap(a: range, b: range) -> bool:
    """The ranges of one array share its step, so their ends decide."""
    return a[0] <= b[-1] and b[0] <= a[-1]
