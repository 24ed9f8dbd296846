"""What Grid Engine spools for a job: its script, and each running task's directory."""

import re
from collections.abc import Iterator
from pathlib import Path

from jobglass.errors import SourceError
from jobglass.model import Detail, Job
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.gridengine import ids
from jobglass.schedulers.gridengine.cell import Cell, setting_path
from jobglass.schedulers.gridengine.details import MASTER
from jobglass.schedulers.protocol import ReadTaskFile

MAX_SCRIPT_BYTES = 16 << 20
MAX_LINES = 5000
_PARALLEL_TASK = re.compile(r"\d+\.([A-Za-z0-9][\w.-]*)", re.ASCII)
_SUMMARY = {
    "error": "Error",
    "job_pid": "Job process id",
    "pid": "Shepherd process id",
    "addgrpid": "Additional group id",
    "pe_hostfile": "Parallel host file",
}


def read_script(cell: Cell, job: Job) -> bytes | None:
    if job.ended:  # the copy is gone, and the number may be another user's by now
        return None
    for folder in _spools(cell, job):
        path = folder / "job_scripts" / str(ids.number_of(job))
        try:
            with path.open("rb") as file:
                return file.read(MAX_SCRIPT_BYTES)
        except FileNotFoundError:
            continue
        except OSError as error:
            raise SourceError(f"cannot read {path}: {error.strerror}") from None
    return None


def _spools(cell: Cell, job: Job) -> Iterator[Path]:
    if master := cell.master_spool():
        yield master
    # A qmaster that spools to a database has no script files, but a host's spool may be shared.
    hosts = expand_hosts(job.nodes)
    if hosts and (spool := setting_path(cell.text("qconf", "-sconf"), "execd_spool_dir")):
        yield spool / hosts[0].partition(".")[0]


def task_details(job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
    hosts = expand_hosts(job.nodes)
    if not hosts:
        raise SourceError(f"job {job.job_id} has not started, so it has no spool directory")
    host, folder = hosts[0], job.run_id
    own = task_id in ("", MASTER, job.job_id, job.run_id, str(ids.task_of(job)))
    parallel = None if own else _PARALLEL_TASK.fullmatch(task_id)
    if parallel:
        named = (name for name in hosts if name.split(".")[0] == parallel[1].split(".")[0])
        host, folder = next(named, ""), f"{job.run_id}/{task_id}"
    if not host or not (own or parallel):
        raise SourceError(f"job {job.job_id} has no such task")

    def lines(name: str) -> list[str]:
        text = (read(host, f"{folder}/{name}") or b"").decode(errors="replace")
        return [line for line in text.split("\n") if line][-MAX_LINES:]

    def pairs(name: str) -> dict[str, str]:
        return dict(line.partition("=")[::2] for line in lines(name))

    config = pairs("config")
    # The directory's name is used again by a later attempt, and by a later job of that number.
    submitted = config.get("submission_time", "")
    later = job.ended and not submitted.startswith(str(job.submit_time))
    if not config or later or config.get("job_owner") != job.user:
        raise SourceError(
            f"{host} has no spool directory for this task; Grid Engine removes it when the task "
            "ends, unless execd_params has KEEP_ACTIVE=true"
        )
    summary = {label: "\n".join(lines(name)) for name, label in _SUMMARY.items()}
    # The file exit_status holds the shepherd's status, and not the job's.
    summary["Exit status"] = pairs("usage").get("exit_status", "")
    details = [Detail("summary", name, value or "none") for name, value in summary.items()]
    for section, found in (("configuration", config), ("environment", pairs("environment"))):
        details += [Detail(section, name, value) for name, value in found.items()]
    for line in lines("trace"):
        stamp, found_stamp, text = line.partition("]: ")
        name, text = (stamp + "]", text) if found_stamp else ("", line)
        details.append(Detail("trace", name, text))
    return details
