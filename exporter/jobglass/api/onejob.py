"""Gathers what is known around one job, holding back whatever the viewer may not see."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from jobglass.api.endpoint import Call, JobQuery
from jobglass.api.joblogs import LogRequest, read_log
from jobglass.api.memo import shared
from jobglass.collect.cluster import Cluster
from jobglass.errors import JobglassError
from jobglass.insight.arrays import Array, roll_up
from jobglass.insight.case import Case
from jobglass.insight.position import place_of
from jobglass.model import PRIVATE_FIELDS, Job, JobFilter, Node, NodeState, State, Task
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import Ability

T = TypeVar("T")

MOST_ARRAY_RECORDS = 50_000
MOST_PARENTS = 100
EARLIER_RUNS = 20
STDERR_LINES = 10
LINE_LENGTH = 500
# Ids are used again, so an array's tasks are sought only near the time of the one found.
ARRAY_SPAN_SECONDS = 30 * 86400


def optional(fetch: Callable[[], T]) -> T | None:
    """For a part that an answer is better with, but can do without."""
    try:
        return fetch()
    except JobglassError:
        return None


def require(cluster: Cluster, ability: Ability) -> None:
    """Refuses before a call is counted against the rate limit."""
    if ability not in cluster.scheduler.abilities:
        raise cluster.scheduler.not_offered(ability)


def as_seen(call: Call, job: Job) -> Job:
    return job if call.viewer.may_read(job) else replace(job, **dict.fromkeys(PRIVATE_FIELDS))


def opens_array(query: JobQuery, job: Job) -> bool:
    """Whether the query gave a bare array id, for which `job` is just one of the tasks."""
    return query.job_id == job.array_id != job.job_id


def array_filter(call: Call, job: Job) -> JobFilter:
    return JobFilter(
        clusters=frozenset({job.cluster}),
        users=frozenset({job.user}),
        array_id=job.array_id,
        since=job.submit_time - ARRAY_SPAN_SECONDS,
        visible_to=call.viewer.visible_to,
    )


def array_of(call: Call, job: Job) -> tuple[Array, str | None]:
    """The array that the job belongs to, and a warning if that is not all of it."""
    cluster, wanted = call.cluster_of(job), array_filter(call, job)

    def gather() -> tuple[Array, str | None]:
        selection = call.site.select(wanted)
        runs, total = selection.page(None, MOST_ARRAY_RECORDS, 0)
        cut = f"Only the latest {len(runs):,} of {total:,} runs are counted."
        array = roll_up(runs or [job], cluster.settings.prices)
        return array, selection.warning or (cut if total > len(runs) else None)

    return shared(cluster.snapshot.listing, ("array", wanted), gather)


def attempts_of(call: Call, job: Job) -> list[Job]:
    """Newest first. Another user's job that once had the same id is no attempt of this one."""
    found = call.site.attempts(job.cluster, job.job_id)
    return [run for run in found if run.user == job.user and call.viewer.may_list(run)] or [job]


def earlier_runs(call: Call, job: Job) -> list[Job]:
    return list(filter(call.viewer.may_list, call.site.history.earlier_runs(job, EARLIER_RUNS)))


def parents_of(call: Call, job: Job, most: int = MOST_PARENTS) -> dict[str, Job | None]:
    """For an array, the task that speaks for it."""

    def find(job_id: str) -> Job | None:
        parent = call.site.find(job.cluster, job_id)
        if parent is None or not call.viewer.may_list(parent):
            return None
        return array_of(call, parent)[0].example if parent.array_id == job_id else parent

    return {job_id: find(job_id) for job_id in islice(job.parents, most)}


def tasks_of(call: Call, job: Job) -> list[Task]:
    cluster = call.cluster_of(job)
    require(cluster, Ability.TASKS)
    tasks = cluster.ask("tasks", job.attempt, lambda: cluster.scheduler.tasks(job))
    if call.viewer.may_read(job):
        return tasks
    return [replace(task, command=None, message=None) for task in tasks]


def node_named(cluster: Cluster, name: str) -> Node:
    """A node that has left the cluster, or whose scheduler lists none, still has its name."""
    known = cluster.snapshot.node_by_name.get(name)
    return known or Node(name=name, state=NodeState.UNKNOWN, native_state="")


def nodes_of(call: Call, job: Job) -> list[Node]:
    return [node_named(call.cluster_of(job), name) for name in expand_hosts(job.nodes)]


def usage_hint(call: Call, job: Job) -> str | None:
    """Why a job that has started has no usage, and how to get it."""
    cluster = call.cluster_of(job)
    scheduler, usage = cluster.scheduler, job.usage
    measured = usage and (usage.cpu_seconds is not None or usage.peak_memory_bytes is not None)
    if measured or job.start_time is None:
        return None
    abilities = scheduler.abilities
    if job.ended:
        if Ability.ENDED_USAGE in abilities or Ability.LIVE_USAGE in abilities:
            return "None was recorded. Accounting can lag a little, and misses very short runs."
        return f"{scheduler.not_offered(Ability.ENDED_USAGE)}."
    if Ability.LIVE_USAGE in abilities:
        return f"{scheduler.title} has not reported any yet."
    if cluster.usage.sources:
        return (
            "None has been reported yet. It takes a few minutes, and needs a report from every "
            "node of the job."
        )
    if Ability.AGENTS in abilities:
        return (
            f"{scheduler.title} reports usage only once a job has ended. To see it live, run "
            "`jobglass node` on the compute nodes and set prometheus_url."
        )
    return f"Usage of running jobs: not offered by {scheduler.title}."


def _stderr(call: Call, job: Job) -> Sequence[str]:
    if job.state is not State.FAILED or job.start_time is None or not call.viewer.may_read(job):
        return ()
    log = read_log(call.site, job, "stderr", LogRequest(limit=STDERR_LINES))
    return [text[:LINE_LENGTH] for *_, text in log.lines if text.strip()][-STDERR_LINES:]


def case_of(call: Call, job: Job) -> Case:
    site, cluster = call.site, call.cluster_of(job)
    snapshot, pending = cluster.snapshot, job.state is State.PENDING
    over = job.state in (State.COMPLETED, State.FAILED)
    attempts = optional(lambda: attempts_of(call, job)) or [job]
    latest = attempts[0].attempt == job.attempt  # a later attempt writes over the logs
    code = job.native_reason if pending else job.native_state
    failed_task = job.array_id and job.state is State.FAILED
    array = optional(lambda: array_of(call, job)) if failed_task else None
    return Case(
        job=as_seen(call, job),
        now=site.clock(),
        zone=cluster.settings.zone,
        flags=site.settings.flags,
        prices=cluster.settings.prices,
        currency=site.settings.currency,
        explanation=cluster.scheduler.explain(code) if code else None,
        usage_hint=usage_hint(call, job),
        place=shared(
            snapshot.listing, ("place", job.attempt), lambda: place_of(job, snapshot.jobs)
        ),
        parents=(optional(lambda: parents_of(call, job, 20)) or {}) if pending else {},
        attempts=[run for run in attempts if run.attempt != job.attempt],
        earlier=() if pending else optional(lambda: earlier_runs(call, job)) or (),
        suspect_node=array[0].suspect_node if array else None,
        running=list(filter(call.viewer.may_list, snapshot.listing.running)) if pending else (),
        tasks=(optional(lambda: tasks_of(call, job)) or ()) if over else (),
        nodes=snapshot.nodes,
        queues=snapshot.queues,
        licences=snapshot.licences,
        stderr=(optional(lambda: _stderr(call, job)) or ()) if latest else (),
    )
