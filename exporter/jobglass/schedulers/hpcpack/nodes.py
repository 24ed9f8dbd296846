"""Nodes, from the routes of 2019 or of 2016."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from jobglass.errors import SourceError
from jobglass.model import Batch, Node, NodeState
from jobglass.schedulers.hpcpack.api import Api, Properties
from jobglass.schedulers.hpcpack.values import Row
from jobglass.schedulers.replies import read_each

_Amount = Annotated[int, Meta(ge=-1, le=2**40)]
_OLD = Properties(("Name", "State"), ("NumCores", "MemorySize", "Reachable"))
_CLOSED = {
    "Draining": NodeState.DRAINING,
    "Offline": NodeState.DRAINED,
    "Starting": NodeState.DRAINED,
    "Provisioning": NodeState.DRAINED,
    "Stopping": NodeState.POWERED_DOWN,
    "Removing": NodeState.POWERED_DOWN,
    "NotDeployed": NodeState.POWERED_DOWN,
    "Rejected": NodeState.POWERED_DOWN,
}


class NodeInfo(Struct, rename="pascal"):
    name: str
    state: str
    health: str | None = None
    cores: _Amount | None = None
    memory_size: _Amount | None = None  # in MiB
    groups: list[str] | None = None


class _Metrics(Struct, rename="pascal"):
    node_name: str
    metrics: dict[str, float | None] | None = None


def read_nodes(api: Api, busy: frozenset[str] | None) -> Batch[Node]:
    """`busy` names the nodes with a running job, for where no metric counts their cores."""
    rows = api.optional("/cluster/nodes", list[Raw])
    if rows is None:
        old = api.rows("/nodes", _OLD, {}).rows
        return read_each(old, lambda raw: make_node(_old_info(raw), {}, busy), "a node")
    metrics = _metrics(api)

    def parse(raw: Raw) -> Node:
        info = msgspec.json.decode(raw, type=NodeInfo, strict=False)  # 8.0 is a count too
        return make_node(info, metrics.get(info.name.upper(), {}), busy)

    return read_each(rows, parse, "a node")


def _old_info(raw: Raw) -> NodeInfo:
    row = Row.parse(raw)
    health = "Unreachable" if row.flag("Reachable") is False else None
    sizes = row.positive("NumCores"), row.positive("MemorySize")
    return NodeInfo(row.required("Name"), row.required("State"), health, *sizes)


def _metrics(api: Api) -> dict[str, dict[str, float]]:
    """Their names come back in another case than they are asked for in."""
    query = {"metricNames": "HPCCpuUsage,HPCCoresInUse"}
    try:
        rows = api.client.get("/cluster/nodes/metrics", query).json(list[Raw])
    except SourceError:  # monitoring is a service of its own, and may be off
        return {}
    found = read_each(rows, lambda raw: msgspec.json.decode(raw, type=_Metrics), "a metric")
    return {
        each.node_name.upper(): {
            name.lower(): value
            for name, value in (each.metrics or {}).items()
            if value is not None and 0 <= value < 1e6
        }
        for each in found.records
    }


def make_node(info: NodeInfo, metrics: Mapping[str, float], busy: frozenset[str] | None) -> Node:
    name, cores = info.name.upper(), max(0, info.cores or 0) or None
    in_use, usage = metrics.get("hpccoresinuse"), metrics.get("hpccpuusage")
    allocated = None if in_use is None else round(in_use)
    if allocated is None and busy is not None and name not in busy:
        allocated = 0
    state = _CLOSED.get(info.state, NodeState.UNKNOWN)
    if info.health in ("Error", "Unreachable") and state is not NodeState.POWERED_DOWN:
        state = NodeState.DOWN
    elif info.state == "Online" and allocated is not None:
        full = cores is not None and allocated >= cores
        state = NodeState.ALLOCATED if full else NodeState.MIXED if allocated else NodeState.IDLE
    elif info.state == "Online" and busy is not None:
        state = NodeState.MIXED
    return Node(
        name=name,
        state=state,
        native_state=info.state,
        reason=f"Health: {info.health}" if info.health and info.health != "OK" else None,
        features=tuple(info.groups or ()),
        cpus=cores,
        cpus_allocated=allocated,
        load=usage / 100 * cores if usage is not None and cores else None,
        memory_bytes=max(0, info.memory_size or 0) << 20 or None,
    )
