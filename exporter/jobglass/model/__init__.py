"""The records that every part of jobglass shares. Nothing here does I/O."""

from jobglass.model.batch import AccountingPage, Batch, Rejected
from jobglass.model.cluster import Checkout, ClusterInfo, Licence, Node, Priority, Queue, Share
from jobglass.model.job import (
    PRIVATE_FIELDS,
    Detail,
    Job,
    JobFiles,
    Request,
    Task,
    TaskCounts,
    Usage,
)
from jobglass.model.selection import NO_NAME, SORT_KEYS, JobFilter, Sort
from jobglass.model.states import (
    ACTIVE_STATES,
    ENDED_STATES,
    Action,
    ExitReason,
    Flag,
    NodeState,
    Reason,
    State,
    UsageSource,
)

__all__ = [
    "ACTIVE_STATES",
    "ENDED_STATES",
    "NO_NAME",
    "PRIVATE_FIELDS",
    "SORT_KEYS",
    "AccountingPage",
    "Action",
    "Batch",
    "Checkout",
    "ClusterInfo",
    "Detail",
    "ExitReason",
    "Flag",
    "Job",
    "JobFiles",
    "JobFilter",
    "Licence",
    "Node",
    "NodeState",
    "Priority",
    "Queue",
    "Reason",
    "Rejected",
    "Request",
    "Share",
    "Sort",
    "State",
    "Task",
    "TaskCounts",
    "Usage",
    "UsageSource",
]
