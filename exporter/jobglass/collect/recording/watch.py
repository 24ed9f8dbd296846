"""Compares each listing with the last, and holds the differences until they are stored."""

import logging
import threading
import time
from collections.abc import Iterable, Mapping
from itertools import islice

from jobglass.collect.recording.messages import Audit, Changes
from jobglass.history.ledger import vanished
from jobglass.history.merge import as_ended, merge
from jobglass.history.records import Entry
from jobglass.history.schema import Origin
from jobglass.model import Job, State, UsageSource

log = logging.getLogger(__name__)

MAX_BACKLOG = 100_000  # ended jobs held for a database that is not taking them
JOBS_AT_ONCE = 1000  # pickling them holds the interpreter lock
KEYS_AT_ONCE = 5000
CHECKPOINT_SECONDS = 300


class Watch:
    """One cluster. Its lock is never held across I/O, so the poller does not wait."""

    def __init__(self, cluster: str) -> None:
        self.ended: tuple[Job, ...] = ()
        self.news = threading.Event()
        self._cluster = cluster
        self._lock = threading.Lock()
        self._listing: Mapping[str, Job] = {}
        self._unreadable: frozenset[str] = frozenset()
        self._unseen: dict[str, Job] = {}  # kept in the listing while their records are unreadable
        self._now = 0.0
        self._measured: dict[str, Job] = {}  # runs as they were when their usage was last known
        self._next_checkpoint = 0.0
        # Not yet stored. The first two never outgrow the listing.
        self._listed: dict[str, None] = {}
        self._running: dict[str, Job] = {}
        self._ends: dict[str, Entry] = {}
        self._audit_due = False

    def observe(
        self,
        jobs: Mapping[str, Job],
        unreadable: frozenset[str],
        now: float,
        touched: Iterable[str] | None = None,
    ) -> None:
        with self._lock:
            before, missing, restarted = self._listing, [], set()
            for key in {**jobs, **before} if touched is None else {*touched, *self._unseen}:
                old, job = before.get(key), jobs.get(key)
                if job is not None and job is not old:
                    self._compare(old, job)
                    if old is None and job.restarts:
                        restarted.add(job.run_id)
                elif job is None and old is not None:
                    missing.append(old)
            unseen = self._unseen = {j.attempt: j for j in missing if j.run_id in unreadable}
            if unseen:
                jobs = {**jobs, **unseen}
            gone = [job for job in missing if job.attempt not in unseen]
            self._see_off(gone, jobs, restarted, now)
            self._listing, self._unreadable, self._now = jobs, unreadable, now
            self._trim()
        if time.monotonic() >= self._next_checkpoint:
            self.checkpoint()
        self.news.set()

    def checkpoint(self) -> None:
        """Saves the usage of running jobs, in case they end while the server is down."""
        with self._lock:
            self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS
            self._audit_due = bool(self._now)
            for attempt, job in self._listing.items():
                if job.usage is not None and job.end_time is None:
                    self._running[attempt] = job

    def _compare(self, old: Job | None, job: Job) -> None:
        attempt = job.attempt
        if job.end_time is not None:
            if old is None or (old.state, old.end_time) != (job.state, job.end_time):
                self._end(Entry(merge(job, old) if old else job, Origin.CONTROLLER, awaited=True))
            return
        if old is None or old.end_time is not None:
            self._listed[attempt] = None
            self._ends.pop(attempt, None)
        if job.start_time is not None and (old is None or old.start_time != job.start_time):
            self._running[attempt] = job
        if old is not None and (was := old.usage) is not None:
            # A job's cgroup goes before the job does.
            agent = UsageSource.AGENT
            if job.usage is None or was.memory_source is agent is not job.usage.memory_source:
                self._measured[attempt] = old

    def _see_off(
        self, missing: list[Job], jobs: Mapping[str, Job], restarted: set[str], now: float
    ) -> None:
        # The tasks of an array get other keys as they start, and only accounting knows the rest.
        waiting = {
            job.job_id
            for job in missing
            if not (job.start_time or job.ended or job.array_id) and job.task_count == 1
        }
        if waiting:  # a pending job's key can change, and the job then is still there
            waiting.difference_update([job.job_id for job in jobs.values()])
        for job in missing:
            if job.end_time is None and (job.start_time is not None or job.job_id in waiting):
                state = State.REQUEUED if job.run_id in restarted else State.UNKNOWN
                self._end(vanished(job, now, state))
            else:
                self._listed.pop(job.attempt, None)
                self._measured.pop(job.attempt, None)

    def _end(self, entry: Entry) -> None:
        attempt, job = entry.job.attempt, entry.job
        if measured := self._measured.pop(attempt, None):
            job = merge(job, measured)
        self._listed.pop(attempt, None)
        self._running.pop(attempt, None)
        self._ends[attempt] = entry._replace(job=as_ended(job))

    def _trim(self) -> None:
        if (excess := len(self._ends) - MAX_BACKLOG) > 0:
            log.warning(
                "%s: history is too far behind; %d ended jobs are left to accounting",
                self._cluster,
                excess,
            )
            self._ends = dict(islice(self._ends.items(), excess, None))
        self._publish()

    def _publish(self) -> None:
        self.ended = tuple([entry.job for entry in self._ends.values()])

    @property
    def behind(self) -> bool:
        return bool(self._listed or self._running or self._ends or self._audit_due)

    def take(self) -> Changes:
        """The next changes to store. They are held until `confirm`."""
        with self._lock:
            changes = Changes(
                list(islice(self._listed, KEYS_AT_ONCE)),
                list(islice(self._running.values(), JOBS_AT_ONCE)),
                list(islice(self._ends.values(), JOBS_AT_ONCE)),
            )
            # Last, when the database has been told everything else about this listing.
            if self._audit_due and not any(changes):
                audit = Audit(list(self._listing), self._unreadable, self._now)
                return changes._replace(audit=audit)
            return changes

    def confirm(self, changes: Changes) -> None:
        """Lets go of what was stored, but not of anything newer about the same jobs."""
        with self._lock:
            for attempt in changes.listed:
                self._listed.pop(attempt, None)
            for job in changes.running:
                if self._running.get(job.attempt) is job:
                    del self._running[job.attempt]
            for entry in changes.ends:
                if self._ends.get(entry.job.attempt) is entry:
                    del self._ends[entry.job.attempt]
            if changes.ends:
                self._publish()
            if changes.audit:
                self._audit_due = False
