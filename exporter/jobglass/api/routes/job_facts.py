"""One job's facts in words: identity, capacity, and the scheduler's remaining fields."""

from collections.abc import Iterable, Mapping
from typing import Annotated

from msgspec import Meta, Struct

from jobglass.api import onejob
from jobglass.api.endpoint import Call, JobQuery, Page, endpoint, names
from jobglass.api.joblogs import read_script
from jobglass.insight import identity, words
from jobglass.insight.arrays import Array
from jobglass.insight.cost import cost, wasted_cost
from jobglass.insight.masking import masked
from jobglass.model import Detail, Job
from jobglass.model.efficiency import wait_seconds
from jobglass.schedulers.protocol import Ability

Facts = Mapping[str, str | None]


class SectionQuery(JobQuery, frozen=True, kw_only=True):
    section: Annotated[str, Meta(description="A comma list of the sections to return.")] = "*"


class FactRow(Struct):
    section: str | None
    name: str | None
    value: str


def explained(text: str) -> FactRow:
    return FactRow(None, None, text)


def in_sections(query: SectionQuery, rows: Iterable[FactRow]) -> list[FactRow]:
    sections = names(query.section)
    return [row for row in rows if sections is None or row.section in sections]


def fact_rows(section: str, facts: Facts) -> list[FactRow]:
    """A fact that is not known gets no row."""
    return [FactRow(section, name, value) for name, value in facts.items() if value]


def detail_rows(call: Call, job: Job, details: Iterable[Detail]) -> list[FactRow]:
    reader = call.viewer.may_read(job)
    return [
        FactRow(detail.section, detail.name, masked(detail.name, detail.value))
        for detail in details
        if reader or not detail.private
    ]


@endpoint("/job/facts", explain=explained)
def facts(call: Call, query: SectionQuery) -> Page[FactRow]:
    """The job in words, in the sections `identity`, `capacity` and `more`.

    Its directory, command, tags and message, and whatever comes from its script, are shown only
    to viewers who may read its files.
    """
    job = call.job(query)
    array = onejob.array_of(call, job)[0] if onejob.opens_array(query, job) else None
    job = array.example if array else job
    wanted = names(query.section)
    sections = {"identity": _identity, "capacity": _capacity, "more": _more}
    rows = [
        row
        for section, gather in sections.items()
        if wanted is None or section in wanted
        for row in fact_rows(section, gather(call, job, array))
    ]
    return Page(rows)


@endpoint("/job/details", explain=explained)
def details(call: Call, query: SectionQuery) -> Page[FactRow]:
    """The scheduler's own fields and messages, in the sections `general`, `usage`, `scheduling`."""
    job = call.job(query)
    cluster = call.cluster_of(job)
    onejob.require(cluster, Ability.DETAILS)
    found = cluster.ask("details", job.attempt, lambda: cluster.scheduler.details(job))
    return Page(in_sections(query, detail_rows(call, job, found)))


def _identity(call: Call, job: Job, array: Array | None) -> Facts:
    cluster = call.cluster_of(job)
    scheduler, settings = cluster.scheduler, cluster.settings

    def script() -> str:
        if not call.viewer.may_read(job) or Ability.SCRIPT not in scheduler.abilities:
            return ""
        return read_script(call.site, job).decode(errors="replace")

    application, version = identity.application(
        job, settings.applications, lambda: onejob.optional(script) or ""
    )
    return {
        "Job id": job.array_id if array else job.job_id,
        "Name": job.name,
        "Status": array.progress if array else words.status(job),
        "Queue": ", ".join(filter(None, (job.queue, *job.other_queues))),
        "Application": application,
        "Application version": version,
        "Cluster": cluster.name,
        "Scheduler": f"{scheduler.title} {cluster.snapshot.info.version or ''}".strip(),
        "Provider": settings.provider,
        "Resource type": settings.resource_type,
        "Account": settings.account,
        "Region": settings.region,
    }


def _capacity(call: Call, job: Job, array: Array | None) -> Facts:
    nodes, patterns = onejob.nodes_of(call, job), call.cluster_of(job).settings.instance_types
    types = [identity.instance_type(node, patterns) for node in nodes]
    kinds = list(dict.fromkeys(filter(None, types)))
    sizes = sorted({node.cpus for node in nodes if node.cpus})
    started = job.start_time is not None
    cpus = job.requested_cpus or (None if started else job.cpus)
    memory = job.requested_memory_bytes or (None if started else job.memory_bytes)
    return {
        "Figures for": f"one of its {words.count(array.total, array.noun)}" if array else None,
        "Instance type": words.listed(kinds),
        "Instance series": words.listed(sorted(set(filter(None, map(identity.series, kinds))))),
        "vCPUs per node": words.listed([f"{size:,}" for size in sizes]),
        "Nodes": _whole(job.node_count),
        "CPUs requested": _whole(cpus),
        "CPUs allocated": _whole(job.cpus) if started else None,
        "Memory requested": words.size(memory) if memory else None,
        "Memory allocated": words.size(job.memory_bytes) if started and job.memory_bytes else None,
        "GPUs": _whole(job.gpus),
        "Licences": job.licences,
        "Exclusive": "yes" if job.exclusive else None,
    }


def _more(call: Call, job: Job, array: Array | None) -> Facts:
    cluster, seen = call.cluster_of(job), onejob.as_seen(call, job)
    prices, zone, whole = cluster.settings.prices, cluster.settings.zone, array or job

    def money(amount: float | None) -> str | None:
        return None if amount is None else words.money(amount, call.site.settings.currency)

    def when(epoch: int | None) -> str | None:
        return words.moment(epoch, zone) if epoch else None

    def span(seconds: int | None) -> str | None:
        return None if seconds is None else words.span(seconds)

    priority = None if job.priority is None else f"{job.priority:,.5f}".rstrip("0").rstrip(".")
    one_run = {
        "Run time": span(job.elapsed_seconds) if job.start_time else None,
        "Wait": span(wait_seconds(job, call.site.clock())),
        "Exit code": None if job.exit_code is None else str(job.exit_code),
        "Signal": words.signal_name(job.signal) if job.signal else None,
        "Message": seen.message,
        "Node list": job.nodes,
        "Queue instance": job.queue_instance,
        "Array": job.array_id,
        "Restarts": _whole(job.restarts or None),
    }
    return {
        "User": job.user,
        "Project": job.project,
        "Department": job.department,
        "Cost": money(array.cost if array else cost(job, prices)),
        "Of which unused": money(array.wasted_cost if array else wasted_cost(job, prices)),
        **({} if array else one_run),
        "Time limit": "until cancelled"
        if job.run_until_cancelled
        else span(job.time_limit_seconds),
        "Priority": ", ".join(filter(None, (job.priority_class, priority))),
        "QoS": job.qos,
        "Dependency": job.dependency,
        "Nodes requested": job.requested_nodes,
        "Created": when(whole.submit_time),
        "Eligible": None if array else when(job.eligible_time),
        "Started": when(whole.start_time),
        "Ended": when(whole.end_time),
        "Working directory": seen.work_dir,
        "Submit command": seen.command,
        "Tags": seen.tags,
    }


def _whole(count: int | None) -> str | None:
    return None if count is None else f"{count:,}"
