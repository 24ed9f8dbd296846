"""Acts on a job as a user, and then looks to see that it worked."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

from jobglass.errors import NotOffered, SourceError
from jobglass.model import ACTIVE_STATES, Action, Job, Reason, State
from jobglass.schedulers.slurm import states, values
from jobglass.schedulers.slurm.accounting import selector
from jobglass.schedulers.slurm.commands import Commands
from jobglass.schedulers.slurm.one_job import in_controller

ACTIONS = frozenset(Action) - {Action.RUN_NOW}  # Slurm cannot be told to start a job
CONFIRM_SECONDS = 5.0
NICE_STEP = 10_000
MAX_LISTED_TASKS = 10_000  # of a range with a step, which scancel and scontrol cannot read

_TARGET = r"[0-9]+(\+[0-9]+|_[0-9]+|_\[[0-9,-]+\])?"
_SIGNAL = r"[A-Z][A-Z0-9]{1,7}"
_QUEUE = r"\w[\w.+-]{0,63}"
SCANCEL_COMMAND = rf"(--full --signal={_SIGNAL} )?{_TARGET}"
SCONTROL_COMMAND = (
    rf"(suspend|resume|hold|release|requeue|top) {_TARGET}"
    rf"|update JobId={_TARGET} (Nice=-?[0-9]+|Partition={_QUEUE})"
)


class Seen(NamedTuple):
    """The attempt as the controller has it now."""

    native_state: str
    priority: int
    nice: int
    queue: str

    @property
    def ending(self) -> bool:
        ended = states.live_state(self.native_state) not in ACTIVE_STATES
        return ended or self.native_state in ("COMPLETING", "STAGE_OUT")


class Plan(NamedTuple):
    argv: list[str]
    worked: Callable[[Seen], bool]
    words: str
    may_vanish: bool = False  # the attempt leaving the controller is a success too


def allowed_actions(job: Job, *, admin: bool) -> frozenset[Action]:
    if job.state not in ACTIVE_STATES or job.native_state in ("COMPLETING", "STAGE_OUT"):
        return frozenset()
    owner, admins = {Action.CANCEL}, set()
    if job.state is State.PENDING:
        owner.add(Action.SWITCH_QUEUE)
        if job.reason is not Reason.HELD and job.priority != 0:
            owner |= {Action.HOLD, Action.MOVE_DOWN}
            admins.add(Action.MOVE_UP)
        else:
            (admins if job.native_reason == "JobHeldAdmin" else owner).add(Action.RELEASE)
    else:
        owner.add(Action.REQUEUE)
        admins.add(Action.KILL)
        if job.native_state == "SUSPENDED":
            admins.add(Action.RESUME)
        else:
            owner.add(Action.SIGNAL)
            admins.add(Action.SUSPEND)
    return frozenset(owner | admins if admin else owner)


def control(commands: Commands, job: Job, action: Action, argument: str | None, user: str) -> str:
    if action not in ACTIONS:
        raise NotOffered(f"{action.replace('_', ' ').capitalize()}: not offered by Slurm")
    before = _look(commands, job)
    if before is None or before.ending:
        raise SourceError(f"job {job.job_id} has already ended, or was requeued")
    plan = _plan(job, action, argument or "", before)
    reply = commands.runner.run(plan.argv, user=user, check=False)
    complaint = " ".join(reply.stderr.split())[:300]
    # A signal leaves nothing to look at, so there a complaint is all the evidence.
    if reply.code or (action is Action.SIGNAL and "Kill job error" in complaint):
        raise SourceError(f"Slurm refused: {complaint or f'exit code {reply.code}'}")
    deadline = time.monotonic() + CONFIRM_SECONDS
    while True:
        after = _look(commands, job)
        if plan.worked(after) if after else plan.may_vanish:
            return f"Job {job.job_id} {plan.words}."
        if time.monotonic() > deadline:
            now = after.native_state if after else "gone"
            raise SourceError(
                f"Slurm showed no effect: job {job.job_id} is {now}. {complaint}".strip()
            )
        time.sleep(0.5)


def _plan(job: Job, action: Action, argument: str, before: Seen) -> Plan:
    target = _target(job)
    update = ["scontrol", "update", f"JobId={target}"]
    simply = ["scontrol", action.value, target]
    match action:
        case Action.CANCEL:
            return Plan(["scancel", target], lambda now: now.ending, "is cancelled", True)
        case Action.KILL:
            argv = ["scancel", "--full", "--signal=KILL", target]
            return Plan(argv, lambda now: now.ending, "is killed", True)
        case Action.SIGNAL:
            name = argument.strip().upper().removeprefix("SIG")
            if not re.fullmatch(_SIGNAL, name):
                raise SourceError("give the signal's name, such as USR1")
            # Without --full, the batch script itself would not get it.
            argv = ["scancel", "--full", f"--signal={name}", target]
            return Plan(argv, lambda now: True, f"was sent SIG{name}", True)
        case Action.SUSPEND:
            return Plan(simply, lambda now: now.native_state == "SUSPENDED", "is suspended")
        case Action.RESUME:
            return Plan(simply, lambda now: now.native_state != "SUSPENDED", "is running again")
        case Action.HOLD:
            return Plan(simply, lambda now: now.priority == 0, "is held")
        case Action.RELEASE:
            return Plan(simply, lambda now: now.priority > 0, "is released", True)
        case Action.REQUEUE:
            left = ("PENDING", "REQUEUED", "COMPLETING")
            return Plan(simply, lambda now: now.native_state in left, "is requeued", True)
        case Action.MOVE_UP:
            return Plan(
                ["scontrol", "top", selector(job)],
                lambda now: now.nice <= before.nice,
                "is first among its owner's jobs of that partition, account and QOS",
            )
        case Action.MOVE_DOWN:
            nice = before.nice + NICE_STEP
            words = f"has a lower priority (nice {nice})"
            return Plan([*update, f"Nice={nice}"], lambda now: now.nice == nice, words)
        case _:
            queue = argument.strip()
            if not re.fullmatch(_QUEUE, queue, re.ASCII):
                raise SourceError("give the name of one partition")
            words = f"is in partition {queue}"
            return Plan([*update, f"Partition={queue}"], lambda now: now.queue == queue, words)


def _target(job: Job) -> str:
    """Only this record's tasks, since the array's id would take the running ones too."""
    if job.array_index is None or job.array_index.isdigit():
        return job.job_id
    ranges = values.task_ranges(job.array_index)
    if sum(len(each) for each in ranges if each.step > 1) > MAX_LISTED_TASKS:
        raise SourceError(f"Slurm cannot act on over {MAX_LISTED_TASKS} tasks that go in steps")
    parts = (
        f"{each[0]}-{each[-1]}" if each.step == 1 and len(each) > 1 else ",".join(map(str, each))
        for each in ranges
    )
    return f"{job.array_id}_[{','.join(parts)}]"


def _look(commands: Commands, job: Job) -> Seen | None:
    row = in_controller(commands, job, ("State", "PriorityLong", "Nice", "Partition"))
    if row is None:
        return None
    try:
        priority, nice = int(row["PriorityLong"]), int(row["Nice"])
    except ValueError:
        raise SourceError(f"squeue's record of job {job.job_id} is unreadable") from None
    return Seen(values.text(row["State"]), priority, nice, values.text(row["Partition"]))
