"""The properties of a job or a task that have no field of their own."""

import re

from jobglass.model import Detail
from jobglass.schedulers.hpcpack.records import JOB
from jobglass.schedulers.hpcpack.tasks import TASK
from jobglass.schedulers.hpcpack.values import Row

_SCHEDULING = re.compile(
    r"(Min|Max)[A-Z]\w+|UnitType|NodeGroups?(Op)?|Pool|ExcludedNodes|Can(Grow|Shrink)|Preemptable"
    r"|AutoCalculate\w+|OrderBy|SingleNode|HoldUntil|ExpandedPriority|PendingReason|ChildJobIds"
    r"|TargetResourceCount|PlannedCoreCount|EstimatedProcessMemory|RequestedNodeGroup"
)
_HARMLESS = re.compile(
    r"\w+(Time|Count|Limit|ExitCodes|Value)|PreviousState|Progress|Type|ClientSource|IsRerunnable"
    r"|Fail\w+|NotifyOn\w+"
)
_NEVER_SHOWN = re.compile(r"Password|Output$|UserBlob", re.IGNORECASE)
_JOB_FIELDS = {*JOB.required, "AllocatedNodes", "ParentJobIds"}


def job_details(row: Row) -> list[Detail]:
    return [
        Detail("scheduling" if _SCHEDULING.fullmatch(name) else "general", name, value, _own(name))
        for name, value in row.items()
        if (name not in _JOB_FIELDS or _SCHEDULING.fullmatch(name))
        and not _NEVER_SHOWN.search(name)
    ]


def task_details(row: Row) -> list[Detail]:
    return [
        Detail("configuration", name, value, _own(name))
        for name, value in row.items()
        if name not in TASK.required and not _NEVER_SHOWN.search(name)
    ]


def environment(row: Row) -> list[Detail]:
    return [Detail("environment", name, value) for name, value in sorted(row.items())]


def _own(name: str) -> bool:
    """Whether it is for those alone who may read the job's files."""
    return not (_SCHEDULING.fullmatch(name) or _HARMLESS.fullmatch(name))
