"""One job's details and parallel tasks, from `qstat -j`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from jobglass.errors import SourceError
from jobglass.model import Detail, Job, State, Task
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.gridengine import ids, markup, states, values
from jobglass.schedulers.gridengine.cell import Cell
from jobglass.schedulers.gridengine.submissions import (
    Messages,
    job_blocks,
    task_usage,
    to_usage,
    variables,
)

MASTER = "master"  # the task id of the job's own script
MAX_LINES = 1000
_PRIORITY_OFFSET = 1024
_PUBLIC = {
    "job_number": "JB_job_number",
    "job_name": "JB_job_name",
    "owner": "JB_owner",
    "group": "JB_group",
    "project": "JB_project",
    "parallel environment": "JB_pe",
    "hard_queue_list": "JB_hard_queue_list/*/QR_name",
    "soft_queue_list": "JB_soft_queue_list/*/QR_name",
    "jid_predecessor_list": "JB_jid_predecessor_list/*/JRE_job_number",
    "jid_successor_list": "JB_jid_successor_list/*/JRE_job_number",
    "maximum concurrency": "JB_ja_task_concurrency",
    "jobshare": "JB_jobshare",
    "override_tickets": "JB_override_tickets",
    "advance reservation": "JB_ar",
    "reserve": "JB_reserve",
    "notify": "JB_notify",
    "merge": "JB_merge_stderr",
    "checkpoint_object": "JB_checkpoint_name",
}
_PRIVATE = {
    "account": "JB_account",
    "cwd": "JB_cwd",
    "script_file": "JB_script_file",
    "job_args": "JB_job_args/*/ST_name",
    "exec_file": "JB_exec_file",
    "shell_list": "JB_shell_list/*/PN_path",
    "stdin_path_list": "JB_stdin_path_list/*/PN_path",
    "stdout_path_list": "JB_stdout_path_list/*/PN_path",
    "stderr_path_list": "JB_stderr_path_list/*/PN_path",
    "mail_list": "JB_mail_list/*/MR_user",
}
_TIMES = {
    "submission_time": "JB_submission_time",
    "execution_time": "JB_execution_time",
    "deadline": "JB_deadline",
}


def _ask(cell: Cell, job: Job) -> tuple[Element | None, Messages]:
    messages = Messages()
    if job.ended:  # its number may by now be another attempt's, or another user's
        return None, messages
    blocks = list(job_blocks(cell.submissions(str(ids.number_of(job))), messages))
    return markup.parse(blocks[0]) if blocks else None, messages


def _unreadable(job: Job, error: ValueError) -> SourceError:
    return SourceError(f"qstat printed unreadable details for job {job.job_id}: {error}")


def job_details(cell: Cell, job: Job) -> list[Detail]:
    try:
        element, messages = _ask(cell, job)
        if element is None:
            return list(_from_accounting(job))
        details = [*_general(element), *_usage(element, job)]
    except ValueError as error:
        raise _unreadable(job, error) from None
    details += [
        Detail("scheduling", f"error reason {task.findtext('JAT_task_number')}", text)
        for task in _tasks(element, None)
        for text in markup.texts(task, "JAT_message_list/*/QIM_message")
    ]
    for name, said in (
        ("scheduling info", messages.by_job[ids.number_of(job)]),
        ("about the queues", messages.general),
    ):
        details += [Detail("scheduling", name, text, private=False) for text in said[:MAX_LINES]]
    return details


def _general(job: Element) -> Iterator[Detail]:
    public = {name: ",".join(markup.texts(job, path)) for name, path in _PUBLIC.items()}
    for name, tag in _TIMES.items():
        if time := values.timestamp(job.findtext(tag)):
            public[name] = f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    for kind in ("hard", "soft"):
        public[f"{kind} resource_list"] = ",".join(
            f"{entry.findtext('CE_name')}={entry.findtext('CE_stringval')}"
            for entry in job.iterfind(f"JB_{kind}_resource_list/*")
        )
    public["slot range"] = _ranges(job, "JB_pe_range")
    public["job-array tasks"] = _ranges(job, "JB_ja_structure").removeprefix("1-1:1")
    public["priority"] = str(int(job.findtext("JB_priority") or 1024) - _PRIORITY_OFFSET)
    public["restart"] = {"1": "y", "2": "n"}.get(job.findtext("JB_restart", ""), "")
    private = {name: " ".join(markup.texts(job, path)) for name, path in _PRIVATE.items()}
    private["context"] = variables(job, "JB_context") or ""
    for found in (public, private):
        for name, value in found.items():
            if value not in ("", "0", "false"):
                yield Detail("general", name, value, private=found is private)


def _ranges(job: Element, tag: str) -> str:
    return ",".join(
        "{RN_min}-{RN_max}:{RN_step}".format_map(
            {name: entry.findtext(name) for name in ("RN_min", "RN_max", "RN_step")}
        )
        for entry in job.iterfind(f"{tag}/*")
    )


def _tasks(element: Element, only: int | None) -> list[Element]:
    tasks = element.findall("JB_ja_tasks/*")
    return [t for t in tasks if only is None or t.findtext("JAT_task_number") == str(only)]


def _usage(element: Element, job: Job) -> Iterator[Detail]:
    """A line for each running task of the array, the one asked about first."""
    own = str(ids.task_of(job))
    tasks = sorted(_tasks(element, None), key=lambda task: task.findtext("JAT_task_number") != own)
    for task in tasks[:MAX_LINES]:
        parts = task_usage(task)
        total = {name: sum(part.get(name, 0) for part in parts) for name in parts[0]}
        if line := _usage_line(total):
            yield Detail("usage", f"task {task.findtext('JAT_task_number')}", line, private=False)


def _usage_line(usage: dict[str, float]) -> str:
    words = []
    for name, value in usage.items():
        if name in ("cpu", "iow", "wallclock"):
            words.append(f"{name}={values.clock(value)}")
        elif name in ("mem", "io"):
            words.append(f"{name}={value:.5f} GB" + (" s" if name == "mem" else ""))
        elif name.endswith(("vmem", "rss", "pss")):
            words.append(f"{name}={value / 2**20:.1f} MiB")
    return ", ".join(words)


def _from_accounting(job: Job) -> Iterator[Detail]:
    facts = {
        "job_number": str(ids.number_of(job)),
        "queue instance": job.queue_instance,
        "state": f"{job.native_state}: {states.explain(job.native_state) or 'not known'}",
    }
    yield from (Detail("general", name, value, False) for name, value in facts.items() if value)
    if usage := job.usage:
        peak = "maxvmem" if usage.memory_is_upper_bound else "maxrss"
        found = {"cpu": usage.cpu_seconds, peak: usage.peak_memory_bytes}
        line = _usage_line({name: value for name, value in found.items() if value is not None})
        yield Detail("usage", f"task {ids.task_of(job)}", line, private=False)


def job_tasks(cell: Cell, job: Job) -> list[Task]:
    """The job's script, and while it runs, the tasks that it started with `qrsh -inherit`."""
    if job.start_time is None:
        return []
    usage, parts = job.usage, []
    try:
        element, _ = _ask(cell, job)
        for task in [] if element is None else _tasks(element, ids.task_of(job)):
            own, *others = task_usage(task)
            usage = to_usage([own])
            found = zip(task.iterfind("JAT_task_list/*"), others, strict=True)
            parts = [_part(job, part, used) for part, used in found]
    except ValueError as error:
        raise _unreadable(job, error) from None
    master = Task(
        task_id=MASTER,
        kind="task",
        state=job.state,
        native_state=job.native_state,
        name=job.name,
        exit_code=job.exit_code,
        start_time=job.start_time,
        end_time=job.end_time,
        time_limit_seconds=job.time_limit_seconds,
        cpus=None if parts else job.cpus,
        nodes=next(iter(expand_hosts(job.nodes)), None),
        usage=usage,
        command=job.command,
        message=job.message,
    )
    return [master, *parts]


def _part(job: Job, part: Element, used: dict[str, float]) -> Task:
    task_id = part.findtext("PET_id", "")
    end_time = values.timestamp(part.findtext("PET_end_time"))
    past = task_id == "past_usage"  # the sum of the tasks that have ended
    return Task(
        task_id=task_id,
        kind="task",
        state=State.UNKNOWN if past or end_time else job.state,
        native_state="ended" if past or end_time else job.native_state,
        name="tasks that have ended" if past else part.findtext("PET_name") or "parallel task",
        start_time=values.timestamp(part.findtext("PET_start_time")),
        end_time=end_time,
        nodes=part.findtext("PET_granted_destin_identifier_list/*/JG_qhostname"),
        usage=to_usage([used]),
    )
