"""The simulated scheduler's own words for states, reasons and endings."""

from typing import NamedTuple

from jobglass.model import ExitReason, Reason, State
from jobglass.schedulers.simulated.timeline import Fate


class Ending(NamedTuple):
    state: State
    native: str
    reason: ExitReason | None = None
    code: int | None = None
    signal: int | None = None
    message: str | None = None


ENDINGS = {
    Fate.COMPLETED: Ending(State.COMPLETED, "COMPLETED", code=0),
    Fate.ERROR: Ending(State.FAILED, "FAILED", ExitReason.ERROR, 1),
    Fate.TIMEOUT: Ending(
        State.FAILED, "TIMEOUT", ExitReason.TIMEOUT, None, 15, "Stopped at its time limit"
    ),
    Fate.OUT_OF_MEMORY: Ending(
        State.FAILED, "OUT_OF_MEMORY", ExitReason.OUT_OF_MEMORY, None, 9, "Killed: out of memory"
    ),
    Fate.CRASH: Ending(State.FAILED, "FAILED", ExitReason.SIGNAL, None, 11, "Ended by a signal"),
    Fate.NODE_FAILURE: Ending(
        State.FAILED, "NODE_FAIL", ExitReason.NODE_FAILURE, message="Its node stopped responding"
    ),
    Fate.LAUNCH_FAILURE: Ending(
        State.FAILED,
        "LAUNCH_FAIL",
        ExitReason.LAUNCH_FAILURE,
        message="The prolog could not mount /scratch",
    ),
    Fate.PREEMPTED: Ending(
        State.FAILED, "PREEMPTED", ExitReason.PREEMPTED, None, 15, "Gave way to an urgent job"
    ),
    Fate.CANCELLED: Ending(State.CANCELLED, "CANCELLED"),
    Fate.KILLED: Ending(State.CANCELLED, "CANCELLED", signal=9),
    Fate.REQUEUED: Ending(State.REQUEUED, "REQUEUED"),
    Fate.REQUEUED_PREEMPTED: Ending(State.REQUEUED, "REQUEUED", ExitReason.PREEMPTED),
    Fate.REQUEUED_NODE_FAILURE: Ending(State.REQUEUED, "REQUEUED", ExitReason.NODE_FAILURE),
}

# The exit code of a job that fails by itself, and the last thing that it prints.
ERRORS = (
    (1, "ValueError: input/sample.dat has 4095 rows, expected 4096"),
    (1, "error: the solution diverged: the residual is nan"),
    (2, "error: cannot open input/reference.idx: No such file or directory"),
    (1, "OSError: [Errno 122] Disk quota exceeded: 'results/checkpoint.bin'"),
    (127, "job.sh: line 16: summarise: command not found"),
)

REASONS = {
    Reason.RESOURCES: "Resources",
    Reason.PRIORITY: "Priority",
    Reason.DEPENDENCY: "Dependency",
    Reason.DEPENDENCY_NEVER: "DependencyNeverMet",
    Reason.HELD: "Held",
    Reason.BEGIN_TIME: "BeginTime",
    Reason.LICENCE: "Licences",
    Reason.LIMIT: "RunningJobLimit",
    Reason.RESERVATION: "Reservation",
    Reason.UNAVAILABLE: "NodeUnavailable",
    Reason.NOT_SUBMITTED: "Configuring",
    Reason.ERROR: "CannotOpenOutput",
    Reason.OTHER: "AwaitingReview",
}

EXPLANATIONS = {
    "PENDING": "Waiting to start",
    "RUNNING": "Running on its nodes",
    "SUSPENDED": "Paused; it keeps its memory and gives up its CPUs",
    "COMPLETED": "Ended with exit code 0",
    "FAILED": "Ended with an error or by a signal",
    "TIMEOUT": "Stopped at its time limit",
    "OUT_OF_MEMORY": "Killed for using more memory than it was given",
    "NODE_FAIL": "Ended because one of its nodes failed",
    "LAUNCH_FAIL": "Could not be started on its node",
    "PREEMPTED": "Stopped to make room for a more urgent job",
    "CANCELLED": "Cancelled by its owner or an admin",
    "REQUEUED": "Put back in the queue to run again",
    "Resources": "It is next in line, and waits for a running job to end",
    "Priority": "Jobs with a higher priority go first",
    "Dependency": "It waits for another job to end",
    "DependencyNeverMet": "The job that it depends on has failed",
    "Held": "It is held until somebody releases it",
    "BeginTime": "It asked not to start before a set time",
    "Licences": "All the licences that it needs are in use",
    "RunningJobLimit": "Its user or array already runs as many jobs as are allowed",
    "Reservation": "The nodes that it needs are reserved",
    "NodeUnavailable": "It asked for a node that is out of service",
    "Configuring": "It was saved, and has not been submitted",
    "CannotOpenOutput": "Its output file cannot be opened",
    "AwaitingReview": "An operator must approve it",
}
