"""The closed sets that every scheduler's own words are mapped to."""

from enum import StrEnum


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUSPENDED = "suspended"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    REQUEUED = "requeued"  # an attempt that ended so that another could start
    UNKNOWN = "unknown"


ACTIVE_STATES = frozenset({State.PENDING, State.RUNNING, State.SUSPENDED})
ENDED_STATES = frozenset({State.COMPLETED, State.FAILED, State.CANCELLED, State.REQUEUED})


class Reason(StrEnum):
    """Why a pending job waits."""

    RESOURCES = "resources"
    PRIORITY = "priority"
    DEPENDENCY = "dependency"
    DEPENDENCY_NEVER = "dependency_never"
    HELD = "held"
    BEGIN_TIME = "begin_time"
    LICENCE = "licence"
    LIMIT = "limit"  # a quota on the user, project, queue or array
    RESERVATION = "reservation"
    UNAVAILABLE = "unavailable"  # the nodes or the queue it needs are down or closed
    NOT_SUBMITTED = "not_submitted"
    ERROR = "error"  # the scheduler could not start it and will not retry by itself
    OTHER = "other"


class ExitReason(StrEnum):
    """Why an attempt ended badly. A completed or plainly cancelled job has none."""

    ERROR = "error"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    NODE_FAILURE = "node_failure"
    PREEMPTED = "preempted"
    SIGNAL = "signal"
    LAUNCH_FAILURE = "launch_failure"


class Flag(StrEnum):
    IDLE = "idle"
    LONG = "long"
    DEPENDENCY = "dependency"
    DEPENDENCY_NEVER = "dependency_never"
    MEMORY_UNDER = "memory_under"
    MEMORY_OVER = "memory_over"


class NodeState(StrEnum):
    IDLE = "idle"
    MIXED = "mixed"
    ALLOCATED = "allocated"
    DRAINING = "draining"  # closed to new jobs, with some still running
    DRAINED = "drained"
    DOWN = "down"
    POWERED_DOWN = "powered_down"  # off on purpose, so not a fault
    UNKNOWN = "unknown"


class UsageSource(StrEnum):
    AGENT = "agent"
    SCHEDULER = "scheduler"
    ACCOUNTING = "accounting"


class Action(StrEnum):
    CANCEL = "cancel"
    KILL = "kill"
    SIGNAL = "signal"  # argument: the signal's name, such as USR1
    SUSPEND = "suspend"
    RESUME = "resume"
    HOLD = "hold"
    RELEASE = "release"
    REQUEUE = "requeue"
    MOVE_UP = "move_up"
    MOVE_DOWN = "move_down"
    SWITCH_QUEUE = "switch_queue"  # argument: the queue
    RUN_NOW = "run_now"  # argument: the node, where the scheduler needs one
