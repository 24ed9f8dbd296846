"""HPC Pack's states and priority classes, and what its messages say of a cause."""

import re

from jobglass.model import ExitReason, Reason, State

_STATES = {
    "Configuring": (State.PENDING, "Created, but not yet submitted."),
    "Submitted": (State.PENDING, "Submitted, and waiting to be checked."),
    "Validating": (State.PENDING, "Being checked against its template."),
    "ExternalValidation": (State.PENDING, "Being checked by the site's submission filter."),
    "Queued": (State.PENDING, "Waiting for resources."),
    "Dispatching": (State.RUNNING, "Being sent to its node."),
    "Running": (State.RUNNING, "Running."),
    "Finishing": (State.RUNNING, "Done, and being cleaned up."),
    "Canceling": (State.RUNNING, "Being stopped."),
    "Finished": (State.COMPLETED, "Finished."),
    "Failed": (State.FAILED, "It failed its checks, or a task failed."),
    "Canceled": (State.CANCELLED, "Stopped by a person or by the scheduler."),
    "Requeued": (State.REQUEUED, "This run was stopped, and the job queued again."),  # our word
}
ENDED = ("Finished", "Failed", "Canceled")

# ExpandedPriority runs from 0 to 4000, with a class at each thousand.
PRIORITY_CLASSES = ("Lowest", "BelowNormal", "Normal", "AboveNormal", "Highest")

_WAITS = {
    Reason.LICENCE: r"licen[cs]e",
    Reason.DEPENDENCY: r"parent|depend",
    Reason.BEGIN_TIME: r"hold|held",
    Reason.PRIORITY: r"priority",
    Reason.LIMIT: r"pool|quota",
    Reason.RESOURCES: r"resource|cores|nodes|sockets",
}
_ENDS = {
    ExitReason.TIMEOUT: r"exceed\w* (its |the )?run ?time|run ?time (limit|expired)",
    ExitReason.PREEMPTED: r"pre-?empt",
    ExitReason.NODE_FAILURE: r"unreachable",
}


def state_of(native: str) -> State:
    return _STATES[native][0] if native in _STATES else State.UNKNOWN


def explain(native: str) -> str | None:
    return _STATES[native][1] if native in _STATES else None


def wait_reason(native: str, words: str) -> Reason:
    if native == "Configuring":
        return Reason.NOT_SUBMITTED
    matches = (reason for reason, pattern in _WAITS.items() if re.search(pattern, words, re.I))
    return next(matches, Reason.OTHER)


def end_reason(message: str) -> ExitReason | None:
    return next((why for why, pattern in _ENDS.items() if re.search(pattern, message, re.I)), None)
