"""Turns a job's properties into a Job."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Raw

from jobglass.model import ENDED_STATES, ExitReason, Job, State
from jobglass.schedulers.hpcpack import states
from jobglass.schedulers.hpcpack.accounts import Accounts
from jobglass.schedulers.hpcpack.api import Properties
from jobglass.schedulers.hpcpack.times import TimeFormat
from jobglass.schedulers.hpcpack.values import Row

JOB = Properties(
    required=(
        *("Id", "Name", "Owner", "Project", "JobTemplate", "State", "Priority", "ErrorMessage"),
        *("CreateTime", "SubmitTime", "StartTime", "EndTime", "ChangeTime", "RequeueCount"),
        *("UnitType", "MinCores", "MaxCores", "MinNodes", "RequestedNodes", "IsExclusive"),
        *("RuntimeSeconds", "HasRuntime", "RunUntilCanceled"),
    ),
    optional=(
        *("PendingReason", "AllocatedNodes", "ExpandedPriority", "HoldUntil", "ParentJobIds"),
        "SoftwareLicense",
    ),
)


class Record(NamedTuple):
    job: Job
    changed: int


@dataclass(frozen=True)
class Reader:
    cluster: str
    accounts: Accounts
    times: TimeFormat

    def read(self, raw: Raw) -> Record:
        return self.record(Row.parse(raw))

    def record(self, row: Row) -> Record:
        job = self._job(row)
        changed = self.times.parse(row["ChangeTime"]) or job.end_time or job.submit_time
        return Record(job, changed)

    def _job(self, row: Row) -> Job:
        job_id, native, time = row.positive("Id"), row.required("State"), self.times.parse
        created = time(row["CreateTime"]) or time(row["SubmitTime"])
        if job_id is None or created is None:
            raise ValueError("Id or CreateTime is missing")
        state, restarts = states.state_of(native), row.positive("RequeueCount") or 0
        pending, submitted = state is State.PENDING, time(row["SubmitTime"]) or created

        # A requeued job may still show the times and nodes of its last run.
        start = None if pending else time(row["StartTime"])
        end = None
        if state in ENDED_STATES:
            end = max(time(row["EndTime"]) or time(row["ChangeTime"]) or submitted, start or 0)
        hold = time(row["HoldUntil"]) or 0
        elapsed = end - start if start and end else None
        state, exit_reason = _outcome(state, row, elapsed)
        nodes = row.hosts("AllocatedNodes") if start else None

        unit = row["UnitType"] or "Core"
        least = row.positive("MinCores") if unit == "Core" else None
        # A job grows and shrinks, so once it has ended only a fixed request says what it had.
        known = not elapsed or least == row.positive("MaxCores")
        asked_nodes = row.positive("MinNodes") if unit == "Node" else None
        parents = tuple(re.findall(r"[0-9]+", row["ParentJobIds"]))
        words = row["PendingReason"] if pending and row["PendingReason"] != "None" else ""
        return Job(
            cluster=self.cluster,
            job_id=str(job_id),
            run_id=str(job_id),
            attempt=f"{job_id}.{created}.{restarts}",
            user=self.accounts.user(row.required("Owner")),
            state=state,
            native_state=native,
            submit_time=submitted,
            name=row["Name"],
            project=row["Project"] or None,
            queue=queue_name(row["JobTemplate"]) or None,
            reason=states.wait_reason(native, words) if pending else None,
            native_reason=words or None,
            dependency=",".join(parents) or None,
            parents=parents,
            exit_reason=exit_reason,
            restarts=restarts,
            eligible_time=hold if submitted < hold <= (start or end or hold) else None,
            start_time=start,
            end_time=end,
            time_limit_seconds=row.time_limit(),
            elapsed_seconds=elapsed,
            priority=_priority(row),
            priority_class=row["Priority"] or None,
            cpus=least if known else None,
            node_count=nodes.count(",") + 1 if nodes else asked_nodes,
            requested_cpus=least,
            nodes=nodes,
            requested_nodes=row.hosts("RequestedNodes"),
            licences=",".join(row.names("SoftwareLicense")) or None,
            exclusive=row.flag("IsExclusive"),
            run_until_cancelled=row.flag("RunUntilCanceled"),
            message=row["ErrorMessage"] or None,
        )


def queue_name(template: str) -> str:
    """Filters take queues as comma lists."""
    return template.replace(",", ";")


def _priority(row: Row) -> float | None:
    if (expanded := row.number("ExpandedPriority")) is not None:
        return float(expanded)
    known = row["Priority"] in states.PRIORITY_CLASSES
    return states.PRIORITY_CLASSES.index(row["Priority"]) * 1000.0 if known else None


def _outcome(state: State, row: Row, elapsed: int | None) -> tuple[State, ExitReason | None]:
    """The scheduler cancels a job that runs out of time, which is a failure to its owner."""
    if state not in (State.FAILED, State.CANCELLED):
        return state, None
    limit, reason = row.time_limit(), states.end_reason(row["ErrorMessage"])
    if limit and elapsed and elapsed >= limit:
        reason = ExitReason.TIMEOUT
    if reason:
        return State.FAILED, reason
    return state, ExitReason.ERROR if state is State.FAILED else None
