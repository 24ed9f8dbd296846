"""Hosts, from `bhosts`, `lshosts` and `lsload`, and the resources that they share."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Batch, Licence, Node, NodeState, Rejected
from jobglass.schedulers.lsf import values
from jobglass.schedulers.lsf.commands import Commands, table
from jobglass.schedulers.lsf.requirements import is_licence

_DOWN = {
    "unavail": "LSF's daemons on it do not answer",
    "unreach": "Its sbatchd does not answer",
    "closed_LIM": "Its LIM does not answer",
    "unlicensed": "It has no LSF licence",
}
_CLOSED = {
    "closed_Adm": "Closed by an administrator",
    "closed_Lock": "Locked by an administrator",
    "closed_Wind": "Outside its dispatch window",
    "closed_EGO": "Not allocated to LSF by EGO",
}
_FULL = ("closed_Full", "closed_Excl", "closed_cu_excl", "closed_Busy")
_OFF = ("closed_Power", "closed_RC")


class Hosts:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._hardware: dict[str, dict[str, str]] = {}
        self._gpus: dict[str, int] = {}
        self._asked = 0.0

    def read(self) -> Batch[Node]:
        commands = self._commands
        batch = parse_hosts(commands.text("bhosts", "-w", "-X"))
        # The rest comes from LIM, which can be down while the batch system answers.
        loads = {}
        with suppress(SourceError):
            loads = by_host(commands.text("lsload", "-w"), "lsload")
        if abs(commands.clock() - self._asked) >= commands.settings.slow_interval:  # it may step
            self._asked = commands.clock()
            with suppress(SourceError):
                self._hardware = by_host(commands.text("lshosts", "-w"), "lshosts")
            with suppress(SourceError):
                self._gpus = count_gpus(commands.text("lsload", "-gpuload", "-w"))
        unit = commands.settings.memory_unit
        for place, node in enumerate(batch.records):
            node = batch.records[place] = replace(node, gpus=self._gpus.get(node.name))
            try:
                hardware, load = self._hardware.get(node.name, {}), loads.get(node.name, {})
                batch.records[place] = described(node, hardware, load, unit)
            except ValueError as error:
                batch.rejected.append(Rejected(f"lshosts or lsload, host {node.name}: {error}"))
        return batch


def parse_hosts(text: str) -> Batch[Node]:
    batch: Batch[Node] = Batch()
    for row in table(text, "bhosts", "HOST_NAME", "STATUS", "MAX", "NJOBS", "RSV"):
        name = row.get("HOST_NAME", "")
        try:
            slots, jobs, kept = (
                values.count(row[key].split()[0]) for key in ("MAX", "NJOBS", "RSV")
            )
        except (ValueError, LookupError):
            batch.rejected.append(Rejected(f"bhosts, host {name}: its slots cannot be read"))
            continue
        status = row["STATUS"]
        used = None if jobs is None else max(0, jobs - (kept or 0))  # RSV is for pending jobs
        batch.records.append(
            Node(
                name=name,
                state=_state(status, used or 0, slots),
                native_state=status,
                reason=_DOWN.get(status) or _CLOSED.get(status),
                cpus=slots,
                cpus_allocated=used,
            )
        )
    return batch


def _state(status: str, used: int, slots: int | None) -> NodeState:
    if status in _DOWN:
        return NodeState.DOWN
    if status in _CLOSED:
        return NodeState.DRAINING if used else NodeState.DRAINED
    if status in _OFF:
        return NodeState.POWERED_DOWN
    if status in _FULL:  # a manager host is kept free of jobs by giving it no slots
        return NodeState.DRAINED if slots == 0 else NodeState.ALLOCATED
    if not status.startswith("ok"):
        return NodeState.UNKNOWN
    if not used:
        return NodeState.IDLE
    return NodeState.ALLOCATED if slots and used >= slots else NodeState.MIXED


def by_host(text: str, program: str) -> dict[str, dict[str, str]]:
    return {row.get("HOST_NAME", ""): row for row in table(text, program, "HOST_NAME")}


def described(
    node: Node, hardware: Mapping[str, str], load: Mapping[str, str], unit: str | None
) -> Node:
    memory = values.size(hardware.get("maxmem", ""), unit) or None
    free = values.size(load.get("mem", ""), unit)
    # A star marks a value that is past its threshold.
    queue_length = re.fullmatch(rf"\*?({values.NUMBER})", load.get("r1m", ""))
    return replace(
        node,
        cpus=values.count(hardware.get("ncpus", "")) if node.cpus is None else node.cpus,
        features=tuple(re.findall(r"[^\s()]+", hardware.get("RESOURCES", ""))),
        load=float(queue_length[1]) if queue_length else None,
        memory_bytes=memory,
        memory_used_bytes=max(0, memory - free) if memory and free is not None else None,
    )


def count_gpus(text: str) -> dict[str, int]:
    """A host is named on the first of its lines, one for each GPU."""
    gpus: Counter[str] = Counter()
    host = ""
    for row in table(text, "lsload", "HOST_NAME", "gpuid"):
        host = row.get("HOST_NAME", "") or host
        if row.get("gpuid", "").isdecimal():
            gpus[host] += 1
    return gpus


def parse_shared(text: str) -> Batch[Licence]:
    """`bhosts -s`, whose TOTAL is what is still free. Each location's amounts are added up."""
    free: Counter[str] = Counter()
    used: Counter[str] = Counter()
    for row in table(text, "bhosts -s", "RESOURCE", "TOTAL", "RESERVED") if text else ():
        name, amounts = row.get("RESOURCE", ""), (row.get("TOTAL", ""), row.get("RESERVED", ""))
        # Hosts' own resources, such as GPUs, are listed too. One with no ELIM has no numbers.
        if name and is_licence(name) and all(re.fullmatch(values.NUMBER, n) for n in amounts):
            free[name] += round(float(amounts[0]))
            used[name] += round(float(amounts[1]))
    return Batch([Licence(feature=n, total=free[n] + used[n], used=used[n]) for n in free])
