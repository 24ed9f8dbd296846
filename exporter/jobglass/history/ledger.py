"""What the recorder does to one cluster's history. Each method is one transaction."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from msgspec.structs import replace

from jobglass.history.database import Database, insert_many
from jobglass.history.merge import merge
from jobglass.history.records import Entry, decode, encode, key
from jobglass.history.results import Stored
from jobglass.history.schema import Origin, clusters, finished, jobs, open_runs
from jobglass.history.writer import BATCH_SIZE, Writer, batches, read_entries
from jobglass.model import Flag, Job, State

SKEW_SECONDS = 2  # between the start that the controller shows and the one that a node records


class Place(NamedTuple):
    """How far accounting has been read."""

    first_start: int
    cursor: str | None


def vanished(job: Job, now: float, state: State = State.UNKNOWN) -> Entry:
    """Stands in for a job that left the listing, until something better is known."""
    end = max(int(now), job.start_time or job.submit_time)
    return Entry(replace(job, state=state, end_time=end), Origin.VANISHED, awaited=True)


def _ends(record: Job, seen: Job) -> bool:
    """Whether two with one id are one attempt: a job does not run twice at the same time."""
    end = record.end_time or 0
    if end <= (seen.start_time or seen.submit_time):
        return False
    if seen.start_time is None:
        return True
    if record.start_time is None:  # some schedulers keep no times for a run that is requeued
        return record.state is State.REQUEUED and end > seen.start_time + SKEW_SECONDS
    if seen.start_time == record.start_time // 60 * 60:  # a listing may leave out the seconds
        return True
    return record.start_time <= seen.start_time + (seen.elapsed_seconds or 0) + SKEW_SECONDS


def _joined(record: Entry, seen: Job) -> Entry:
    job = merge(record.job, seen)
    if record.job.start_time is None and seen.start_time and job.end_time:
        elapsed = job.end_time - seen.start_time
        usage = job.usage and replace(job.usage, measured_seconds=seen.elapsed_seconds)
        job = replace(job, submit_time=seen.submit_time, elapsed_seconds=elapsed, usage=usage)
    return record._replace(job=job)


class Ledger:
    def __init__(
        self,
        database: Database,
        cluster: str,
        scheduler: str,
        started: int,
        flags_of: Callable[[Job], tuple[Flag, ...]] = lambda job: (),
    ) -> None:
        # As of the last commit; None until then.
        self.finished: dict[tuple[str | None, State], int] | None = None
        self._database, self._cluster, self._scheduler = database, cluster, scheduler
        self._started, self._flags_of = started, flags_of
        self._turn = threading.Lock()  # so that `finished` never goes back to an earlier commit

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Writer]:
        cluster = self._cluster
        with self._turn:
            with self._database.writing(cluster) as connection:
                first_start = self._place(connection).first_start
                yield Writer(connection, cluster, self._flags_of, first_start)
                rows = connection.execute(finished.select().where(finished.c.cluster == cluster))
                counts = {(row.queue or None, State(row.state)): row.jobs for row in rows}
            self.finished = counts

    def _place(self, connection: sa.Connection) -> Place:
        row = connection.execute(clusters.select().where(clusters.c.cluster == self._cluster))
        if known := row.first():
            cursor = known.cursor if known.scheduler == self._scheduler else None
            return Place(known.first_start, cursor)
        new = {"cluster": self._cluster, "first_start": self._started, "scheduler": self._scheduler}
        connection.execute(clusters.insert(), new)
        return Place(self._started, None)

    def place(self) -> Place:
        with self._writing() as writer:
            return self._place(writer.connection)

    def store_page(self, ended: Iterable[Job], cursor: str | None) -> Stored:
        with self._writing() as writer:
            writer.store_accounted(ended)
            ours = clusters.update().where(clusters.c.cluster == self._cluster)
            writer.connection.execute(ours.values(cursor=cursor, scheduler=self._scheduler))
        return writer.stored

    def store_seen(
        self, listed: Sequence[str], running: Sequence[Job], ends: Sequence[Entry]
    ) -> Stored:
        """Takes attempts that are newly listed, runs to remember, and jobs that are over."""
        with self._writing() as writer:
            writer.withdraw(listed)
            rows = []
            for job in running:
                with contextlib.suppress(ValueError, TypeError):  # reported when it ends
                    rows.append((self._cluster, key(job.attempt), encode(job)))
            renew = "ON CONFLICT (cluster, attempt) DO UPDATE SET record = excluded.record"
            insert_many(writer.connection, open_runs, open_runs.c.keys(), rows, renew)
            runs = self._close_runs(writer, [key(entry.job.attempt) for entry in ends])
            writer.store(
                entry._replace(job=merge(entry.job, run))
                if (run := runs.get(key(entry.job.attempt)))
                else entry
                for entry in ends
            )
        return writer.stored

    def close_unlisted(self, listed: Iterable[str], unreadable: frozenset[str], now: float) -> None:
        """Ends the open runs that left the listing unseen, as when the server was down."""
        with self._writing() as writer:
            ours = sa.select(open_runs.c.attempt).where(open_runs.c.cluster == self._cluster)
            missing = set(writer.connection.scalars(ours)).difference(map(key, listed))
            for some in batches(missing):
                runs = self._close_runs(writer, some, spared=unreadable)
                writer.store(vanished(job, now) for job in runs.values())

    def _close_runs(
        self, writer: Writer, attempts: list[str], spared: frozenset[str] = frozenset()
    ) -> dict[str, Job]:
        run, ours = open_runs.c, open_runs.c.cluster == self._cluster
        query = sa.select(run.attempt, run.record).where(ours, run.attempt.in_(attempts))
        found = ((name, decode(record)) for name, record in writer.connection.execute(query))
        runs = {name: job for name, job in found if job.run_id not in spared}
        writer.connection.execute(open_runs.delete().where(ours, run.attempt.in_(list(runs))))
        return runs

    def awaited_ids(self) -> list[int]:
        """The rows that still lack their accounting record."""
        where = jobs.c.awaited.is_not(None), jobs.c.cluster == self._cluster
        with self._database.reading() as connection:
            return sorted(connection.scalars(sa.select(jobs.c.id).where(*where)))

    def jobs_with(self, ids: Sequence[int]) -> list[Job]:
        with self._database.reading() as connection:
            return [entry.job for entry in read_entries(connection, jobs.c.id.in_(ids)).values()]

    def store_answer(self, found: Iterable[Job], asked: Sequence[int], last: set[int]) -> Stored:
        """Stores what a lookup found. The rows in `last` are not waited for any longer."""
        with self._writing() as writer:
            writer.store_accounted(found)
            still = jobs.c.id.in_(asked), jobs.c.awaited.is_not(None)
            left = read_entries(writer.connection, *still)
            twins = {n: twin for n, entry in left.items() if (twin := self._twin(writer, entry))}
            writer.delete(list(twins))
            writer.store(_joined(twin, left[number].job) for number, twin in twins.items())
            given_up = (last & left.keys()).difference(twins)
            writer.store(left[number]._replace(awaited=False) for number in given_up)
        return writer.stored

    def _twin(self, writer: Writer, entry: Entry) -> Entry | None:
        """The record of a vanished job's end, where that has come under another key."""
        if entry.origin is not Origin.VANISHED:
            return None
        others = writer.with_ids([entry.job.job_id])
        twins = (e for e in others if e.origin > Origin.VANISHED and _ends(e.job, entry.job))
        return min(twins, key=lambda other: other.job.end_time or 0, default=None)

    def expire(self, retention: float, now: float) -> int:
        """Deletes one batch of the jobs that are too old, and says how many.

        Age is counted from the newest accounted or seen end if that is before `now`, so a clock
        that is years ahead cannot empty the history.
        """
        ours = jobs.c.cluster == self._cluster
        with self._database.reading() as connection:
            real = sa.select(jobs.c.end_time).where(ours, jobs.c.origin > Origin.VANISHED.value)
            newest = connection.scalar(real.order_by(jobs.c.end_time.desc()).limit(1))
            cutoff = int(min(now, newest or now) - retention)
            old = jobs.c.end_time < cutoff, sa.func.coalesce(jobs.c.imported_at, 0) < cutoff
            query = sa.select(jobs.c.id).where(ours, *old).order_by(jobs.c.end_time)
            ids = list(connection.scalars(query.limit(BATCH_SIZE)))
        if ids:
            with self._writing() as writer:
                writer.delete(ids)
        return len(ids)
