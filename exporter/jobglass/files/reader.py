"""Opens and lists a job's files. It runs in the helper's process. Standard library only."""

from __future__ import annotations

import contextlib
import errno
import os
import pwd
import stat
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO, NamedTuple

MAX_ENTRIES = 1_000_000  # looked at in one folder
MAX_DEPTH = 64
NOT_THE_OWNERS = "does not belong to the job's owner"

_LIST = os.O_RDONLY | os.O_DIRECTORY
_ENTER = os.O_PATH | os.O_DIRECTORY  # works on a folder that may be entered but not listed
_TYPES = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class Refusal(Exception):
    """`kind` is missing, denied, folder, invalid or too_large."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Entry(NamedTuple):
    name: str
    type: str  # file, folder, link or other
    size: int
    modified: float
    owner: str


def split_path(path: str) -> list[str]:
    """The names in a path that must stay below its folder."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if path.startswith("/") or ".." in names or "\0" in path:
        raise Refusal("invalid", "A path must stay inside the job's folder: no .. or leading /.")
    if len(names) > MAX_DEPTH:
        raise Refusal("invalid", f"A path may be at most {MAX_DEPTH} folders deep.")
    return names


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ESTALE):
            raise Refusal("missing", f"{name} does not exist, or no longer does.") from None
        raise Refusal("denied", f"{name} cannot be read: {error.strerror}.") from None


class Tree:
    """The files below one folder. No symbolic link below it is ever followed.

    With `only_uid`, it holds only what that user owns. `never` lists (device, inode) pairs that
    it does not hold. Without `hidden`, it holds no name that starts with a dot.
    """

    def __init__(
        self, root: str, *, only_uid: int | None, never: list[list[int]], hidden: bool
    ) -> None:
        self._root = root
        self._only_uid = only_uid
        self._never = never
        self._hidden = hidden

    def open(self, path: str) -> BinaryIO:
        *parents, name = self._names(path) or ["."]
        shown = f"{self._root.rstrip('/')}/{path}"
        with self._folder(parents) as folder, explained(shown):
            # Before opening, since opening a device or a FIFO already has effects.
            self._check(os.stat(name, dir_fd=folder, follow_symlinks=False), shown)
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
            file = os.fdopen(os.open(name, flags, dir_fd=folder), "rb")
        try:
            self._check(os.fstat(file.fileno()), shown)  # the name may have been swapped since
        except Refusal:
            file.close()
            raise
        return file

    def page(self, path: str, search: str, sort: str, limit: int, offset: int) -> dict[str, Any]:
        """One page of a folder, folders first. Sorting by name needs no stat beyond the page."""
        with self._folder(self._names(path), _LIST) as folder:
            found, complete = self._scan(folder)
            found = [item for item in found if search.casefold() in item.name.casefold()]
            found.sort(key=lambda item: (item.name.casefold(), item.name), reverse=sort == "-name")
            if field := {"size": "st_size", "modified": "st_mtime"}.get(sort.lstrip("-")):
                found.sort(key=lambda item: getattr(_stat(item), field, 0), reverse=sort[0] == "-")
            found.sort(key=lambda item: not item.is_dir(follow_symlinks=False))
            page = [(item.name, _stat(item)) for item in found[offset : offset + limit]]
        entries = [_entry(name, info) for name, info in page if info]
        return {"entries": entries, "total": len(found), "complete": complete}

    def walk(self, path: str) -> Iterator[tuple[str, int | Refusal]]:
        """Each file at or below `path` with its size, or with the reason to leave it out."""
        names = self._names(path)
        try:
            if names:
                with self._folder(names[:-1]) as folder, explained(path):
                    info = os.stat(names[-1], dir_fd=folder, follow_symlinks=False)
                if not stat.S_ISDIR(info.st_mode):
                    self._check(info, path)
                    yield "/".join(names), info.st_size
                    return
            with self._folder(names, _LIST) as folder:
                inside = sorted(item.name for item in self._scan(folder)[0])
        except Refusal as refusal:
            yield path, refusal
            return
        for name in inside:
            if len(names) < MAX_DEPTH:
                yield from self.walk("/".join([*names, name]))
            else:
                yield path, Refusal("invalid", f"{path}/{name} is nested too deeply.")

    def _names(self, path: str) -> list[str]:
        names = split_path(path)
        if not self._hidden and any(name.startswith(".") for name in names):
            raise Refusal("denied", "Hidden files are not shown here.")
        return names

    @contextlib.contextmanager
    def _folder(self, names: list[str], last: int = _ENTER) -> Iterator[int]:
        with contextlib.ExitStack() as opened, explained("/".join([self._root, *names])):
            folder = os.open(self._root, _ENTER if names else last)
            opened.callback(os.close, folder)
            for depth, name in enumerate(names, 1):
                if stat.S_ISLNK(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
                    raise Refusal("denied", f"{name} is a symbolic link, which is not followed.")
                flags = last if depth == len(names) else _ENTER
                folder = os.open(name, flags | os.O_NOFOLLOW, dir_fd=folder)
                opened.callback(os.close, folder)
            yield folder

    def _scan(self, folder: int) -> tuple[list[os.DirEntry[str]], bool]:
        found: list[os.DirEntry[str]] = []
        with os.scandir(folder) as items:
            for count, item in enumerate(items):
                if count == MAX_ENTRIES:
                    return found, False
                if (self._hidden or not item.name.startswith(".")) and (
                    self._only_uid is None or getattr(_stat(item), "st_uid", -1) == self._only_uid
                ):
                    found.append(item)
        return found, True

    def _check(self, info: os.stat_result, shown: str) -> None:
        if stat.S_ISLNK(info.st_mode):
            raise Refusal("denied", f"{shown} is a symbolic link, which is not followed.")
        if stat.S_ISDIR(info.st_mode):
            raise Refusal("folder", f"{shown} is a folder, and not a regular file.")
        if not stat.S_ISREG(info.st_mode):
            raise Refusal("denied", f"{shown} is not a regular file.")
        if self._only_uid is not None and info.st_uid != self._only_uid:
            raise Refusal("denied", f"{shown} {NOT_THE_OWNERS}.")
        if [info.st_dev, info.st_ino] in self._never:
            raise Refusal("denied", f"{shown} is one of this server's secrets.")


def _stat(item: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return item.stat(follow_symlinks=False)
    except OSError:  # deleted since the folder was read
        return None


def _entry(name: str, info: os.stat_result) -> Entry:
    kind = _TYPES.get(stat.S_IFMT(info.st_mode), "other")
    return Entry(name, kind, info.st_size, info.st_mtime, _user_name(info.st_uid))


@cache
def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)
