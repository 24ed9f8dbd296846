"""Finds a task's files on the server, through the `shares` and `public_shares` settings."""

import re
from pathlib import PurePosixPath, PureWindowsPath

from jobglass.model import JobFiles
from jobglass.settings import ClusterSettings

USER = "{user}"


class Shares:
    """Those that one owner may read. The longest that matches a path wins.

    The owner chooses the paths and the server's account reads them, so the {user} in a share is
    what keeps one owner out of another's folder.
    """

    def __init__(self, settings: ClusterSettings, user: str) -> None:
        plain = re.fullmatch(r"\w[\w.-]*", user)
        self._roots = [
            (_path(share.replace(USER, user)), mount.replace(USER, user))
            for share, mount in (settings.public_shares | settings.shares).items()
            if plain or USER not in share + mount
        ]
        self._roots.sort(key=lambda root: -len(root[0].parts))

    def folder(self, directory: str) -> JobFiles | None:
        found = self._find(_path(directory))
        return JobFiles(owner=None, root=found[0], directory=found[1]) if found else None

    def log(self, directory: str, path: str) -> JobFiles | None:
        """A relative path starts from the task's working directory."""
        found = self._find(_path(directory) / _path(path))
        return JobFiles(owner=None, root=found[0], stdout=found[1]) if found else None

    def _find(self, path: PureWindowsPath) -> tuple[str, str] | None:
        for share, mount in self._roots:
            rest = path.parts[len(share.parts) :]
            if share.anchor and path.is_relative_to(share) and ".." not in rest:
                return mount, str(PurePosixPath(mount, *rest))
        return None


def _path(text: str) -> PureWindowsPath:
    return PureWindowsPath(text.strip('"'))
