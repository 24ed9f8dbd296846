"""Nodes, partitions, priority factors, fair share and licences."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Batch, Licence, Node, Priority, Queue, Rejected, Share
from jobglass.schedulers.slurm import states, values
from jobglass.schedulers.slurm.commands import Commands
from jobglass.schedulers.slurm.framing import Row, parse_each
from jobglass.schedulers.slurm.values import count, number, text, word

MIB = 1 << 20
_NODE_FIELDS = (
    *("NodeList", "Partition", "StateComplete", "CPUsState", "Memory", "AllocMem", "FreeMem"),
    *("CPUsLoad", "Gres", "GresUsed", "NodeAddr", "Features", "Reason"),
)
_QUEUE_FIELDS = ("Partition", "Available", "Time", "Nodes", "CPUsState")
_SHARE_FIELDS = (
    "Account",
    "User",
    "Partition",
    "RawShares",
    "NormShares",
    "EffectvUsage",
    "FairShare",
)


def nodes(commands: Commands) -> Batch[Node]:
    rows = parse_each(commands.table(["sinfo", "-a", "-N"], _NODE_FIELDS), parse_node, "sinfo")
    merged: dict[str, Node] = {}
    for node in rows.records:  # one for each partition that the node is in
        if first := merged.get(node.name):
            node = replace(first, queues=tuple(dict.fromkeys(first.queues + node.queues)))
        merged[node.name] = node
    return Batch(list(merged.values()), rows.rejected)


def parse_node(row: Row) -> Node:
    name, native = word(row["NodeList"]), text(row["StateComplete"])
    if name is None:
        raise ValueError("a node has no name")
    allocated, _, _, cpus = map(count, row["CPUsState"].split(b"/"))
    memory, memory_allocated, free = (count(row[n]) for n in ("Memory", "AllocMem", "FreeMem"))
    address, queue = word(row["NodeAddr"]), word(row["Partition"].rstrip(b"*"))
    return Node(
        name=name,
        state=states.node_state(native, busy=bool(allocated)),
        native_state=native,
        reason=word(values.clip(row["Reason"])),
        address=None if address == name else address,
        queues=(queue,) if queue else (),
        features=tuple(filter(None, map(word, row["Features"].split(b",")))),
        cpus=cpus,
        cpus_allocated=allocated,
        load=number(row["CPUsLoad"]),
        memory_bytes=memory * MIB if memory else None,
        memory_allocated_bytes=None if memory_allocated is None else memory_allocated * MIB,
        # Free memory is the host's own figure, and a node may be configured with less than it has.
        memory_used_bytes=(memory - free) * MIB if memory and free and free <= memory else None,
        gpus=values.gpus_in(row["Gres"]),
        gpus_allocated=values.gpus_in(row["GresUsed"]),
    )


def queues(commands: Commands) -> Batch[Queue]:
    return parse_each(commands.table(["sinfo", "-a"], _QUEUE_FIELDS), _queue, "sinfo")


def _queue(row: Row) -> Queue:
    return Queue(
        name=text(row["Partition"].rstrip(b"*")),
        open=row["Available"] == b"up",
        native_state=text(row["Available"]),
        default=row["Partition"].endswith(b"*"),
        cpus=count(row["CPUsState"].rpartition(b"/")[2]),
        node_count=count(row["Nodes"]),
        time_limit_seconds=values.time_limit(row["Time"]),
    )


def priorities(commands: Commands) -> Batch[Priority]:
    """One line for each waiting job and partition, so this too is written for speed."""
    batch: Batch[Priority] = Batch()
    for line in commands.lines(["sprio", "-h", "-o", "%i|%r|%Y|%A|%F|%J|%P|%Q|%N|%T"]):
        try:
            job, queue, total, age, share, size, of_queue, qos, nice, tres = line.split(b"|")
            priority = Priority(
                run_id=values.digits(job.strip()),
                queue=word(queue),
                total=value if 0 <= (value := float(total)) < values.MAX_PRIORITY else None,
                age=number(age),
                fair_share=number(share),
                size=number(size),
                queue_factor=number(of_queue),
                qos=number(qos),
                resources=_sum_of_weights(tres),
                nice=_nice(nice),
            )
        except ValueError as error:
            batch.rejected.append(Rejected(f"sprio: {error!s:.100}"))
        else:
            batch.records.append(priority)
    return batch


@lru_cache(maxsize=4096)
def _sum_of_weights(tres: bytes) -> float:
    return sum(number(weight) or 0.0 for weight in values.pairs(tres).values())


@lru_cache(maxsize=256)
def _nice(raw: bytes) -> float | None:
    """As a part of the total, which it lowers."""
    nice = number(raw)
    return nice and -nice


def shares(commands: Commands) -> Batch[Share]:
    lines = commands.lines(["sshare", "-a", "-n", "-P", "-m", "-o", ",".join(_SHARE_FIELDS)])
    batch = parse_each(piped(lines, _SHARE_FIELDS, "sshare"), _share, "sshare")
    batch.records = [share for share in batch.records if share.user or share.project != "root"]
    return batch


def _share(row: Row) -> Share:
    return Share(
        project=word(row["Account"].strip()),
        user=word(row["User"]),
        queue=word(row["Partition"]),
        shares=None if row["RawShares"] == b"parent" else number(row["RawShares"]),
        entitled_ratio=number(row["NormShares"]),
        used_ratio=number(row["EffectvUsage"]),
        priority=number(row["FairShare"]),
    )


def piped(lines: Iterable[bytes], names: tuple[str, ...], program: str) -> Iterator[Row | Rejected]:
    """Rows from the commands that take no delimiter of our choosing."""
    for line in lines:
        fields = line.rsplit(b"|", len(names) - 1)
        if len(fields) == len(names):
            yield dict(zip(names, fields, strict=True))
        else:
            yield Rejected(f"{program} printed {len(fields)} fields of {len(names)}")


def licences(commands: Commands) -> Batch[Licence]:
    lines = commands.lines(["scontrol", "-o", "show", "lic"])
    rows = (
        {text(name): value for name, value in re.findall(rb"(\w+)=(\S*)", line)}
        for line in lines
        if line.startswith(b"LicenseName=")
    )
    return parse_each(rows, _licence, "scontrol show lic")


def _licence(row: Row) -> Licence:
    total, used = (count(row.get(name, b"")) for name in ("Total", "Used"))
    return Licence(feature=text(row["LicenseName"]), total=total, used=used)


def host_name(commands: Commands, node: str) -> str:
    """What %N stands for on this node."""
    try:
        rows = commands.about_job(["sinfo", "-a", "-N", f"--nodes={node}"], ["NodeHost"])
    except SourceError:
        rows = []  # the two names are nearly always the same
    return ((word(rows[0]["NodeHost"]) if rows else None) or node).partition(".")[0]
