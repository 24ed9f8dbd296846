"""One record of `bjobs -json` as a job."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from sys import intern
from typing import Any, TypeVar

from jobglass.model import Job, State, Usage, UsageSource
from jobglass.model.hosts import join_hosts
from jobglass.schedulers.lsf import ids, states, values
from jobglass.schedulers.lsf.requirements import reserved
from jobglass.settings import ClusterSettings

T = TypeVar("T")

# Asked for beside bjobs.CORE, and done without where a fix pack lacks them.
OPTIONAL = (
    *("user_group", "application", "job_priority", "pend_reason", "exit_reason"),
    *("estimated_start_time", "effective_resreq", "combined_resreq"),
)
SLOTS_AND_GPUS = ("nalloc_slot", "nreq_slot", "gpu_alloc")
MINOR = ("service_class", "charged_saap", "exclusive", "ask_hosts", "specified_start_time")
MEASURED = ("RUN_TIME", "CPU_USED", "MEM", "MAX_MEM")  # all that `measure` reads
_UNFAMILIAR = (State.UNKNOWN, "")


def _figure(parse: Callable[..., T], *args: Any, **options: Any) -> T | None:
    """One in an unfamiliar spelling is unknown, and the job is still listed."""
    try:
        return parse(*args, **options)
    except ValueError:
        return None


def to_job(fields: Mapping[str, str], settings: ClusterSettings, now: float) -> Job:
    """Raises ValueError."""
    row = defaultdict(str, fields)

    def word(name: str) -> str | None:
        found = values.text(row[name])
        return found and intern(found)  # the elements of an array repeat nearly everything

    # With LSB_BJOBS_DISPLAY_ENH the id holds the index too.
    bare, _, inner = row["JOBID"].removesuffix("]").partition("[")
    number, index = values.count(bare), values.count(row["JOBINDEX"]) or values.count(inner)
    job_id = ids.job_id(number, index)
    user, native, submit = word("USER"), word("STAT"), values.moment(row["SUBMIT_TIME"], now)
    if not (user and native and submit):
        raise ValueError("it has no user, state or submit time")
    state = states.STATES.get(native, _UNFAMILIAR)[0]
    pending = state is State.PENDING
    start = None if pending else values.moment(row["START_TIME"], now)
    hosts = values.slots_by_host(row["EXEC_HOST"].split(":")) if start else {}
    asked = _figure(values.count, row["MIN_REQ_PROC"])
    tasks = (start and _figure(values.count, row["SLOTS"])) or sum(hosts.values()) or asked
    requirement = (start and word("EFFECTIVE_RESREQ")) or word("COMBINED_RESREQ") or ""
    wanted = reserved(requirement, tasks, len(hosts) or None, settings)
    name, limit = row["JOB_NAME"], _figure(values.seconds, row["RUNTIMELIMIT"], bare=60)
    begin = _figure(values.moment, row["SPECIFIED_START_TIME"], submit, ahead=True)
    job = Job(
        cluster=settings.name,
        job_id=job_id,
        run_id=job_id,
        attempt=ids.attempt(job_id, submit, start),
        user=user,
        state=state,
        native_state=native,
        submit_time=submit,
        name=intern(name.removesuffix(f"[{index}]") if index else name),
        project=word("PROJ_NAME"),
        department=word("USER_GROUP"),
        queue=word("QUEUE"),
        qos=word("SERVICE_CLASS"),
        application=word("APPLICATION"),
        array_id=intern(str(number)) if index else None,
        array_index=str(index) if index else None,
        dependency=word("DEPENDENCY"),
        parents=ids.parents(word("DEPENDENCY")),
        eligible_time=min(begin, start or begin) if begin and begin > submit else None,
        start_time=start,
        time_limit_seconds=round(limit or 0) or None,
        priority=_figure(values.count, row["JOB_PRIORITY"]),
        cpus=_figure(values.count, row["NALLOC_SLOT" if start else "NREQ_SLOT"]) or tasks or None,
        requested_cpus=asked or None,
        memory_bytes=wanted.memory_bytes,
        requested_memory_bytes=wanted.memory_bytes,
        gpus=_gpus(row["GPU_ALLOC"]) or wanted.gpus,
        node_count=wanted.hosts,
        nodes=join_hosts(hosts),
        requested_nodes=join_hosts(re.findall(r"(?<![\w.+-])\w[\w.-]*", row["ASK_HOSTS"])),
        licences=wanted.licences,
        exclusive={"Y": True, "N": False}.get(row["EXCLUSIVE"][:1].upper()),
        command=word("COMMAND"),
        work_dir=word("EXEC_CWD") or word("SUB_CWD"),
        stdout_path=word("OUTPUT_FILE"),
        stderr_path=word("ERROR_FILE"),
    )
    if pending:
        job.reason, job.native_reason = states.waiting(native, row["PEND_REASON"])
        job.expected_start = _figure(values.moment, row["ESTIMATED_START_TIME"], now, ahead=True)
    # Only the state says whether FINISH_TIME is a fact or a forecast; its suffix does not.
    elif native in ("DONE", "EXIT"):
        _end(job, row, now)
    if start:
        measure(job, row, settings.memory_unit)
    return job


def measure(job: Job, row: Mapping[str, str], unit: str | None) -> None:
    elapsed = _figure(values.seconds, row["RUN_TIME"])
    job.elapsed_seconds = None if elapsed is None else round(elapsed)
    job.usage = _usage(job, row, unit)


def _end(job: Job, row: Mapping[str, str], now: float) -> None:
    end = values.moment(row["FINISH_TIME"], now)
    if end is None:
        raise ValueError("it has ended, but has no finish time")
    job.end_time = max(end, job.start_time or end)
    if job.native_state == "DONE":
        job.exit_code = 0
        return
    term = re.search(r"TERM_(?!UNKNOWN)\w+", row["EXIT_REASON"])
    code = values.count(row["EXIT_CODE"])
    outcome = states.exited(term and term[0], code, None, started=bool(job.start_time))
    job.state, job.exit_reason, job.exit_code, job.signal, job.native_reason = outcome
    job.message = values.text(row["EXIT_REASON"])
    if job.state is State.REQUEUED:
        job.attempt = ids.attempt(job.job_id, job.submit_time, job.start_time, job.end_time)


def _usage(job: Job, row: Mapping[str, str], unit: str | None) -> Usage | None:
    cpu = _figure(values.seconds, row["CPU_USED"])
    # LSF shows no memory until it has taken a sample.
    memory = None if job.ended else _figure(values.size, row["MEM"], unit) or None
    most = _figure(values.size, row["MAX_MEM"], unit)
    peak = max(most or 0, memory or 0) or None
    if cpu is None and peak is None:
        return None
    return Usage(
        cpu_seconds=cpu,
        cpu_source=None if cpu is None else UsageSource.SCHEDULER,
        memory_bytes=memory,
        peak_memory_bytes=peak,
        node_peak_memory_bytes=peak if job.node_count == 1 else None,
        memory_source=UsageSource.SCHEDULER if peak else None,
    )


def _gpus(allocation: str) -> int:
    """`h1:0,1,0,1;h2:0` repeats a host's devices for each of its tasks."""
    hosts = (part.partition(":") for part in allocation.split(";"))
    return len({(host, gpu) for host, _, gpus in hosts for gpu in gpus.split(",") if gpu})
