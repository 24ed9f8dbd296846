"""YARN's states, and what its diagnostics say of a cause."""

import re

from jobglass.model import ExitReason, Reason, State

WAITING = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED")
ACTIVE = (*WAITING, "RUNNING")
ENDED = ("FINISHED", "FAILED", "KILLED")

WORDS = {
    "NEW": "Created, but not yet submitted.",
    "NEW_SAVING": "Being saved by the ResourceManager.",
    "SUBMITTED": "Submitted, and waiting for its queue to accept it.",
    "ACCEPTED": "Accepted by its queue, and waiting for its ApplicationMaster to start.",
    "RUNNING": "Its ApplicationMaster is running.",
    "FINISHED": "Its ApplicationMaster ended in order, and reported success or failure itself.",
    "FAILED": "Its ApplicationMaster failed on every attempt.",
    "KILLED": "Killed by a person, or at the end of its lifetime.",
}
_OUTCOMES = {"SUCCEEDED": State.COMPLETED, "FAILED": State.FAILED, "KILLED": State.CANCELLED}
_WAITS = (
    (Reason.LIMIT, re.compile(r"(Queue's|User's) AM resource limit exceeded")),
    (Reason.UNAVAILABLE, re.compile(r"cluster resource is empty")),
)
# ContainerExitStatus, and the code of a container whose files could not be fetched.
EXITS = {
    -100: ExitReason.NODE_FAILURE,
    -101: ExitReason.NODE_FAILURE,
    -102: ExitReason.PREEMPTED,
    -103: ExitReason.OUT_OF_MEMORY,
    -104: ExitReason.OUT_OF_MEMORY,
    -108: ExitReason.PREEMPTED,
    -1000: ExitReason.LAUNCH_FAILURE,
}
_EXIT_CODE = re.compile(r"exited with +exitCode: (-?[0-9]{1,10})")
_OUT_OF_MEMORY = re.compile(r"beyond (the )?'?(physical|virtual)'? memory limit", re.IGNORECASE)


def state_of(native: str, final_status: str) -> State:
    if native in ACTIVE:
        return State.RUNNING if native == "RUNNING" else State.PENDING
    return _OUTCOMES.get(final_status if native == "FINISHED" else native, State.UNKNOWN)


def wait_reason(native: str, diagnostics: str) -> tuple[Reason, str | None]:
    """With YARN's own words, if they are ones that anybody may see."""
    for reason, pattern in _WAITS:
        if found := pattern.search(diagnostics):
            return reason, found[0]
    if native == "NEW":
        return Reason.NOT_SUBMITTED, None
    return Reason.RESOURCES if native == "ACCEPTED" else Reason.OTHER, None


def outcome(state: State, diagnostics: str) -> tuple[State, ExitReason | None, int | None]:
    """The state, the reason and the ApplicationMaster's own exit code."""
    if state is State.CANCELLED and re.search(r"exceed\w+ (its|the) lifetime", diagnostics):
        return State.FAILED, ExitReason.TIMEOUT, None
    if state is not State.FAILED:
        return state, None, None
    code = int(found[1]) if (found := _EXIT_CODE.search(diagnostics)) else 0
    otherwise = ExitReason.OUT_OF_MEMORY if _OUT_OF_MEMORY.search(diagnostics) else ExitReason.ERROR
    return state, EXITS.get(code, otherwise), code if code > 0 else None
