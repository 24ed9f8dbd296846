"""Grid Engine has no cgroups. It gives each task's processes an additional group id, and writes
that to <execd spool>/active_jobs/<job>.<task>/addgrpid, with parallel tasks one folder down.
"""

import os
import re
import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jobglass.node import procfs
from jobglass.node.jobs import Reading
from jobglass.node.kernel import Faults, count, number, read

_TASK = re.compile(r"[0-9]+\.[0-9]+").fullmatch
USUAL_SPOOLS = ("/var/spool/gridengine/execd", "/var/spool/gridengine", "/var/spool/sge")
# A process joins its job moments after it is forked. One that has not by then never will.
JOIN_SECONDS = 10
CLOCK_SKEW_SECONDS = 30  # of the spool's file server


def find_spool(node: str, env: Mapping[str, str]) -> Path | None:
    """This host's execd spool, by the cell's configuration or else in the usual places."""
    names = (node, node.partition(".")[0])
    parents = []
    if "SGE_ROOT" in env:
        cell = Path(env["SGE_ROOT"], env.get("SGE_CELL", "default"))
        for name in (*(f"local_conf/{name}" for name in names), "configuration"):
            with suppress(OSError):
                text = (cell / "common" / name).read_text(errors="replace")
                parents += re.findall(r"^execd_spool_dir\s+(\S+)", text, re.MULTILINE)
        parents.append(cell / "spool")
    for parent in (*parents, *USUAL_SPOOLS):
        for name in names:
            with suppress(OSError):
                if Path(parent, name, "active_jobs").is_dir():
                    return Path(parent, name)
    return None


class _Member(NamedTuple):
    stat: procfs.Stat
    memory: int

    @property
    def ticks(self) -> int:
        return self.stat.cpu_ticks + self.stat.children_cpu_ticks


class Task:
    def __init__(self, run_id: str, identity: Hashable, start_time: float) -> None:
        self.run_id: str | None = run_id
        self.identity = identity
        self.start_time = start_time
        self._members: dict[int, _Member] = {}
        self._departed_ticks = 0
        self._last_departed: dict[tuple[int, int], int] = {}
        self._ticks = 0

    def owns(self, pid: int, born: float) -> bool:
        """Group ids are used again, and what an earlier job left behind still has this one."""
        return pid in self._members or born >= self.start_time - CLOCK_SKEW_SECONDS

    def update(self, members: dict[int, _Member]) -> None:
        """A parent inherits the CPU time of a child that it waits for. An orphan's is kept here."""
        gone = {
            pid: member
            for pid, member in self._members.items()
            if pid not in members or members[pid].stat.start_ticks != member.stat.start_ticks
        }
        # One that a faulty sample missed is back, and must not count twice.
        for pid in members.keys() - self._members.keys():
            self._departed_ticks -= self._last_departed.pop((pid, members[pid].stat.start_ticks), 0)
        departed = {}
        for pid, member in gone.items():
            heir = member.stat.parent
            for _ in gone:
                if heir not in gone:
                    break
                heir = gone[heir].stat.parent
            if heir not in members:
                departed[pid, member.stat.start_ticks] = member.ticks
        self._departed_ticks += sum(departed.values())
        self._last_departed = departed or self._last_departed
        self._members = members
        living = sum(member.ticks for member in members.values())
        self._ticks = max(self._ticks, self._departed_ticks + living)

    def memory(self) -> int:
        return sum(member.memory for member in self._members.values())

    def read(self) -> Reading:
        cpu_seconds = self._ticks / procfs.TICKS
        return Reading(cpu_seconds=cpu_seconds, memory=self.memory(), processes=len(self._members))

    def pids(self) -> list[int]:
        return list(self._members)


class GridEngineLayout:
    def __init__(self, spool: Path, proc: str, faults: Faults) -> None:
        self._active = spool / "active_jobs"
        self._proc = proc
        self._faults = faults
        self._tasks: dict[Hashable, Task] = {}
        self._strangers: dict[tuple[str, int], float] = {}

    def find(self) -> Iterator[Task]:
        by_group = self._read_spool()
        members: dict[Task, dict[int, _Member]] = {task: {} for task in self._tasks.values()}
        if by_group:
            booted = self._boot_time()
            for task, pid, member in self._read_processes(by_group):
                if task.owns(pid, booted + member.stat.start_ticks / procfs.TICKS):
                    members[task][pid] = member
        for task, found in members.items():
            task.update(found)
            if found:  # with KEEP_ACTIVE, the folders of ended tasks stay
                yield task

    def _boot_time(self) -> float:
        try:
            return number(read(f"{self._proc}/stat"), b"btime ")
        except (OSError, ValueError):
            return time.time()  # so that no process seems too old

    def _read_spool(self) -> dict[bytes, Task]:
        if not os.access(self._active, os.X_OK):
            self._faults.add("unreadable", self._active)
        tasks: dict[Hashable, Task] = {}
        claims: list[tuple[float, bytes, Task]] = []
        for folder in self._faults.folders(str(self._active), _TASK):
            own = self._group(folder.path)
            parts = [self._group(part.path) for part in self._faults.folders(folder.path)]
            found = [each for each in (own, *parts) if each]
            identity = (folder.name, folder.inode(), own)
            if known := self._tasks.get(identity):
                tasks[identity] = known
            elif found:
                tasks[identity] = Task(folder.name, identity, min(found)[0])
            claims += [(written, group, tasks[identity]) for written, group in found]
        self._tasks = tasks
        # Ids are used again, so the latest claim wins.
        return {group: task for _, group, task in sorted(claims, key=lambda claim: claim[0])}

    def _group(self, folder: str) -> tuple[float, bytes] | None:
        """When the group id was written, and the id."""
        path = Path(folder, "addgrpid")
        try:
            group = count(read(str(path)).strip() or b"0")
            return (path.stat().st_mtime, b"%d" % group) if group else None
        except FileNotFoundError:
            pass  # not started yet, or only its parallel tasks run here
        except OSError as error:
            self._faults.add("unreadable", error)
        except ValueError:
            self._faults.add("malformed", path)
        return None

    def _read_processes(self, by_group: dict[bytes, Task]) -> Iterator[tuple[Task, int, _Member]]:
        now, known, self._strangers = time.monotonic(), self._strangers, {}
        # Parents first: a child that is reaped meanwhile is then missed once, not counted twice.
        for entry in self._faults.folders(self._proc, str.isdigit):
            key = (entry.name, entry.inode())
            first_seen = known.get(key, now)
            try:
                if now - first_seen < JOIN_SECONDS or not self._faults.clean:
                    status = read(f"{entry.path}/status")
                    mine = [by_group[each] for each in procfs.groups(status) if each in by_group]
                    if mine:
                        stat = procfs.parse_stat(read(f"{entry.path}/stat"))
                        yield mine[0], int(entry.name), _Member(stat, procfs.memory_in_use(status))
                        continue
                if self._faults.clean:  # or it may belong to a task that could not be read
                    self._strangers[key] = first_seen
            except PermissionError:
                self._faults.add("unreadable", f"other users' processes in {self._proc}")
            except (OSError, ValueError):
                continue  # it has just ended
