"""LSF's states, pending reasons and exit reasons, in the model's terms and in plain words."""

import re
from functools import lru_cache
from typing import NamedTuple

from jobglass.model import ExitReason, Reason, State
from jobglass.schedulers.lsf.requirements import is_licence

STATES = {
    "PEND": (State.PENDING, "Waiting in its queue."),
    "PSUSP": (State.PENDING, "Held while waiting; bresume releases it."),
    "WAIT": (State.PENDING, "Sent to a host in a chunk of jobs, and waiting for its turn there."),
    "PROV": (State.PENDING, "Sent to a host that is still waking from power saving."),
    "RUN": (State.RUNNING, "Running."),
    "USUSP": (State.SUSPENDED, "Suspended by its owner or an administrator."),
    "SSUSP": (State.SUSPENDED, "Suspended by LSF: for load, a closed run window or another job."),
    "DONE": (State.COMPLETED, "Ended with exit code 0."),
    "EXIT": (State.FAILED, "Ended with an error, or was killed."),
    "UNKWN": (State.UNKNOWN, "The manager has lost contact with the job's host."),
    "ZOMBI": (State.UNKNOWN, "Killed or requeued while its host was out of reach."),
}

_Cause = State | ExitReason | None  # None: the exit status decides

# In the order of their numbers in lsb.acct. Each name begins with TERM_.
_ENDINGS: dict[str, tuple[_Cause, str]] = {
    "UNKNOWN": (None, "LSF gave no reason for its end."),
    "PREEMPT": (ExitReason.PREEMPTED, "Killed to make room for another job."),
    "WINDOW": (ExitReason.TIMEOUT, "Killed when its queue's run window closed."),
    "LOAD": (ExitReason.PREEMPTED, "Killed when its host's load passed a threshold."),
    "OTHER": (State.CANCELLED, "Taken out of its chunk when it was switched to another queue."),
    "RUNLIMIT": (ExitReason.TIMEOUT, "Killed at its run time limit (-W)."),
    "DEADLINE": (ExitReason.TIMEOUT, "Killed at its deadline (-t)."),
    "PROCESSLIMIT": (ExitReason.ERROR, "Killed at its limit on processes (-p)."),
    "FORCE_OWNER": (State.CANCELLED, "Killed by its owner, with no time to clean up."),
    "FORCE_ADMIN": (State.CANCELLED, "Killed by an administrator, with no time to clean up."),
    "REQUEUE_OWNER": (State.REQUEUED, "Requeued by its owner."),
    "REQUEUE_ADMIN": (State.REQUEUED, "Requeued by an administrator."),
    "CPULIMIT": (ExitReason.TIMEOUT, "Killed at its CPU time limit (-c)."),
    "CHKPNT": (State.CANCELLED, "Killed after a checkpoint."),
    "OWNER": (State.CANCELLED, "Killed by its owner."),
    "ADMIN": (State.CANCELLED, "Killed by an administrator."),
    "MEMLIMIT": (ExitReason.OUT_OF_MEMORY, "Killed at its memory limit (-M)."),
    "EXTERNAL_SIGNAL": (ExitReason.SIGNAL, "Killed by a signal from outside LSF."),
    "RMS": (ExitReason.NODE_FAILURE, "Ended by an error of the RMS system."),
    "ZOMBIE": (ExitReason.NODE_FAILURE, "Ended while its host was out of reach."),
    "SWAP": (ExitReason.OUT_OF_MEMORY, "Killed at its swap limit (-v)."),
    "THREADLIMIT": (ExitReason.ERROR, "Killed at its limit on threads (-T)."),
    "SLURM": (ExitReason.NODE_FAILURE, "Ended by a node failure under Slurm."),
    "BUCKET_KILL": (State.CANCELLED, "Killed with many others, by bkill -b."),
    "CTRL_PID": (ExitReason.ERROR, "Ended when its controlling process died."),
    "CWD_NOTEXIST": (ExitReason.LAUNCH_FAILURE, "Its working directory is not on its host."),
    "REMOVE_HUNG_JOB": (ExitReason.NODE_FAILURE, "Removed by LSF because it hung."),
    "ORPHAN_SYSTEM": (State.CANCELLED, "Removed because its dependency could never be met."),
    "PRE_EXEC_FAIL": (ExitReason.LAUNCH_FAILURE, "Its pre-execution command failed too often."),
    "DATA": (ExitReason.LAUNCH_FAILURE, "Its data could not be staged."),
    "MC_RECALL": (State.REQUEUED, "Recalled by the cluster that had forwarded it."),
    "RC_RECLAIM": (ExitReason.PREEMPTED, "Its cloud host was taken back."),
    "CSM_ALLOC": (ExitReason.LAUNCH_FAILURE, "Cluster Systems Manager could not allocate it."),
    "KUBE": (ExitReason.ERROR, "Ended by Kubernetes."),
    "RC": (ExitReason.PREEMPTED, "Its cloud host was taken back."),
}
_BY_NUMBER = dict(enumerate(f"TERM_{name}" for name in _ENDINGS))

# Sites can reword these, so each pattern is loose. The first match wins.
_WAITS = tuple(
    (re.compile(pattern, re.IGNORECASE), reason, words)
    for pattern, reason, words in (
        (
            r"invalid or never satisfied",
            Reason.DEPENDENCY_NEVER,
            "Its dependency can no longer be met. bmod -wn removes it; bkill removes the job.",
        ),
        (r"dependency condition", Reason.DEPENDENCY, "It waits for the jobs named with -w."),
        (
            r"(suspended|stopped) by .*(admin|root)",
            Reason.HELD,
            "An administrator held it, so ask one to release it.",
        ),
        (r"(suspended|stopped) by .*user", Reason.HELD, "Its owner held it; bresume releases it."),
        (
            r"specified start time|begin time",
            Reason.BEGIN_TIME,
            "It waits for the time given with -b; bmod -bn removes that.",
        ),
        (
            r"running element limit",
            Reason.LIMIT,
            "Its array runs as many elements as the % in its name allows.",
        ),
        (r"licen[sc]e", Reason.LICENCE, "A licence that it needs is in use."),
        (r"advance reservation", Reason.RESERVATION, "It waits on an advance reservation."),
        # With nobody named, the limit is the host's own number of slots: the host is full.
        (r"^job slot limit reached", Reason.RESOURCES, "The hosts that suit it are full."),
        (
            r"limit.*reached|reached.*limit|per-user job slots|user.* not enough job slots",
            Reason.LIMIT,
            "A limit on its user, group, project or queue is reached; blimits shows them.",
        ),
        (
            r"inactivated|closed|locked|unavailable|unreachable|unable to reach|run window",
            Reason.UNAVAILABLE,
            "The queue or the hosts that it needs are closed or out of reach.",
        ),
        (
            r"pre-exec|^unable to|^failed",
            Reason.OTHER,
            "LSF could not start it, and will try again.",
        ),
        (
            r"waiting for (re-?)?scheduling",
            Reason.OTHER,
            "The scheduler has not looked at it yet.",
        ),
        (r"priority|fair ?share", Reason.PRIORITY, "Other jobs go first."),
        (
            r"not enough|requirement|threshold|exclusive|reserved|cannot be met",
            Reason.RESOURCES,
            "No host has what it asks for free now; bjobs -p3 counts the hosts by cause.",
        ),
    )
)


class Outcome(NamedTuple):
    state: State
    exit_reason: ExitReason | None = None
    exit_code: int | None = None
    signal: int | None = None
    term: str | None = None  # TERM_RUNLIMIT


def term_name(number: int) -> str | None:
    return _BY_NUMBER.get(number, f"TERM_{number}") if number > 0 else None


def exited(term: str | None, code: int | None, signal: int | None, *, started: bool) -> Outcome:
    """The outcome of a job in the state EXIT."""
    cause = _ENDINGS.get((term or "").removeprefix("TERM_"), (None, ""))[0]
    if cause is ExitReason.SIGNAL and not signal and code and 128 < code <= 192:
        signal = code - 128
    if cause is None:
        cause = ExitReason.SIGNAL if signal else ExitReason.ERROR
        if not (started or code or signal):
            cause = State.CANCELLED
    # LSF logs 0 for a job that never ran or that it removed, which is no sign of success.
    if isinstance(cause, State):
        return Outcome(cause, None, code or None, signal, term)
    return Outcome(State.FAILED, cause, code or None, signal, term)


@lru_cache(maxsize=4096)
def waiting(state: str, text: str) -> tuple[Reason, str | None]:
    """The class of a pending reason, and its text without the count of hosts, which drifts."""
    text = " ".join(re.sub(r":\s*[0-9]+ hosts?\b", "", text).split()).strip("; -")
    if state == "PSUSP":
        return Reason.HELD, text or None
    return _wait(text)[0], text or None


def _wait(text: str) -> tuple[Reason, str | None]:
    resource = re.search(r"reserving resource \((\w+)\)", text)
    if resource and is_licence(resource[1]):
        return Reason.LICENCE, f"Too little of {resource[1]} is free; bhosts -s shows how much."
    found = ((reason, words) for pattern, reason, words in _WAITS if pattern.search(text))
    return next(found, (Reason.OTHER, None))


def explain(native: str) -> str | None:
    if known := STATES.get(native):
        return known[1]
    if native.startswith("TERM_"):
        return _ENDINGS.get(native.removeprefix("TERM_"), (None, None))[1]
    return _wait(native)[1]
