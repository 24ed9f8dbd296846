"""Joins jobs to the parts of their priority and to the fair-share tree, which are read apart."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from msgspec.structs import replace

from jobglass.model import Job, Priority, Share

PARTS = tuple(
    name for name in Priority.__struct_fields__ if name not in ("run_id", "queue", "total")
)


def parts_offered(priorities: Sequence[Priority]) -> set[str]:
    """The parts that any job has."""
    return {
        part
        for part in PARTS
        if any(value is not None for value in map(attrgetter(part), priorities))
    }


def parts_of(jobs: Sequence[Job], priorities: Sequence[Priority]) -> list[Priority]:
    """One for each job. One that the slower poll has not seen has only the listing's total."""
    wanted = {job.run_id for job in jobs}
    found = [each for each in priorities if each.run_id in wanted] if jobs else []
    # A job that waits in several queues has a priority in each.
    by_queue = {(each.run_id, each.queue): each for each in found}
    by_id = {each.run_id: each for each in found}

    def parts(job: Job) -> Priority:
        own = by_queue.get((job.run_id, job.queue)) or by_id.get(job.run_id)
        own = own or Priority(run_id=job.run_id)
        return replace(own, queue=job.queue, total=job.priority if own.total is None else own.total)

    return list(map(parts, jobs))


def standing_of(shares: Sequence[Share]) -> Callable[[Job], float | None]:
    """Looks up the priority of the line that names a job's owner most closely."""
    lines = {(s.user, s.project, s.queue): s.priority for s in shares if s.priority is not None}

    def standing(job: Job) -> float | None:
        keys = (
            (user, project, queue)
            for user, project in ((job.user, job.project), (job.user, None), (None, job.project))
            for queue in (job.queue, None)
        )
        return next((lines[key] for key in keys if key in lines), None)

    return standing
