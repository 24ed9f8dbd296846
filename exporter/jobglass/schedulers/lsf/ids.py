"""Job ids, and the key of an attempt."""

import re

from jobglass.errors import SourceError
from jobglass.model import Job

# To LSF's commands the id 0 means every job, so no pattern here admits it.
TARGET = r"[1-9][0-9]{0,9}(?:\[[1-9][0-9]{0,9}\])?"
_CONDITION = re.compile(r"\(\s*([0-9]+(?:\[[0-9]+\])?)\s*(?:\[[^\]]*\]\s*)?[,)]")
_BARE = re.compile(r"(?:^|&&|\|\||!)\s*([0-9]+(?:\[[0-9]+\])?)\s*(?=$|&&|\|\||\))")


def job_id(number: int | None, index: int | None) -> str:
    found = f"{number}[{index}]" if index else str(number)
    if not re.fullmatch(TARGET, found):
        raise ValueError(f"{found[:40]!r} is not a job id")
    return found


def target(job: Job) -> str:
    """What to put on a command line."""
    if not re.fullmatch(TARGET, job.job_id):
        raise SourceError(f"{job.job_id!r} does not name one LSF job")
    return job.job_id


def attempt(job_id: str, submit: int, start: int | None, requeued: int | None = None) -> str:
    """A requeued job keeps its id and its submit time, so only the start tells its runs apart.

    The key is in minutes, since bjobs may print no seconds. A run that was requeued in the minute
    of its start adds its seconds, or the next run could take its key.
    """
    key = f"{job_id}.{submit // 60}.{(start or 0) // 60}"
    if start and requeued and start // 60 == requeued // 60:
        return f"{key}.{start % 60}"
    return key


def same_job(one: Job, other: Job) -> bool:
    """Whether these are runs of one submission, and not two jobs that were given one id."""
    return (one.job_id, one.user, one.submit_time // 60) == (
        other.job_id,
        other.user,
        other.submit_time // 60,
    )


def parents(dependency: str | None) -> tuple[str, ...]:
    """The ids in `done(12) && (ended(13[2]) || 14)`. Jobs named by name are left out."""
    if not dependency:
        return ()
    unquoted = re.sub(r""""[^"]*"|'[^']*'""", "name", dependency)
    grouped = re.sub(r"(?<![\w])\(", "&&", unquoted)
    matches = [*_CONDITION.finditer(grouped), *_BARE.finditer(grouped)]
    return tuple(dict.fromkeys(match[1] for match in sorted(matches, key=lambda m: m.start())))
