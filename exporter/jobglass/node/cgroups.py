"""One job's cgroup, in either version. Every file read here is open to all users."""

# pathlib would add much to the cost of a scrape.
# ruff: noqa: PTH112, PTH116

import errno
import os
import re
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from jobglass.node.jobs import Reading
from jobglass.node.kernel import Faults, count, find_number, number, read

T = TypeVar("T")

NO_LIMIT = 2**62  # v1 writes "none" as the largest number of whole pages
_V1_FOLDERS = {
    "cpu": ("cpuacct", "cpu,cpuacct"),
    "memory": ("memory",),
    "io": ("blkio",),
    "freezer": ("freezer",),
}


class Cgroup:
    """What both versions share."""

    def __init__(self, tree: "Tree", path: str, status: os.stat_result) -> None:
        self.run_id: str | None = None
        self.identity: Hashable = (path, status.st_ino)
        # Either time can move later as steps come and go, so this object outlives the sample.
        self.start_time = min(status.st_mtime, status.st_ctime)
        self.path = path
        self._faults = tree.faults

    def memory(self) -> int | None:
        raise NotImplementedError

    def read(self) -> Reading | None:
        reading = Reading()
        self._fill(reading)
        if not os.path.isdir(self.path):
            self._faults.add("vanished", self.path)
            return None
        return reading

    def pids(self) -> list[int]:
        return self._pids() or []

    def _fill(self, reading: Reading) -> None:
        raise NotImplementedError

    def _process_folder(self) -> str:
        return self.path

    def _pids(self) -> list[int] | None:
        """Processes sit in the leaves. None if a part of the list could not be read."""
        pids: list[int] = []
        for folder in self._walk(self._process_folder()):
            try:
                pids += map(int, read(f"{folder}/cgroup.procs").split())
            except OSError as error:
                # A step has ended, or a threaded cgroup leaves its processes to its parent.
                if error.errno not in (errno.ENOENT, errno.ENODEV, errno.EOPNOTSUPP):
                    self._faults.add("unreadable", error)
                    return None
            except ValueError:
                self._faults.add("malformed", f"{folder}/cgroup.procs")
                return None
        return pids

    def _walk(self, top: str) -> Iterator[str]:
        folders = [top]
        while folders:
            yield (folder := folders.pop())
            try:
                if os.stat(folder).st_nlink == 2:  # a leaf: spare the listing of its many files
                    continue
            except OSError:
                continue
            folders += [e.path for e in self._faults.folders(folder) if not e.is_symlink()]

    def _parse(
        self, folder: str | None, name: str, parse: Callable[[bytes], T], *, needed: bool = False
    ) -> T | None:
        """A fault costs this file's figures and no others."""
        if folder is None:
            return None
        try:
            return parse(read(f"{folder}/{name}"))
        except OSError as error:
            absent = error.errno in (errno.ENOENT, errno.ENODEV)
            if not absent or (needed and os.path.isdir(folder)):
                self._faults.add("unreadable", f"{folder}/{name}: {error.strerror}")
        except ValueError:
            self._faults.add("malformed", f"{folder}/{name}")
        return None


def _memory(
    content: bytes, anonymous: bytes, cache: bytes, shared: bytes
) -> tuple[int, int | None]:
    """Memory in use, and cache. The kernel counts shared memory as cache, yet cannot drop it."""
    shmem, cached = find_number(content, shared) or 0, find_number(content, cache)
    return number(content, anonymous) + shmem, cached and max(0, cached - shmem)


def _limit(content: bytes) -> int | None:
    limit = NO_LIMIT if content.strip() == b"max" else count(content)
    return limit if limit < NO_LIMIT else None


def _oom_kills(content: bytes) -> int | None:
    return find_number(content, b"oom_kill ")


def _traffic(content: bytes, *marks: bytes) -> list[int]:
    return [sum(map(count, re.findall(mark + rb"(\d+)", content))) for mark in marks]


class CgroupV2(Cgroup):
    def memory(self) -> int | None:
        return self._memory()[0]

    def _memory(self) -> tuple[int | None, int | None]:
        def parse(content: bytes) -> tuple[int, int | None]:
            return _memory(content, b"anon ", b"file ", b"shmem ")

        return self._parse(self.path, "memory.stat", parse, needed=True) or (None, None)

    def _fill(self, reading: Reading) -> None:
        path = self.path
        reading.cpu_seconds = self._parse(
            path, "cpu.stat", lambda content: number(content, b"usage_usec ") / 1e6, needed=True
        )
        reading.memory, reading.cache = self._memory()
        reading.limit = self._parse(path, "memory.max", _limit)
        reading.oom_kills = self._parse(path, "memory.events", _oom_kills)
        if io := self._parse(path, "io.stat", lambda text: _traffic(text, b"rbytes=", b"wbytes=")):
            reading.read_bytes, reading.written_bytes = io
        pids = self._pids()
        reading.processes = None if pids is None else len(pids)


class CgroupV1(Cgroup):
    """The same path below each controller. A site need not use them all."""

    def __init__(self, tree: "Tree", path: str, status: os.stat_result, relative: str) -> None:
        super().__init__(tree, path, status)
        self._tree = tree
        self._folders = {name: f"{top}/{relative}" for name, top in tree.controllers.items()}
        self._kills_below = 0
        self._kills_counted_at: int | None = 0

    def memory(self) -> int | None:
        return self._memory()[0]

    def _memory(self) -> tuple[int | None, int | None]:
        def parse(content: bytes) -> tuple[int, int | None]:
            return _memory(content, b"total_rss ", b"total_cache ", b"total_shmem ")

        folder = self._folders.get("memory")
        return self._parse(folder, "memory.stat", parse, needed=True) or (None, None)

    def _process_folder(self) -> str:
        # The freezer's is the smallest tree that has every process.
        freezer = self._folders.get("freezer")
        return freezer if freezer and os.path.isdir(freezer) else self.path

    def _fill(self, reading: Reading) -> None:
        cpu, memory, io = (self._folders.get(name) for name in ("cpu", "memory", "io"))
        reading.cpu_seconds = self._parse(
            cpu, "cpuacct.usage", lambda content: count(content) / 1e9, needed=True
        )
        reading.memory, reading.cache = self._memory()
        reading.limit = self._parse(memory, "memory.limit_in_bytes", _limit)
        reading.oom_kills = self._oom_kills(memory) if memory else None
        name = "blkio.throttle.io_service_bytes_recursive"
        if both := self._parse(io, name, lambda text: _traffic(text, b" Read ", b" Write ")):
            reading.read_bytes, reading.written_bytes = both
        pids = self._pids()
        reading.processes = None if pids is None else len(pids)

    def _oom_kills(self, top: str) -> int | None:
        """v1 counts a kill in the victim's leaf alone. Look there when the host has seen one."""
        own = self._parse(top, "memory.oom_control", _oom_kills)
        if own is not None and self._kills_counted_at != self._tree.host_oom_kills:
            self._kills_counted_at = self._tree.host_oom_kills
            below = [folder for folder in self._walk(top) if folder != top]
            kills = [self._parse(each, "memory.oom_control", _oom_kills) for each in below]
            self._kills_below = max(self._kills_below, sum(filter(None, kills)))
        return None if own is None else own + self._kills_below


class Tree:
    """The mounted hierarchy. It hands back the same object for as long as a cgroup lasts."""

    def __init__(self, root: str, proc: str, faults: Faults) -> None:
        self.root = root
        self.faults = faults
        self.controllers: dict[str, str] = {}  # empty for v2
        self.host_oom_kills: int | None = None
        self._proc = proc
        self._known: dict[Hashable, Cgroup] = {}
        self._seen: dict[Hashable, Cgroup] = {}

    def refresh(self) -> None:
        """Call before each search."""
        self._known, self._seen = self._seen, {}
        if not os.path.isdir(self.root):
            self.faults.add("unreadable", f"{self.root} is not a folder")
        self.controllers = {
            name: path
            for name, folders in _V1_FOLDERS.items()
            for folder in folders
            if os.path.isdir(path := f"{self.root}/{folder}")
        }
        if self.controllers:
            try:
                self.host_oom_kills = _oom_kills(read(f"{self._proc}/vmstat"))
            except (OSError, ValueError):
                self.host_oom_kills = None

    @property
    def tops(self) -> list[str]:
        """Where to search for jobs."""
        found = [self.controllers[name] for name in ("cpu", "memory") if name in self.controllers]
        return found or [self.root]

    def cgroups(self, search: Callable[[str], Iterator[str]]) -> Iterator[Cgroup]:
        """Each cgroup once, of the folders that `search` finds below each top."""
        found: set[str] = set()
        for top in self.tops:
            for path in search(top):
                relative = path[len(top) + 1 :]
                if relative in found:
                    continue
                found.add(relative)
                try:
                    status = os.stat(path)
                except OSError:
                    self.faults.add("vanished", path)
                    continue
                cgroup = self._known.get((path, status.st_ino)) or (
                    CgroupV1(self, path, status, relative)
                    if self.controllers
                    else CgroupV2(self, path, status)
                )
                self._seen[cgroup.identity] = cgroup
                yield cgroup

    def forget(self, identity: Hashable) -> None:
        self._seen.pop(identity, None)
