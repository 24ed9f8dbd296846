"""The nodes of one job, and its processes there."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from msgspec import Meta, Struct

from jobglass.api import onejob
from jobglass.api.endpoint import Call, Explained, JobQuery, Limit, Offset, Page, endpoint, names
from jobglass.errors import SourceError
from jobglass.insight import words
from jobglass.insight.identity import instance_type
from jobglass.model import Job, Node, NodeState
from jobglass.schedulers.protocol import Ability

MOST_NODES_ASKED = 16
MOST_PIDS = 200


class JobNodesQuery(JobQuery, frozen=True, kw_only=True):
    limit: Limit = 1000
    offset: Offset = 0


class ProcessesQuery(JobQuery, frozen=True, kw_only=True):
    node: Annotated[
        str, Meta(description=f"A comma list of its nodes. At most {MOST_NODES_ASKED} are asked.")
    ] = "*"


class JobNodeRow(Struct, kw_only=True, gc=False):
    node: str
    state: NodeState | None = None
    reason: str | None = None
    instance_type: str | None = None
    cpus: int | None = None
    cpus_allocated: int | None = None
    load: float | None = None
    memory_bytes: int | None = None
    memory_used_bytes: int | None = None
    gpus: int | None = None


class ProcessesRow(Struct, kw_only=True):
    node: str | None = None
    process_count: int | None = None
    pids: str  # or why there are none


def _nodes(call: Call, query: JobQuery) -> tuple[Job, list[Node]]:
    job = call.job(query)
    if onejob.opens_array(query, job):
        raise Explained("Each task has nodes of its own. Open one to see them.")
    nodes = onejob.nodes_of(call, job)
    if not nodes:
        raise Explained(
            "No nodes are recorded." if job.start_time else "It has not been given nodes."
        )
    return job, nodes


@endpoint("/job/nodes", explain=lambda text: JobNodeRow(node=text))
def job_nodes(call: Call, query: JobNodesQuery) -> Page[JobNodeRow]:
    """The job's nodes as they are now. The figures are the whole host's, not the job's."""
    job, nodes = _nodes(call, query)
    patterns = call.cluster_of(job).settings.instance_types
    rows = [
        JobNodeRow(
            node=node.name,
            state=node.state,
            reason=node.reason,
            instance_type=instance_type(node, patterns),
            cpus=node.cpus,
            cpus_allocated=node.cpus_allocated,
            load=node.load,
            memory_bytes=node.memory_bytes,
            memory_used_bytes=node.memory_used_bytes,
            gpus=node.gpus,
        )
        for node in nodes[query.offset : query.offset + query.limit]
    ]
    return Page(rows, len(nodes))


@endpoint("/job/processes", explain=lambda text: ProcessesRow(pids=text))
def processes(call: Call, query: ProcessesQuery) -> Page[ProcessesRow]:
    """The job's current process ids, from the agent on each node.

    The names of its programs are shown only to viewers who may read its files.
    """
    job, nodes = _nodes(call, query)
    if job.ended:
        raise Explained("It has ended, so it has no processes.")
    cluster, wanted = call.cluster_of(job), names(query.node)
    onejob.require(cluster, Ability.AGENTS)
    nodes = [node for node in nodes if wanted is None or node.name in wanted]
    if not nodes:
        raise Explained("It does not run on that node.")
    asked, reader = nodes[:MOST_NODES_ASKED], call.viewer.may_read(job)

    def ask(node: Node) -> ProcessesRow:
        try:
            found = call.site.agents.processes(node, job.run_id)
        except SourceError as error:  # one silent agent must not hide the others
            return ProcessesRow(node=node.name, pids=str(error))
        pids = [f"{p.pid} ({p.name})" if reader else str(p.pid) for p in found]
        text = words.listed(pids, MOST_PIDS) if len(pids) > MOST_PIDS else ", ".join(pids)
        return ProcessesRow(node=node.name, process_count=len(found), pids=text)

    def ask_all() -> list[ProcessesRow]:
        with ThreadPoolExecutor(len(asked)) as pool:
            return list(pool.map(ask, asked))

    key = (job.attempt, reader, *(node.name for node in asked))
    rows = cluster.ask("processes", key, ask_all)
    if len(nodes) > len(asked):
        rest = (
            f"Not asked: {words.count(len(nodes) - len(asked), 'more node')}. Choose one to see it."
        )
        rows = [*rows, ProcessesRow(pids=rest)]
    return Page(rows)
