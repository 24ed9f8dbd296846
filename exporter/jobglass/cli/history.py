"""`jobglass history`: loading accounting files, and changing databases."""

import sys
from contextlib import closing
from pathlib import Path

import click

from jobglass.cli.options import (
    config_option,
    data_dir_option,
    one_cluster,
    settings_from,
    with_clusters,
)
from jobglass.collect.importing import Import
from jobglass.errors import JobglassError
from jobglass.history import History, database_url
from jobglass.history.database import sqlite_url
from jobglass.history.move import copy_history, count_rows
from jobglass.settings.loader import data_dir as data_dir_of

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group()
def history() -> None:
    """Import accounting files, or move history to PostgreSQL."""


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
    cluster, folder = one_cluster(settings, name), data_dir_of(settings)
    job_import = Import(settings, cluster, folder)
    size = sum(path.stat().st_size for path in files)
    with (
        closing(History(database_url(settings, folder))) as store,
        click.progressbar(length=max(1, size), label="Importing", file=sys.stderr) as bar,
    ):
        job_import.load(files, store, bar.update)
    for note in job_import.notes:
        click.echo(note, err=True)
    click.echo(job_import.stored)
    if job_import.faults:
        raise JobglassError("\n".join(job_import.faults))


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
