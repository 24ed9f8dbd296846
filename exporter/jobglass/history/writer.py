"""Changes one cluster's jobs, with their roll-ups and counters, inside one transaction."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sa
from msgspec.structs import replace

from jobglass.history import rollups
from jobglass.history.database import insert_many
from jobglass.history.merge import as_ended, merge
from jobglass.history.records import COLUMNS, Entry, decode, key, to_row
from jobglass.history.results import Stored
from jobglass.history.schema import Origin, finished, jobs, withdrawn
from jobglass.model import Flag, Job, State
from jobglass.model.job import stand_in_attempt

log = logging.getLogger(__name__)
T = TypeVar("T")

BATCH_SIZE = 5000


def batches(items: Iterable[T], size: int | None = None) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size or BATCH_SIZE)):
        yield batch


def read_entries(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> dict[int, Entry]:
    """By row id."""
    job = jobs.c
    query = sa.select(job.id, job.record, job.origin, job.awaited, job.counted, job.imported_at)
    return {
        number: Entry(decode(record), Origin(origin), bool(awaited), counted, imported_at)
        for number, record, origin, awaited, counted, imported_at in connection.execute(
            query.where(*where)
        )
    }


def _keyed_like(real: Job, entry: Entry) -> Entry:
    return entry._replace(job=replace(entry.job, attempt=real.attempt, run_id=real.run_id))


@dataclass
class Writer:
    connection: sa.Connection  # from Database.writing(cluster)
    cluster: str
    flags_of: Callable[[Job], tuple[Flag, ...]] = lambda job: ()
    count_from: int | None = None  # jobs that ended from then on move the counters
    stored: Stored = field(default_factory=Stored)

    def store_accounted(self, ended: Iterable[Job], imported_at: int | None = None) -> None:
        self.store(Entry(job, Origin.ACCOUNTING, imported_at=imported_at) for job in ended)

    def store(self, entries: Iterable[Entry]) -> None:
        """Adds each attempt, or merges it with what is there."""
        for batch in batches(entries):
            unknown = self._without_known_requeues(batch)
            self._store(self._with_earlier_counts(self._with_real_keys(unknown)))

    def find(self, attempts: Iterable[str], *where: sa.ColumnElement[bool]) -> dict[int, Entry]:
        ours = jobs.c.attempt.in_([key(name) for name in attempts]), jobs.c.cluster == self.cluster
        return read_entries(self.connection, *ours, *where)

    def with_ids(self, job_ids: Iterable[str]) -> list[Entry]:
        """Every attempt of these jobs."""
        ours = jobs.c.job_id.in_([key(name) for name in job_ids]), jobs.c.cluster == self.cluster
        return list(read_entries(self.connection, *ours).values())

    def delete(self, ids: list[int]) -> None:
        if ids:
            rollups.subtract(self.connection, self.cluster, ids)
            self.connection.execute(jobs.delete().where(jobs.c.id.in_(ids)))

    def withdraw(self, attempts: Iterable[str]) -> None:
        """Deletes the records of jobs that had vanished, since they are listed again."""
        found = self.find(attempts, jobs.c.origin == Origin.VANISHED.value)
        self.delete(list(found))
        rows = [(self.cluster, key(each.job.attempt)) for each in found.values() if each.counted]
        insert_many(self.connection, withdrawn, withdrawn.c.keys(), rows)

    def _without_known_requeues(self, batch: list[Entry]) -> list[Entry]:
        """A file's requeue that has no times has no sure key either, so the server's stands."""

        def timeless(entry: Entry) -> bool:
            job = entry.job
            return bool(entry.imported_at) and job.state is State.REQUEUED and not job.start_time

        if not (ids := [entry.job.job_id for entry in batch if timeless(entry)]):
            return batch
        found = self.with_ids(ids)
        known = {e.job.job_id for e in found if e.job.state is State.REQUEUED and not e.imported_at}
        rest = [entry for entry in batch if not (timeless(entry) and entry.job.job_id in known)]
        self.stored.present += len(batch) - len(rest)
        return rest

    def _with_earlier_counts(self, batch: list[Entry]) -> list[Entry]:
        ours = withdrawn.c.cluster == self.cluster
        counted = set(self.connection.scalars(sa.select(withdrawn.c.attempt).where(ours)))
        if not counted:
            return batch
        over = [key(entry.job.attempt) for entry in batch]
        self.connection.execute(withdrawn.delete().where(ours, withdrawn.c.attempt.in_(over)))
        return [e._replace(counted=True) if key(e.job.attempt) in counted else e for e in batch]

    def _with_real_keys(self, batch: list[Entry]) -> list[Entry]:
        """An array task with a stand-in key and one with its real key are one, in either order."""
        tasks = {at: entry.job for at, entry in enumerate(batch) if entry.job.array_index}
        if not tasks:
            return batch
        stand_ins = {at: stand_in_attempt(j.job_id, j.submit_time) for at, j in tasks.items()}
        real = {stand_ins[at]: job for at, job in tasks.items() if job.attempt != stand_ins[at]}
        if found := self.find(real):
            self.delete(list(found))
            renamed = [_keyed_like(real[entry.job.attempt], entry) for entry in found.values()]
            Writer(self.connection, self.cluster)._store(renamed)
        lacking = [at for at, job in tasks.items() if job.attempt == stand_ins[at]]
        for entry in self.with_ids(tasks[at].job_id for at in lacking) if lacking else ():
            real.setdefault(stand_in_attempt(entry.job.job_id, entry.job.submit_time), entry.job)
        for at in lacking:
            if twin := real.get(stand_ins[at]):
                batch[at] = _keyed_like(twin, batch[at])
        return batch

    def _store(self, batch: Sequence[Entry]) -> None:
        present = self.find(entry.job.attempt for entry in batch)
        ids = {key(entry.job.attempt): number for number, entry in present.items()}
        latest = {attempt: present[number] for attempt, number in ids.items()}
        rows: dict[str, tuple[Any, ...]] = {}
        moves: Counter[tuple[str, str]] = Counter()
        for given in batch:
            attempt = key(given.job.attempt)
            old = latest.get(attempt)
            try:
                entry = self._settle(given, old)
                if entry != old:
                    rows[attempt] = to_row(entry)
            except (ValueError, TypeError, OverflowError) as error:
                log.warning("%s: cannot store job %r: %s", self.cluster, given.job.job_id, error)
                self.stored.rejected += 1
                continue
            latest[attempt] = entry
            # Accounting may know more tasks of a cancelled range than the controller showed.
            earlier = old or given
            tasks = entry.job.task_count - (earlier.job.task_count if earlier.counted else 0)
            if entry.counted and tasks > 0:
                moves[key(entry.job.queue or ""), entry.job.state.value] += tasks
            if old and old.origin >= given.origin:
                self.stored.present += 1
            else:
                self.stored.loaded += 1
        self._write(rows, ids)
        insert_many(
            self.connection,
            finished,
            finished.c.keys(),
            [(self.cluster, *labels, count) for labels, count in moves.items()],
            "ON CONFLICT (cluster, queue, state) "
            "DO UPDATE SET jobs = finished.jobs + excluded.jobs",
        )

    def _settle(self, new: Entry, old: Entry | None) -> Entry:
        """What the row should hold, given what it holds now."""
        if old is None:
            entry = new
        elif new.imported_at is not None and old.origin is Origin.ACCOUNTING:
            return old  # a saved file never knows better
        else:
            best, other = (new, old) if new.origin >= old.origin else (old, new)
            entry = Entry(
                merge(best.job, other.job),
                best.origin,
                awaited=best.awaited and (old.awaited or new.origin > old.origin),
                counted=old.counted,
                imported_at=old.imported_at or new.imported_at,
            )
        job = as_ended(entry.job)
        if job.state in (State.PENDING, State.RUNNING, State.SUSPENDED):
            job = replace(job, state=State.UNKNOWN)
        if flags := {*job.flags, *self.flags_of(job)}:
            job = replace(job, flags=tuple(flag for flag in Flag if flag in flags))
        # A job that only vanished may yet come back, or turn out to have failed.
        known = entry.origin > Origin.VANISHED or not entry.awaited
        recent = self.count_from is not None and (job.end_time or 0) >= self.count_from
        counted = entry.counted or (known and recent)
        return Entry(job, entry.origin, entry.awaited, counted, entry.imported_at)

    def _write(self, rows: dict[str, tuple[Any, ...]], ids: dict[str, int]) -> None:
        connection = self.connection
        if replaced := [(ids[attempt], *row) for attempt, row in rows.items() if attempt in ids]:
            numbers = [row[0] for row in replaced]
            self.delete(numbers)
            insert_many(connection, jobs, ("id", *COLUMNS), replaced)
            rollups.add(connection, self.cluster, numbers)
        if added := [row for attempt, row in rows.items() if attempt not in ids]:
            highest = connection.scalar(sa.select(sa.func.max(jobs.c.id))) or 0
            insert_many(connection, jobs, COLUMNS, added)
            rollups.add_newer(connection, self.cluster, highest)
