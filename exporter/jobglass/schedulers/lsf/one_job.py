"""One job's details, script and files."""

import pwd
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from jobglass.errors import SourceError
from jobglass.model import Detail, Job, JobFiles
from jobglass.schedulers.lsf import bjobs, ids, rows, values
from jobglass.schedulers.lsf.commands import Commands
from jobglass.schedulers.lsf.listing import Listing

USER_COMMANDS = {"bjobs": rf"-script {ids.TARGET}"}

# Fields of bjobs -o, by section.
_SHOWN = {
    "general": (
        *("job_description", "job_group", "user_group", "from_host", "first_host", "input_file"),
        *("pre_exec_command", "post_exec_command", "exec_home", "exit_reason", "kill_reason"),
    ),
    "usage": (
        *("cpu_used", "mem", "max_mem", "avg_mem", "swap", "memlimit", "swaplimit", "nthreads"),
        *("pids", "idle_factor", "exception_status", "gpu_mode", "gpu_alloc"),
    ),
    "scheduling": (
        *("pend_reason", "suspend_reason", "pend_time", "ependtime", "ipendtime", "rsvid"),
        *("charged_saap", "combined_resreq", "effective_resreq", "max_req_proc", "time_left"),
    ),
}
_PRIVATE = frozenset(
    {
        *("job_description", "job_group", "input_file", "pre_exec_command", "post_exec_command"),
        *("exec_home", "exit_reason", "kill_reason", "suspend_reason"),
    }
)
_SPOOLED = b"( cat <<_USER_\\SCRIPT_\n"
_JOINED = "# LSF's summary of the script, in which a line's end and a semicolon look the same.\n"


class OneJob:
    def __init__(self, commands: Commands, listing: Listing) -> None:
        self._commands, self._listing = commands, listing
        shown = [name for names in _SHOWN.values() for name in names if name not in bjobs.CORE]
        self._bjobs = bjobs.Bjobs(commands, shown)

    def details(self, job: Job) -> list[Detail]:
        """Nothing once LSF has forgotten this attempt."""
        for record in list(self._bjobs.records(ids.target(job))):
            with suppress(ValueError):  # as for the record that says "is not found"
                fields = bjobs.decode(record)
                found = rows.to_job(fields, self._commands.settings, self._commands.clock())
                if found.attempt == job.attempt:
                    return [
                        Detail(section, name, value, private=name in _PRIVATE)
                        for section, names in _SHOWN.items()
                        for name in names
                        if (value := values.text(fields.get(name.upper(), "")))
                    ]
        return []

    def script(self, job: Job) -> bytes | None:
        """LSF's own copy while it has one, and otherwise what the job's record holds."""
        runner = self._commands.runner
        with suppress(SourceError):
            if self._listing.now(job):
                user = job.user if runner.can_act_as(job.user) else None
                reply = runner.run(["bjobs", "-script", ids.target(job)], user=user)
                if reply.stdout.strip():
                    return users_part(reply.stdout)
        if job.command is None:
            return None
        if re.match(r"#!|(?:.*;)?#BSUB", job.command):
            return (_JOINED + job.command.replace(";", "\n") + "\n").encode()
        return f"{job.command}\n".encode()


def users_part(job_file: bytes) -> bytes:
    """LSF prints its own job file, which wraps the script and can hold the environment."""
    _, begun, rest = job_file.partition(b"# LSBATCH: User input\n")
    if not begun:
        return job_file
    if rest.startswith(_SPOOLED):
        return rest.removeprefix(_SPOOLED).partition(b"\n_USER_SCRIPT_\n")[0].rstrip(b"\n") + b"\n"
    command = rest.partition(b"\n# LSBATCH: End user input")[0]
    return command.removesuffix(b"\nExitStat=$?\nwait").rstrip(b"\n") + b"\n"


def job_files(job: Job, conf: Mapping[str, str]) -> JobFiles:
    """With no -o LSF mails the output, and with no -e errors go where the output does."""
    number, index = job.array_id or job.job_id, job.array_index or "0"
    home = ""
    with suppress(KeyError, ValueError):
        home = pwd.getpwnam(job.user).pw_dir

    def locate(pattern: str | None, base: str | None) -> str | None:
        if pattern is None:
            return None
        if at_home := re.match(r"\$HOME(?:/+|$)", pattern):
            base, pattern = home, pattern[at_home.end() :]
        path = PurePosixPath(base or "", pattern.replace("%J", number).replace("%I", index))
        return str(path) if path.is_absolute() else None

    directory = locate(job.work_dir, home)

    element = f"{number}.{index}" if job.array_id else number
    buffers = bool(conf) and conf.get("LSB_STDOUT_DIRECT", "").upper() != "Y"

    def log(pattern: str | None, suffix: str) -> tuple[str | None, str | None]:
        """Its path, and where to look while nothing is there."""
        path = locate(pattern, directory)
        if path and pattern and pattern.endswith("/"):
            path = f"{path}/{element}.{suffix}"
        if job.start_time and not job.ended and home and (buffers or pattern is None):
            # Until the job ends, LSF keeps what it prints here.
            kept = f"{home}/.lsbatch/{job.submit_time}.{element}.{suffix}"
            return (path, kept) if path else (kept, None)
        return path, None

    out = log(job.stdout_path, "out")
    err = log(job.stderr_path, "err") if job.stderr_path else out
    return JobFiles(
        owner=job.user,
        directory=directory,
        stdout=out[0],
        stderr=err[0],
        stdout_else=out[1],
        stderr_else=err[1],
    )
