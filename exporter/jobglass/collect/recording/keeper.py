"""Keeps one cluster's history, inside the recorder process."""

import contextlib
import dataclasses
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from jobglass.collect.health import SourceHealth, describe, log_change, log_rejected
from jobglass.collect.recording.messages import Changes, Report
from jobglass.errors import JobglassError, SourceError
from jobglass.history import History
from jobglass.history.ledger import Ledger
from jobglass.history.rollups import DAY
from jobglass.history.writer import BATCH_SIZE, batches
from jobglass.insight.flags import flags_of, long_key
from jobglass.model import AccountingPage, Batch, Flag, Job, JobFilter, State
from jobglass.schedulers.calls import calls_for
from jobglass.schedulers.protocol import Ability, Context, Scheduler
from jobglass.settings import Settings

log = logging.getLogger(__name__)
B = TypeVar("B", bound=Batch[Job])

PATIENCE_SECONDS = 2 * 3600  # how long accounting is asked for a job that left the queue
LONGEST_PAUSE_SECONDS = 900  # between two such lookups
GRACE_POLLS = 3  # with no accounting: how long a vanished job may yet be listed again
LOOKUP_SIZE = 500
LOOKUPS_A_ROUND = 10
CLOCK_STEP_SECONDS = 60
PROGRESS_SECONDS = 5
JOIN_JOBS = 2000
JOIN_SECONDS = 1
LONG_DAYS = 30
LONG_MIN_JOBS = 20  # a percentile of fewer runs says little
LONG_SAMPLE_SIZE = 200_000


class AccountingDown(Exception):
    """Ends a round's reading. The cause is already in the report."""


class Keeper:
    """`store` and `catch_up` run in different threads, so a slow scheduler delays no listing."""

    def __init__(
        self,
        settings: Settings,
        context: Context,
        scheduler: Scheduler,
        history: History,
        started: int,
        report: Report,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self.report = report
        self._settings, self._context, self._scheduler = settings, context, scheduler
        self._history, self._monotonic = history, monotonic
        self._name = context.cluster.name
        self._ledger = Ledger(
            history.database, self._name, context.cluster.scheduler, started, self._flags
        )
        self._earlier_calls = Counter(report.calls)
        self._accounts = context.cluster.accounting and Ability.ACCOUNTING in scheduler.abilities
        self._none_kept = False  # by the cluster, though its scheduler could
        self._asked: dict[int, tuple[float, float]] = {}  # by row: when first, and when next
        self._next_chores = 0.0
        self._clock_offset = self._lowest_offset = context.clock() - monotonic()
        self._read_again = False
        self._faults: dict[str, Exception] = {}  # of the database, by the thread that met them
        self._lock = threading.Lock()

    def _flags(self, job: Job) -> tuple[Flag, ...]:
        return flags_of(job, self._settings.flags, self.report.long_after.get(long_key(job)))

    def store(self, changes: Changes) -> bool:
        """Whether the server may forget these changes."""

        def write() -> None:
            if changes.audit:
                self._ledger.close_unlisted(*changes.audit)
            else:
                stored = self._ledger.store_seen(changes.listed, changes.running, changes.ends)
                self._note("history", rejected=stored.rejected)

        # A bug would meet the same changes again for ever, so only an expected failure is retried.
        return not isinstance(self._attempt("listing", write), SourceError)

    def catch_up(self) -> None:
        """One round of accounting, lookups, retention and statistics."""
        self._attempt("accounting", self._round)

    def _round(self) -> None:
        self._watch_clock()
        place = self._ledger.place()
        self._note("history")  # the counters are known, however long the rest takes
        if self._none_kept and self._monotonic() >= self._next_chores:
            self._check_for_accounting()
        try:
            if self._accounts and not self._none_kept:
                self._read_pages(place.first_start, place.cursor)
                self._look_up(PATIENCE_SECONDS, self._scheduler.lookup)
            else:
                self._look_up(GRACE_POLLS * self._context.cluster.interval, None)
        except AccountingDown:
            self._check_for_accounting()
        if self._monotonic() >= self._next_chores:
            self._expire()
            self._measure_long_runs()
            self._next_chores = self._monotonic() + self._context.cluster.slow_interval
        self._measure_waste()

    def _watch_clock(self) -> None:
        offset = self._context.clock() - self._monotonic()
        if offset < self._clock_offset - CLOCK_STEP_SECONDS:
            # While it was ahead, windows in the future were asked for and came back empty.
            log.warning("%s: the clock stepped back; reading accounting again", self._name)
            self._read_again = True
        self._clock_offset, self._lowest_offset = offset, min(offset, self._lowest_offset)

    def _cautious_now(self) -> float:
        """The time, without any step forward since the start."""
        return self._monotonic() + self._lowest_offset

    def _read_pages(self, first_start: int, cursor: str | None) -> None:
        backfill, retention = self._settings.history.backfill, self._settings.history.retention
        oldest = self._cautious_now() - retention if retention else 0
        if self._read_again:
            first_start, cursor = int(self._context.clock()), None
        since = int(max(first_start - backfill, oldest))
        if first := cursor is None:
            log.info("%s: backfill from %s", self._name, _date(since))
        loaded, next_line = 0, self._monotonic() + PROGRESS_SECONDS
        while True:
            page = self._next_pages(since, cursor)
            ended = (job for job in page.records if job.end_time and job.end_time >= oldest)
            stored = self._ledger.store_page(ended, page.cursor)
            self._note("history", rejected=stored.rejected)
            self._read_again, cursor, loaded = False, page.cursor, loaded + stored.loaded
            if not page.more:
                break
            with self._lock:  # a long catch-up is no reason to go on showing an old fault
                self._faults.pop("accounting", None)
            if self._monotonic() >= next_line:
                log.info("%s: %d jobs read, up to %s", self._name, loaded, _date(page.reached))
                next_line = self._monotonic() + PROGRESS_SECONDS
        if first:
            log.info("%s: backfill done, %d jobs", self._name, loaded)
            self._next_chores = 0.0

    def _next_pages(self, since: int, cursor: str | None) -> AccountingPage:
        """Joins small pages that come quickly, since a transaction costs as much as 100 jobs."""
        deadline = self._monotonic() + JOIN_SECONDS
        page = self._ask(partial(self._scheduler.accounting, since, cursor))
        records = list(page.records)
        with contextlib.suppress(AccountingDown):  # what came before it is still stored
            while page.more and len(records) < JOIN_JOBS and self._monotonic() < deadline:
                page = self._ask(partial(self._scheduler.accounting, since, page.cursor))
                records += page.records
        return dataclasses.replace(page, records=records)

    def _look_up(self, patience: float, lookup: Callable[[list[Job]], Batch[Job]] | None) -> None:
        now = self._monotonic()
        asked = self._asked = {
            n: self._asked.get(n, (now, now)) for n in self._ledger.awaited_ids()
        }
        due = sorted((n for n in asked if asked[n][1] <= now), key=lambda n: asked[n][1])
        if lookup:
            del due[LOOKUP_SIZE * LOOKUPS_A_ROUND :]
        for some in batches(due, LOOKUP_SIZE):
            jobs = self._ledger.jobs_with(some) if lookup else []
            found = self._ask(partial(lookup, jobs)).records if lookup and jobs else []
            last = {number for number in some if now - asked[number][0] >= patience}
            self._ledger.store_answer((job for job in found if job.ended), some, last)
            for number in some:
                first = asked[number][0]
                pause = min(now - first, LONGEST_PAUSE_SECONDS)  # so each pause doubles
                asked[number] = first, min(now + pause, first + patience)

    def _ask(self, read: Callable[[], B]) -> B:
        began = self._monotonic()
        try:
            with calls_for("accounting"):
                batch = read()
        except Exception as error:
            self._note("accounting", error, began)
            raise AccountingDown from None
        log_rejected(f"{self._name} accounting", batch.rejected)
        self._note("accounting", None, began, len(batch.rejected))
        return batch

    def _check_for_accounting(self) -> None:
        """A cluster that keeps no accounting at all has no such source to be down."""
        with calls_for("accounting"), contextlib.suppress(JobglassError):
            self._none_kept = not self._scheduler.info().has_accounting
        if self._none_kept:
            with self._lock:
                health = {"history": self.report.health["history"]}
                self.report = replace(self.report, health=health)

    def _expire(self) -> None:
        retention = self._settings.history.retention
        while retention and self._ledger.expire(retention, self._cautious_now()) == BATCH_SIZE:
            time.sleep(0.1)  # an import may be waiting to write

    def _recent(self, days: int) -> JobFilter:
        since = int(self._context.clock()) - days * DAY
        return JobFilter(clusters=frozenset({self._name}), since=since)

    def _measure_long_runs(self) -> None:
        completed = replace(self._recent(LONG_DAYS), states=frozenset({State.COMPLETED}))
        groups = self._history.percentiles(
            completed, "run", ("queue", "project", "cpus"), (0.9,), LONG_SAMPLE_SIZE
        )
        long = {
            key: found.values[0] for key, found in groups.items() if found.jobs >= LONG_MIN_JOBS
        }
        with self._lock:
            self.report = replace(self.report, long_after=long)

    def _measure_waste(self) -> None:
        groups = self._history.totals(self._recent(1), ("user", "project"))
        unused = {(row.user or "", row.project): row.cpu_unused for row in groups if row.measured}
        with self._lock:
            self.report = replace(self.report, unused_cpu_seconds=unused)

    def _attempt(self, thread: str, work: Callable[[], None]) -> Exception | None:
        began, fault = self._monotonic(), None
        try:
            work()
        except Exception as error:
            fault = error
        with self._lock:
            self._faults.pop(thread, None)
            if fault:
                self._faults[thread] = fault
        self._note("history", None, began)
        return fault

    def _note(
        self,
        source: str,
        error: Exception | None = None,
        began: float | None = None,
        rejected: int = 0,
    ) -> None:
        with self._lock:
            if source == "history":  # it is up only if it is so for both threads
                error = next(iter(self._faults.values()), None)
            before = self.report.health.get(source, SourceHealth())
            took = before.duration_seconds or 0 if began is None else self._monotonic() - began
            if error:
                health = before.failed(describe(error), took)
            else:
                health = before.succeeded(self._context.clock(), took, rejected)
            log_change(f"{self._name} {source}", before, error)
            finished = self._ledger.finished
            self.report = replace(
                self.report,
                health={**self.report.health, source: health},
                calls=dict(self._earlier_calls + Counter(self._context.calls.totals())),
                finished=self.report.finished if finished is None else finished,
            )


def _date(time: int) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
