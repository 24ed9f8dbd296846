"""What the agent answers. Everything but /metrics is private, and needs the token."""

import hmac
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from jobglass.files.logs import PAGE_LINES, read_page
from jobglass.files.reader import Refusal, Tree, explained
from jobglass.node import procfs
from jobglass.node.exposition import CONTENT_TYPE, Exposition
from jobglass.node.replies import MAX_LOG_BYTES, MAX_TASK_FILE_BYTES

MAX_PROCESSES = 10_000
MAX_SEARCH_CHARACTERS = 2000

TEXT = "text/plain; charset=utf-8"
JSON = "application/json"
BYTES = "application/octet-stream"
_REFUSALS = {"missing": 404, "denied": 403, "invalid": 400}

Query = Mapping[str, str]


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes | Iterable[bytes]


def say(status: int, text: str) -> Reply:
    return Reply(status, TEXT, f"{text}\n".encode(errors="replace"))


class _LogQuery(msgspec.Struct):
    before: int | None = None
    limit: int = PAGE_LINES
    search: str = ""
    pattern: str | None = None


@dataclass(frozen=True)
class Routes:
    exposition: Exposition
    token: str | None = None
    metrics_token: str | None = None
    log: Path | None = None
    task_folder: Path | None = None

    def answer(self, path: str, query: Query, authorization: bytes) -> Reply:
        if path == "/":
            return say(200, "The jobglass node agent. Its metrics are at /metrics.")
        if path == "/metrics":
            if self.metrics_token and not _holds(authorization, self.metrics_token):
                return say(401, "wrong or missing token")
            return Reply(200, CONTENT_TYPE, self.exposition.render())
        guarded: dict[str, Callable[[Query], Reply]] = {
            "/processes": self._processes,
            "/log": self._log_page,
            "/log/raw": self._log_bytes,
            "/task-file": self._task_file,
        }
        if path not in guarded:
            return say(404, "no such route")
        if not self.token:
            return _started_without("--token-file")
        if not _holds(authorization, self.token):
            return say(401, "wrong or missing token")
        try:
            return guarded[path](query)
        except Refusal as refusal:
            return say(_REFUSALS.get(refusal.kind, 400), str(refusal))

    def _processes(self, query: Query) -> Reply:
        if not query.get("run_id"):
            return say(400, "give a run_id")
        pids = self.exposition.sampler.pids(query["run_id"])[:MAX_PROCESSES]
        return Reply(200, JSON, msgspec.json.encode(procfs.describe(self.exposition.proc, pids)))

    def _log_page(self, query: Query) -> Reply:
        if self.log is None:
            return _started_without("--log")
        try:
            wanted = msgspec.convert(query, _LogQuery, strict=False)
            if len(wanted.search) + len(wanted.pattern or "") > MAX_SEARCH_CHARACTERS:
                return say(400, f"a search may be at most {MAX_SEARCH_CHARACTERS} characters")
            with _open_log(self.log) as file, explained(str(self.log)):
                page = read_page(file, **msgspec.structs.asdict(wanted))
        except (msgspec.ValidationError, re.error, OverflowError, RecursionError) as error:
            return say(400, f"bad query: {error}")
        return Reply(200, JSON, msgspec.json.encode(page))

    def _log_bytes(self, query: Query) -> Reply:
        if self.log is None:
            return _started_without("--log")
        return Reply(200, BYTES, _end_of(_open_log(self.log)))

    def _task_file(self, query: Query) -> Reply:
        if self.task_folder is None:
            return _started_without("--spool")
        tree = Tree(str(self.task_folder), only_uid=None, never=[], hidden=False)
        try:
            with tree.open(query.get("path", "")) as file:
                return Reply(200, BYTES, file.read(MAX_TASK_FILE_BYTES))
        except Refusal as refusal:
            if refusal.kind != "missing":
                raise
            return Reply(204, BYTES, b"")


def _holds(authorization: bytes, token: str) -> bool:
    return hmac.compare_digest(authorization, f"Bearer {token}".encode())


def _started_without(option: str) -> Reply:
    return say(501, f"was started without {option}")


def _open_log(path: Path) -> BinaryIO:
    """Opened for each request, so that rotation needs no care."""
    with explained(str(path)):
        if not stat.S_ISREG(path.stat().st_mode):
            raise Refusal("denied", f"{path} is not a regular file.")
        return path.open("rb")


def _end_of(file: BinaryIO) -> Iterator[bytes]:
    with file:
        left = min(file.seek(0, os.SEEK_END), MAX_LOG_BYTES)
        file.seek(-left, os.SEEK_CUR)
        while chunk := file.read(min(left, 2**16)):
            left -= len(chunk)
            yield chunk
