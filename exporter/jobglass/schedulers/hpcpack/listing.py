"""Keeps the active jobs by asking for what has changed.

It asks from the newest change that it has seen, so the two hosts' clocks need not agree.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Raw
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Batch, Job, Reason, Rejected, State
from jobglass.schedulers.hpcpack import states, tasks
from jobglass.schedulers.hpcpack.accounts import Accounts
from jobglass.schedulers.hpcpack.api import Api, Properties
from jobglass.schedulers.hpcpack.records import JOB, Reader, Record
from jobglass.schedulers.hpcpack.values import Row, id_in
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.replies import HttpError, read_each

INDEX = Properties(("Id", "State", "ChangeTime"))
OVERLAP_SECONDS = 60
RECENT_SECONDS = 600  # how long an ended job stays listed
COUNTED_JOBS = 20  # in one poll
COUNTING_SECONDS = 5


@dataclass(slots=True)
class _Entry:
    record: Record
    digest: int  # of the record as it was sent
    shown: Job
    census: tasks.Census | None = None
    counted: int = 0  # in which poll
    due: bool = True  # it has changed since then


class Listing:
    def __init__(self, context: Context, api: Api, accounts: Accounts) -> None:
        self.busy_nodes: frozenset[str] | None = None
        self._context, self._api, self._accounts = context, api, accounts
        self._entries: dict[str, _Entry] = {}
        self._unreadable: dict[str, Rejected] = {}
        self._superseded: list[Job] = []
        self._since: int | None = None
        self._next_audit = -math.inf
        self._polls = 0

    def read(self) -> Batch[Job]:
        began, since, newest = time.monotonic(), self._since, 0
        present: set[str] | None = None
        if since is None or began >= self._next_audit:
            present, newest, since = self._audit()
        rows = self._api.rows("/jobs", JOB, self._api.changed_since(since) if since else {}).rows

        # Nothing is changed before here, so a failed poll is simply made again.
        if present is not None:
            self._next_audit = began + self._context.cluster.slow_interval
            self._entries = {key: e for key, e in self._entries.items() if key in present}
            self._unreadable = {key: r for key, r in self._unreadable.items() if key in present}
        nameless = self._take(rows)
        newest = max([newest, *(entry.record.changed for entry in self._entries.values())])
        keep_from = min(self._since or newest, newest - RECENT_SECONDS)
        self._entries = {
            key: entry
            for key, entry in self._entries.items()
            if not entry.shown.ended or entry.record.changed >= keep_from
        }
        # A job on an early page may have changed while the later ones were read.
        newest = min(newest, int(self._context.clock()))  # the head node's clock may step back
        self._since = max(0, newest - OVERLAP_SECONDS - int(time.monotonic() - began))
        self._count_tasks()

        jobs = [self._show(entry) for entry in self._entries.values()]
        running = (job.nodes for job in jobs if job.nodes and not job.ended)
        self.busy_nodes = frozenset(name for nodes in running for name in nodes.split(","))
        superseded, self._superseded = self._superseded, []
        return Batch(jobs + superseded, [*self._unreadable.values(), *nameless])

    def _audit(self) -> tuple[set[str], int, int]:
        """Reads three properties of every job, to find any that were deleted or missed.

        Gives the jobs worth keeping, the newest change, and the time to read all properties from.
        """
        times, present, newest, stale = self._api.times(afresh=True), set(), 0, []
        for raw in self._api.rows("/jobs", INDEX, {}).rows:
            key = id_in(raw) or ""
            try:
                row = Row.parse(raw)
                key, changed = row["Id"], times.parse(row["ChangeTime"]) or 0
            except ValueError:
                present.add(key)
                stale += [] if key in self._unreadable else [0]
                continue
            newest, known = max(newest, changed), self._entries.get(key)
            if known or row["State"] not in states.ENDED:
                present.add(key)
                seen = known and (known.record.changed, known.shown.native_state)
                if seen != (changed, row["State"]) and key not in self._unreadable:
                    stale.append(changed)
        recent = newest - RECENT_SECONDS if self._since is None else min(self._since, newest)
        return present, newest, max(0, min([recent, *stale]))

    def _take(self, rows: list[Raw]) -> list[Rejected]:
        """Stores these records, and gives the unreadable ones that have no legible id."""
        reader = Reader(self._context.cluster.name, self._accounts, self._api.times())
        known = {entry.digest for entry in self._entries.values()}

        def take(raw: Raw) -> None:
            if (digest := hash(bytes(raw))) in known:
                return
            record = reader.read(raw)
            job, old = record.job, self._entries.get(record.job.job_id)
            entry = self._entries[job.job_id] = _Entry(record, digest, job)
            self._unreadable.pop(job.job_id, None)
            if old and old.shown.attempt == job.attempt:
                entry.counted = old.counted
                entry.census = old.census if old.shown.state is job.state else None
            elif old and old.shown.state is State.RUNNING and job.restarts:
                self._superseded.append(_as_requeued(old.shown, record.changed))

        rejected = read_each(rows, take, "job", id_in).rejected
        for each in rejected:
            if each.run_id:
                self._unreadable[each.run_id] = each
                self._entries.pop(each.run_id, None)
        return [each for each in rejected if not each.run_id]

    def _count_tasks(self) -> None:
        """Each job's tasks are a request of their own, so jobs take turns.

        Those that have just ended go first, since history stores them as it first sees them.
        """
        self._polls += 1
        deadline = time.monotonic() + COUNTING_SECONDS
        wanted = [e for e in self._entries.values() if e.due or e.shown.state is State.RUNNING]
        wanted.sort(key=lambda e: (not e.shown.ended, e.counted, -e.record.changed))
        running = [e for e in wanted if e.shown.state is not State.PENDING]
        pending = [e for e in wanted if e.shown.state is State.PENDING]
        # A long backlog gets a quarter of the turns, and any that the others leave.
        share = max(COUNTED_JOBS // 4, COUNTED_JOBS - len(running))
        pending = pending[:share]
        with suppress(SourceError):  # the jobs themselves were read whole
            for entry in running[: COUNTED_JOBS - len(pending)] + pending:
                if time.monotonic() > deadline:
                    break
                entry.counted = self._polls
                with suppress(HttpError):  # it was deleted, or this account may not open it
                    entry.census = tasks.census(self._api, entry.shown.job_id)
                entry.due = False

    def _show(self, entry: _Entry) -> Job:
        job, shown, now = entry.record.job, entry.shown, int(self._context.clock())
        counts, cpus, reason = None, job.cpus, job.reason
        if entry.census:
            counts = entry.census.counts
            if job.state is State.RUNNING:
                cpus = max(entry.census.cores, cpus or 0) or None
        if reason is Reason.OTHER:
            if (job.eligible_time or 0) > now:
                reason = Reason.BEGIN_TIME
            elif any(self._is_active(parent) for parent in job.parents):
                reason = Reason.DEPENDENCY
        if (shown.tasks, shown.cpus, shown.reason) != (counts, cpus, reason):
            shown = entry.shown = replace(job, tasks=counts, cpus=cpus, reason=reason, flags=())
        if shown.start_time and not shown.ended:
            shown.elapsed_seconds = max(0, now - shown.start_time)
        return shown

    def _is_active(self, job_id: str) -> bool:
        return job_id in self._entries and not self._entries[job_id].shown.ended


def _as_requeued(job: Job, changed: int) -> Job:
    """HPC Pack keeps only the newest run, so this is the one record of the run before it."""
    end = max(changed, job.start_time or 0)
    elapsed = end - job.start_time if job.start_time else None
    return replace(
        job, state=State.REQUEUED, native_state="Requeued", end_time=end, elapsed_seconds=elapsed
    )
