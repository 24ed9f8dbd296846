"""Turns a job's `-l` requests into totals, with the help of the site's own definitions."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from jobglass.schedulers.gridengine import values

# Sites differ in which of these stands for a job's memory. The first that a job has is taken.
MEMORY_NAMES = ("m_mem_free", "h_rss", "h_vmem", "mem_free", "virtual_free", "s_rss", "s_vmem")
GPU_NAMES = ("gpu", "gpus", "ngpus", "GPU", "NVIDIA_GPUS")


class Complexes(Struct, frozen=True):
    """What `qconf -sc` and `qconf -se global` say of the resources."""

    # Each consumable, and what a request for it is counted by: YES (a slot), JOB or HOST.
    consumables: dict[str, str] = {}
    # The countable consumables of the whole cluster, with their totals.
    licences: dict[str, int] = {}


class Amounts(NamedTuple):
    memory_bytes: int | None
    gpus: int | None
    licences: dict[str, int]
    time_limit_seconds: int | None
    exclusive: bool | None

    @property
    def licence_text(self) -> str | None:
        return ",".join(f"{name}:{count}" for name, count in self.licences.items()) or None


def parse_complexes(definitions: str, global_host: str) -> Complexes:
    table = [line.split() for line in definitions.splitlines() if not line.startswith("#")]
    consumables = [row for row in table if len(row) > 5 and row[5] != "NO"]
    countable = {row[0] for row in consumables if row[2] in ("INT", "DOUBLE", "RSMAP")}
    offered = re.search(r"^complex_values\s+(.*)", re.sub(r"\\\n\s*", "", global_host), re.M)
    totals = re.findall(r"([^\s,=]+)=(\d+)", offered[1]) if offered else []
    return Complexes(
        {row[0]: row[5] for row in consumables},
        {name: int(total) for name, total in totals if name in countable - {"slots"}},
    )


def amounts(requests: Mapping[str, str], slots: int, hosts: int, complexes: Complexes) -> Amounts:
    """A request that cannot be read is left out: a site may give these names any type."""

    def times(name: str, otherwise: str) -> int:
        return {"JOB": 1, "HOST": hosts}.get(complexes.consumables.get(name, otherwise), slots)

    memory = gpus = limit = None
    licences = {}
    if name := next((name for name in MEMORY_NAMES if name in requests), None):
        with suppress(ValueError):
            # mem_free only picks a host unless it is consumable, while limits are always by slot.
            by = "HOST" if name in ("mem_free", "virtual_free") else "YES"
            memory = int(values.number((values.size(requests[name]) or 0) * times(name, by)))
    if name := next((name for name in GPU_NAMES if name in requests), None):
        with suppress(ValueError):
            gpus = values.count(float(requests[name].partition("(")[0]) * times(name, "JOB"))
    with suppress(ValueError):
        limit = values.time_limit(requests.get("h_rt") or requests.get("s_rt"))
    for name, request in requests.items():
        if name in complexes.licences:
            with suppress(ValueError):
                licences[name] = values.count(float(request) * times(name, "YES"))
    exclusive = requests.get("exclusive", "").lower() in ("true", "1") or None
    return Amounts(memory or None, gpus, licences, limit, exclusive)


def memory_name(complexes: Complexes) -> str:
    """The resource that this site's jobs ask for memory with."""
    return next((name for name in MEMORY_NAMES if name in complexes.consumables), "h_vmem")


def gpu_name(complexes: Complexes) -> str | None:
    return next((name for name in GPU_NAMES if name in complexes.consumables), None)
