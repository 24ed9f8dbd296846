"""Reads saved `sacct -P` output, whose header names its columns and shows its delimiter."""

import io
import itertools
import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import partial
from typing import BinaryIO

from jobglass.errors import SourceError
from jobglass.model import Job, Rejected
from jobglass.schedulers.slurm import records, values
from jobglass.schedulers.slurm.config import Config
from jobglass.schedulers.slurm.framing import MAX_RECORD_BYTES, Row

HOW_TO_SAVE = "save it with: sacct -a -D -P --noconvert -S START -E END -o ALL"
MAX_LINES_ABOVE_HEADER = 20
MAX_STRAY_DELIMITERS = 100  # in one row

_HEADER = re.compile(rb"[A-Za-z]+(?P<delimiter>[^A-Za-z]+)[A-Za-z]+((?P=delimiter)[A-Za-z]*)*")
_REQUIRED = ("User", "State", "Submit", "End")
# Columns whose text may hold the delimiter or a newline.
_FREE_TEXT = (
    *("JobName", "SubmitLine", "Constraints", "Comment", "WorkDir", "AdminComment"),
    *("SystemComment", "Extra", "StdOut", "StdErr", "StdIn"),
)
_TIME = rb"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[-+][\d:]+)?|\d{9,10}|Unknown|None|"
# What shows that the columns of a row line up.
_SHAPES = {
    "JobID": rb"\d+[\w\[\]%,:+.-]*",
    "JobIDRaw": rb"\d+[\w+.]*",
    "State": rb"[A-Z_]+( by \d+)?",
    "ExitCode": rb"(\d+:\d+)?",
    "AllocTRES": rb"(\S+=\S+)?",
    "ReqTRES": rb"(\S+=\S+)?",
    "WorkDir": rb"(?s)(/.*)?",
    **dict.fromkeys(("AllocCPUS", "ElapsedRaw", "CPUTimeRAW"), rb"\d+"),
    **dict.fromkeys(("Elapsed", "Suspended", "SystemCPU", "TotalCPU"), rb"[\d.-]+:[\d:.]+"),
    **dict.fromkeys(("Submit", "Eligible", "Start", "End"), _TIME),
}


def read_saved(file: BinaryIO, cluster: str, zone: tzinfo | None) -> Iterator[Job | Rejected]:
    parser = records.Parser(cluster, Config({}), partial(_read_time, zone))
    for record in records.group(_rows(_lines(file))):
        if isinstance(record, Rejected):
            yield record
        else:
            job_id = values.text(records.row_id(record.row)[:30])
            yield parser.parse(record) or Rejected(f"sacct, job {job_id}: it had not ended")


def _read_time(zone: tzinfo | None, raw: bytes) -> int | None:
    if raw.isdigit() or raw in values.MISSING:
        return values.epoch(raw)
    try:
        moment = datetime.fromisoformat(raw.decode())
        return values.epoch(
            b"%d" % max(0, moment.replace(tzinfo=moment.tzinfo or zone).timestamp())
        )
    except (ValueError, OverflowError):
        raise ValueError(
            f"the time {values.text(raw[:30])!r} is neither ISO 8601 nor epoch seconds"
        ) from None


def _lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    text = io.TextIOWrapper(file, encoding="utf-8", errors="replace")
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_RECORD_BYTES), ""), 1):
            if len(line) == MAX_RECORD_BYTES:
                raise SourceError(f"line {number} is longer than {MAX_RECORD_BYTES >> 20} MiB")
            if line := line.removeprefix("\ufeff").replace("\0", "").strip(" \n"):
                yield number, line.encode()
    finally:
        if not file.closed:
            text.detach()  # the file is the caller's to close


class _Columns:
    def __init__(self, header: re.Match[bytes]) -> None:
        self.delimiter = header["delimiter"]
        self.names = (
            header[0].decode(errors="replace").split(self.delimiter.decode(errors="replace"))
        )
        self.facts = [at for at, name in enumerate(self.names) if name not in _FREE_TEXT]
        missing = [name for name in _REQUIRED if name not in self.names]
        if missing:
            raise SourceError(f"the header lacks {', '.join(missing)}; {HOW_TO_SAVE}")

    @classmethod
    def from_header(cls, line: bytes) -> "_Columns | None":
        header = _HEADER.fullmatch(line) if b"JobID" in line and len(line) < 1 << 16 else None
        return cls(header) if header and header["delimiter"].strip(b" ") else None

    def lacking(self, text: bytes) -> int:
        """How many fields short of a row this is."""
        return len(self.names) - 1 - text.count(self.delimiter)

    def continues(self, text: bytes, line: bytes) -> bool:
        """Whether the line is the rest of a row that has a newline in one of its fields."""
        if len(text) > MAX_RECORD_BYTES:
            return False
        if self.lacking(line) <= 0:
            return self.names[0] in _FREE_TEXT and self.delimiter not in text
        if self.lacking(text) > 0:
            return True
        # A stray line between two rows is likelier a name's than any other text's.
        at_end = self.names[-1] in _FREE_TEXT and self.names[0] != "JobName"
        return at_end and self.delimiter not in line

    def row(self, number: int, text: bytes) -> Row | Rejected:
        fields = text.split(self.delimiter)
        extra = len(fields) - len(self.names)
        if extra == 0:
            return dict(zip(self.names, fields, strict=True))
        if 0 < extra <= MAX_STRAY_DELIMITERS and (cells := self._realign(fields, extra)):
            return dict(zip(self.names, cells, strict=True))
        advice = "; a name may hold the delimiter, so choose another with --delimiter"
        counts = f"{len(fields)} fields under a header of {len(self.names)}"
        return Rejected(f"line {number}: {counts}{advice if extra > 0 else ''}")

    def _realign(self, fields: list[bytes], extra: int) -> list[bytes] | None:
        """Gives the stray delimiters to free text, unless the facts depend on how that is done."""
        # By the number of strays taken so far: the cells, and whether another way disagrees.
        ways: dict[int, tuple[list[bytes], bool]] = {0: ([], False)}
        for at, name in enumerate(self.names):
            earlier, ways = ways, {}
            for taken, (cells, doubtful) in earlier.items():
                for total in range(taken, extra + 1) if name in _FREE_TEXT else (taken,):
                    cell = self.delimiter.join(fields[at + taken : at + total + 1])
                    if name in _SHAPES and not re.fullmatch(_SHAPES[name], cell):
                        continue
                    if total not in ways:
                        ways[total] = ([*cells, cell], doubtful)
                    elif doubtful or any(
                        ways[total][0][i] != cells[i] for i in self.facts if i < at
                    ):
                        ways[total] = (ways[total][0], True)
        cells, doubtful = ways.get(extra, ([], True))
        return None if doubtful else cells


def _rows(lines: Iterator[tuple[int, bytes]]) -> Iterator[Row | Rejected]:
    top = itertools.islice(lines, MAX_LINES_ABOVE_HEADER)
    columns = next(filter(None, (_Columns.from_header(line) for _, line in top)), None)
    if columns is None:
        raise SourceError(f"no `sacct -P` header with JobID was found; {HOW_TO_SAVE}")
    began, text = 0, b""
    for number, line in lines:
        # Files that were joined together repeat the header.
        header = (
            _Columns.from_header(line) if b"Submit" in line and not columns.lacking(line) else None
        )
        if text and not header and columns.continues(text, line):
            text += b"\n" + line
            continue
        if text:
            yield columns.row(began, text)
        columns, began, text = header or columns, number, b"" if header else line
    if text:
        yield columns.row(began, text)
