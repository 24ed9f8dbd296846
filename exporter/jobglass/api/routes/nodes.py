"""The nodes: their list, their logs, and those that fail too many."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Annotated, Literal

from msgspec import Meta, Struct, defstruct
from werkzeug.exceptions import BadRequest

from jobglass.api.endpoint import (
    Call,
    ClusterQuery,
    Explained,
    Limit,
    Names,
    Offset,
    Page,
    endpoint,
    names,
)
from jobglass.api.memo import shared
from jobglass.api.routes import logs
from jobglass.collect.cluster import Cluster
from jobglass.collect.listing import Listing
from jobglass.insight.failing_nodes import Suspect, suspects
from jobglass.model import Node, NodeState
from jobglass.model.efficiency import share
from jobglass.model.hosts import expand_hosts

_TROUBLE = {NodeState.DOWN: 0, NodeState.UNKNOWN: 1, NodeState.DRAINED: 2, NodeState.DRAINING: 3}
_ORDERS: dict[str, Callable[[Node], float]] = {
    "trouble": lambda node: _TROUBLE.get(node.state, len(_TROUBLE)),
    "load": lambda node: -(share(node.load, node.cpus) or 0),
    "memory": lambda node: -(share(node.memory_used_bytes, node.memory_bytes) or 0),
    "unused": lambda node: 0 if node.load is None else node.load - (node.cpus_allocated or 0),
}
_COUNTED = {"failed": "Failed jobs", "node_failures": "Node failures"}


class NodeFilter(ClusterQuery, frozen=True, kw_only=True):
    queue: Names = "*"
    q: Annotated[str, Meta(max_length=500, description="Text in the name or the reason.")] = ""


class NodesQuery(NodeFilter, frozen=True, kw_only=True):
    state: Names = "*"
    sort: Annotated[
        Literal["*", "trouble", "load", "memory", "unused"],
        Meta(description="What comes first. `unused`: the most CPUs allocated but not busy."),
    ] = "*"
    limit: Limit | None = None
    offset: Offset = 0


class FailingQuery(ClusterQuery, frozen=True, kw_only=True):
    days: Annotated[int, Meta(ge=1, le=90, description="How far back to look.")] = 7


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
    # Shares of the node.
    cpus_allocated_ratio: float | None
    load_ratio: float | None
    memory_allocated_ratio: float | None
    memory_used_ratio: float | None


class FailingRow(Struct, kw_only=True):
    finding: str
    cluster: str | None = None
    node: str | None = None
    state: NodeState | None = None
    jobs: int | None = None  # that ended there
    failures: int | None = None
    failure_ratio: float | None = None
    peer_failure_ratio: float | None = None
    p_value: float | None = None  # before the correction for the number of nodes


StatesRow = defstruct("StatesRow", [(str(name), int) for name in ("all", *NodeState)])


def jobs_by_node(listing: Listing) -> Counter[str]:
    def count() -> Counter[str]:
        found = Counter[str]()
        for hosts, number in Counter(map(attrgetter("nodes"), listing.running)).items():
            for node in expand_hosts(hosts):
                found[node] += number
        return found

    return shared(listing, "jobs by node", count)


def _matching(call: Call, query: NodeFilter) -> list[tuple[Cluster, Node]]:
    queues, text = names(query.queue), query.q.casefold()
    return [
        (cluster, node)
        for cluster in call.site.among(names(query.cluster))
        for node in cluster.snapshot.nodes
        if (queues is None or not queues.isdisjoint(node.queues))
        and (not text or text in f"{node.name}\n{node.reason or ''}".casefold())
    ]


@endpoint("/nodes")
def nodes(call: Call, query: NodesQuery) -> Page[NodeRow]:
    """Every node once, however many queues it serves."""
    states = names(query.state.lower())
    if states and not states <= set(NodeState):
        raise BadRequest(f"state: expected a comma list of {', '.join(NodeState)}")
    found = [pair for pair in _matching(call, query) if states is None or pair[1].state in states]
    if order := _ORDERS.get(query.sort):
        found.sort(key=lambda pair: order(pair[1]))
    return Page([_row(*pair) for pair in found[query.offset :][: query.limit]], len(found))


def _row(cluster: Cluster, node: Node) -> NodeRow:
    return NodeRow(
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
        cpus_allocated_ratio=share(node.cpus_allocated, node.cpus),
        load_ratio=share(node.load, node.cpus),
        memory_allocated_ratio=share(node.memory_allocated_bytes, node.memory_bytes),
        memory_used_ratio=share(node.memory_used_bytes, node.memory_bytes),
    )


@endpoint("/nodes/counts")
def node_counts(call: Call, query: NodeFilter) -> Page[StatesRow]:  # type: ignore[valid-type]
    """One row: the nodes in each state. No row while no cluster has listed any."""
    if not any(cluster.snapshot.nodes for cluster in call.site.among(names(query.cluster))):
        return Page([])
    counts = Counter(node.state for _, node in _matching(call, query))
    return Page([StatesRow(counts.total(), *(counts[state] for state in NodeState))])


@endpoint("/node/log", explain=logs.explain)
def node_log(call: Call, query: logs.DaemonLogQuery) -> Page[logs.LineRow]:
    """`/cluster/log`, except that with no `node` it asks for one. For admins."""
    if not logs.one_node(query.node):
        call.daemons_of(query.cluster)
        raise Explained("Click a node, or type its name in Node.")
    return logs.daemon_log(call, query)


@endpoint("/nodes/failing", explain=lambda text: FailingRow(finding=text))
def failing_nodes(call: Call, query: FailingQuery) -> Page[FailingRow]:
    """Nodes that failed at least twice the share of jobs that others of the same queues did.

    A node is named only if chance would do that to some node of the cluster once in 1,000.
    """

    def judge(cluster: Cluster) -> list[Suspect]:
        since = int(call.site.clock()) - query.days * 86400
        peers = {node.name: frozenset(node.queues) for node in cluster.snapshot.nodes}
        return suspects(call.site.history.node_outcomes(cluster.name, since), peers)

    rows = []
    for cluster in call.site.among(names(query.cluster)):
        key = "failing nodes", cluster.name, query.days, call.site.clock() // 300
        for each in shared(call.site, key, partial(judge, cluster)):
            node = cluster.snapshot.node_by_name.get(each.node)
            rows.append(
                FailingRow(
                    finding=_COUNTED[each.kind],
                    cluster=cluster.name,
                    node=each.node,
                    state=node.state if node else None,
                    jobs=each.jobs,
                    failures=each.failures,
                    failure_ratio=each.failures / each.jobs,
                    peer_failure_ratio=each.peer_share,
                    p_value=each.chance,
                )
            )
    return Page(sorted(rows, key=attrgetter("p_value")))
