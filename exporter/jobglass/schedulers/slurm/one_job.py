"""What is fetched for one job, on demand: details, steps and the script."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from jobglass.errors import NotOffered, SourceError
from jobglass.model import ACTIVE_STATES, Detail, Job, State, Task, UsageSource
from jobglass.schedulers.slurm import live_usage, states, steps, values
from jobglass.schedulers.slurm.accounting import STEP_FIELDS, Accounting, selector
from jobglass.schedulers.slurm.commands import NOT_THE_OWNER, Commands
from jobglass.schedulers.slurm.config import Config
from jobglass.schedulers.slurm.framing import Row
from jobglass.schedulers.slurm.values import clip, text, word

# Fields by section. `scontrol show job` has these too, but a job's name can forge them there.
_CONTROLLER = {
    "general": (
        *("GroupName", "AllocNodes", "BatchHost", "NumTasks", "cpus-per-task", "MinMemory"),
        *("tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "Feature"),
        *("Reservation", "Requeue", "RestartCnt", "WCKey", "STDIN", "admin_comment"),
        "system_comment",
    ),
    "scheduling": ("Reason", "Nice", "AccrueTime", "LastSchedEval", "Deadline", "SchedNodes"),
}
_RECORDED = {
    "general": (
        *("Group", "ReqTRES", "AllocTRES", "Constraints", "Reservation", "DerivedExitCode"),
        *("FailedNode", "WCKey", "SubmitLine", "AdminComment", "SystemComment"),
    ),
    "usage": ("TotalCPU", "UserCPU", "SystemCPU", "Suspended"),
    "scheduling": ("Flags", "Planned", "Reserved"),
}
_STEP = {
    "summary": (
        *("State", "ExitCode", "Start", "End", "Elapsed", "NodeList", "TotalCPU", "UserCPU"),
        *("SystemCPU", "MaxRSS", "MaxRSSNode", "MaxRSSTask", "MaxDiskRead", "MaxDiskWrite"),
        "TRESUsageInTot",
    ),
    "configuration": ("JobName", "SubmitLine", "NTasks", "NNodes", "AllocTRES", "Layout"),
}
_TASK_FIELDS = ("JobName", "State", "ExitCode", "NodeList", "AllocTRES", "SubmitLine", *STEP_FIELDS)
_LIVE_STEP_FIELDS = ("StepID", "StepName", "StepState", "StartTime", "NumCPUs", "Nodes")
_PRIVATE = re.compile(r"(?i)comment|WCKey|STDIN|SubmitLine")
_TIMES = {"AccrueTime", "LastSchedEval", "Deadline", "Start", "End"}

_ID = r"[0-9]+([_+][0-9]+)?"
SCRIPT_COMMAND = rf"write batch_script {_ID} -"
STORED_COMMAND = (
    rf"-D -j {_ID} -u \w[\w.@$\\-]* -S uts[0-9]+ -E uts[0-9]+ --(batch-script|env-vars)"
)


def in_controller(commands: Commands, job: Job, fields: Sequence[str]) -> Row | None:
    """This very attempt. Its id may since have gone to a later attempt, or to another's job."""
    fields = list(dict.fromkeys(("JobID", "SubmitTime", *fields)))
    rows = commands.about_job(["squeue", "-a", "-t", "all", "-j", selector(job)], fields)
    wanted = (job.run_id.encode(), b"%d" % job.submit_time)
    return next((row for row in rows if (row["JobID"], row["SubmitTime"]) == wanted), None)


class OneJob:
    def __init__(
        self,
        commands: Commands,
        config: Callable[[], Config],
        accounting: Callable[[], Accounting | None],
    ) -> None:
        self._commands, self._config, self._accounting = commands, config, accounting

    def details(self, job: Job) -> list[Detail]:
        """From the controller and from accounting; either is enough."""
        found: dict[str, Detail] = {}
        failure = None
        for source in (self._controller_details, self._recorded_details):
            try:
                for detail in source(job):
                    found.setdefault(detail.name, detail)
            except SourceError as error:
                failure = error
        if failure and not found:
            raise failure
        if failure:
            found[""] = Detail("general", "Some details are missing", str(failure))
        return sorted(found.values(), key=lambda detail: list(_RECORDED).index(detail.section))

    def _controller_details(self, job: Job) -> list[Detail]:
        row = in_controller(self._commands, job, _fields(_CONTROLLER))
        return _details(row or {}, _CONTROLLER)

    def _recorded_details(self, job: Job) -> list[Detail]:
        if not (accounting := self._accounting()):
            return []
        fields = accounting.offered(_fields(_RECORDED))
        record = accounting.records_of([job], fields).get(job.attempt)
        details = _details(record.row if record else {}, _RECORDED)
        # Until its steps end, a job's usage reads as zero.
        return [detail for detail in details if job.ended or detail.section != "usage"]

    def tasks(self, job: Job) -> list[Task]:
        try:
            return [self._task(job, row) for row in self._step_rows(job, _TASK_FIELDS)]
        except ValueError as error:
            raise SourceError(f"a step of job {job.job_id} is unreadable: {error}") from None

    def _step_rows(self, job: Job, fields: Sequence[str]) -> list[Row]:
        if job.state is State.PENDING:
            return []
        if accounting := self._accounting():
            record = accounting.records_of([job], fields).get(job.attempt)
            return record.step_rows if record else []
        if job.ended:
            return []
        rows = self._commands.about_job(["squeue", "-s", "-j", selector(job)], _LIVE_STEP_FIELDS)
        names = ("JobIDRaw", "JobName", "State", "Start", "NCPUS", "NodeList")
        return [dict(zip(names, row.values(), strict=True)) for row in rows]

    def _task(self, job: Job, row: Row) -> Task:
        native = text(row["State"]).partition(" by ")[0]
        state, step = states.recorded_state(native), steps.parse_step(row, self._config())
        given = values.resources(row.get("AllocTRES", b""))
        code, signal = values.exit_status(row.get("ExitCode", b""))
        ended = state not in ACTIVE_STATES
        killed = ended and signal and native != "OUT_OF_MEMORY"
        return Task(
            task_id=_step_id(row),
            kind="step",
            state=state,
            native_state=native,
            name=text(clip(row["JobName"])),
            exit_code=states.outcome(native, code, signal)[1] if ended else None,
            start_time=step.start,
            end_time=step.end,
            cpus=given.cpus or values.size(row.get("NCPUS", b"")),
            memory_bytes=given.memory_bytes,
            nodes=word(row["NodeList"]),
            usage=steps.add_up(job, [step], self._config(), UsageSource.ACCOUNTING),
            command=word(clip(row.get("SubmitLine", b""))),
            message=f"Ended by signal {signal}" if killed else None,
        )

    def task_details(self, job: Job, task_id: str) -> list[Detail]:
        rows = self._step_rows(job, _fields(_STEP))
        row = next((row for row in rows if _step_id(row) == task_id), None)
        if row is None:
            return []
        details = []
        if not row.get("End", b"").isdigit():
            row = {n: v for n, v in row.items() if not n.endswith("CPU") and n != "ExitCode"}
            with suppress(SourceError, NotOffered):  # the rest is still worth showing
                live = live_usage.running_steps(self._commands, job.user, [job]).get(job.run_id, [])
                for each in live:
                    if each["JobID"].partition(b".")[2] == task_id.encode():
                        details += _details(each, {"summary": live_usage.FIELDS[2:]})
        # Slurm keeps the environment of the submission, which every step starts from.
        for line in (self._stored(job, "--env-vars") or b"").splitlines():
            name, equals, value = clip(line).decode(errors="replace").partition("=")
            if equals and re.fullmatch(r"[A-Za-z_]\w*", name):
                details.append(Detail("environment", name, value))
        return _details(row, _STEP) + details

    def script(self, job: Job) -> bytes | None:
        try:
            if script := self._controller_script(job):
                return script
        except SourceError:
            if script := self._stored(job, "--batch-script"):
                return script
            raise
        return self._stored(job, "--batch-script")

    def _controller_script(self, job: Job) -> bytes | None:
        if in_controller(self._commands, job, ()) is None:
            return None
        argv = ["scontrol", "write", "batch_script", _script_holder(job), "-"]
        try:
            return self._commands.read(argv, self._commands.owner_if_possible(job.user))
        except SourceError as error:
            if NOT_THE_OWNER not in str(error):
                raise
            raise SourceError(
                "Slurm gives a script only to its owner and to operators. The site can install "
                "the helper (access.helper), or make the server's account an operator."
            ) from None

    def _stored(self, job: Job, what: str) -> bytes | None:
        """The script or the environment, at a site that has accounting keep them."""
        if not self._accounting():
            return None
        # The owner and the time keep out another job that had the same id.
        since, until = job.submit_time, (job.end_time or job.start_time or job.submit_time) + 1
        argv = ["sacct", "-D", "-j", _script_holder(job), "-u", job.user]
        argv += ["-S", f"uts{since}", "-E", f"uts{until}", what]
        output = self._commands.read(argv, self._commands.owner_if_possible(job.user))
        # Each attempt or task that matched has a heading, its text and a blank line.
        parts = re.split(rb"(?m)^(?:Batch Script|Environment used) for \d.*\n-{80}\n", output)
        body = parts[1].removesuffix(b"\n") if len(parts) > 1 else b""
        return None if body.strip() in (b"", b"NONE") else body


def _script_holder(job: Job) -> str:
    """Only the first component of a heterogeneous job has the real script."""
    return job.array_id if job.array_id and job.array_index is None else selector(job)


def _step_id(row: Row) -> str:
    return text(row["JobIDRaw"].partition(b".")[2])


def _fields(sections: dict[str, tuple[str, ...]]) -> list[str]:
    return [name for names in sections.values() for name in names]


def _details(row: Row, sections: dict[str, tuple[str, ...]]) -> list[Detail]:
    found = []
    for section, names in sections.items():
        for name in names:
            raw = row.get(name, b"")
            if name in _TIMES and raw.isdigit():
                moment = values.epoch(raw)
                value = moment and f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"
            else:
                value = word(clip(raw))
            if value:
                found.append(Detail(section, name, value, private=bool(_PRIVATE.search(name))))
    return found
