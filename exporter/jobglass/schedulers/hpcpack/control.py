"""Job control. The server's account logs in, and HPC Pack judges the request as the user's."""

import re
from collections.abc import Callable

from jobglass.errors import NotOffered, SourceError
from jobglass.model import Action, Job, State
from jobglass.schedulers.confirm import confirm
from jobglass.schedulers.hpcpack.api import TITLE
from jobglass.schedulers.hpcpack.states import PRIORITY_CLASSES
from jobglass.schedulers.http import Client

ACTIONS = frozenset({Action.CANCEL, Action.KILL, Action.REQUEUE, Action.MOVE_UP, Action.MOVE_DOWN})
_CANCELLABLE = ("Configuring", "Submitted", "Validating", "ExternalValidation", "Queued", "Running")
_STEPS = {Action.MOVE_UP: 1, Action.MOVE_DOWN: -1}


def allowed_actions(job: Job, *, admin: bool) -> frozenset[Action]:
    actions = set()
    if job.native_state in _CANCELLABLE:
        actions.add(Action.CANCEL)
    if job.native_state in ("Running", "Canceling") and admin:
        actions.add(Action.KILL)
    if job.native_state in ("Failed", "Canceled"):
        actions.add(Action.REQUEUE)
    if job.state is State.PENDING:
        actions.update(action for action in _STEPS if _next_class(job, action))
    return frozenset(actions)


def _next_class(job: Job, action: Action) -> str | None:
    if job.priority_class not in PRIORITY_CLASSES:
        return None
    index = PRIORITY_CLASSES.index(job.priority_class) + _STEPS[action]
    return PRIORITY_CLASSES[index] if 0 <= index < len(PRIORITY_CLASSES) else None


def control(client: Client, read: Callable[[], Job], job: Job, action: Action, account: str) -> str:
    if action not in ACTIONS:
        raise NotOffered(f"{action.replace('_', ' ').capitalize()}: not offered by {TITLE}")
    if not re.fullmatch(r"[!-~][ -~]{0,255}", account):
        raise SourceError("That account's name cannot be sent in a request's header.")
    now = read()
    if now.attempt != job.attempt or action not in allowed_actions(now, admin=True):
        raise SourceError(f"Job {job.job_id} has changed, and is now {now.native_state}.")
    path, headers = f"/jobs/{job.job_id}", {"x-ms-as-user": account}

    if action in _STEPS:
        wanted = _next_class(now, action)
        client.send("PUT", path, [{"Name": "Priority", "Value": wanted}], headers=headers)
        confirm(read, lambda after: after.priority_class == wanted, TITLE)
        return f"Job {job.job_id} now has the priority {wanted}."
    if action is Action.REQUEUE:
        client.send("POST", f"{path}/requeue", headers=headers)
        after = confirm(read, lambda after: after.attempt != now.attempt or not after.ended, TITLE)
    else:
        query = {"forced": "true" if action is Action.KILL else "false"}
        client.send("POST", f"{path}/cancel", f"Cancelled by {account} in jobglass", query, headers)
        after = confirm(read, lambda after: after.ended or after.native_state == "Canceling", TITLE)
    return f"Job {job.job_id} is now {after.native_state}."
