"""The program that acts with a user's rights. Standard library only, so that it starts quickly.

    helper read                          a request on standard input; a JSON line, then any bytes
    helper run CLUSTER PROGRAM ARGUMENT…   a scheduler command that the policy allows

sudo has made it that user before it starts. The server cannot signal another user's process, so
the helper keeps its own time limits.
"""

from __future__ import annotations

import codecs
import contextlib
import io
import json
import os
import pwd
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from jobglass.files import archive
from jobglass.files.logs import read_page
from jobglass.files.reader import Refusal, Tree

PROTOCOL = 1  # raised whenever a request or a reply changes
READ_SECONDS = 15.0  # for an answer, and then for each further piece of a download
PLAN_SECONDS = 25.0  # for finding the files of a zip
STALL_SECONDS = 300.0  # for a browser that has stopped reading
MAX_REQUEST_BYTES = 8 << 20
REFUSED = 125
REINSTALL = "as root, run `jobglass helper --install` again"


def policy_path(helper: Path) -> Path:
    return helper.with_name(helper.name + ".policy.json")


def unsafe_part(path: Path) -> Path | None:
    """The first part of a path that someone other than root could change."""
    for part in (path, *path.parents, *path.resolve().parents):
        info = part.stat()
        sticky = part.is_dir() and info.st_mode & 0o1000
        if info.st_uid or (info.st_mode & 0o022 and not sticky):
            return part
    return None


def installed() -> None:
    """The entry point under sudo."""
    _limit(READ_SECONDS)
    path = policy_path(Path(sys.argv[0]).absolute())
    try:
        if part := unsafe_part(path):
            _refuse(f"{part} must belong to root, and be writable by nobody else")
        policy = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        _refuse(f"cannot read its policy ({error}); {REINSTALL}")
    if os.geteuid() < max(1, policy["min_uid"]) or os.geteuid() in _uids(policy["never"]):
        _refuse("it never acts as root, a system account or a scheduler's own account")
    arguments = sys.argv[1:]
    if arguments == ["read"]:
        _read(json.loads(sys.stdin.buffer.read(MAX_REQUEST_BYTES)))
    elif len(arguments) > 2 and arguments[0] == "run":
        _run(policy["clusters"].get(arguments[1]), arguments[2:])
    else:
        _refuse("usage: helper read, or helper run CLUSTER PROGRAM ARGUMENT...")


def local() -> None:
    """The entry point for the server's own subprocess, which first names a user to become."""
    become, verb, *argv = sys.argv[1:]
    codecs.lookup("utf-8-sig")  # loaded now, since the user may be unable to read this Python
    if become:
        try:
            account = pwd.getpwnam(become)
        except KeyError:
            _refuse(f"there is no account {become} on the server's host")
        os.initgroups(become, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    if verb == "run":
        os.execv(argv[0], argv)
    _read(json.loads(sys.stdin.buffer.read(MAX_REQUEST_BYTES)))


def _uids(names: list[str]) -> Iterator[int]:
    for name in names:
        with contextlib.suppress(KeyError):
            yield pwd.getpwnam(name).pw_uid


def _run(rules: dict[str, Any] | None, argv: list[str]) -> None:
    pattern = rules["commands"].get(argv[0]) if rules else None
    if rules is None or pattern is None or not re.fullmatch(pattern, " ".join(argv[1:])):
        _refuse(f"its policy does not allow this command; if settings have changed, {REINSTALL}")
    _limit(0)
    try:
        child = subprocess.Popen(
            argv, env=rules["env"], cwd="/", stdin=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        _refuse(f"cannot run {argv[0]}: {error.strerror}")
    try:
        sys.exit(child.wait(rules["timeout"]))
    except subprocess.TimeoutExpired:
        os.killpg(child.pid, signal.SIGKILL)
        _refuse(f"{argv[0]} did not answer within {rules['timeout']:g} s")


def _read(request: dict[str, Any]) -> None:
    if request.get("protocol") != PROTOCOL:
        _refuse(f"it is from another version of jobglass; {REINSTALL}")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    _limit(READ_SECONDS)
    out = io.BufferedWriter(_Output(), 1 << 16)
    tree, arguments = Tree(**request["tree"]), request["arguments"]

    def answer(reply: dict[str, Any]) -> None:
        out.write(json.dumps(reply).encode() + b"\n")
        out.flush()

    with contextlib.closing(out):
        try:
            _OPERATIONS[request["operation"]](tree, answer, out, **arguments)
        except Refusal as refusal:
            answer({"refused": refusal.kind, "message": str(refusal)})


Answer = Callable[[dict[str, Any]], None]


def _list(tree: Tree, answer: Answer, out: io.BufferedWriter, **options: Any) -> None:
    answer(tree.page(**options))


def _log(tree: Tree, answer: Answer, out: io.BufferedWriter, path: str, **options: Any) -> None:
    with tree.open(path) as file:
        answer(read_page(file, **options)._asdict())


def _file(tree: Tree, answer: Answer, out: io.BufferedWriter, path: str) -> None:
    with tree.open(path) as file:
        size = os.fstat(file.fileno()).st_size
        answer({"size": size})
        out.writelines(archive.chunks(file, size))


def _zip(tree: Tree, answer: Answer, out: io.BufferedWriter, paths: list[str], base: str) -> None:
    _limit(PLAN_SECONDS)
    files, notes = archive.plan(tree, paths)
    answer({"size": None})
    archive.write(tree, base, files, notes, out)


_OPERATIONS: dict[str, Callable[..., None]] = {
    "list": _list,
    "log": _log,
    "file": _file,
    "zip": _zip,
}


class _Output(io.RawIOBase):
    """Standard output. Each write starts the time limit anew: a slow download is no hang."""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        _limit(STALL_SECONDS)
        written = os.write(1, data)
        _limit(READ_SECONDS)
        return written


def _limit(seconds: float) -> None:
    """Unhandled, the alarm kills the process even while it waits for a network file system."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, seconds)


def _refuse(message: str) -> NoReturn:
    print(f"jobglass helper: {message}", file=sys.stderr)
    sys.exit(REFUSED)
