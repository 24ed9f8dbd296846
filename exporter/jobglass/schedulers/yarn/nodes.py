"""Nodes: one for each host, however many NodeManagers it runs or has run."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw, Struct, field

from jobglass.model import Batch, Node, NodeState
from jobglass.schedulers.http import origin
from jobglass.schedulers.replies import read_each
from jobglass.schedulers.yarn.values import (
    Amount,
    Resource,
    decode,
    each,
    host_of,
    positive,
    size,
    total_gpus,
)

_LIVE = ("RUNNING", "DECOMMISSIONING", "UNHEALTHY")
_STATES = {
    "DECOMMISSIONING": NodeState.DRAINING,
    "DECOMMISSIONED": NodeState.DRAINED,
    "SHUTDOWN": NodeState.POWERED_DOWN,
    "UNHEALTHY": NodeState.DOWN,
    "LOST": NodeState.DOWN,
    "REBOOTED": NodeState.DOWN,
}


class _Use(Struct):
    megabytes: Amount = field(default=0, name="nodePhysicalMemoryMB")
    cpus: float | None = field(default=None, name="nodeCPUUsage")


class Manager(Struct, rename="camel"):
    """Its "used" figures are what is allocated."""

    id: str
    state: str
    node_host_name: str = ""
    address: str | None = field(default=None, name="nodeHTTPAddress")
    health_report: str | None = None
    last_health_update: int = 0
    used_mb: Amount = field(default=0, name="usedMemoryMB")
    free_mb: Amount = field(default=0, name="availMemoryMB")
    used_virtual_cores: Amount = 0
    available_virtual_cores: Amount = 0  # below 0 where only memory is scheduled
    node_labels: Any = None
    resource_utilization: _Use | None = None
    used_resource: Resource | None = None
    available_resource: Resource | None = None

    def __post_init__(self) -> None:
        self.node_host_name = self.node_host_name or host_of(self.id) or ""
        if not self.node_host_name:
            raise ValueError("it names no host")


def parse_managers(rows: Iterable[Raw]) -> Batch[Manager]:
    def parse(raw: Raw) -> Manager:
        manager = decode(raw, Manager)
        _node([manager])  # so that a figure that cannot be read costs this record alone
        return manager

    return read_each(rows, parse, "a node")


def make_nodes(managers: Batch[Manager]) -> Batch[Node]:
    by_host: dict[str, list[Manager]] = {}
    for manager in sorted(managers.records, key=lambda one: -one.last_health_update):
        by_host.setdefault(manager.node_host_name, []).append(manager)
    # One that restarts on another port leaves its old self in the list, as lost.
    groups = ([m for m in found if m.state in _LIVE] or found[:1] for found in by_host.values())
    return Batch(sorted(map(_node, groups), key=lambda node: node.name), managers.rejected)


def addresses(managers: Batch[Manager], scheme: str) -> dict[str, str]:
    found = {m.id: origin(f"{scheme}://{m.address}") for m in managers.records if m.address}
    return {key: address for key, address in found.items() if address}


def _node(managers: list[Manager]) -> Node:
    first = managers[0]
    cores = sum(max(0, m.used_virtual_cores) for m in managers)
    free_cores = sum(m.available_virtual_cores for m in managers)
    megabytes, free = sum(max(0, m.used_mb) for m in managers), sum(m.free_mb for m in managers)
    state = _STATES.get(first.state, NodeState.UNKNOWN)
    if first.state == "RUNNING":
        busy = NodeState.MIXED if free > 0 and free_cores > 0 else NodeState.ALLOCATED
        state = busy if cores or megabytes else NodeState.IDLE
    scheduled = megabytes + free > 0  # the figures of any other node are all 0
    use = (first.resource_utilization if scheduled else None) or _Use()
    gpus = total_gpus(m.used_resource for m in managers)
    return Node(
        name=first.node_host_name,
        state=state,
        native_state=first.state,
        reason=(first.health_report or "").removeprefix("null").strip() or None,
        features=tuple(map(str, each(first.node_labels))),
        cpus=positive(cores + free_cores),
        cpus_allocated=cores if scheduled else None,
        load=use.cpus if use.megabytes > 0 and 0 <= (use.cpus or 0) < 1e6 else None,
        memory_bytes=size(megabytes + free),
        memory_allocated_bytes=megabytes << 20 if scheduled else None,
        memory_used_bytes=size(use.megabytes),
        gpus=total_gpus(r for m in managers for r in (m.used_resource, m.available_resource)),
        gpus_allocated=gpus,
    )
