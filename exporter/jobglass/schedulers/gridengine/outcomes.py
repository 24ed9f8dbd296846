"""Turns an accounting record into an ended attempt."""

import re
from functools import lru_cache

from jobglass.model import ExitReason, Job, State, Usage, UsageSource
from jobglass.model.hosts import join_hosts
from jobglass.schedulers.gridengine import ids, states, values
from jobglass.schedulers.gridengine.records import Record
from jobglass.schedulers.gridengine.resources import Amounts, Complexes, amounts

RESCHEDULED = frozenset({24, 25})
APPLICATION_ERROR = 30
# After these the job is still in the queue, to be tried again or in the error state.
_NOT_STARTED = frozenset({*range(1, 12), *range(26, 30), *range(31, 37), 38})
_HOST_FAILED = frozenset({18, 19, 20, 21, 22})
_SIGNALLED = frozenset({17, 100})
_OVER_A_LIMIT = 37
_LIMITS = {
    44: ExitReason.TIMEOUT,
    45: ExitReason.TIMEOUT,
    46: ExitReason.OUT_OF_MEMORY,
    52: ExitReason.OUT_OF_MEMORY,
}
_SIGKILL, _SIGXCPU = 9, 24
_NEAR_MEMORY_LIMIT = 0.95  # the peak is sampled, and so falls short of the limit that was hit


def run_of(record: Record) -> str:
    return ids.run_id(record.number, str(record.task) if record.task else None)


@lru_cache(maxsize=4096)
def _requests(category: str) -> dict[str, str]:
    hard = " ".join(re.findall(r"(?:^| )-l (\S+)", category.partition("-soft")[0]))
    return dict(re.findall(r"([^\s,=]+)=([^\s,]*)", hard))


def to_job(record: Record, hosts: list[str], cluster: str, complexes: Complexes) -> Job:
    """Takes a record with a submission time, and with the usage of its parallel tasks added."""
    assert record.submit_time is not None
    run, task = run_of(record), str(record.task) if record.task else None
    hosts = [host for host in dict.fromkeys(hosts) if host not in ("", "UNKNOWN")]
    queue = None if record.queue in ("", "UNKNOWN") else record.queue
    request = amounts(_requests(record.category), record.slots, len(hosts) or 1, complexes)
    start = None if record.failed in _NOT_STARTED else record.start_time
    # A start that failed has no times, and the submission is all that is known.
    end = max(record.end_time or record.submit_time, start or 0)
    elapsed = end - start if start and record.end_time else None
    ran = elapsed is not None
    killed = record.failed and 128 < record.exit_status < 193
    signal = record.exit_status - 128 if killed else None
    state, exit_reason = _outcome(record, signal, elapsed or 0, request)
    attempt = ids.attempt(run, record.submit_time)
    if record.failed in _NOT_STARTED or record.failed == APPLICATION_ERROR:
        mark = f"{record.failed}.{record.start_time or record.host}"
        attempt = ids.side_attempt(run, record.submit_time, mark)
    native_state = states.ended_text(record.failed, record.exit_status)
    return Job(
        cluster=cluster,
        job_id=ids.job_id(record.number, task),
        run_id=run,
        attempt=attempt,
        user=record.user,
        state=state,
        native_state=native_state,
        submit_time=record.submit_time,
        name=record.name,
        project=record.project,
        department=record.department,
        queue=queue,
        array_id=str(record.number) if task else None,
        array_index=task,
        exit_reason=exit_reason,
        exit_code=record.exit_status
        if ran and abs(record.exit_status) < values.MAX_COUNT
        else None,
        signal=signal,
        start_time=start,
        end_time=end,
        time_limit_seconds=request.time_limit_seconds,
        elapsed_seconds=elapsed,
        cpus=record.slots or None,
        memory_bytes=request.memory_bytes,
        gpus=request.gpus,
        node_count=len(hosts) or None,
        requested_cpus=record.slots or None,
        requested_memory_bytes=request.memory_bytes,
        nodes=join_hosts(hosts),
        queue_instance=f"{queue}@{record.host}" if queue and hosts else None,
        parallel_environment=record.parallel_environment,
        licences=request.licence_text,
        exclusive=request.exclusive,
        message=states.explain(native_state) if record.failed and state is State.FAILED else None,
        command=record.command,
        work_dir=record.work_dir,
        usage=_usage(record) if ran else None,
    )


def _outcome(
    record: Record, signal: int | None, elapsed: int, request: Amounts
) -> tuple[State, ExitReason | None]:
    failed = record.failed
    if failed in RESCHEDULED:
        return State.REQUEUED, None
    if record.deleted:
        return State.CANCELLED, None
    if not failed and not record.exit_status:
        return State.COMPLETED, None
    if failed in _NOT_STARTED:
        return State.FAILED, ExitReason.LAUNCH_FAILURE
    if failed in _HOST_FAILED:
        return State.FAILED, ExitReason.NODE_FAILURE
    if failed in _LIMITS:
        return State.FAILED, _LIMITS[failed]
    if failed not in _SIGNALLED and failed != _OVER_A_LIMIT:
        return State.FAILED, ExitReason.ERROR
    # The codes do not say which limit it was, nor always that it was one.
    if request.time_limit_seconds and elapsed >= request.time_limit_seconds:
        return State.FAILED, ExitReason.TIMEOUT
    enforced = failed == _OVER_A_LIMIT or signal in (_SIGKILL, _SIGXCPU)
    peak = record.resident_bytes or record.virtual_bytes
    if enforced and request.memory_bytes and peak >= _NEAR_MEMORY_LIMIT * request.memory_bytes:
        return State.FAILED, ExitReason.OUT_OF_MEMORY
    if failed == _OVER_A_LIMIT or signal == _SIGXCPU:
        return State.FAILED, ExitReason.TIMEOUT
    if signal == _SIGKILL and record.deleted is None:
        return State.CANCELLED, None
    return State.FAILED, ExitReason.SIGNAL


def _usage(record: Record) -> Usage:
    peak = record.resident_bytes or record.virtual_bytes or None
    return Usage(
        cpu_seconds=record.cpu_seconds,
        cpu_source=UsageSource.ACCOUNTING,
        peak_memory_bytes=peak,
        memory_is_upper_bound=bool(peak) and not record.resident_bytes,
        memory_source=UsageSource.ACCOUNTING if peak else None,
    )
