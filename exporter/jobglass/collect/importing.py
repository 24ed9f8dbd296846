"""Loads a scheduler's saved accounting files into history."""

import gzip
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from jobglass.errors import JobglassError
from jobglass.history import History, Stored
from jobglass.history.writer import Writer, batches
from jobglass.insight.flags import flags_of
from jobglass.model import Job, Rejected
from jobglass.schedulers.protocol import Ability, Context
from jobglass.schedulers.registry import make_scheduler
from jobglass.settings import ClusterSettings, Settings

REJECTS_SHOWN = 5  # for each file
MAX_LEADING_REJECTS = 10_000  # with no good record among so many, it is another kind of file

Progress = Callable[[int], None]  # is told each further number of bytes read


class Import:
    """A bad file does not stop the others. What went wrong is in `faults` afterwards."""

    def __init__(self, settings: Settings, cluster: ClusterSettings, data_dir: Path) -> None:
        self._cluster = cluster.name
        self._scheduler = make_scheduler(Context(cluster, data_dir))
        if Ability.IMPORT not in self._scheduler.abilities:
            raise self._scheduler.not_offered(Ability.IMPORT)
        self._flags = partial(flags_of, settings=settings.flags, long_after=None)
        self.stored = Stored()
        self.notes: list[str] = []
        self.faults: list[str] = []

    def load(self, files: Iterable[Path], history: History, advance: Progress) -> None:
        jobs = (job for path in files for job in self._ended_jobs(path, advance))
        try:
            for batch in batches(jobs):
                with history.database.writing(self._cluster) as connection:
                    writer = Writer(connection, self._cluster, self._flags)
                    writer.store_accounted(batch, imported_at=int(time.time()))
                self.stored.add(writer.stored)  # only once it is committed
        except JobglassError as error:
            self.faults.append(f"{error}. Mend that and import again; no job is stored twice.")

    def _ended_jobs(self, path: Path, advance: Progress) -> Iterator[Job]:
        """As far as the file can be read."""
        note, fault = self.notes.append, self.faults.append
        good = bad = 0
        try:
            for record in self._records(path, advance):
                if isinstance(record, Job) and record.ended:
                    good += 1
                    yield record
                    continue
                bad += 1
                self.stored.rejected += 1
                if bad <= REJECTS_SHOWN:
                    why = (
                        f"job {record.job_id} had not ended"
                        if isinstance(record, Job)
                        else record.why
                    )
                    note(f"{path}: rejected: {why}")
                if not good and bad >= MAX_LEADING_REJECTS:
                    break
        except EOFError:
            fault(f"{path} is cut short; the {good} records before the cut were read")
        except (gzip.BadGzipFile, zlib.error) as error:
            fault(f"{path} is a damaged gzip file ({error}); {good} records were read")
        except OSError as error:
            fault(f"cannot read {path}: {error.strerror}")
        except JobglassError as error:
            fault(f"{path}: {error}")
        else:
            if bad and not good:
                title = self._scheduler.title
                fault(f"{path} holds no ended job that could be read; is it {title}'s?")
            elif not good:
                note(f"{path} holds no records")

    def _records(self, path: Path, advance: Progress) -> Iterator[Job | Rejected]:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            records, done = self._scheduler.read_accounting_file(cast(BinaryIO, file)), 0
            for count, record in enumerate(records):
                yield record
                if count % 1000 == 0 and not raw.closed and raw.seekable():
                    advance(raw.tell() - done)
                    done = raw.tell()
        advance(path.stat().st_size - done)
