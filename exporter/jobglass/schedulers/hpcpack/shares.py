"""Finds a task's working directory on the server, through the `shares` setting."""

import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath, PureWindowsPath

from jobglass.model import JobFiles

USER = "{user}"


def mounted(directories: Iterable[str], shares: Mapping[str, str], user: str) -> JobFiles | None:
    """The first directory that is on a share. The longest matching share wins.

    The owner chooses the directory and the server's account reads it, so a share with {user} in
    it is what keeps one owner out of another's folder.
    """
    plain = re.fullmatch(r"\w[\w.-]*", user)
    roots = [
        (_parts(share.replace(USER, user)), mount.replace(USER, user))
        for share, mount in shares.items()
        if plain or USER not in share + mount
    ]
    roots.sort(key=lambda root: -len(root[0]))
    for directory in directories:
        parts = _parts(directory)
        for share, mount in roots:
            head, rest = parts[: len(share)], parts[len(share) :]
            if share and _folded(head) == _folded(share) and ".." not in rest:
                return JobFiles(owner=None, root=mount, directory=str(PurePosixPath(mount, *rest)))
    return None


def _parts(path: str) -> tuple[str, ...]:
    return PureWindowsPath(path.strip('"')).parts


def _folded(parts: tuple[str, ...]) -> list[str]:
    return [part.lower() for part in parts]
