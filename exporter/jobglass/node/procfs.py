"""Processes, from /proc."""

import os
from typing import NamedTuple

from jobglass.node.kernel import count, find_number, number, read
from jobglass.node.replies import Process

TICKS = os.sysconf("SC_CLK_TCK")


class Stat(NamedTuple):
    name: str
    state: str
    parent: int
    threads: int
    cpu_ticks: int
    children_cpu_ticks: int  # of those that it has waited for
    start_ticks: int  # since the host started


def parse_stat(content: bytes) -> Stat:
    # The name is the process's own choice, and can hold brackets, spaces and line ends.
    before, _, after = content.rpartition(b")")
    fields = after.split()
    if len(fields) < 20:
        raise ValueError("too few fields")
    user, system, children_user, children_system = map(count, fields[11:15])
    return Stat(
        name=before.partition(b"(")[2].decode(errors="replace"),
        state=fields[0].decode(),
        parent=count(fields[1]),
        threads=count(fields[17]),
        cpu_ticks=user + system,
        children_cpu_ticks=children_user + children_system,
        start_ticks=count(fields[19]),
    )


def memory_in_use(status: bytes) -> int:
    """Anonymous and shared memory. A zombie has no such lines, and holds none."""
    return 1024 * sum(find_number(status, name) or 0 for name in (b"RssAnon:", b"RssShmem:"))


def groups(status: bytes) -> list[bytes]:
    return status.partition(b"\nGroups:")[2].partition(b"\n")[0].split()


def describe(proc: str, pids: list[int]) -> list[Process]:
    """Those of these processes that still run."""
    booted = number(read(f"{proc}/stat"), b"btime ")
    found = []
    for pid in pids:
        try:
            stat = parse_stat(read(f"{proc}/{pid}/stat"))
            memory = memory_in_use(read(f"{proc}/{pid}/status"))
        except (OSError, ValueError):
            continue
        found.append(
            Process(
                pid=pid,
                parent_pid=stat.parent,
                name=stat.name,
                state=stat.state,
                threads=stat.threads,
                cpu_seconds=stat.cpu_ticks / TICKS,
                memory_bytes=memory,
                start_time=booted + stat.start_ticks // TICKS,
            )
        )
    return found
