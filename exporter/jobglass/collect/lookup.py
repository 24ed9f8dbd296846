"""Finds one job by the id that a person types."""

import re
from bisect import bisect
from itertools import chain
from operator import attrgetter

from jobglass.collect.cluster import Cluster
from jobglass.collect.recorder import Recorder
from jobglass.errors import SourceError
from jobglass.history import History
from jobglass.model import Job, JobFilter

# Every scheduler writes an array task as the array's id, a mark, and an index or a range.
_ARRAY_TASK = re.compile(r"([0-9]+)[_.\[]\[?([0-9]{1,18})([^0-9\]].*)?\]?")
_START = attrgetter("start")


def attempts(cluster: Cluster, recorder: Recorder, history: History, job_id: str) -> list[Job]:
    live = [job for job in _live(cluster, recorder, job_id) if job.job_id == job_id]
    try:
        stored = history.attempts(cluster.name, job_id)
    except SourceError:
        if not live:
            raise
        stored = []
    return sorted({job.attempt: job for job in chain(live, stored)}.values(), key=_age)


def find(
    cluster: Cluster, recorder: Recorder, history: History, job_id: str, attempt: str | None
) -> Job | None:
    found = attempts(cluster, recorder, history, job_id)
    if not found or found[0].ended:  # the id may since have gone to an array
        found = sorted(found + _in_array(cluster, recorder, history, job_id), key=_age)
    return next((job for job in found if attempt in (None, job.attempt)), None)


def _age(job: Job) -> tuple[bool, int, int, str]:
    """Puts the newest first: an active attempt, and then by end."""
    return job.ended, -(job.end_time or 0), -job.submit_time, job.attempt


def _live(cluster: Cluster, recorder: Recorder, job_id: str) -> list[Job]:
    """The jobs with this id, and the tasks of the array with it."""
    listing = cluster.snapshot.listing
    active = listing.remember(
        ("id", job_id),
        lambda: [job for job in listing.active if job.job_id == job_id or job.array_id == job_id],
    )
    return active + [j for j in recorder.ended(cluster.name) if job_id in (j.job_id, j.array_id)]


def _in_array(cluster: Cluster, recorder: Recorder, history: History, job_id: str) -> list[Job]:
    """An array's tasks, or the pending range that holds a task or is what is left of a range."""
    if task := _ARRAY_TASK.fullmatch(job_id):
        array = _live(cluster, recorder, task[1])
        ranges = [job for job in array if not job.ended and job.start_time is None]
        return [job for job in ranges if task[3] or holds(job.array_index or "", task[2])]
    tasks = [job for job in _live(cluster, recorder, job_id) if job.job_id != job_id]
    try:
        wanted = JobFilter(clusters=frozenset({cluster.name}), array_id=job_id)
        return tasks + history.page(wanted, None, 1, 0)[0]
    except SourceError:
        return tasks


def holds(indexes: str, others: str) -> bool:
    """Whether indexes such as 1-9:2,12 include the others, which are of the same array."""
    ranges = [range(-1, -1), *sorted(_ranges(indexes), key=_START)]
    for part in _ranges(others):
        whole = ranges[bisect(ranges, part.start, key=_START) - 1]
        if part[0] not in whole or part[-1] not in whole:
            return False
    return True


def _ranges(indexes: str) -> list[range]:
    parts = re.findall(r"(\d{1,18})(?:-(\d{1,18})(?::(\d{1,18}))?)?", indexes.partition("%")[0])
    found = (range(int(a), int(b or a) + 1, int(step or 1) or 1) for a, b, step in parts)
    return [part for part in found if part]
