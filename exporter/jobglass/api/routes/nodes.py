"""The node list."""

from collections import Counter

from msgspec import Struct

from jobglass.api.endpoint import Call, ClusterQuery, Names, Offset, Page, endpoint, names
from jobglass.collect.listing import Listing
from jobglass.model import NodeState
from jobglass.model.hosts import expand_hosts


class NodesQuery(ClusterQuery, frozen=True, kw_only=True):
    state: Names = "*"
    queue: Names = "*"
    q: str = ""
    offset: Offset = 0


class NodeRow(Struct, kw_only=True, gc=False):
    cluster: str
    node: str
    state: NodeState
    native_state: str
    reason: str | None
    queues: str
    features: str
    jobs: int
    cpus: int | None
    cpus_allocated: int | None
    load: float | None
    memory_bytes: int | None
    memory_allocated_bytes: int | None
    memory_used_bytes: int | None
    gpus: int | None
    gpus_allocated: int | None


def jobs_by_node(listing: Listing) -> Counter[str]:
    return listing.remember(
        "jobs by node",
        lambda: Counter(node for job in listing.running for node in expand_hosts(job.nodes)),
    )


@endpoint("/nodes")
def nodes(call: Call, query: NodesQuery) -> Page[NodeRow]:
    """Every node once, however many queues it serves."""
    states, queues, text = names(query.state), names(query.queue), query.q.casefold()
    rows = [
        NodeRow(
            cluster=cluster.name,
            node=node.name,
            state=node.state,
            native_state=node.native_state,
            reason=node.reason,
            queues=",".join(node.queues),
            features=",".join(node.features),
            jobs=jobs_by_node(cluster.snapshot.listing)[node.name],
            cpus=node.cpus,
            cpus_allocated=node.cpus_allocated,
            load=node.load,
            memory_bytes=node.memory_bytes,
            memory_allocated_bytes=node.memory_allocated_bytes,
            memory_used_bytes=node.memory_used_bytes,
            gpus=node.gpus,
            gpus_allocated=node.gpus_allocated,
        )
        for cluster in call.site.among(names(query.cluster))
        for node in cluster.snapshot.nodes
        if (states is None or node.state in states)
        and (queues is None or not queues.isdisjoint(node.queues))
        and text in node.name.casefold()
    ]
    return Page(rows[query.offset :], len(rows))
