"""Runs one cluster's scheduler commands."""

import os
import pwd
import shlex
import shutil
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from jobglass import process
from jobglass.errors import NotOffered, SourceError
from jobglass.schedulers.calls import Calls
from jobglass.settings import ClusterSettings

# Takes a user, a command line and its environment; gives a command line that runs as that user.
AsUser = Callable[[str, Sequence[str], Mapping[str, str]], list[str]]

MAX_REPLY_BYTES = 256 << 20  # for a reply that is held in memory whole


@dataclass(frozen=True)
class Reply:
    stdout: bytes
    stderr: str
    code: int


class Runner:
    """Commands see none of the server's environment but PATH and the names in `inherit`.

    Variables such as SQUEUE_USERS would otherwise narrow a listing without a word.
    """

    def __init__(
        self,
        cluster: ClusterSettings,
        calls: Calls,
        as_user: AsUser | None = None,
        *,
        inherit: Sequence[str] = (),
        fixed: Mapping[str, str] | None = None,
    ) -> None:
        self._timeout, self._max_records = cluster.timeout, cluster.max_records
        self._calls = calls
        self._as_user = as_user
        self.env = {
            "PATH": os.environ.get("PATH", os.defpath),
            **{name: os.environ[name] for name in inherit if name in os.environ},
            **cluster.env,
            "LC_ALL": "C",
            **(fixed or {}),
        }
        self._search_path = cluster.bin_dir or self.env["PATH"]

    def locate(self, program: str) -> str:
        path = shutil.which(program, path=self._search_path)
        if path is None:
            raise SourceError(f"{program} was not found in {self._search_path}; set bin_dir")
        return path

    def can_act_as(self, user: str) -> bool:
        return self._as_user is not None or _is_current(user)

    def run(
        self,
        argv: Sequence[str],
        *,
        mark: bytes = b"\n",
        user: str | None = None,
        check: bool = True,
    ) -> Reply:
        """Runs a command to its end, as `user` if given. With `check`, a failure raises."""
        ended = process.Exit()
        chunks = self.stream(argv, ended, mark=mark, user=user, check=check, limit=MAX_REPLY_BYTES)
        return Reply(b"".join(chunks), ended.stderr, ended.code or 0)

    def stream(
        self,
        argv: Sequence[str],
        ended: process.Exit,
        *,
        mark: bytes | None = None,
        user: str | None = None,
        check: bool = True,
        limit: int = process.MAX_OUTPUT_BYTES,
    ) -> Generator[bytes, None, None]:
        """Yields a large reply in chunks, so that it is never in memory whole.

        `mark` comes once in each record. They are counted, since a short one can take a hundred
        times its size once it is parsed or rejected.
        """
        command = [self.locate(argv[0]), *argv[1:]]
        if user is not None and not _is_current(user):
            if self._as_user is None:
                raise NotOffered(f"running {argv[0]} as {user} needs the helper (access.helper)")
            command = self._as_user(user, command, self.env)
        self._calls.count()
        tap, copy, records = self._calls.tap, [], 0
        chunks = process.stream(
            command, ended, env=self.env, timeout=self._timeout, max_bytes=limit, name=argv[0]
        )
        with closing(chunks):
            for chunk in chunks:
                if mark and (records := records + chunk.count(mark)) > self._max_records:
                    raise too_many(argv[0], self._max_records)
                if tap:
                    copy.append(chunk)
                yield chunk
        if tap:
            tap(shlex.join(argv), b"".join(copy))
        if check and ended.code:
            cause = " ".join(ended.stderr.split())[:500] or "no message"
            raise SourceError(f"{argv[0]} exited with {ended.code}: {cause}")


def too_many(program: str, limit: int) -> SourceError:
    return SourceError(f"{program} printed over {limit:,} records; the limit is max_records")


def _is_current(user: str) -> bool:
    try:
        return pwd.getpwnam(user).pw_uid == os.geteuid()
    except (KeyError, ValueError):
        return False
