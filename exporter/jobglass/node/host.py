"""The host's own CPU, load and memory."""

import re
from collections.abc import Callable, Iterator

from jobglass.node import catalogue
from jobglass.node.catalogue import Metric
from jobglass.node.kernel import Faults, count, number, read
from jobglass.node.procfs import TICKS

Figures = dict[Metric, float]


def _cpu(content: bytes) -> Figures:
    ticks = map(count, content.partition(b"\n")[0].split()[1:8])
    user, nice, system, _idle, _waiting, interrupts, soft_interrupts = ticks
    return {
        catalogue.HOST_CPU: (user + nice + system + interrupts + soft_interrupts) / TICKS,
        catalogue.HOST_CPUS: len(re.findall(rb"\ncpu[0-9]", content)),
    }


def _load(content: bytes) -> Figures:
    load = float(content.partition(b" ")[0])
    if not 0 <= load < 2**64:
        raise ValueError(f"{load} is not a load")
    return {catalogue.HOST_LOAD: load}


def _memory(content: bytes) -> Figures:
    total, available = number(content, b"MemTotal:"), number(content, b"MemAvailable:")
    return {
        catalogue.HOST_MEMORY: 1024 * total,
        catalogue.HOST_MEMORY_USED: 1024 * max(0, total - available),
    }


_FILES: dict[str, Callable[[bytes], Figures]] = {"stat": _cpu, "loadavg": _load, "meminfo": _memory}


def read_host(proc: str, faults: Faults) -> Iterator[tuple[Metric, float]]:
    for name, parse in _FILES.items():
        try:
            yield from parse(read(f"{proc}/{name}")).items()
        except OSError as error:
            faults.add("unreadable", error)
        except ValueError:
            faults.add("malformed", f"{proc}/{name}")
