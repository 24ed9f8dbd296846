"""The job dashboard's variables: which attempt and node to show, and which series are theirs."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from jobglass.api import onejob
from jobglass.api.endpoint import Call, JobQuery, Page, endpoint
from jobglass.api.routes.options import OptionRow
from jobglass.model import Job
from jobglass.model.hosts import expand_hosts

NOTHING = "-"  # matches no series
FAR_FUTURE = 253_402_300_799
MOST_CHOICES = 5000


class RunQuery(JobQuery, frozen=True, kw_only=True):
    node: Annotated[str, Meta(description="One of the job's nodes. Unset, all.")] = "*"


class ChoicesQuery(JobQuery, frozen=True, kw_only=True):
    of: Literal["attempt", "node"]


class SeriesRow(Struct, kw_only=True):
    cluster: str = NOTHING
    job_id: str = NOTHING
    run_id: str = NOTHING
    node: str = NOTHING  # without its domain, which an agent may leave out; `.*` for all
    start: str = "0"  # epoch seconds, as text so that Grafana keeps every digit
    end: str = "0"


@endpoint("/job/run", explain=lambda _: SeriesRow())
def run(call: Call, query: RunQuery) -> Page[SeriesRow]:
    """The labels and times that pick out this attempt's series, and no other run's.

    With no such job, or one that has not started, they match nothing.
    """
    job = call.job(query)
    if job.start_time is None or onejob.opens_array(query, job):
        return Page([SeriesRow()])
    row = SeriesRow(
        cluster=job.cluster,
        job_id=job.job_id,
        run_id=job.run_id,
        node=".*" if query.node == "*" else query.node.partition(".")[0],
        start=str(job.start_time),
        end=str(job.end_time or FAR_FUTURE),
    )
    return Page([row])


@endpoint("/job/choices", explain=lambda _: OptionRow("–", "*"))
def choices(call: Call, query: ChoicesQuery) -> Page[OptionRow]:
    """The attempts that had this id, newest first, or the job's nodes. There is always a row."""
    job = call.job(query)
    if onejob.opens_array(query, job):
        rows = []
    elif query.of == "node":
        rows = [OptionRow(node, node) for node in expand_hosts(job.nodes)]
    else:
        runs = filter(call.viewer.may_list, call.site.attempts(job.cluster, job.job_id))
        rows = [OptionRow(_label(call, each), each.attempt) for each in runs]
    return Page(rows[:MOST_CHOICES] or [OptionRow("–", "*")])


def _label(call: Call, job: Job) -> str:
    zone = call.cluster_of(job).settings.zone
    when = datetime.fromtimestamp(job.start_time or job.submit_time, UTC).astimezone(zone)
    return f"{when:%b} {when.day}, {when:%H:%M %Z} ({job.state})"
