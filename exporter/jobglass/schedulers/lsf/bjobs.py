"""Runs `bjobs -json`, and cuts its reply into records as it comes."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from jobglass import process
from jobglass.errors import SourceError
from jobglass.schedulers.lsf.commands import Commands, failure

# One field that a fix pack lacks fails the whole call. Without these there is no listing.
NEEDED = ("jobid", "jobindex", "stat", "user", "submit_time", "start_time", "finish_time")
CORE = (
    *NEEDED,
    *("queue", "job_name", "proj_name", "command", "run_time", "cpu_used", "mem", "max_mem"),
    *("exec_host", "slots", "min_req_proc", "exit_code", "dependency", "runtimelimit"),
    *("sub_cwd", "exec_cwd", "output_file", "error_file"),
)
MAX_RECORD_BYTES = 64 << 20  # a host list has one entry for each slot

# Quotes inside a value are escaped, so no value can hold this.
_RECORD = re.compile(rb'\{\s*"JOBID"')
_END = re.compile(rb"\]\s*\}\s*\Z")
_NO_JOBS = re.compile(r"No (\w+ )*jobs? found|Job <[^>]*> is not found")
_BAD_FIELD = re.compile(r"\bfields?\b|format string", re.IGNORECASE)
_decode = json.JSONDecoder(strict=False).decode  # it allows a raw tab or line end in a name


class _NoSuchField(SourceError):
    pass


class Bjobs:
    def __init__(self, commands: Commands, *optional: Sequence[str]) -> None:
        """A refusal that names no field costs the last of the `optional` groups."""
        self._commands, self._groups = commands, [CORE, *optional]

    def records(self, *selection: str) -> Iterator[bytes]:
        """Each record, still encoded, so that an unchanged one need not be decoded."""
        while True:
            groups = self._groups
            fields = [field for group in groups for field in group]
            try:
                yield from self._run(fields, selection)
                return
            except _NoSuchField as error:
                named = set(re.findall(r"[\w%]+", str(error).lower())).intersection(fields)
                # A usage message lists the fields that it does have, and "command" is a word.
                if named and named.isdisjoint(NEEDED):
                    named = named.difference(CORE) or named
                    self._groups = [[f for f in group if f not in named] for group in groups]
                elif len(groups) > 1:
                    self._groups = groups[:-1]
                else:
                    raise

    def _run(self, fields: list[str], selection: Sequence[str]) -> Iterator[bytes]:
        argv = ["bjobs", "-a", "-X", "-o", " ".join(fields), "-json", *selection]
        ended, reply = process.Exit(), Framing()
        chunks = self._commands.runner.stream(argv, ended, mark=b'"JOBID"', check=False)
        with closing(chunks):
            yield from reply.split(chunks)
        said = f"{ended.stderr}\n{'' if reply.begun else reply.rest.decode(errors='replace')}"
        if not reply.begun and _NO_JOBS.search(said):
            return
        if not reply.begun and _BAD_FIELD.search(said):
            raise _NoSuchField(f"bjobs refused a field: {' '.join(said.split())[:500]}")
        if ended.code and b'"ERROR"' not in reply.rest:
            raise failure("bjobs", ended.code, said)
        yield from reply.finish()


class Framing:
    """Cutting before decoding keeps memory small, and lets a broken record cost only itself."""

    def __init__(self) -> None:
        self.rest = b""
        self.begun = False

    def split(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            *whole, self.rest = _RECORD.split(self.rest + chunk)
            if len(self.rest) > MAX_RECORD_BYTES:
                raise SourceError(f"bjobs printed a record of over {MAX_RECORD_BYTES >> 20} MiB")
            for piece in whole:
                if self.begun:
                    yield piece.rstrip(b", \t\r\n")
                self.begun = True

    def finish(self) -> Iterator[bytes]:
        end = _END.search(self.rest)
        last = self.rest[: end.start()].rstrip() if end else b""
        if self.begun and last.endswith(b"}"):
            yield last
        elif self.begun or b'"COMMAND"' in self.rest:
            if self.begun or not re.search(rb'"JOBS"\s*:\s*0\b.*\}\s*\Z', self.rest, re.DOTALL):
                raise SourceError("the reply of bjobs is cut short")
        else:
            said = self.rest[:200].decode(errors="replace").strip()
            raise SourceError(f"bjobs did not answer in JSON: {said or 'it printed nothing'}")


def decode(record: bytes) -> dict[str, str]:
    """Raises ValueError, with no private value in its text."""
    fields: dict[str, str] = _decode('{"JOBID"' + record.decode(errors="replace"))
    if set(map(type, fields.values())) != {str}:
        raise ValueError("a value is not text")
    return fields


def legible_id(record: bytes) -> str | None:
    """The id of a record that could not be read."""
    number = re.match(rb'\s*:\s*"([0-9]{1,10})["\[]', record)
    index = re.search(rb'"JOBINDEX"\s*:\s*"([1-9][0-9]{0,9})"', record)
    if number is None:
        return None
    return (number[1] + (b"[%s]" % index[1] if index else b"")).decode()
