"""Builds the helper, its policy and its sudoers rule, and puts them in place."""

import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jobglass.errors import JobglassError
from jobglass.files.helper import policy_path, unsafe_part

DEFAULT_PATH = "/usr/local/libexec/jobglass/helper"
SUDOERS = "/etc/sudoers.d/jobglass"
MIN_UID = 1000
# Each is as good as root on the cluster, and may have a high uid: Debian gives slurm 64030.
NEVER = ("slurm", "slurmrestd", "munge", "sgeadmin", "lsfadmin")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 9))"
_MODULES = ("archive", "helper", "logs", "reader")


@dataclass(frozen=True)
class Rules:
    """What the helper may run for one cluster."""

    commands: Mapping[str, str]  # a program's absolute path, and a pattern for its arguments
    env: Mapping[str, str]
    timeout: float


def program(python: Path) -> bytes:
    """One executable file that holds its own code, so that it needs no virtual environment."""
    out = io.BytesIO()
    out.write(f"#!{_plain(python)} -ISXutf8\n".encode())
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr(
            "__main__.py", "from jobglass.files.helper import installed\ninstalled()\n"
        )
        archive.writestr("jobglass/__init__.py", "")
        archive.writestr("jobglass/files/__init__.py", "")
        for name in _MODULES:
            source = Path(__file__).with_name(f"{name}.py").read_bytes()
            archive.writestr(f"jobglass/files/{name}.py", source)
    return out.getvalue()


def policy(clusters: Mapping[str, Rules], min_uid: int, never: Sequence[str] = ()) -> str:
    entries: dict[str, Any] = {
        # The PATH of whoever installs it might lead to folders that others can write.
        name: vars(rules) | {"env": {"PATH": SYSTEM_PATH, **rules.env}}
        for name, rules in clusters.items()
    }
    whole = {"min_uid": min_uid, "never": [*NEVER, *never], "clusters": entries}
    return json.dumps(whole, indent=2) + "\n"


def sudoers(account: str, helper: Path) -> str:
    if not re.fullmatch(r"[a-z_][a-z0-9_.-]*", account):
        raise JobglassError(f"{account!r} is not a plain account name")
    return (
        f"Defaults!{_plain(helper)} !requiretty, !use_pty, !log_input, !log_output\n"
        f"{account} ALL=(ALL,!root) NOPASSWD: {helper}\n"
    )


def install(helper: Path, python: Path, policy_text: str, rule: str, sudoers_file: Path) -> None:
    """The rule goes in last, once what it allows is in place and safe."""
    if os.geteuid() != 0:
        raise JobglassError("installing the helper needs root")
    visudo = shutil.which("visudo", path="/usr/sbin:/sbin:/usr/local/sbin:/usr/bin")
    if visudo is None:
        raise JobglassError("visudo was not found; install sudo")
    mask = os.umask(0o022)
    try:
        _require_safe(python, "name another with --python, such as /usr/bin/python3")
        _require_safe(next(p for p in helper.parents if p.exists()), "change access.helper")
        if subprocess.run([python, "-c", _NEW_ENOUGH], capture_output=True).returncode:
            raise JobglassError(f"{python} is older than Python 3.9; name another with --python")
        helper.parent.mkdir(parents=True, exist_ok=True)
        _put(helper, program(python), 0o755)
        _put(policy_path(helper), policy_text.encode(), 0o644)
        _put(sudoers_file, rule.encode(), 0o440, check=[visudo, "-cqf"])
    except OSError as error:
        raise JobglassError(f"cannot install the helper: {error}") from None
    finally:
        os.umask(mask)


def _require_safe(path: Path, remedy: str) -> None:
    if part := unsafe_part(path):
        raise JobglassError(
            f"{part} must belong to root and be writable by nobody else, since whoever can "
            f"change it could act as any user; {remedy}"
        )
    for part in (path.resolve(), *path.resolve().parents):
        if not part.stat().st_mode & 0o001:
            raise JobglassError(
                f"users cannot reach {path}, since {part} is closed to them; {remedy}"
            )


def _put(path: Path, content: bytes, mode: int, check: list[str] | None = None) -> None:
    # sudo passes over a name with a dot in it, so it never reads the draft.
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".draft.", delete=False) as file:
        file.write(content)
    draft = Path(file.name)
    try:
        draft.chmod(mode)
        if check and (done := subprocess.run([*check, draft], capture_output=True)).returncode:
            cause = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
            raise JobglassError(f"visudo refused the rule: {cause}")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _plain(path: Path) -> Path:
    if not re.fullmatch(r"(/[A-Za-z0-9_.+-]+)+", str(path)) or ".." in path.parts:
        raise JobglassError(f"{path} must be an absolute path of letters, digits and _ . + -")
    return path
