"""The names of a job: what its user types, what agents call it, and the key of one attempt."""

import re

from jobglass.model import Job

QUEUE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")


def job_id(number: int, tasks: str | None) -> str:
    return f"{number}.{tasks}" if tasks else str(number)


def run_id(number: int, task: str | None) -> str:
    """Also the name of the task's spool directory. A job that is no array has the one task 1."""
    return f"{number}.{task or 1}"


def attempt(run: str, submit_time: int) -> str:
    """Job numbers wrap around, and a reschedule sets a new submission time."""
    return f"{run}@{submit_time}"


def side_attempt(run: str, submit_time: int, mark: object) -> str:
    """An attempt after which the job went on under the same submission time."""
    return f"{attempt(run, submit_time)}~{mark}"


def number_of(job: Job) -> int:
    return int(job.job_id.partition(".")[0])


def task_of(job: Job) -> int | None:
    """None for a range of tasks."""
    task = job.run_id.partition(".")[2]
    return int(task) if task else None
