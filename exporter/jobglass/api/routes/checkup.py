"""What `jobglass doctor` must learn from the server itself, whose account and sandbox differ."""

import os
from typing import Literal

from msgspec import Struct

from jobglass import __version__
from jobglass.api.endpoint import Call, ClusterQuery, JobQuery, NoQuery, Page, endpoint, names
from jobglass.api.joblogs import owner_files
from jobglass.api.routes.nodes import jobs_by_node
from jobglass.errors import NotOffered, SourceError
from jobglass.files.owner import FileRefused
from jobglass.model import NodeState
from jobglass.schedulers.protocol import Ability


class ViewerRow(Struct, kw_only=True):
    login: str
    user: str | None
    admin: bool


class SetupRow(Struct, kw_only=True):
    cluster: str
    scheduler: str
    version: str | None
    jobglass_version: str
    interval_seconds: float
    narrowed_view: str | None
    accounting: Literal["on", "off", "not kept", "not offered"]
    agents: Literal["needed", "optional", "not offered"]  # for the usage of running jobs
    files: Literal["root", "helper", "own", "not offered"]  # the rights that they are read with


class AgentRow(Struct, kw_only=True):
    cluster: str
    node: str
    state: NodeState
    address: str
    jobs: int


class FileAccessRow(Struct):
    outcome: str  # read, unknown, error, or why it was refused: missing, denied, invalid, busy
    message: str | None = None


@endpoint("/viewer")
def viewer(call: Call, query: NoQuery) -> Page[ViewerRow]:
    """The login that arrived with this request, and who that is on the cluster."""
    who = call.viewer
    return Page([ViewerRow(login=who.login, user=who.user, admin=who.admin)])


@endpoint("/checkup/clusters")
def clusters(call: Call, query: ClusterQuery) -> Page[SetupRow]:
    """How each cluster is set up, as the server finds it."""
    rows = []
    for cluster in call.site.among(names(query.cluster)):
        info, offers = cluster.snapshot.info, cluster.scheduler.abilities
        row = SetupRow(
            cluster=cluster.name,
            scheduler=cluster.scheduler.title,
            version=info.version,
            jobglass_version=__version__,
            interval_seconds=float(cluster.settings.interval),
            narrowed_view=info.narrowed_view,
            accounting="not offered",
            agents="not offered",
            files="not offered",
        )
        if Ability.ACCOUNTING in offers:
            row.accounting = "on" if info.has_accounting else "not kept"
            if not cluster.settings.accounting:
                row.accounting = "off"
        if Ability.AGENTS in offers:
            has_usage = Ability.LIVE_USAGE in offers or cluster.settings.usage_budget
            row.agents = "optional" if has_usage else "needed"
        if Ability.FILES in offers:
            helper = call.site.settings.access.helper
            row.files = "root" if os.geteuid() == 0 else "helper" if helper else "own"
        rows.append(row)
    return Page(rows)


@endpoint("/checkup/agents")
def agents(call: Call, query: ClusterQuery) -> Page[AgentRow]:
    """Where each node's agent should be."""
    return Page(
        [
            AgentRow(
                cluster=cluster.name,
                node=node.name,
                state=node.state,
                address=call.site.agents.address(node),
                jobs=jobs_by_node(cluster.snapshot.listing)[node.name],
            )
            for cluster in call.site.among(names(query.cluster))
            for node in cluster.snapshot.nodes
        ]
    )


@endpoint("/checkup/files")
def files(call: Call, query: JobQuery) -> Page[FileAccessRow]:
    """Whether the server can read a job's working directory and its log. Private."""
    job = call.job(query, private=True)
    try:
        found = owner_files(call.site, job)
        found.listing(limit=1)
        try:
            found.log("stdout", limit=1)
        except FileRefused as error:
            if error.kind == "denied":  # a log may well be missing, or not a plain file
                raise
        except NotOffered:
            pass
    except FileRefused as error:
        return Page([FileAccessRow(error.kind, str(error))])
    except NotOffered as error:
        return Page([FileAccessRow("unknown", str(error))])
    except SourceError as error:
        return Page([FileAccessRow("error", str(error))])
    return Page([FileAccessRow("read")])
