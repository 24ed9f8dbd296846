"""Joins the accounting records that belong together, so that each attempt counts once."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from itertools import chain, islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Job, Rejected
from jobglass.schedulers.gridengine import ids, values
from jobglass.schedulers.gridengine.notes import Notes
from jobglass.schedulers.gridengine.outcomes import RESCHEDULED, run_of, to_job
from jobglass.schedulers.gridengine.records import Record, is_rule, parse_line, parse_qacct

MAX_WAITING = 5000  # runs of each kind whose last record has yet to come


class Parts(Struct, array_like=True):
    """The ended tasks of a parallel job, summed."""

    end_time: int = 0
    cpu_seconds: float = 0
    # The largest task on each host: tasks that follow one another must not add up.
    resident_bytes: dict[str, int] = {}
    virtual_bytes: dict[str, int] = {}


class Timeless(Struct, array_like=True):
    """Attempts that qmod rescheduled, which leaves records with no times in them."""

    records: list[Record]
    seen: int | None  # when the last was read; None once the queue has been asked about the run


class Waiting(Struct):
    """What one page hands to the next."""

    parts: dict[str, Parts] = {}
    timeless: dict[str, Timeless] = {}


def read_records(lines: Iterable[str], where: str = "line") -> Iterator[Record | Rejected]:
    for number, line in enumerate(lines, 1):
        try:
            if record := parse_line(line):
                yield record
        except ValueError as error:
            yield Rejected(f"{where} {number}: {error}")


def read_any_dialect(lines: Iterator[str], zone: tzinfo | None) -> Iterator[Record | Rejected]:
    """An accounting file, or what `qacct -j` printed, with its times in this zone."""
    head = list(islice(lines, 200))
    if head and head[0].count("\0") > len(head[0]) / 4:
        raise SourceError("the file is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    lines = chain(head, lines)
    return parse_qacct(lines, zone) if any(map(is_rule, head)) else read_records(lines)


class Assembly:
    def __init__(self, cluster: str, notes: Notes, waiting: Waiting, now: int) -> None:
        self._cluster = cluster
        self._complexes = notes.complexes
        self._witnessed = Counter(run for run, _ in notes.reschedules)
        self._now = now
        self.waiting = waiting

    def take(self, records: Iterable[Record | Rejected]) -> Iterator[Job | Rejected]:
        for record in records:
            if isinstance(record, Rejected):
                yield record
            elif record.part:
                self._add_part(record)
            elif record.submit_time:
                # A host records all of an array's tasks under the time that it first heard.
                end = record.start_time if record.task else None
                yield from self.date_timeless(run_of(record), record.submit_time, end)
                yield self._job(record)
            elif record.failed in RESCHEDULED:
                self._add_timeless(record)
            else:
                yield Rejected(f"the record of job {run_of(record)} has no submission time")

    def date_timeless(self, run: str, submit_time: int, end: int | None = None) -> list[Job]:
        """The attempts before the one submitted at this time, which is when the last one ended.

        Those that the poller of the queue saw are left out: it has stored them with their times.
        """
        found = self.waiting.timeless.pop(run, None)
        records = list(enumerate(found.records)) if found else []
        return [
            replace(
                to_job(
                    replace(record, submit_time=submit_time, end_time=end),
                    [record.host],
                    self._cluster,
                    self._complexes,
                ),
                attempt=ids.side_attempt(run, submit_time, ordinal),
            )
            for ordinal, record in records[self._witnessed[run] :]
        ]

    def undated(self) -> Iterator[Rejected]:
        for run, found in self.waiting.timeless.items():
            for _ in found.records[self._witnessed[run] :]:
                yield Rejected(
                    f"job {run} was rescheduled, which leaves a record without times, "
                    "and its next attempt is not in this file"
                )

    def _job(self, record: Record) -> Job:
        parts = self.waiting.parts.pop(run_of(record), None)
        hosts = [record.host]
        if parts and parts.end_time >= (record.start_time or record.submit_time or 0):
            hosts += parts.virtual_bytes
            record = replace(
                record,
                cpu_seconds=record.cpu_seconds + parts.cpu_seconds,
                resident_bytes=_total(record.resident_bytes, parts.resident_bytes),
                virtual_bytes=_total(record.virtual_bytes, parts.virtual_bytes),
            )
        return to_job(record, hosts, self._cluster, self._complexes)

    def _add_part(self, record: Record) -> None:
        parts = self.waiting.parts.setdefault(run_of(record), Parts())
        parts.end_time = max(parts.end_time, record.end_time or 0)
        parts.cpu_seconds += record.cpu_seconds
        for peaks, peak in (
            (parts.resident_bytes, record.resident_bytes),
            (parts.virtual_bytes, record.virtual_bytes),
        ):
            peaks[record.host] = max(peaks.get(record.host, 0), peak)
        _trim(self.waiting.parts)

    def _add_timeless(self, record: Record) -> None:
        found = self.waiting.timeless.setdefault(run_of(record), Timeless([], None))
        found.records = [*found.records[-99:], record]
        found.seen = self._now
        _trim(self.waiting.timeless)


def _total(own: int, by_host: dict[str, int]) -> int:
    return min(own + sum(by_host.values()), int(values.MAX_NUMBER))


def _trim(waiting: dict[str, Any]) -> None:
    if len(waiting) > MAX_WAITING:
        del waiting[next(iter(waiting))]
