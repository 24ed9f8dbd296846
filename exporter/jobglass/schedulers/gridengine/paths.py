"""Where a job's output goes."""

import pwd
import re
from functools import lru_cache
from pathlib import PurePosixPath

from jobglass.model import Job, JobFiles
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.gridengine import ids
from jobglass.schedulers.gridengine.submissions import Submission

_VARIABLE = re.compile(r"^~(?=/|$)|\$(?:HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)")


@lru_cache(maxsize=16384)
def home(user: str) -> str | None:
    """Where a job runs unless it was submitted with -cwd or -wd."""
    try:
        return pwd.getpwnam(user).pw_dir
    except (KeyError, ValueError):
        return None


def _default(stream: str, array: bool) -> str:
    return f"$JOB_NAME.{stream}$JOB_ID" + (".$TASK_ID" if array else "")


def patterns(submission: Submission, *, array: bool) -> tuple[str | None, str | None]:
    """The paths of output and error. There is none for error when -j y joins the two."""
    if not submission.readable:
        return None, None
    stderr = None if submission.merged else submission.stderr_path or _default("e", array)
    return submission.stdout_path or _default("o", array), stderr


def job_files(job: Job) -> JobFiles:
    """Accounting keeps no paths, so a job that was never seen is looked for in its user's home."""
    known = {
        "~": home(job.user),
        "$HOME": home(job.user),
        "$USER": job.user,
        "$JOB_ID": str(ids.number_of(job)),
        "$JOB_NAME": job.name,
        "$HOSTNAME": next(iter(expand_hosts(job.nodes)), None),
        "$TASK_ID": (job.array_index or "0") if job.task_count == 1 else None,
    }

    def expand(pattern: str | None) -> str | None:
        if pattern is None or any(known[name] is None for name in _VARIABLE.findall(pattern)):
            return None
        return _VARIABLE.sub(lambda match: known[match[0]] or "", pattern)

    directory = expand(job.work_dir)

    def locate(pattern: str | None, stream: str) -> tuple[str | None, str | None]:
        """The path as given and, in case that is a folder, the default name inside it."""
        name = expand(_default(stream, job.array_id is not None))
        given = expand(pattern) if pattern else name
        path = PurePosixPath(directory or home(job.user) or "", given or "")
        if given is None or not path.is_absolute():
            return None, None
        inside = str(path / name) if name and given != name else None
        return (inside, None) if given.endswith("/") else (str(path), inside)

    out = locate(job.stdout_path, "o")
    joined = job.stdout_path is not None and job.stderr_path is None
    err = out if joined else locate(job.stderr_path, "e")
    return JobFiles(
        owner=job.user,
        directory=directory,
        stdout=out[0],
        stderr=err[0],
        stdout_else=out[1],
        stderr_else=err[1],
    )
