"""Ended jobs, from lsb.acct."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from jobglass.errors import SourceError
from jobglass.model import AccountingPage, Job, Rejected
from jobglass.schedulers import follow
from jobglass.schedulers.lsf import records
from jobglass.schedulers.lsf.commands import Commands


class Cursor(msgspec.Struct):
    reached: int
    file: str | None = None
    place: follow.Place | None = None


class Accounting:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._cluster: str | None = None

    def page(self, since: int, text: str | None) -> AccountingPage:
        cursor = Cursor(since)
        with suppress(msgspec.DecodeError):  # as after a change of scheduler: start anew
            cursor = msgspec.json.decode(text or "", type=Cursor)
        path, place = self._file(), cursor.place
        if place is None or cursor.file != str(path):
            place = follow.first_place(path, cursor.reached, records.end_time)
        read = follow.read_lines(path, place)
        lines = (line.decode(errors="replace") for line in read.lines)
        where = f"{path} from byte {place.offset}, line"
        jobs, rejected, newest = {}, [], cursor.reached
        for record in records.read_lines(lines, self._commands.settings, where):
            if isinstance(record, Rejected):
                rejected.append(record)
            elif (end := record.end_time or 0) >= since:
                jobs[record.attempt], newest = record, max(newest, end)
        now = int(self._commands.clock())
        reached = min(now, newest) if read.more else now
        after = msgspec.json.encode(Cursor(reached, str(path), read.place)).decode()
        return AccountingPage(
            list(jobs.values()), rejected, cursor=after, reached=reached, more=read.more
        )

    def read_file(self, file: BinaryIO) -> Iterator[Job | Rejected]:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
        try:
            lines = iter(lambda: text.readline(follow.MAX_LINE_BYTES), "")
            yield from records.read_lines(lines, self._commands.settings)
        finally:
            if not text.closed:
                text.detach()  # the file is the caller's to close

    def _file(self) -> Path:
        commands = self._commands
        if commands.settings.accounting_file:
            return Path(commands.settings.accounting_file)
        shared = commands.conf().get("LSB_SHAREDIR")
        if not shared:
            raise SourceError(
                f"lsb.acct was not found, since {commands.conf_path} gives no LSB_SHAREDIR; "
                "set LSF_ENVDIR in env, or accounting_file, or accounting: false"
            )
        self._cluster = self._cluster or commands.identity().cluster
        return Path(shared, self._cluster, "logdir", "lsb.acct")
