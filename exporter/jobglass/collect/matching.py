"""Filters and sorts jobs in memory, exactly as history does in SQL."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from jobglass.insight.position import jobs_ahead
from jobglass.model import NO_NAME, Job, JobFilter, Sort
from jobglass.model.efficiency import cpu_ratio, memory_ratio
from jobglass.model.hosts import expand_hosts
from jobglass.model.selection import searched_text


def matching(jobs: Sequence[Job], wanted: JobFilter) -> Sequence[Job]:
    """One narrow pass for each part of the filter: several times quicker than one wide pass."""
    if wanted.visible_to is not None:
        user, led = wanted.visible_to
        jobs = [job for job in jobs if job.user == user or job.project in led]
    if wanted.ahead_of is not None:  # before the other parts can take that job away
        jobs = jobs_ahead(wanted.ahead_of, jobs)
    if (users := wanted.users) is not None:
        jobs = [job for job in jobs if job.user in users]
    if not_users := wanted.not_users:
        jobs = [job for job in jobs if job.user not in not_users]
    if (projects := wanted.projects) is not None:
        jobs = [job for job in jobs if (job.project or NO_NAME) in projects]
    if (array_id := wanted.array_id) is not None:
        jobs = [job for job in jobs if job.array_id == array_id]
    if (queues := wanted.queues) is not None:
        jobs = [job for job in jobs if (job.queue or NO_NAME) in queues]
    if (states := wanted.states) is not None:
        jobs = [job for job in jobs if job.state in states]
    if (reasons := wanted.reasons) is not None:
        jobs = [job for job in jobs if job.reason in reasons]
    if (exits := wanted.exit_reasons) is not None:
        jobs = [job for job in jobs if job.exit_reason in exits]
    if (flags := wanted.flags) is not None:
        jobs = [job for job in jobs if job.flags and not flags.isdisjoint(job.flags)]
    if (node := wanted.node) is not None:
        jobs = [job for job in jobs if job.nodes and node in expand_hosts(job.nodes)]
    if wanted.text:
        text = wanted.text.casefold()
        jobs = [job for job in jobs if text in searched_text(job)]
    return jobs


def ended_within(jobs: Sequence[Job], wanted: JobFilter) -> list[Job]:
    since, until = wanted.since or 0, wanted.until
    return [
        job
        for job in jobs
        if job.end_time is not None
        and since <= job.end_time
        and (until is None or job.end_time < until)
    ]


_COMPUTED: dict[str, Callable[[Job], Any]] = {
    "cpu_efficiency": lambda job: (ratio := cpu_ratio(job)) and ratio.value,
    "memory_efficiency": lambda job: (ratio := memory_ratio(job)) and ratio.value,
    "job_id": lambda job: (len(job.job_id), job.job_id),
}


def sort_key(sort: Sort) -> Callable[[Job], tuple[Any, ...]]:
    """For use with `reverse=sort.descending`."""
    read = _COMPUTED.get(sort.key) or attrgetter(sort.key)
    last = -1 if sort.descending else 1

    def key(job: Job) -> tuple[Any, ...]:
        found = read(job)
        if found is None:
            return last, 0, job.cluster, job.attempt
        return 0, found, job.cluster, job.attempt

    return key
