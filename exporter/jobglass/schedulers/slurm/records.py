"""Turns sacct's rows, a job's followed by its steps', into ended jobs."""

import pwd
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from jobglass.model import ACTIVE_STATES, Job, Rejected, State
from jobglass.model.job import stand_in_attempt
from jobglass.schedulers.slurm import states, steps, values
from jobglass.schedulers.slurm.config import Config
from jobglass.schedulers.slurm.framing import Row
from jobglass.schedulers.slurm.steps import ReadTime, Step
from jobglass.schedulers.slurm.values import clip, text, word

_JOB_ID = re.compile(r"([0-9]{1,10})(?:_([0-9]{1,10})|_\[([^]]*)\]?|\+([0-9]{1,4}))?")


@dataclass
class Record:
    """One attempt's row, with the rows of its steps."""

    row: Row
    step_rows: list[Row] = field(default_factory=list)

    @property
    def unfinished_steps(self) -> bool:
        return any(row.get("End") == b"Unknown" for row in self.step_rows)


def row_id(row: Row) -> bytes:
    return row.get("JobIDRaw") or row.get("JobID", b"")


def group(rows: Iterable[Row | Rejected]) -> Iterator[Record | Rejected]:
    record, orphan = None, None
    for row in rows:
        if isinstance(row, Rejected):
            yield row
            continue
        job, is_step, _ = row_id(row).partition(b".")
        if not is_step:
            if record:
                yield record
            record = Record(row)
        elif record and row_id(record.row) == job:
            record.step_rows.append(row)
        elif job != orphan:
            orphan = job
            yield Rejected(f"sacct, job {text(job[:30])}: steps without the job's own row")
    if record:
        yield record


@dataclass(frozen=True)
class Parser:
    """Takes whichever columns there are, since a saved file has those that its maker chose."""

    cluster: str
    config: Config
    read_time: ReadTime = values.epoch

    def parse(self, record: Record) -> Job | Rejected | None:
        """None for an attempt that has not ended."""
        try:
            return self._job(record)
        except ValueError as error:
            raw = row_id(record.row)
            run_id = raw.decode() if raw.isdigit() else None
            return Rejected(f"sacct, job {text(raw[:30])}: {error}", run_id)

    def _job(self, record: Record) -> Job | None:
        row = record.row

        def get(*names: str) -> bytes:
            return next(filter(None, map(row.get, names)), b"")

        native, _, canceller = text(get("State")).partition(" by ")
        state, end_time = states.recorded_state(native), self.read_time(get("End"))
        if state in ACTIVE_STATES or (state is State.UNKNOWN and end_time is None):
            return None
        submit_time = self.read_time(get("Submit"))
        if submit_time is None or end_time is None or not native or not get("User", "UID"):
            raise ValueError("it has no submit time, end time, user or state")
        job_id, run_id, array_id, array_index, task_count = _identify(row)
        asked = values.resources(get("ReqTRES"))
        given = values.resources(get("AllocTRES")) if get("AllocTRES") else asked
        queue, other_queues = values.queues(get("Partition"))
        job = Job(
            cluster=self.cluster,
            job_id=job_id,
            run_id=run_id,
            attempt=f"{run_id}-{submit_time}"
            if run_id.isdigit()
            else stand_in_attempt(job_id, submit_time),
            user=text(get("User", "UID")),
            state=state,
            native_state=native,
            submit_time=submit_time,
            name=text(clip(get("JobName"))),
            project=word(get("Account")),
            queue=queue,
            other_queues=other_queues,
            qos=word(get("QOS")),
            array_id=array_id,
            array_index=array_index,
            task_count=task_count,
            restarts=values.count(get("Restarts")),
            eligible_time=self.read_time(get("Eligible")),
            end_time=end_time,
            time_limit_seconds=(values.count(get("TimelimitRaw")) or 0) * 60
            or values.time_limit(get("Timelimit")),
            priority=values.number(get("Priority")),
            cpus=given.cpus or values.size(get("AllocCPUS", "NCPUS", "ReqCPUS")),
            gpus=given.gpus or (0 if self.config.counts_gpus else None),
            node_count=given.node_count or values.size(get("NNodes", "AllocNodes", "ReqNodes")),
            requested_cpus=asked.cpus or values.size(get("ReqCPUS")),
            nodes=word(get("NodeList")),
            licences=word(get("Licenses")) or given.licences,
            message=f"Cancelled by {_user_name(canceller)}" if canceller else None,
            tags=word(clip(get("Comment"))),
            command=word(clip(get("SubmitLine"))),
            work_dir=word(clip(get("WorkDir"))),
            stdout_path=word(clip(get("StdOut"))),
            stderr_path=word(clip(get("StdErr"))),
        )
        job.requested_memory_bytes = asked.memory_bytes or _requested_memory(job, get("ReqMem"))
        job.memory_bytes = given.memory_bytes or job.requested_memory_bytes
        job.exit_reason, job.exit_code, job.signal = states.outcome(
            native, *values.exit_status(get("ExitCode"))
        )
        # A job that was cancelled while it waited has a start time, but never had a node.
        start_time = self.read_time(get("Start"))
        on_node = job.nodes if "NodeList" in row else start_time != end_time or not canceller
        if start_time and on_node:
            job.start_time = min(start_time, end_time)
            elapsed = values.count(get("ElapsedRaw"))
            elapsed = values.whole_seconds(get("Elapsed")) if elapsed is None else elapsed
            job.elapsed_seconds = end_time - job.start_time if elapsed is None else elapsed
            # A step that never reported, as on a failed node, would make the job look idle.
            if not record.unfinished_steps:
                job.usage = steps.add_up(job, self._steps(record), self.config)
        return job

    def _steps(self, record: Record) -> list[Step]:
        # Where only the jobs' rows were kept, each still has its total of CPU time.
        rows = record.step_rows or [record.row]
        return [steps.parse_step(row, self.config, self.read_time) for row in rows]


def _identify(row: Row) -> tuple[str, str, str | None, str | None, int]:
    """The job id, run id, array id, array index and task count."""
    match = _JOB_ID.fullmatch(text(row.get("JobID") or row_id(row)))
    if not match:
        raise ValueError("its id is unreadable")
    first, task, task_range, component = match.groups()
    if "JobIDRaw" in row:
        run_id = values.digits(row["JobIDRaw"])
    elif task:
        run_id = match[0]  # its own number is not in the file
    else:
        run_id = str(int(first) + int(component or 0))
    if tasks := task or task_range:
        job_id, index, task_count = values.array_tasks(first, tasks)
        return job_id, run_id, first, index, task_count
    return match[0], run_id, first if component else None, None, 1


def _requested_memory(job: Job, raw: bytes) -> int | None:
    """Before 21.08, ReqMem was for one node (64Gn) or one CPU (4000Mc)."""
    times = {b"n": job.node_count, b"c": job.cpus}.get(raw[-1:], 1)
    each = values.size(raw.rstrip(b"nc?"), bare=1 << 20)
    return each * times if each and times else None


@lru_cache(maxsize=1024)
def _user_name(uid: str) -> str:
    try:
        return pwd.getpwuid(int(uid)).pw_name
    except (KeyError, ValueError, OverflowError):
        return f"uid {uid}"
