"""The signed links of a job's page, a list of jobs and a cluster."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from jobglass.api import control, joblogs, onejob
from jobglass.api.endpoint import Call, Explained, JobQuery, Names, Page, endpoint, names
from jobglass.api.filters import FilterQuery, job_filter, job_sort
from jobglass.api.links import Kind, Links
from jobglass.api.routes.files import Folder
from jobglass.api.routes.logs import DaemonQuery, NodeName, one_node
from jobglass.files.owner import clean_path
from jobglass.model import Job, State
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import Ability


class LinkRow(Struct):
    label: str
    kind: str | None = None
    url: str | None = None


class JobLinksQuery(JobQuery, frozen=True, kw_only=True):
    kind: Names = "*"
    node: NodeName = "*"
    path: Folder = ""


class ListLinksQuery(FilterQuery, frozen=True, kw_only=True):
    kind: Names = "*"


@endpoint("/job/links", explain=LinkRow)
def job_links(call: Call, query: JobLinksQuery) -> Page[LinkRow]:
    """Links to one job's actions and downloads, good for 15 minutes. Private."""
    job = call.job(query, private=True)
    return _chosen(_job_links(call, job, query), query.kind)


@endpoint("/jobs/links", explain=LinkRow)
def list_links(call: Call, query: ListLinksQuery) -> Page[LinkRow]:
    """Links to the whole filtered list: as CSV, and as a page on which to act on its jobs."""
    job_filter(call, query), job_sort(query)  # a bad filter is refused now, not in the browser
    defaults = msgspec.to_builtins(FilterQuery())
    given: dict[str, Any] = msgspec.to_builtins(query)
    filters = {name: given[name] for name in defaults if given[name] != defaults[name]}
    links = Links(call.site)
    rows = [LinkRow("Export as CSV", "csv", links.url(call, Kind.CSV, filters=filters))]
    if call.site.settings.access.control and call.viewer.user:
        url = links.url(call, Kind.ACTIONS, filters=filters)
        rows.append(LinkRow("Act on these jobs…", "actions", url))
    return _chosen(rows, query.kind)


@endpoint("/cluster/links", explain=LinkRow)
def cluster_links(call: Call, query: DaemonQuery) -> Page[LinkRow]:
    """Links to the daemons' logs. For admins."""
    cluster, links = call.daemons_of(query.cluster), Links(call.site)

    def row(label: str, name: str, kind: Kind, node: str = "") -> LinkRow:
        return LinkRow(label, name, links.url(call, kind, cluster=cluster.name, target=node))

    rows = []
    if joblogs.manager_log(cluster):
        rows.append(row("Manager's log", "manager_log", Kind.DAEMON_LOG))
    if node := one_node(query.node):
        joblogs.agent_node(cluster, node)
        rows.append(row(f"Log of {node}", "node_log", Kind.DAEMON_LOG, node))
    if rows or joblogs.has_agents(call.site, cluster):
        rows.append(row("All daemon logs (zip)", "logs_zip", Kind.DAEMON_ZIP))
    return _chosen(rows, "*")


def _job_links(call: Call, job: Job, query: JobLinksQuery) -> Iterator[LinkRow]:
    links, abilities = Links(call.site), call.cluster_of(job).scheduler.abilities

    def row(label: str, name: str, kind: Kind, target: str = "") -> LinkRow:
        return LinkRow(label, name, links.url(call, kind, job, target=target))

    array = onejob.opens_array(query, job)
    if array:
        if call.site.settings.access.control and call.viewer.may_control(job):
            tasks = {"cluster": job.cluster, "array_id": job.array_id}
            url = links.url(
                call, Kind.ACTIONS, cluster=job.cluster, job_id=job.array_id, filters=tasks
            )
            yield LinkRow("Act on its tasks…", "actions", url)
    elif control.offered(call, job):
        yield row("Act on this job…", "actions", Kind.ACTIONS)
    if Ability.SCRIPT in abilities:
        yield row("Script", "script", Kind.SCRIPT)
    has_logs = not array and job.state is not State.PENDING  # an array's are with its tasks
    if has_logs and abilities & {Ability.FILES, Ability.REMOTE_LOGS}:
        yield row("Output log", "stdout", Kind.LOG, "stdout")
        yield row("Error log", "stderr", Kind.LOG, "stderr")
        node = one_node(query.node) or next(iter(expand_hosts(job.nodes)), None)
        agents = joblogs.has_agents(call.site, call.cluster_of(job))
        if node and (agents or Ability.REMOTE_LOGS in abilities):
            yield row(f"Logs of {node} (zip)", "node_logs", Kind.LOGS_ZIP, node)
        yield row("All logs (zip)", "logs_zip", Kind.LOGS_ZIP)
    if Ability.FILES in abilities:
        path = clean_path(query.path)
        yield row("Pick results…", "pick", Kind.PICK, path)
        label = "This folder (zip)" if path else "All results (zip)"
        yield row(label, "results_zip", Kind.RESULTS_ZIP, path)


def _chosen(rows: Iterable[LinkRow], kind: str) -> Page[LinkRow]:
    kinds = names(kind)
    found = [row for row in rows if kinds is None or row.kind in kinds]
    if not found:
        raise Explained("Nothing is offered here.")
    return Page(found)
