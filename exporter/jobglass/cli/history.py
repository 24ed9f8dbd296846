"""`jobglass history`: loading accounting files, and changing databases."""

import gzip
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import click

from jobglass.cli.options import config_option, data_dir_option, settings_from, with_clusters
from jobglass.errors import JobglassError
from jobglass.history import History, Stored, database_url
from jobglass.history.database import sqlite_url
from jobglass.history.move import copy_history, count_rows
from jobglass.history.writer import Writer, batches
from jobglass.insight.flags import flags_of
from jobglass.model import Job, Rejected
from jobglass.schedulers.protocol import Ability, Context, Scheduler
from jobglass.schedulers.registry import make_scheduler
from jobglass.settings.loader import data_dir as data_dir_of

REJECTS_SHOWN = 5  # for each file
MAX_LEADING_REJECTS = 10_000  # with no good record among so many, it is another kind of file

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group()
def history() -> None:
    """Load accounting files into history, or move history to PostgreSQL."""


@history.command("import")
@config_option
@data_dir_option
@click.option("--cluster", "name", metavar="NAME", help="Needed if there are several.")
@click.argument("files", nargs=-1, required=True, type=_FILE)
def import_files(
    config: Path | None, data_dir: str | None, name: str | None, files: tuple[Path, ...]
) -> None:
    """Load a scheduler's accounting FILES, plain or gzipped.

    A job is stored once however often it is imported. The server may be running.
    """
    settings = with_clusters(settings_from(config, data_dir=data_dir))
    named = [cluster for cluster in settings.clusters if name in (None, cluster.name)]
    if len(named) != 1:
        names = ", ".join(cluster.name for cluster in settings.clusters)
        raise JobglassError(f"--cluster must be one of: {names}")
    cluster, folder = named[0], data_dir_of(settings)
    scheduler = make_scheduler(Context(cluster, folder))
    if Ability.IMPORT not in scheduler.abilities:
        raise scheduler.not_offered(Ability.IMPORT)

    flags = partial(flags_of, settings=settings.flags, long_after=None)
    stored, notes, faults = Stored(), list[str](), list[str]()
    size = sum(path.stat().st_size for path in files)
    with (
        closing(History(database_url(settings, folder))) as store,
        click.progressbar(length=max(1, size), label="Importing", file=sys.stderr) as bar,
    ):
        jobs = (
            job
            for path in files
            for job in _read(path, scheduler, bar.update, stored, notes.append, faults.append)
        )
        try:
            for batch in batches(jobs):
                with store.database.writing(cluster.name) as connection:
                    writer = Writer(connection, cluster.name, flags)
                    writer.store_accounted(batch, imported_at=int(time.time()))
                stored.add(writer.stored)  # only once it is committed
        except JobglassError as error:
            faults.append(f"{error}. Mend that and import again; no job is stored twice.")
    for note in notes:
        click.echo(note, err=True)
    click.echo(stored)
    if faults:
        raise JobglassError("\n".join(faults))


def _read(
    path: Path,
    scheduler: Scheduler,
    advance: Callable[[int], None],
    stored: Stored,
    note: Callable[[str], None],
    fault: Callable[[str], None],
) -> Iterator[Job]:
    """The file's ended jobs, as far as it can be read. A bad file does not stop the others."""
    good = bad = 0
    try:
        for record in _records(path, scheduler, advance):
            if isinstance(record, Job) and record.ended:
                good += 1
                yield record
                continue
            bad += 1
            stored.rejected += 1
            if bad <= REJECTS_SHOWN:
                why = (
                    f"job {record.job_id} had not ended" if isinstance(record, Job) else record.why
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
            fault(f"{path} holds no ended job that could be read; is it {scheduler.title}'s?")
        elif not good:
            note(f"{path} holds no records")


def _records(
    path: Path, scheduler: Scheduler, advance: Callable[[int], None]
) -> Iterator[Job | Rejected]:
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        done = 0
        for count, record in enumerate(scheduler.read_accounting_file(cast(BinaryIO, file))):
            yield record
            if count % 1000 == 0 and not raw.closed and raw.seekable():
                advance(raw.tell() - done)
                done = raw.tell()
    advance(path.stat().st_size - done)


@history.command()
@config_option
@data_dir_option
@click.option(
    "--from", "source", type=_FILE, help="The SQLite file. Default: history.db in the data folder."
)
def move(config: Path | None, data_dir: str | None, source: Path | None) -> None:
    """Copy the SQLite history into the database that `database_url` names.

    Stop the server first. The SQLite file is left in place, and moving twice stores once.
    """
    settings = settings_from(config, data_dir=data_dir)
    if not (settings.database_url or "").startswith("postgres"):
        raise JobglassError("first set database_url, in the settings file, to the PostgreSQL one")
    folder = data_dir_of(settings)
    source = source or folder / "history.db"
    if not source.is_file():
        raise JobglassError(f"there is no history at {source}; name the file with --from")
    with (
        closing(History(sqlite_url(source))) as old,
        closing(History(database_url(settings, folder))) as new,
        click.progressbar(length=count_rows(old.database), label="Moving", file=sys.stderr) as bar,
    ):
        stored = copy_history(old.database, new.database, bar.update)
    click.echo(f"{stored}. Start the server; {source} is no longer used.")
