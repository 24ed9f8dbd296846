"""What the queue dashboard shows around the job list: counts above it, and tasks below."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from jobglass.api.endpoint import Call, Explained, Page, endpoint
from jobglass.api.filters import FilterQuery, job_filter, on_this_site
from jobglass.api.routes.job_tasks import TaskRow, TasksQuery, tasks
from jobglass.errors import SourceError
from jobglass.model import State


class CountsRow(Struct, kw_only=True):
    active: int
    pending: int
    running: int
    suspended: int
    # These are null while history cannot be read.
    ended: int | None = None
    completed: int | None = None
    failed: int | None = None
    cancelled: int | None = None
    all: int | None = None


@endpoint("/jobs/counts")
def counts(call: Call, query: FilterQuery) -> Page[CountsRow]:
    """One row of counts for the filters of `/jobs`, whatever `state` says. Array tasks count."""
    wanted = replace(job_filter(call, query), states=None, ended=None)
    selection = call.site.select(wanted)
    live, over = Counter[State](), Counter[State]()
    for jobs in selection.active:
        for job in jobs:
            live[job.state] += job.task_count
    row = CountsRow(
        active=live.total(),
        pending=live[State.PENDING],
        running=live[State.RUNNING],
        suspended=live[State.SUSPENDED],
    )
    try:
        for group in call.site.history.totals(on_this_site(call.site, wanted), by=("state",)):
            over[group.state or State.UNKNOWN] += group.jobs
    except SourceError as error:
        return Page([row], warning=str(error))
    for job in selection.unrecorded:
        over[job.state] += job.task_count
    row.ended, row.all = over.total(), over.total() + live.total()
    row.completed, row.failed = over[State.COMPLETED], over[State.FAILED]
    row.cancelled = over[State.CANCELLED]
    return Page([row])


@endpoint("/jobs/tasks", explain=lambda text: TaskRow(name=text))
def listed_tasks(call: Call, query: TasksQuery) -> Page[TaskRow]:
    """`/job/tasks`, except that with no job it says how to choose one from the list."""
    if not query.job_id:
        raise Explained("Click a job's task count above to list its tasks here.")
    return tasks(call, query)
