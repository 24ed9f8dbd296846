"""What a resource requirement string reserves: `rusage[mem=4096,solver=2] span[ptile=16]`."""

import re
from functools import lru_cache
from math import ceil
from typing import NamedTuple

from jobglass.schedulers.lsf import values
from jobglass.settings import ClusterSettings

# Anything else that a job reserves is the site's own resource, and is shown as a licence.
_NOT_A_LICENCE = re.compile(
    r"mem|swa?p|tmp|r15s|r1m|r15m|ut|pg|io|ls|it|slots|duration|decay|threshold"
    r"|n?gpus?(?:_\w+)?|n?mics?(?:_\w+)?|gmem|gtile|glink|nvlink|mig|mps|mode|j_exclusive"
)
_AMOUNT = re.compile(r"(\w+)\s*=\s*(\([^)]*\)|[0-9][\w.]*)(?:/(job|host|task))?")
_SIZES = re.compile(rf"{values.NUMBER}(?:[KMGTPE]B?)?", re.IGNORECASE)


class Reserved(NamedTuple):
    """Totals for the whole job."""

    memory_bytes: int | None = None
    gpus: int | None = None
    licences: str | None = None
    hosts: int | None = None


def is_licence(name: str) -> bool:
    return not _NOT_A_LICENCE.fullmatch(name)


def reserved(
    requirement: str, tasks: int | None, hosts: int | None, settings: ClusterSettings
) -> Reserved:
    """`hosts` is None for a job that has not been placed."""
    return _reserved(requirement, tasks, hosts, settings.memory_unit, settings.memory_per)


@lru_cache(maxsize=4096)
def _reserved(
    text: str, tasks: int | None, hosts: int | None, unit: str | None, per: str
) -> Reserved:
    if re.search(r"\}\s*\+|\+\s*[0-9]*\*?\{", text):
        return Reserved(hosts=hosts)  # a compound string does not say which host has which part
    hosts = hosts or _span(text, tasks)
    times = {"job": 1, "host": hosts, "task": tasks, "slot": tasks}
    memory = gpus = None
    licences = {}
    # Of alternatives, the first is the one that LSF tries first.
    first = re.split(r"\}\s*\|\|", text)[0]
    for section in re.findall(r"rusage\s*\[([^\]]*)\]", first):
        for name, amount, method in _AMOUNT.findall(section.partition("||")[0]):
            phases = _SIZES.findall(amount)  # mem=(500 400 300) changes over the run
            if name == "mem":
                most = max((values.size(phase, unit) or 0 for phase in phases), default=0)
                memory = min(most * (times[method or per] or 0), values.MAX_BYTES) or None
            elif not re.fullmatch(values.NUMBER, amount):
                continue
            elif name == "ngpus_physical":
                gpus = ceil(float(amount) * (times[method or "host"] or 0)) or None
            elif is_licence(name) and (count := ceil(float(amount))):
                licences[name] = count * (times[method or "job"] or 1)
    listed = ",".join(f"{name}:{count}" for name, count in licences.items())
    return Reserved(memory, gpus, listed or None, hosts)


def _span(text: str, tasks: int | None) -> int | None:
    if tasks == 1 or re.search(r"span\s*\[\s*hosts\s*=\s*1\s*\]", text):
        return 1
    tile = re.search(r"span\s*\[\s*ptile\s*=\s*([1-9][0-9]{0,6})\s*\]", text)
    return ceil(tasks / int(tile[1])) if tile and tasks else None
