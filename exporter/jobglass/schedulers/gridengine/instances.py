"""Queue instances from `qstat -f -xml`, and the nodes and queues that they add up to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element

from msgspec import Struct

from jobglass.model import Batch, Job, Node, NodeState, Queue, Rejected
from jobglass.schedulers.gridengine import ids, markup, values
from jobglass.schedulers.gridengine.resources import GPU_NAMES

RESOURCES = ("slots", "h_rt", "load_avg", "mem_total", "mem_used")
_LETTERS = {
    "u": "its execution daemon does not answer",
    "E": "in error",
    "c": "its configuration is ambiguous",
    "o": "removed, but still has jobs",
    "d": "disabled",
    "D": "disabled by a calendar",
    "s": "suspended",
    "S": "suspended by a superior queue",
    "C": "suspended by a calendar",
    "a": "over a load threshold",
    "A": "over a suspend threshold",
}
_CLOSED = frozenset("uEcodDsC")  # load and subordination pass by themselves


class Instance(Struct, frozen=True, kw_only=True):
    """One queue on one host."""

    queue: str
    host: str
    letters: str
    messages: tuple[str, ...]
    architecture: str | None
    slots: int
    slots_used: int
    host_slots_free: int | None  # where the host has a limit over all its queues
    gpus_free: int | None
    load: float | None
    memory_bytes: int | None
    memory_used_bytes: int | None
    time_limit_seconds: int | None
    runs: dict[str, int]  # the slots that each run holds here

    @property
    def open(self) -> bool:
        return _CLOSED.isdisjoint(self.letters)


def parse_instances(chunks: Iterable[bytes]) -> Batch[Instance]:
    batch: Batch[Instance] = Batch()
    for piece in markup.pieces(chunks, b"<Queue-List>", "qstat -f", "job_info"):
        # Only jobs hold users' text, so each is parsed apart from the instance.
        head, *jobs = piece.partition(b"</Queue-List>")[0].split(b"<job_list")
        runs = {}
        for block in jobs:
            try:
                block = markup.through(b"<job_list" + block, b"</job_list>")
                job = markup.fields(markup.parse(block)[0])
                runs[ids.run_id(int(job["JB_job_number"]), job.get("tasks"))] = int(job["slots"])
            except (ValueError, KeyError) as error:
                batch.rejected.append(Rejected(f"a job in a queue instance: {error}"))
        try:
            batch.records.append(_instance(markup.parse(head + b"</Queue-List>")[0], runs))
        except (ValueError, KeyError) as error:
            batch.rejected.append(Rejected(f"a queue instance: {error}"))
    return batch


def _instance(element: Element, runs: dict[str, int]) -> Instance:
    row = markup.fields(element)
    queue, host = row["name"].split("@")
    found = element.findall("resource")
    resources = {entry.get("name"): entry.text for entry in found}
    free = {entry.get("name"): entry.text or "0" for entry in found if entry.get("type") == "hc"}
    gpus = next((free[name] for name in GPU_NAMES if name in free), None)
    silent = "u" in row.get("state", "")  # its load values are then old ones
    return Instance(
        queue=queue,
        host=host,
        letters=row.get("state", ""),
        messages=markup.texts(element, "message") + markup.texts(element, "load_alarm_reason"),
        architecture=row.get("arch") or None,
        slots=values.count(row["slots_total"]),
        slots_used=values.count(row["slots_used"]),
        host_slots_free=int(values.number(free["slots"])) if "slots" in free else None,
        gpus_free=None if gpus is None else int(values.number(gpus.partition("(")[0])),
        load=None if silent else values.optional_number(resources.get("load_avg")),
        memory_bytes=values.size(resources.get("mem_total")),
        memory_used_bytes=None if silent else values.size(resources.get("mem_used")),
        time_limit_seconds=values.time_limit(resources.get("h_rt")),
        runs=runs,
    )


def _grouped(instances: Iterable[Instance], field: str) -> dict[str, list[Instance]]:
    groups = defaultdict(list)
    for instance in instances:
        groups[getattr(instance, field)].append(instance)
    return groups


def to_nodes(instances: Iterable[Instance], runs: Mapping[str, Job]) -> list[Node]:
    return [_node(host, group, runs) for host, group in _grouped(instances, "host").items()]


def _node(host: str, group: list[Instance], runs: Mapping[str, Job]) -> Node:
    first = group[0]
    used = sum(instance.slots_used for instance in group)
    # Queues usually offer the same cores again, so their slots do not add up.
    limits = [used + i.host_slots_free for i in group if i.host_slots_free is not None]
    cpus = max(used, *(limits or [instance.slots for instance in group]))
    memory = gpus = 0.0
    for instance in group:
        for run, slots in instance.runs.items():
            if (job := runs.get(run)) and job.cpus:
                memory += (job.memory_bytes or 0) * slots / job.cpus
                gpus += (job.gpus or 0) * slots / job.cpus
    gpus_free = next((i.gpus_free for i in group if i.gpus_free is not None), None)
    if all("u" in instance.letters for instance in group):
        state, reason = NodeState.DOWN, _LETTERS["u"]
    else:
        reason = "; ".join(_trouble(instance) for instance in group if instance.letters)
        if not any(instance.open for instance in group):
            state = NodeState.DRAINING if used else NodeState.DRAINED
        elif not used:
            state = NodeState.IDLE
        else:
            state = NodeState.ALLOCATED if used >= cpus else NodeState.MIXED
    return Node(
        name=host,
        state=state,
        native_state="".join(dict.fromkeys("".join(i.letters for i in group))) or "ok",
        reason=reason or None,
        queues=tuple(instance.queue for instance in group),
        features=(first.architecture,) if first.architecture else (),
        cpus=cpus,
        cpus_allocated=used,
        load=first.load,
        memory_bytes=first.memory_bytes,
        memory_allocated_bytes=round(memory) if runs or not used else None,
        memory_used_bytes=first.memory_used_bytes,
        gpus=None if gpus_free is None else gpus_free + round(gpus),
        gpus_allocated=None if gpus_free is None else round(gpus),
    )


def _trouble(instance: Instance) -> str:
    words = ", ".join(_LETTERS.get(letter, letter) for letter in instance.letters)
    said = " ".join(" ".join(instance.messages).split())
    return f"{instance.queue}: {words}" + (f" ({said})" if said else "")


def to_queues(instances: Iterable[Instance]) -> list[Queue]:
    queues = []
    for name, group in _grouped(instances, "queue").items():
        limits = [instance.time_limit_seconds for instance in group]
        shared = [letter for letter in group[0].letters if all(letter in i.letters for i in group)]
        is_open = any(instance.open for instance in group)
        queues.append(
            Queue(
                name=name,
                open=is_open,
                native_state="".join(shared) or ("ok" if is_open else "closed"),
                cpus=sum(instance.slots for instance in group),
                node_count=len(group),
                time_limit_seconds=None if None in limits else max(filter(None, limits)),
            )
        )
    return queues
