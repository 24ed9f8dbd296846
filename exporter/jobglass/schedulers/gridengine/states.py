"""State letters, which combine freely, and the `failed` codes of accounting."""

from jobglass.model import State

_LETTERS = {
    "d": "being deleted",
    "E": "in error, and will not start until the error is cleared",
    "h": "on hold or waiting for another job",
    "R": "rescheduled",
    "q": "queued",
    "w": "waiting",
    "t": "being sent to its host",
    "r": "running",
    "s": "suspended on request",
    "S": "suspended with its queue",
    "T": "suspended because its queue passed a suspend threshold",
    "z": "finished",
}

DELETED = "deleted"  # while it waited, which Grid Engine keeps no word for

FAILURES = {
    1: "the execution daemon failed before the job started",
    3: "the job's spool directory could not be written",
    4: "the shepherd could not record its process id",
    7: "the start failed before the prolog",
    8: "the prolog failed",
    9: "the start failed before the parallel environment was set up",
    10: "the parallel environment failed to start",
    11: "the shepherd failed before the job started",
    12: "a failure came before the parallel environment was stopped",
    13: "the parallel environment failed to stop",
    14: "a failure came before the epilog",
    15: "the epilog failed",
    17: "ended by a signal",
    18: "the shepherd died",
    19: "the shepherd left no exit status, as when a host crashes",
    20: "the shepherd reported an error",
    21: "the host no longer knew the job",
    22: "the host no longer knew the job",
    24: "checkpointed to move to another host",
    25: "rescheduled",
    26: "an input or output file could not be opened",
    27: "the shell was not found",
    28: "the working directory could not be entered",
    30: "the job exited with 100, which puts it in the error state",
    37: "ended for passing its limit of run time, CPU time or memory",
    38: "the job's additional group could not be set",
    44: "ended for passing its limit of run time",
    45: "ended for passing its limit of CPU time",
    46: "ended for passing its limit of memory",
    52: "ended for passing its limit of memory",
    100: "ended by a signal, which is also how qdel ends a job",
}


def state_of(letters: str) -> State:
    found = set(letters)
    if not found <= _LETTERS.keys():
        return State.UNKNOWN
    if found & set("sST"):
        return State.SUSPENDED
    if found & set("rt"):
        return State.RUNNING
    return State.PENDING if found & set("qwE") else State.UNKNOWN


def ended_text(failed: int, exit_status: int) -> str:
    """Accounting has no state letters, so its two codes stand for them."""
    return f"failed {failed}" if failed else f"exit {exit_status}"


def explain(native_state: str) -> str | None:
    kind, _, code = native_state.partition(" ")
    if native_state == DELETED:
        text = "deleted before it started"
    elif kind == "exit" and code.isdecimal():
        text = f"the job's script exited with {code}"
    elif kind == "failed" and code.isdecimal():
        text = FAILURES.get(int(code), f"Grid Engine reported failure {code}")
    elif native_state and set(native_state) <= _LETTERS.keys():
        text = ", ".join(_LETTERS[letter] for letter in native_state)
    else:
        return None
    return text[0].upper() + text[1:]
