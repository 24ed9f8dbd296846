"""The live listing, and the order in which its pending jobs get their turn."""

import threading
from collections import defaultdict
from contextlib import suppress
from sys import intern
from typing import NamedTuple

from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Batch, Job, Priority, Rejected, State
from jobglass.schedulers.lsf import bjobs, ids, rows
from jobglass.schedulers.lsf.commands import Commands
from jobglass.schedulers.lsf.queues import FairShare, Holder, parse_fair_share


class _Seen(NamedTuple):
    job: Job
    holder: Holder
    steady: int | None = None  # the hash of a running job's record, without its measurements


class Listing:
    def __init__(self, commands: Commands) -> None:
        self._commands = commands
        self._bjobs = bjobs.Bjobs(commands, rows.OPTIONAL, rows.SLOTS_AND_GPUS, rows.MINOR)
        self._lock = threading.RLock()
        self._seen: dict[int, _Seen] | None = None  # by the hash of the record
        self._fair_share: FairShare | None = None

    def read_fair_share(self) -> FairShare:
        try:
            found = parse_fair_share(self._commands.text("bqueues", "-r"))
        except SourceError:  # the long form has the top level of each tree
            found = parse_fair_share(self._commands.text("bqueues", "-l"))
        self._fair_share = found
        return found

    def poll(self) -> Batch[Job]:
        with self._lock:
            batch, seen = self._read(dict(self._seen or {}))
            if self._fair_share is None:  # after this, the poller of shares keeps it fresh
                self._fair_share = FairShare()
                with suppress(SourceError):
                    self.read_fair_share()
            _set_order(seen, self._fair_share)
            self._seen = seen
            return batch

    def priorities(self) -> Batch[Priority]:
        """The fair-share priority of each active job in a fair-share queue."""
        fair_share = self.read_fair_share()
        with self._lock:
            if self._seen is None:
                self.poll()
            seen = self._seen or {}
        found = []
        for job, holder, _ in seen.values():
            if not job.ended and (standing := fair_share.standing(holder)):
                own = standing[-1]
                found.append(
                    Priority(run_id=job.run_id, queue=job.queue, total=own, fair_share=own)
                )
        return Batch(found)

    def now(self, job: Job) -> Job | None:
        """The job as LSF has it at this moment; None if it is gone, or its id is another's."""
        for record in list(self._bjobs.records(ids.target(job))):
            try:
                fields = bjobs.decode(record)
                found = None if "ERROR" in fields else self._to_job(fields)
            except ValueError as error:
                raise SourceError(f"bjobs, job {job.job_id}: {error}") from None
            if found and ids.same_job(found, job):
                return found
        return None

    def _to_job(self, fields: dict[str, str]) -> Job:
        return rows.to_job(fields, self._commands.settings, self._commands.clock())

    def _read(self, before: dict[int, _Seen]) -> tuple[Batch[Job], dict[int, _Seen]]:
        seen: dict[int, _Seen] = {}
        holders: dict[Holder, Holder] = {}
        rejected, new = [], []
        running = {each.steady: each for each in before.values() if each.steady is not None}
        unit = self._commands.settings.memory_unit
        for record in self._bjobs.records("-u", "all"):
            key = hash(record)
            if known := before.pop(key, None):
                seen[key] = known
                continue
            try:
                fields = bjobs.decode(record)
                measured = {name: fields.pop(name, "") for name in rows.MEASURED}
                steady = hash(tuple(fields.values())) if fields.get("STAT") == "RUN" else None
                # Every running job's record changes in every poll, mostly in these figures alone.
                if steady is not None and (known := running.get(steady)) and known.job.start_time:
                    job = replace(known.job, flags=())
                    rows.measure(job, measured, unit)
                    seen[key] = _Seen(job, known.holder, steady)
                    continue
                job = self._to_job(fields | measured)
            except ValueError as error:
                run_id = bjobs.legible_id(record)
                rejected.append(Rejected(f"bjobs, job {run_id or 'with no id'}: {error}", run_id))
                continue
            charged = intern(fields.get("CHARGED_SAAP", "").strip("-/ "))
            holder = Holder(job.queue, job.user, job.department, charged)
            seen[key] = _Seen(job, holders.setdefault(holder, holder), steady)
            new.append(key)
        _keep_unchanged(seen, new, before)
        jobs = {job.attempt: job for job, _, _ in seen.values()}
        return Batch(list(jobs.values()), rejected), seen


def _keep_unchanged(seen: dict[int, _Seen], new: list[int], gone: dict[int, _Seen]) -> None:
    """A record changes with its count of hosts or its forecast, while the job stays the same."""
    earlier = {job.attempt: job for job, _, _ in gone.values() if job.state is State.PENDING}
    for key in new if earlier else ():
        job, holder, _ = seen[key]
        if old := earlier.get(job.attempt):
            forecast = job.expected_start
            if job == replace(old, flags=(), dispatch_order=None, expected_start=forecast):
                old.expected_start = forecast
                seen[key] = _Seen(old, holder)


def _set_order(seen: dict[int, _Seen], fair_share: FairShare) -> None:
    """In a fair-share queue the holder's priority decides first, and then the order of bjobs."""
    lines: defaultdict[tuple[float, ...], list[Job]] = defaultdict(list)
    line_of: dict[Holder, list[Job]] = {}
    for job, holder, _ in seen.values():
        if job.state is State.PENDING:
            if (line := line_of.get(holder)) is None:
                line = line_of[holder] = lines[fair_share.standing(holder)]
            line.append(job)
    turns = (job for standing in sorted(lines, reverse=True) for job in lines[standing])
    for order, job in enumerate(turns):
        job.dispatch_order = order
