"""The live listing: one squeue call, of which only the changed records are parsed.

A record is laid out for speed:

    facts, joined by "|"  SEP  text SEP text …  | elapsed | priority | start | end  TOKEN newline

The token is new for each call, so no job can end a record or begin another. SEP stays the same
between calls, so that an unchanged record keeps its hash. An owner who learnt it could shift only
the text that comes after the facts, all of which is theirs to choose anyway.
"""

import sys
import time
from collections.abc import Iterable
from functools import lru_cache

from jobglass.errors import SourceError
from jobglass.model import ENDED_STATES, Batch, ExitReason, Job, Rejected, State
from jobglass.schedulers.runner import too_many
from jobglass.schedulers.slurm import framing, states, values
from jobglass.schedulers.slurm.values import epoch, text, word

_FACTS = (
    *("JobID", "ArrayJobID", "ArrayTaskID", "HetJobID", "HetJobOffset", "UserName", "State"),
    *("SubmitTime", "EligibleTime", "TimeLimit", "RestartCnt", "exit_code", "NodeList"),
)
_SIZES = ("tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "NumTasks")
_TEXTS = (
    *("Partition", "QOS", "Reason", "Account", "Dependency", "Licenses", "ReqNodes"),
    *("WorkDir", "STDOUT", "STDERR", "Command", "Comment", "Name"),
)
# A pending job's start and end are forecasts, so they drift too.
_DRIFTING = ("TimeUsed", "PriorityLong", "StartTime", "EndTime")
# Whether a job has its nodes to itself. 26.05 moved that to a field of its own.
_EXCLUSIVE = {"OverSubscribe": b"NO", "Exclusive": b"NODE"}


class Listing:
    def __init__(self, cluster: str, version: tuple[int, ...]) -> None:
        self._cluster = cluster
        self._separator = framing.new_token(3).encode()
        self._sharing_field = "Exclusive" if version >= (26, 5) else "OverSubscribe"
        self._exclusive = _EXCLUSIVE[self._sharing_field]
        self._known: dict[int, Job] = {}  # by the hash of the bytes that do not drift

    def command(self, token: str) -> list[str]:
        groups = [(*_FACTS, self._sharing_field), _SIZES, *((name,) for name in _TEXTS)]
        groups[-1] += _DRIFTING
        layout = f":{self._separator.decode()},".join(":|,".join(group) for group in groups)
        return ["squeue", "-a", "-h", "-t", "all", "-O", f"{layout}:{token}"]

    def read(self, chunks: Iterable[bytes], token: str, limit: int = sys.maxsize) -> Batch[Job]:
        fresh: dict[int, Job] = {}
        rejected: list[Rejected] = []
        new: list[int] = []
        count = 0
        try:
            for records in framing.split(chunks, token.encode() + b"\n", "squeue"):
                if (count := count + len(records)) > limit:
                    raise too_many("squeue", limit)
                self._take(records, fresh, new, rejected)
        except SourceError:
            # Only what was known goes back, or every failure could add to it.
            for key in new:
                fresh.pop(key, None)
            self._known |= fresh
            raise
        self._known = fresh
        return Batch(list(fresh.values()), rejected)

    def _take(
        self, records: list[bytes], fresh: dict[int, Job], new: list[int], rejected: list[Rejected]
    ) -> None:
        # Jobs move from one table to the other, so that the two are never both full.
        known, whole_seconds = self._known.pop, values.whole_seconds
        pending, running, highest = State.PENDING, State.RUNNING, values.MAX_PRIORITY
        for record in records:
            try:
                stable, elapsed, priority, start, end = record.rsplit(b"|", 4)
                key = hash(stable)
                job = known(key, None)
                if job is None:
                    job = self._parse(stable, elapsed, start, end)
                    new.append(key)
                if job.state is pending:
                    job.expected_start = None if start == b"N/A" else epoch(start)
                elif job.state is running:
                    job.elapsed_seconds = whole_seconds(elapsed)
                job.priority = value if 0.0 <= (value := float(priority)) < highest else None
            except ValueError as error:
                rejected.append(_reject(record, error))
            else:
                fresh[key] = job

    def _parse(self, stable: bytes, elapsed: bytes, start: bytes, end: bytes) -> Job:
        groups = stable.split(self._separator, len(_TEXTS) + 1)
        if len(stable) > values.MAX_TEXT_BYTES:
            groups[2:] = map(values.clip, groups[2:])
        (facts, sizes, partition, qos, why, account, dependency, licences, wanted_nodes,
         work_dir, stdout, stderr, command, comment, name) = groups  # fmt: skip
        (number, array, task, het, offset, user, native, submit,
         eligible, limit, restarts, status, nodes, sharing) = facts.split(b"|")  # fmt: skip

        run_id = values.digits(number if number.isdigit() else framing.last_line(number))
        submit_time = epoch(submit)
        if submit_time is None or not user or not native:
            raise ValueError("it has no submit time, user or state")
        native_state, state = _state(native)
        cpus, memory_bytes, gpus, node_count = _sizes(sizes)
        queue, other_queues = values.queues(partition)
        job = Job(
            cluster=self._cluster,
            job_id=run_id,
            run_id=run_id,
            attempt=f"{run_id}-{submit_time}",
            user=text(user),
            state=state,
            native_state=native_state,
            submit_time=submit_time,
            name=text(name),
            project=word(account),
            queue=queue,
            other_queues=other_queues,
            qos=word(qos),
        )
        # msgspec finds each keyword by a search through the fields, so the rest are assigned.
        job.cpus, job.memory_bytes = cpus, memory_bytes
        job.gpus, job.node_count = gpus, node_count
        job.eligible_time = submit_time if eligible == submit else epoch(eligible)
        job.time_limit_seconds = values.time_limit(limit)
        job.restarts = 0 if restarts == b"0" else values.count(restarts)
        job.exclusive = sharing == self._exclusive
        job.native_reason = word(why)
        job.licences, job.requested_nodes = word(licences), word(wanted_nodes)
        job.tags, job.command, job.work_dir = word(comment), word(command), word(work_dir)
        # Before 24.05 the default is spelt out, which would cost each job a string of its own.
        log_id = number if task == b"N/A" else b"%s_%s" % (array, task)
        if stdout != b"%s/slurm-%s.out" % (work_dir, log_id):
            job.stdout_path = word(stdout)
        if stderr != stdout:
            job.stderr_path = word(stderr)

        if task != b"N/A":
            job.array_id = _shared_id(array)
            job.job_id, job.array_index, job.task_count = values.array_tasks(
                job.array_id, text(task)
            )
        elif het != b"N/A":
            job.array_id = _shared_id(het)
            job.job_id = f"{job.array_id}+{values.digits(offset)}"
        if after := word(dependency):
            job.dependency, job.parents = after, values.parents(after)

        if state is State.PENDING:
            job.reason = states.pending_reason(native_state, job.native_reason)
            job.requested_cpus, job.requested_memory_bytes = cpus, memory_bytes
            return job
        job.nodes = word(nodes)
        if native_state == "COMPLETING" and job.restarts and _lost_its_times(elapsed, start, end):
            job.state, job.native_state = State.REQUEUED, "REQUEUED"
            job.end_time, job.restarts = epoch(start) or int(time.time()), job.restarts - 1
            return job
        # A job that was cancelled while it waited has a start time, but never had a node.
        if job.nodes or native_state == "COMPLETING":
            job.start_time, job.elapsed_seconds = epoch(start), values.whole_seconds(elapsed)
        if state in ENDED_STATES:
            _set_end(job, end, status)
        return job


def _lost_its_times(elapsed: bytes, start: bytes, end: bytes) -> bool:
    """While a requeued run is cleaned up, its times are already those of a job that waits."""
    return elapsed == b"0:00" and (start != end or start == b"N/A")


def _set_end(job: Job, end: bytes, status: bytes) -> None:
    end_time = epoch(end)
    if end_time is None:
        raise ValueError("it has ended, with no end time")
    job.end_time = max(end_time, job.start_time or 0)
    job.exit_reason, job.exit_code, job.signal = states.outcome(
        job.native_state, *values.exit_status(status)
    )
    if job.state is State.FAILED and job.native_reason == "JobLaunchFailure" and not job.signal:
        job.exit_reason = ExitReason.LAUNCH_FAILURE


_shared_id = lru_cache(maxsize=1024)(values.digits)


@lru_cache(maxsize=64)
def _state(native: bytes) -> tuple[str, State]:
    return text(native), states.live_state(text(native))


@lru_cache(maxsize=4096)
def _sizes(group: bytes) -> tuple[int | None, int | None, int, int | None]:
    tres, per_node, per_job, per_task, tasks = group.split(b"|")
    total = values.resources(tres)
    gpus = (
        total.gpus  # absent at a site that does not account GPUs
        or values.gpus_in(per_job)
        or values.gpus_in(per_node) * (total.node_count or 1)
        or values.gpus_in(per_task) * (values.count(tasks) or 1)
    )
    return total.cpus, total.memory_bytes, gpus, total.node_count


def _reject(record: bytes, error: Exception) -> Rejected:
    number = framing.last_line(record.partition(b"|")[0])
    run_id = number.decode() if number.isdigit() and len(number) <= 10 else None
    return Rejected(f"squeue, job {run_id or 'with no legible id'}: {error!s:.100}", run_id)
