"""The server's side of reading a job's files: one subprocess for each request."""

import contextlib
import json
import os
import pwd
import signal
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from jobglass import process
from jobglass.errors import JobglassError, NotOffered, SourceError
from jobglass.files import helper
from jobglass.files.logs import Line, LogPage
from jobglass.files.reader import NOT_THE_OWNERS, Entry, Refusal, split_path
from jobglass.files.rights import installed_helper, local_helper
from jobglass.model import JobFiles
from jobglass.settings import Settings

T = TypeVar("T")

LINK_KEY = "link-key"  # in the data directory
MAX_READS = 12
MAX_READS_PER_OWNER = 4  # so that one hung file system cannot hold every thread
WAIT_SECONDS = 5.0


class FileRefused(JobglassError):
    """`kind` is one of those of `Refusal`, or busy."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(printable(message))
        self.kind = kind


@dataclass(frozen=True)
class Listing:
    entries: list[Entry]
    total: int
    complete: bool  # False if the folder holds more than could be looked at


@dataclass(frozen=True)
class Download:
    size: int | None
    chunks: Generator[bytes, None, None]  # closing it ends the subprocess


def printable(name: str) -> str:
    """A file's name need not be UTF-8, but a reply must be."""
    return name.encode(errors="replace").decode()


def clean_path(path: str) -> str:
    try:
        return "/".join(split_path(path))
    except Refusal as refusal:
        raise FileRefused(refusal.kind, str(refusal)) from None


class Slots:
    """Bounds the work in progress, in all and for any one user."""

    def __init__(self, total: int, each: int, busy: str) -> None:
        self._total, self._each, self._busy = total, each, busy
        self._taken: Counter[str | None] = Counter()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def hold(self, user: str | None) -> Iterator[None]:
        taken = self._taken
        with self._changed:
            if not self._changed.wait_for(
                lambda: taken.total() < self._total and taken[user] < self._each, WAIT_SECONDS
            ):
                raise FileRefused("busy", self._busy)
            taken[user] += 1
        try:
            yield
        finally:
            with self._changed:
                taken[user] -= 1
                self._changed.notify_all()


_reads = Slots(MAX_READS, MAX_READS_PER_OWNER, "Too many files are being read; try again shortly.")


class OwnerFiles:
    """One job's files. Paths are relative to its working directory."""

    def __init__(self, settings: Settings, data_dir: Path, files: JobFiles) -> None:
        self._files = files
        self._helper = settings.access.helper
        self._secrets = [data_dir / "token", data_dir / LINK_KEY]
        if settings.access.token_file:
            self._secrets.append(Path(settings.access.token_file))

    @property
    def one_log(self) -> bool:
        """Whether output and errors go to the same file."""
        return self._files.stderr is None or self._paths("stderr") == self._paths("stdout")

    def listing(
        self,
        path: str = "",
        *,
        search: str = "",
        hidden: bool = False,
        sort: str = "name",
        limit: int,
        offset: int = 0,
    ) -> Listing:
        root, path = self._result(path)
        options = {"path": path, "search": search, "sort": sort, "limit": limit, "offset": offset}
        reply = self._ask("list", root, hidden, options)
        return Listing([Entry(*e) for e in reply["entries"]], reply["total"], reply["complete"])

    def download(self, path: str, *, hidden: bool) -> Download:
        root, path = self._result(path)
        return self._download("file", root, hidden, {"path": path})

    def zip(self, paths: Sequence[str], *, hidden: bool) -> Download:
        root, base = self._result("")
        paths = [clean_path(f"{base}/{clean_path(path)}".lstrip("/")) for path in paths]
        return self._download("zip", root, hidden, {"paths": paths, "base": base})

    def log(self, stream: str, **options: Any) -> LogPage:
        """A page of `stdout` or `stderr`. The options are those of `read_page`."""
        reply = self._with_log(stream, partial(self._ask, "log"), options)
        return LogPage(**reply)._replace(lines=[Line(*line) for line in reply["lines"]])

    def download_log(self, stream: str) -> Download:
        return self._with_log(stream, partial(self._download, "file"), {})

    def _result(self, path: str) -> tuple[str, str]:
        if not self._files.directory:
            raise NotOffered("The job's working directory is not known.")
        root, base = self._anchor(PurePosixPath(self._files.directory))
        return root, clean_path(f"{base}/{clean_path(path)}".lstrip("/"))

    def _paths(self, stream: str) -> tuple[str | None, str | None]:
        files = self._files
        if stream == "stderr":
            return files.stderr, files.stderr_else
        return files.stdout, files.stdout_else

    def _with_log(
        self, stream: str, ask: Callable[[str, bool, Any], T], options: dict[str, Any]
    ) -> T:
        def at(log: PurePosixPath) -> T:
            root, base = self._anchor(log.parent)
            path = clean_path(f"{base}/{log.name}".lstrip("/"))
            return ask(root, True, {"path": path, **options})

        path, other = self._paths(stream)
        if not path:
            raise NotOffered(f"The scheduler names no {stream} file for this job.")
        if path == os.devnull:
            raise NotOffered(f"The job sends its {stream} to {os.devnull}.")
        try:
            return at(PurePosixPath(path))
        except FileRefused as first:
            if other is None or first.kind not in ("missing", "folder"):
                raise
            try:
                return at(PurePosixPath(other))
            except FileRefused as second:
                raise (first if first.kind == second.kind else second) from None

    def _anchor(self, folder: PurePosixPath) -> tuple[str, str]:
        """The folder up to which links are followed, and the way from there to `folder`."""
        if not folder.is_absolute():
            raise FileRefused("invalid", f"{folder} is not an absolute path.")
        root = self._files.root
        if self._files.owner is not None:
            return str(folder), ""
        if root is None or not folder.is_relative_to(root):
            raise FileRefused("denied", f"{folder} is outside the folders that this server reads.")
        return root, str(folder.relative_to(root))

    def _command(self) -> tuple[list[str], int | None]:
        """What to run, and whose files alone it may read if it lacks the owner's rights."""
        owner = self._files.owner
        if owner is None:
            return local_helper(None), None
        try:
            uid = pwd.getpwnam(owner).pw_uid
        except (KeyError, ValueError):
            raise SourceError(f"There is no account {owner} on the server's host.") from None
        if uid == os.geteuid():
            return local_helper(None), None
        if os.geteuid() == 0:
            return local_helper(owner), None
        if self._helper:
            return installed_helper(self._helper, owner), None
        return local_helper(None), uid

    def _ask(self, operation: str, root: str, hidden: bool, arguments: Any) -> dict[str, Any]:
        reply, chunks = self._start(operation, root, hidden, arguments)
        for _ in chunks:  # nothing is left, but this lets the subprocess end by itself
            pass
        return reply

    def _download(self, operation: str, root: str, hidden: bool, arguments: Any) -> Download:
        reply, chunks = self._start(operation, root, hidden, arguments)
        return Download(reply["size"], chunks)

    def _start(
        self, operation: str, root: str, hidden: bool, arguments: Any
    ) -> tuple[dict[str, Any], Generator[bytes, None, None]]:
        command, only_uid = self._command()
        never = []
        for secret in self._secrets:
            with contextlib.suppress(OSError):
                info = secret.stat()
                never.append([info.st_dev, info.st_ino])
        tree = {"root": root, "only_uid": only_uid, "never": never, "hidden": hidden}
        request = {"operation": operation, "tree": tree, "arguments": arguments}
        chunks = _converse(command, request | {"protocol": helper.PROTOCOL})
        with _reads.hold(self._files.owner):
            reply = json.loads(next(chunks))
        if "refused" in reply:
            chunks.close()
            advice = ""
            closed = "Permission denied" in reply["message"] or NOT_THE_OWNERS in reply["message"]
            if only_uid is not None and closed:
                advice = " The site can install the helper (access.helper) to read it as that user."
            raise FileRefused(reply["refused"], reply["message"] + advice)
        return reply, chunks


def daemon_files(settings: Settings, data_dir: Path, log: str) -> OwnerFiles:
    """A daemon's log, as `stdout`. The site chose this path, so it is read as the server."""
    path = Path(log)
    return OwnerFiles(settings, data_dir, JobFiles(owner=None, root=str(path.parent), stdout=log))


def _converse(command: list[str], request: dict[str, Any]) -> Generator[bytes, None, None]:
    """Yields the helper's first line, and then the rest as it comes."""
    ended = process.Exit()
    with os.fdopen(os.memfd_create("request"), "w+b", buffering=0) as stdin:
        stdin.write(json.dumps(request).encode())
        stdin.seek(0)
        chunks = process.stream(
            [*command, "read"],
            ended,
            env={"LC_ALL": "C"},
            timeout=helper.PLAN_SECONDS + 2,  # for when even the helper's own limit cannot end it
            max_bytes=None,
            name="The file system",
            per_chunk=True,
            stdin=stdin.fileno(),
        )
        with contextlib.closing(chunks):
            first = b""
            for chunk in chunks:
                first += chunk
                if b"\n" in chunk:
                    yield from filter(None, first.split(b"\n", 1))
                    yield from chunks
    if ended.code in (-signal.SIGALRM, 128 + signal.SIGALRM):
        raise SourceError("The file system did not answer in time.")
    if ended.code or not first:
        cause = (ended.stderr.splitlines() or [f"exit status {ended.code}"])[-1]
        raise SourceError(f"The job's files could not be read: {cause}")
