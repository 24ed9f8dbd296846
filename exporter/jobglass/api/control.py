"""Job control: what a viewer is offered, and doing it once, on the record."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from jobglass.api.audit import Audit, Record
from jobglass.api.endpoint import Call
from jobglass.api.filters import FilterQuery, job_filter, job_sort
from jobglass.api.links import Link
from jobglass.collect.lookup import holds
from jobglass.errors import JobglassError
from jobglass.files.owner import printable
from jobglass.model import Action, Job
from jobglass.schedulers.calls import calls_for

MAX_JOBS = 500  # on one confirmation page
MAX_LOOKED_AT = 2000
AT_ONCE = 4
BATCH_SECONDS = 120
SIGNALS = ("USR1", "USR2", "TERM", "INT", "HUP", "QUIT", "CONT", "STOP", "KILL")
TAKES_ARGUMENT = (Action.SIGNAL, Action.SWITCH_QUEUE, Action.RUN_NOW)

log = logging.getLogger(__name__)


class Key(NamedTuple):
    """A job as the confirmation page showed it."""

    cluster: str
    job_id: str
    attempt: str
    indexes: str = ""  # of an array's tasks


def key_of(job: Job) -> Key:
    return Key(job.cluster, job.job_id, job.attempt, job.array_index or "")


def _same(key: Key, job: Job | None) -> Job | None:
    """The id of a pending range changes as its tasks start. What is left was confirmed too."""
    if job is None or job.job_id == key.job_id:
        return job
    return job if job.array_index and holds(key.indexes, job.array_index) else None


def offered(call: Call, job: Job) -> frozenset[Action]:
    """What the site, the viewer's role, the scheduler and the job's state all allow."""
    viewer, scheduler = call.viewer, call.cluster_of(job).scheduler
    if not call.site.settings.access.control or not viewer.may_control(job):
        return frozenset()
    actions = scheduler.allowed_actions(job, admin=viewer.admin) & scheduler.actions
    if actions and job.ended:
        # Commands name a job by its id, which by now may mean a later attempt, or another job.
        newest = call.site.find(job.cluster, job.job_id)
        if newest is None or newest.attempt != job.attempt:
            return frozenset()
    return actions if viewer.admin else actions - {Action.KILL}


def choices(call: Call, job: Job, action: Action) -> Sequence[str] | None:
    """The values that the action's argument may have; None if it takes none."""
    snapshot = call.cluster_of(job).snapshot
    if action is Action.SIGNAL:
        return SIGNALS
    if action is Action.SWITCH_QUEUE:
        return [queue.name for queue in snapshot.queues]
    if action is Action.RUN_NOW:
        return ["", *snapshot.node_by_name]
    return None


def jobs_of(call: Call, link: Link) -> list[Job]:
    """The jobs that the link stands for now. Of a list, only those the viewer might control."""
    if link.filters is None:
        job = call.site.find(link.cluster, link.job_id, link.attempt)
        return [job] if job and call.viewer.may_list(job) else []
    query = msgspec.convert(link.filters, FilterQuery)
    wanted = job_filter(call, query)
    if not call.viewer.admin:
        own = frozenset({call.viewer.user or ""})
        wanted = replace(wanted, users=own if wanted.users is None else own & wanted.users)
    return call.site.jobs(wanted, job_sort(query), MAX_LOOKED_AT)[0]


def act(
    call: Call, link: Link, keys: Sequence[Key], action: Action, argument: str | None
) -> list[Record] | None:
    """Acts on each job that still allows it. None, and nothing done, if the link was used."""
    viewer, audit, now = call.viewer, Audit(call.site.data_dir), int(call.site.clock())
    found = {(job.cluster, job.attempt): job for job in jobs_of(call, link)}
    keys = list({(key.cluster, key.attempt): key for key in keys}.values())
    jobs = [_same(key, found.get((key.cluster, key.attempt))) for key in keys]
    who, records = (now, viewer.login, viewer.user), []
    for key, job in zip(keys, jobs, strict=True):
        job_id, owner = (job.job_id, job.user) if job else (key.job_id, None)
        records.append(Record(*who, key.cluster, job_id, key.attempt, owner, action, argument))
    numbers = audit.begin(link.once, records)
    if numbers is None:
        return None
    deadline = time.monotonic() + BATCH_SECONDS

    def one(number: int, record: Record, key: Key, job: Job | None) -> Record:
        if time.monotonic() > deadline:
            outcome, message = "refused", f"Not tried: the list took over {BATCH_SECONDS} s."
        else:
            outcome, message = _attempt(call, job, action, argument)
        if outcome == "done" and record.job_id != key.job_id:
            message += f" Some tasks of {key.job_id} had started, and were left alone."
        record = record._replace(outcome=outcome, message=printable(message))
        audit.finish(number, record)
        return record

    with ThreadPoolExecutor(AT_ONCE) as pool:
        records = list(pool.map(one, numbers, records, keys, jobs))
    for name in {job.cluster for job in jobs if job}:
        call.site.clusters[name].refresh()
    return records


def _attempt(call: Call, job: Job | None, action: Action, argument: str | None) -> tuple[str, str]:
    if job is None or call.viewer.user is None:
        return "refused", "This job has changed, or is not among those that the link was for."
    try:
        if action not in offered(call, job):
            return "refused", f"That is not open to you for a job that is {job.state}."
        allowed = choices(call, job, action)
        if allowed is not None and (argument or "") not in allowed:
            return "refused", f"That choice does not exist on {job.cluster}."
        with calls_for("control"):
            return "done", call.cluster_of(job).scheduler.control(
                job, action, argument, call.viewer.user
            )
    except JobglassError as error:
        return "failed", str(error)
    except Exception:  # the other jobs of the list still get their turn, and their record
        log.exception("job control failed for %s", job.job_id)
        return "unknown", "An internal error hid the outcome; the server's log has the cause."
