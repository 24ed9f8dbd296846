"""The command lines that give a subprocess a user's rights."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jobglass.settings import Settings

# What a scheduler's runner takes: a user, a command line and its environment, to a command line.
AsUser = Callable[[str, Sequence[str], Mapping[str, str]], list[str]]

_START = (
    "import sys; sys.path.append(sys.argv.pop(1)); import jobglass.files.helper as h; h.local()"
)


def as_user(settings: Settings, cluster: str) -> AsUser | None:
    """How that cluster's commands run as a user, or None if this server has no way."""
    helper = settings.access.helper

    def as_root(user: str, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
        return [*local_helper(user), "run", *argv]

    def with_sudo(user: str, argv: Sequence[str], env: Mapping[str, str]) -> list[str]:
        # `env` is left behind on purpose: the helper takes it from its policy.
        return [*installed_helper(str(helper), user), "run", cluster, *argv]

    if os.geteuid() == 0:
        return as_root
    return with_sudo if helper else None


def installed_helper(path: str, user: str) -> list[str]:
    return [shutil.which("sudo") or "/usr/bin/sudo", "-n", "-u", user, "--", path]


def local_helper(become: str | None) -> list[str]:
    """The helper's code from this installation. Only root can have it become another user."""
    packages = str(Path(__file__).parents[2])
    return [sys.executable, "-I", "-S", "-c", _START, packages, become or ""]
