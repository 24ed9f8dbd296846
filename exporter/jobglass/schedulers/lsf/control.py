"""Job control. LSF replies before it has acted, so the job is read again to see the effect."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple

from jobglass.errors import SourceError
from jobglass.model import Action, Job
from jobglass.schedulers.lsf import ids
from jobglass.schedulers.lsf.commands import Commands, failure
from jobglass.schedulers.lsf.listing import Listing

CONFIRM_PAUSES = (0.0, 0.2, 0.5, 1.0, 2.0)
_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
_SIGNAL = r"[A-Z]{2,6}[12]?"
USER_COMMANDS = {
    "bkill": rf"(?:-r |-s {_SIGNAL} )?{ids.TARGET}",
    "bstop": ids.TARGET,
    "bresume": ids.TARGET,
    "brequeue": rf"(?:-[de] )?{ids.TARGET}",
    "btop": ids.TARGET,
    "bbot": ids.TARGET,
    # A queue named 0 could be read as the id.
    "bswitch": rf"(?!0+ ){_NAME} {ids.TARGET}",
    "brun": rf"-m {_NAME} {ids.TARGET}",
}
_ARGUMENTS = {
    Action.SIGNAL: (_SIGNAL, "give the name of a signal, such as USR1"),
    Action.SWITCH_QUEUE: (rf"(?!0+$){_NAME}", "give the name of a queue"),
    Action.RUN_NOW: (_NAME, "LSF needs the host to run it on: choose one"),
}
_WAITING = ("PEND", "PSUSP")
_STARTED = ("RUN", "USUSP", "SSUSP")
_UNFINISHED = (*_WAITING, *_STARTED, "WAIT", "PROV", "UNKWN")
_STATES = {
    Action.CANCEL: _UNFINISHED,
    Action.KILL: (*_UNFINISHED, "ZOMBI"),
    Action.SIGNAL: _STARTED,
    Action.SUSPEND: ("RUN", "SSUSP"),
    Action.RESUME: ("USUSP",),
    Action.HOLD: ("PEND",),
    Action.RELEASE: ("PSUSP",),
    Action.REQUEUE: (*_STARTED, "DONE", "EXIT"),
    Action.MOVE_UP: ("PEND",),
    Action.MOVE_DOWN: ("PEND",),
    Action.SWITCH_QUEUE: (*_WAITING, *_STARTED),
    Action.RUN_NOW: ("PEND",),
}


class Plan(NamedTuple):
    command: list[str]  # without the job's id
    words: str
    reached: Callable[[Job], bool] | None  # None where the job's record cannot show the effect
    accepted: str = ""  # in LSF's reply when it has taken the request on


def allowed_actions(job: Job, *, admin: bool) -> frozenset[Action]:
    fitting = frozenset(action for action, states in _STATES.items() if job.native_state in states)
    if job.ended:
        return fitting & {Action.REQUEUE}
    return fitting if admin else fitting - {Action.KILL, Action.RUN_NOW}


def control(
    commands: Commands, listing: Listing, job: Job, action: Action, argument: str, user: str
) -> str:
    if (rule := _ARGUMENTS.get(action)) and not re.fullmatch(rule[0], argument):
        raise SourceError(rule[1])
    before = listing.now(job)
    if before is None:
        raise SourceError(f"LSF no longer has job {job.job_id}")
    # One command holds a waiting job and suspends a running one, so an old state would mislead.
    if before.native_state not in _STATES[action] or before.ended != job.ended:
        raise SourceError(f"job {job.job_id} is now {before.native_state}, so nothing was done")
    plan = _plan(before, action, argument)
    program = plan.command[0]
    reply = commands.runner.run([*plan.command, ids.target(job)], user=user, check=False)
    said = " ".join(f"{reply.stdout.decode(errors='replace')} {reply.stderr}".split())[:500]
    if reply.code:
        raise failure(program, reply.code, said)
    accepted = re.search(plan.accepted, said)
    if plan.reached is None:
        if accepted:
            return f"Job {job.job_id} {plan.words}. LSF says: {said}"
    else:
        for pause in CONFIRM_PAUSES:
            time.sleep(pause)
            after = listing.now(job)
            if plan.reached(after) if after else action in (Action.CANCEL, Action.KILL):
                return f"Job {job.job_id} {plan.words}."
        # A running job gets SIGINT, SIGTERM and SIGKILL, ten seconds apart by default.
        if accepted and before.start_time and action in (Action.CANCEL, Action.REQUEUE):
            return f"Job {job.job_id} has been told to stop, and has not yet. LSF says: {said}"
    raise SourceError(f"{program} has had no effect so far: {said or 'no message'}")


def _plan(job: Job, action: Action, argument: str) -> Plan:
    def becomes(*states: str) -> Callable[[Job], bool]:
        return lambda now: now.native_state in states

    def leaves(state: str) -> Callable[[Job], bool]:
        return lambda now: now.native_state != state

    def restarts(now: Job) -> bool:
        return not now.ended and (job.ended or now.start_time != job.start_time)

    ended = {"DONE": ["-d"], "EXIT": ["-e"]}.get(job.native_state, [])
    gone = becomes(*{"EXIT", "DONE", "ZOMBI"} - {job.native_state})
    return {
        Action.CANCEL: Plan(["bkill"], "was cancelled", gone, "being terminated|in progress"),
        Action.KILL: Plan(["bkill", "-r"], "was removed by force", gone),
        Action.SIGNAL: Plan(["bkill", "-s", argument], f"was sent {argument}", None, "is being"),
        Action.SUSPEND: Plan(["bstop"], "is suspended", becomes("USUSP")),
        # It passes through SSUSP, until its host's load allows it to run.
        Action.RESUME: Plan(["bresume"], "was resumed", leaves("USUSP")),
        Action.HOLD: Plan(["bstop"], "is held", becomes("PSUSP")),
        Action.RELEASE: Plan(["bresume"], "was released", leaves("PSUSP")),
        Action.REQUEUE: Plan(["brequeue", *ended], "was requeued", restarts, "being requeued"),
        Action.MOVE_UP: Plan(["btop"], "was moved up", None, "moved to position"),
        Action.MOVE_DOWN: Plan(["bbot"], "was moved down", None, "moved to position"),
        Action.SWITCH_QUEUE: Plan(
            ["bswitch", argument], f"is now in {argument}", lambda now: now.queue == argument
        ),
        Action.RUN_NOW: Plan(
            ["brun", "-m", argument], f"started on {argument}", lambda now: bool(now.start_time)
        ),
    }[action]
