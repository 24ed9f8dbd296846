"""Nodes, queues, shares and licences, worked out from the jobs that run at the moment."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from jobglass.model import Checkout, Licence, Node, NodeState, Queue, Share, State
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.simulated.layout import Layout
from jobglass.schedulers.simulated.priority import standing
from jobglass.schedulers.simulated.profile import GIB, Hardware
from jobglass.schedulers.simulated.timeline import DAY
from jobglass.schedulers.simulated.usage import node_weight
from jobglass.schedulers.simulated.world import Started

SPARE = "spare"  # marks nodes that are powered up only for jobs that lost their own place
SYSTEM_MEMORY_BYTES = 2 * GIB


@dataclass(slots=True)
class _Load:
    cpus: int = 0
    gpus: int = 0
    memory: int = 0
    busy: float = 0
    used: float = 0


def spare_name(hardware: Hardware, number: int) -> str:
    return f"{hardware.prefix}-{SPARE}{number:02}"


def nodes(layout: Layout, started: Sequence[Started], now: int) -> list[Node]:
    partitions = layout.profile.queues
    hardware_of = dict(layout.nodes)
    default = next(iter(partitions.values())).hardware
    hardware_of |= {spare_name(default, number): default for number in (1, 2)}
    loads: dict[str, _Load] = defaultdict(_Load)
    for each in started:
        workload, seconds = each.lane.workload, each.run.elapsed(now)
        running = each.job.state is State.RUNNING
        busy, used = each.curves.busy_cpus(seconds) * running, each.curves.memory(seconds)
        for position, name in enumerate(expand_hosts(each.run.nodes)):
            if name not in hardware_of:
                hardware_of[name] = partitions[each.run.queue].hardware
            load, weight = loads[name], node_weight(position)
            load.cpus += workload.cpus * running
            load.gpus += workload.gpus * running
            load.memory += workload.memory_gb * GIB * running
            load.busy += busy * weight
            load.used += used * weight

    queues = {
        hardware.prefix: tuple(name for name, q in partitions.items() if q.hardware is hardware)
        for hardware in (queue.hardware for queue in partitions.values())
    }
    closed = _closed(layout, started, now)
    found = []
    for name, hardware in hardware_of.items():
        load, memory = loads[name], hardware.memory_gb * GIB
        state, reason = closed.get(name) or (_state(name, hardware, load), None)
        up = state not in (NodeState.DOWN, NodeState.POWERED_DOWN)
        found.append(
            Node(
                name=name,
                state=state,
                native_state=state.name,
                reason=reason,
                queues=queues[hardware.prefix],
                features=("simulated", hardware.instance_type),
                cpus=hardware.cpus,
                # A job that is resumed late shares its place with the next for a minute.
                cpus_allocated=min(load.cpus, hardware.cpus),
                load=round(load.busy + 0.02, 2) if up else None,
                memory_bytes=memory,
                memory_allocated_bytes=min(load.memory, memory),
                memory_used_bytes=min(int(load.used) + SYSTEM_MEMORY_BYTES, memory) if up else None,
                gpus=hardware.gpus,
                gpus_allocated=min(load.gpus, hardware.gpus),
            )
        )
    return found


def _state(name: str, hardware: Hardware, load: _Load) -> NodeState:
    if load.cpus >= hardware.cpus or 0 < hardware.gpus <= load.gpus:
        return NodeState.ALLOCATED
    if load.used or load.cpus:
        return NodeState.MIXED
    return NodeState.POWERED_DOWN if SPARE in name else NodeState.IDLE


def _closed(
    layout: Layout, started: Sequence[Started], now: int
) -> dict[str, tuple[NodeState, str]]:
    closed = {layout.drained_node: (NodeState.DRAINED, "Disk replacement")}
    # One cluster always has a node down, one has in its night, and one is healthy.
    night = (now - layout.profile.busiest_second - DAY // 3) % DAY < DAY // 3
    if (True, night, False)[layout.profile.shift]:
        closed[layout.down_node] = NodeState.DOWN, "Not responding"
    # A job that has its nodes to itself keeps any other from starting there.
    alone = next((s for s in started if s.lane.node_count > 1 and s.run.elapsed(now) > 60), None)
    if alone:
        closed[expand_hosts(alone.run.nodes)[-1]] = NodeState.DRAINING, "Reboot for a new kernel"
    return closed


def queues(layout: Layout) -> list[Queue]:
    counts = Counter(hardware.prefix for hardware in layout.nodes.values())
    longest: dict[str, float] = defaultdict(float)
    for lane in layout.lanes:
        if not lane.brisk:
            longest[lane.workload.queue] = max(longest[lane.workload.queue], lane.minutes)
    return [
        Queue(
            name=name,
            open=True,
            native_state="UP",
            default=position == 0,
            cpus=counts[queue.hardware.prefix] * queue.hardware.cpus,
            node_count=counts[queue.hardware.prefix],
            time_limit_seconds=max(queue.limit_hours, int(longest[name] / 60) * 8) * 3600,
        )
        for position, (name, queue) in enumerate(layout.profile.queues.items())
    ]


def shares(layout: Layout, started: Sequence[Started]) -> list[Share]:
    members: dict[str, set[str]] = defaultdict(set)
    for workload in (layout.profile.daytime, *layout.profile.workloads):
        for habit in workload.habits:
            members[habit.project].add(habit.user)
    cpus: Counter[tuple[str | None, str]] = Counter()
    for each in started:
        cpus[each.job.project, each.job.user] += each.job.cpus or 0
    total = cpus.total() or 1

    found = []
    for project, users in sorted(members.items()):
        entitled = 1 / len(members)
        used = sum(cpus[project, user] for user in users) / total
        found.append(Share(project=project, shares=100, entitled_ratio=entitled, used_ratio=used))
        found += [
            Share(
                project=project,
                user=user,
                shares=1,
                entitled_ratio=entitled / len(users),
                used_ratio=cpus[project, user] / total,
                priority=standing(user, project),
            )
            for user in sorted(users)
        ]
    return found


def licences(layout: Layout, started: Sequence[Started]) -> list[Licence]:
    """The tickets cluster has a licence server; the others count their licences themselves."""
    found = []
    for feature in layout.profile.licences:
        holders = [each.job for each in started if each.job.licences == f"{feature}:1"]
        usual = sum(
            sum(habit.licence == feature for habit in lane.workload.habits)
            / len(lane.workload.habits)
            / (3 if lane.shared else 1)
            for lane in layout.lanes
            if lane.nodes
        )
        served = layout.profile.tickets
        found.append(
            Licence(
                feature=feature,
                total=max(len(holders), round(usual) + 1),
                used=len(holders),
                server="27000@licences.example" if served else None,
                checkouts=tuple(
                    Checkout(user=job.user, count=1, host=job.nodes, job_id=job.job_id)
                    for job in holders
                    if served
                ),
            )
        )
    return found
