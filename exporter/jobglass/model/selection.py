"""Which jobs a view asks for, and in what order. Snapshots and history obey the same one."""

from msgspec import Struct

from jobglass.model.job import Job
from jobglass.model.states import ExitReason, Flag, Reason, State

NO_NAME = "(none)"  # in `projects` or `queues`, stands for the jobs that have none


class JobFilter(Struct, frozen=True, kw_only=True):
    """Every part must match. None means any; an empty set matches nothing."""

    clusters: frozenset[str] | None = None
    users: frozenset[str] | None = None
    not_users: frozenset[str] | None = None
    projects: frozenset[str] | None = None
    queues: frozenset[str] | None = None
    states: frozenset[State] | None = None
    reasons: frozenset[Reason] | None = None
    exit_reasons: frozenset[ExitReason] | None = None
    flags: frozenset[Flag] | None = None  # at least one of these
    ended: bool | None = None  # False for active jobs alone, True for ended jobs alone
    array_id: str | None = None
    ahead_of: str | None = None  # in line before the waiting job that has this job_id or run_id
    node: str | None = None
    text: str | None = None  # in the id, name, user, project or queue, ignoring case
    # Ended jobs pass when since <= end_time < until. Active jobs always pass.
    since: int | None = None
    until: int | None = None
    # What the viewer may list: jobs of this user, or of any of these projects.
    visible_to: tuple[str, frozenset[str]] | None = None

    def is_visible(self, user: str | None, project: str | None) -> bool:
        own = self.visible_to
        return own is None or user == own[0] or project in own[1]


def searched_text(job: Job) -> str:
    """What `JobFilter.text` is looked for in."""
    project, queue = job.project or "", job.queue or ""
    return f"{job.job_id}\n{job.name}\n{job.user}\n{project}\n{queue}".casefold()


SORT_KEYS = (
    "submit_time",
    "start_time",
    "end_time",
    "elapsed_seconds",
    "priority",
    "cpus",
    "memory_bytes",
    "gpus",
    "cpu_efficiency",
    "memory_efficiency",
    "job_id",
    "name",
    "user",
    "project",
    "queue",
    "state",
)


class Sort(Struct, frozen=True):
    """Unknown values come last either way, and text compares by code point.

    Ties go by (cluster, attempt), in the same direction. `job_id` sorts by length and then by
    text, which puts 9 before 10.
    """

    key: str
    descending: bool = False
