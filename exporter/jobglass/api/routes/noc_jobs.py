"""The jobs that need attention, for the wall screen: no user, project or name."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest
from operator import attrgetter
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from jobglass.api.endpoint import Call, ClusterQuery, Page, endpoint, names
from jobglass.api.memo import shared
from jobglass.api.routes.freshness import is_stale
from jobglass.api.routes.noc import NO_SUCH_CLUSTER
from jobglass.api.rows import time_range
from jobglass.api.vitals import vitals
from jobglass.collect.cluster import Cluster
from jobglass.collect.matching import matching
from jobglass.errors import SourceError
from jobglass.insight import words
from jobglass.model import Job, JobFilter, Reason, State
from jobglass.model.times import HOUR

Kind = Literal["failed", "idle", "waiting"]
KINDS: tuple[Kind, ...] = ("failed", "idle", "waiting")

FAILURES_READ = 200
# These jobs wait because their owner, or an admin, asked for it.
_BY_CHOICE = {Reason.HELD, Reason.BEGIN_TIME, Reason.DEPENDENCY, Reason.NOT_SUBMITTED}


class AttentionQuery(ClusterQuery, frozen=True, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=100, description="The most rows to return.")] = 9


class AttentionRow(Struct, kw_only=True):
    reason: str
    kind: Kind | None = None  # null in a row that is only a message
    cluster: str | None = None
    job_id: str | None = None
    attempt: str | None = None
    queue: str | None = None
    size: str | None = None
    seconds: int | None = None  # since it failed, started or became able to start
    from_ms: str | None = None
    to_ms: str | None = None
    zoom_to: str | None = None


def _waits_since(job: Job) -> int:
    return job.eligible_time or job.submit_time


_ORDER: dict[Kind, Callable[[Job], float]] = {
    "failed": lambda job: -(job.end_time or 0),
    "idle": lambda job: -(job.cpus or 0) * (job.elapsed_seconds or 0),
    "waiting": _waits_since,
}


@endpoint("/noc/jobs")
def attention(call: Call, query: AttentionQuery) -> Page[AttentionRow]:
    """The last hour's newest failures, the largest idle jobs and the longest waiting.

    The three kinds share the rows, and an array takes one. There is always a row.
    """
    clusters = call.site.among(names(query.cluster))
    if not clusters:
        return Page([AttentionRow(reason=NO_SUCH_CLUSTER)])
    stale = [cluster.name for cluster in clusters if is_stale(call, cluster)]
    rows = [AttentionRow(reason=f"STALE: {words.listed(stale, 2)}")] if stale else []
    lists = [_candidates(call, each, query.limit) for each in clusters if each.name not in stale]
    ranked = [
        [(kind, job) for job in _first(chain(*(each[kind] for each in lists)), kind, query.limit)]
        for kind in KINDS
    ]
    in_turn = [pair for pair in chain(*zip_longest(*ranked)) if pair][: query.limit - len(rows)]
    in_turn.sort(key=lambda pair: KINDS.index(pair[0]))
    rows += [_row(kind, job, call.site.clock()) for kind, job in in_turn]
    hidden = call.viewer.visible_to is not None
    return Page(
        rows or [AttentionRow(reason="None that this login may list" if hidden else "None")]
    )


def _first(jobs: Iterable[Job], kind: Kind, limit: int) -> list[Job]:
    order, families = _ORDER[kind], dict[tuple[str, str], Job]()
    for job in jobs:
        family = job.cluster, job.array_id or job.job_id
        if (other := families.setdefault(family, job)) is not job and order(job) < order(other):
            families[family] = job
    return heapq.nsmallest(limit, families.values(), order)


def _candidates(call: Call, cluster: Cluster, limit: int) -> dict[Kind, Sequence[Job]]:
    site = call.site
    wanted = JobFilter(clusters=frozenset({cluster.name}), visible_to=call.viewer.visible_to)

    def find() -> dict[Kind, Sequence[Job]]:
        listed = cluster.snapshot.listing.by_attempt.values()
        pending = [job for job in listed if job.state is State.PENDING]
        waiting = matching([job for job in pending if job.reason not in _BY_CHOICE], wanted)
        recent = replace(wanted, states=frozenset({State.FAILED}), since=int(site.clock()) - HOUR)
        try:
            failed, _ = site.history.page(recent, None, FAILURES_READ)
        except SourceError:  # the conditions say so
            failed = []
        idle = matching(vitals(site, cluster).idle, wanted)
        found = zip(KINDS, (failed, idle, waiting), strict=True)
        return {kind: _first(jobs, kind, limit) for kind, jobs in found}

    return shared(site, ("attention", wanted, limit, site.clock() // 30), find)


def _row(kind: Kind, job: Job, now: float) -> AttentionRow:
    since = {"failed": job.end_time, "idle": job.start_time, "waiting": _waits_since(job)}[kind]
    seconds = max(0, int(now - (since or now)))
    # Our own words alone: the scheduler's can quote a user, an account or a path.
    why = "cannot start" if job.reason is Reason.DEPENDENCY_NEVER else job.reason or "other"
    reason = {
        "failed": f"✕ Failed: {words.cause(job) or 'error'}",
        "idle": f"! Idle, running {words.span(seconds)}",
        "waiting": f"○ Waiting {words.span(seconds)}: {why}",
    }[kind]
    amount, unit = (job.gpus, "GPU") if job.gpus else (job.cpus, "CPU")
    same = ("cluster", "job_id", "attempt", "queue")
    row = AttentionRow(reason=reason, **dict(zip(same, attrgetter(*same)(job), strict=True)))
    row.kind, row.size, row.seconds = kind, words.count(amount, unit) if amount else None, seconds
    row.from_ms, row.to_ms, row.zoom_to = time_range(job, now)
    return row
