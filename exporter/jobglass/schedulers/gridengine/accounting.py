"""Ended jobs, from the accounting file or, where that is out of reach, from qacct."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import AccountingPage, Batch, Job, Rejected, State
from jobglass.schedulers import follow
from jobglass.schedulers.gridengine import ids, states
from jobglass.schedulers.gridengine.assembly import (
    Assembly,
    Waiting,
    read_any_dialect,
    read_records,
)
from jobglass.schedulers.gridengine.cell import Cell
from jobglass.schedulers.gridengine.records import Record, parse_line, parse_qacct
from jobglass.schedulers.gridengine.submissions import SubmissionReader
from jobglass.schedulers.windows import next_window

FLUSH_SECONDS = 20  # qmaster writes its records every 15 s by default
MAX_ASKED = 200  # job numbers in one qstat
MAX_LOOKUPS = 5  # each qacct reads the whole file


class Cursor(Struct):
    reached: int
    file: str | None = None
    place: follow.Place | None = None
    waiting: Waiting = msgspec.field(default_factory=Waiting)


class Accounting:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._read_up_to = 0  # all that was written before this time has been read
        self._options: frozenset[str] = frozenset()

    def page(self, since: int, text: str | None) -> AccountingPage:
        cursor = Cursor(since)
        with suppress(msgspec.DecodeError):  # as after a change of scheduler: start anew
            cursor = msgspec.json.decode(text or "", type=Cursor)
        path = self._file()
        if path is None:
            page = next_window(self._window, since, str(cursor.reached), self._cell.clock())
            cursor = Cursor(page.reached)
        else:
            page = self._follow(path, since, cursor)
        self._read_up_to = page.reached
        page.cursor = msgspec.json.encode(cursor).decode()
        return page

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        """A job that left the queue unstarted, and has no record, was deleted while it waited."""
        batch = self._look_in_qacct(jobs)
        recorded = {job.attempt for job in batch.records}
        batch.records += [
            replace(job, state=State.CANCELLED, native_state=states.DELETED, reason=None)
            for job in jobs
            if job.state is State.UNKNOWN
            and job.start_time is None
            and (job.end_time or self._read_up_to) + FLUSH_SECONDS <= self._read_up_to
            and job.attempt not in recorded
        ]
        return batch

    def _look_in_qacct(self, jobs: Sequence[Job]) -> Batch[Job]:
        """Some editions' qacct selects only by start time, and so its windows miss long jobs."""
        if not jobs or self._file() or "-E" in self._qacct_options():
            return Batch()
        numbers = {ids.number_of(job) for job in jobs}
        if len(numbers) <= MAX_LOOKUPS:
            records = [record for number in numbers for record in self._qacct("-j", str(number))]
        else:
            earliest = min(job.submit_time for job in jobs)
            records = self._qacct("-j", "-b", _qacct_time(earliest))
        batch = _batch(self._assembly().take(records))
        batch.records = [job for job in batch.records if ids.number_of(job) in numbers]
        return batch

    def read_file(self, file: BinaryIO) -> Iterator[Job | Rejected]:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
        try:
            assembly = self._assembly()
            lines = iter(lambda: text.readline(follow.MAX_LINE_BYTES), "")
            yield from assembly.take(read_any_dialect(lines, self._cell.settings.zone))
            yield from assembly.undated()
        finally:
            if not text.closed:
                text.detach()  # the file is the caller's to close

    def _assembly(self, waiting: Waiting | None = None) -> Assembly:
        notes, now = self._cell.notebook.read(), int(self._cell.clock())
        return Assembly(self._cell.settings.name, notes, waiting or Waiting(), now)

    # The file.

    def _file(self) -> Path | None:
        if self._cell.settings.accounting_file:
            return Path(self._cell.settings.accounting_file)
        # An upgraded cell keeps its old file beside the new one.
        usual = [self._cell.common / name for name in ("accounting.jsonl", "accounting")]
        if readable := [path for path in usual if os.access(path, os.R_OK)]:
            return max(readable, key=_modified)
        # Between a rotation and the next job's end there are only the rotated copies.
        absent = [path for path in usual if not _modified(path)]
        return next((path for path in absent if follow.exists(path)), None)

    def _follow(self, path: Path, since: int, cursor: Cursor) -> AccountingPage:
        if cursor.place is None or cursor.file != str(path):
            cursor.place = follow.first_place(path, cursor.reached, _end_time)
        read = follow.read_lines(path, cursor.place)
        assembly = self._assembly(cursor.waiting)
        lines = (line.decode(errors="replace") for line in read.lines)
        where = f"{path} from byte {cursor.place.offset}, line"
        batch = _batch(assembly.take(read_records(lines, where)))
        now = int(self._cell.clock())
        newest = max((job.end_time or 0 for job in batch.records), default=0)
        cursor.file, cursor.place = str(path), read.place
        cursor.reached = min(now, max(cursor.reached, newest)) if read.more else now
        if not read.more:
            batch.records += self._date_from_queue(assembly, now)
        records = [job for job in batch.records if (job.end_time or 0) >= since]
        return AccountingPage(
            records, batch.rejected, cursor="", reached=cursor.reached, more=read.more
        )

    def _date_from_queue(self, assembly: Assembly, now: int) -> list[Job]:
        """Dates rescheduled attempts by the attempt that is now in the queue.

        It first leaves the poller of the queue time to report them, which it can do in full.
        """
        patience = 2 * self._cell.settings.interval + 2
        due = [
            (run, found)
            for run, found in assembly.waiting.timeless.items()
            if found.seen is not None and now - found.seen >= patience
        ][:MAX_ASKED]
        if not due:
            return []
        numbers = ",".join({str(found.records[0].number) for _, found in due})
        try:
            queued = SubmissionReader().read(self._cell.submissions(numbers)).jobs
        except SourceError:  # the file is readable without qmaster
            for _, found in due:
                found.seen = now
            return []
        jobs = []
        for run, found in due:
            found.seen = None
            if (job := queued.get(found.records[0].number)) and job.submit_time:
                jobs += assembly.date_timeless(run, job.submit_time)
        return jobs

    # qacct.

    def _qacct_options(self) -> frozenset[str]:
        if not self._options:
            reply = self._cell.runner.run(["qacct", "-help"], check=False)
            usage = reply.stdout.decode(errors="replace") + reply.stderr
            self._options = frozenset(re.findall(r"\[(-\w+)", usage))
        return self._options

    def _qacct(self, *arguments: str) -> list[Record | Rejected]:
        reply = self._cell.runner.run(["qacct", *arguments], mark=b"\n====", check=False)
        text = reply.stdout.decode(errors="replace")
        said = reply.stderr + text[:200]
        # A new cell has no file until its first job ends.
        new_cell = "No such file" in said and self._cell.common.is_dir()
        nothing = new_cell or re.search(r"job id \d+ not found", said)
        if reply.code and not nothing:
            cause = " ".join(reply.stderr.split())[:300] or "no message"
            raise SourceError(
                f"no accounting file is readable in {self._cell.common} (set accounting_file), "
                f"and qacct exited with {reply.code}: {cause}"
            )
        return list(parse_qacct(text.splitlines()))

    def _window(self, start: int, end: int) -> Batch[Job]:
        options = sorted(self._qacct_options() & {"-E", "-m"})

        def ask(begin: int, *options: str) -> list[Record | Rejected]:
            return self._qacct("-j", "-b", _qacct_time(begin), "-e", _qacct_time(end), *options)

        records = ask(start, *options)
        batch = _batch(self._assembly().take(records))
        starts = [r.start_time for r in records if isinstance(r, Record) and r.parallel_environment]
        if options and any(starts):
            # Their tasks may have ended in earlier windows.
            since = min(filter(None, starts))
            whole = self._assembly().take(ask(since, *(o for o in options if o != "-m")))
            summed = {job.attempt: job for job in _batch(whole).records}
            batch.records = [summed.get(job.attempt, job) for job in batch.records]
        return batch


def _batch(items: Iterable[Job | Rejected]) -> Batch[Job]:
    batch: Batch[Job] = Batch()
    for item in items:
        if isinstance(item, Rejected):
            batch.rejected.append(item)
        else:
            batch.records.append(item)
    return batch


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _end_time(line: bytes) -> int | None:
    with suppress(ValueError):
        record = parse_line(line.decode(errors="replace"))
        return record.end_time if record else None
    return None


def _qacct_time(time: int) -> str:
    return datetime.fromtimestamp(max(time, 1), UTC).strftime("%Y%m%d%H%M.%S")
