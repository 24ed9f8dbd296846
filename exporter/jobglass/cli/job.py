"""`jobglass job`."""

import getpass
import shutil
import textwrap
from collections.abc import Iterable
from pathlib import Path

import click

from jobglass.api.client import Client, Rows
from jobglass.cli.options import (
    config_option,
    data_dir_option,
    listen_option,
    one_cluster,
    settings_from,
)
from jobglass.cli.terminal import harmless
from jobglass.errors import JobglassError
from jobglass.settings import Settings

_COLOURS = {"good": "green", "warning": "yellow", "bad": "red"}
_IN_HEADING = ("Job id", "Name", "Status")


@click.command()
@click.argument("job_id", metavar="ID")
@click.option("--cluster", default="*", metavar="NAME", help="Needed if several have this id.")
@click.option("--attempt", default="*", metavar="KEY", help="Default: the newest.")
@click.option(
    "--viewer",
    metavar="LOGIN",
    help="Show what this login would see. Default: the first of access.admins, else you.",
)
@config_option
@listen_option
@data_dir_option
def job(
    job_id: str,
    cluster: str,
    attempt: str,
    viewer: str | None,
    config: Path | None,
    listen: str | None,
    data_dir: str | None,
) -> None:
    """Print a job's summary and verdict.

    It asks the running server, so it needs the server's settings and token.
    """
    settings = settings_from(config, listen=listen, data_dir=data_dir)
    if settings.clusters and cluster != "*":
        one_cluster(settings, cluster)
    client = Client(settings, _default_viewer(settings) if viewer is None else viewer)
    which = {"cluster": cluster, "job_id": job_id, "attempt": attempt}
    (header,) = client.rows("/job", **which)
    if header["job_id"] is None:
        raise JobglassError(harmless(header["status"]))
    verdict, facts = client.rows("/job/verdict", **which), client.rows("/job/facts", **which)

    heading = f"Job {header['job_id']} on {header['cluster']}: {header['name']}"
    click.secho(harmless(heading), bold=True)
    click.echo(harmless(header["status"]))
    _print_verdict(verdict)
    _print_table((row["name"], row["value"]) for row in facts if row["name"] not in _IN_HEADING)


def _default_viewer(settings: Settings) -> str:
    """Whoever holds the token can speak for any login, so this grants nothing new."""
    admins = (name for name in settings.access.admins if not name.startswith("@"))
    return next(admins, None) or getpass.getuser()


def _width() -> int:
    return min(100, max(60, shutil.get_terminal_size().columns))


def _print_verdict(rows: Rows) -> None:
    first = rows[0]
    click.secho(f"\n{harmless(first['label'] or '')}", bold=True, fg=_COLOURS.get(first["tone"]))
    click.echo(textwrap.fill(harmless(first["text"]), _width(), break_on_hyphens=False))
    _print_table((row["label"], row["text"]) for row in rows if row["kind"] == "evidence")
    for kind, indent in (("directive", ""), ("stderr", "  | ")):
        if lines := [row for row in rows if row["kind"] == kind]:
            click.secho(f"\n{lines[0]['label']}", bold=True)
            for row in lines:
                click.echo(indent + harmless(row["text"]))


def _print_table(pairs: Iterable[tuple[str | None, str]]) -> None:
    rows = [(harmless(name or ""), harmless(value)) for name, value in pairs]
    if rows:
        click.echo()
    column = max((len(name) for name, _ in rows), default=0) + 4
    for name, value in rows:
        # Paths and commands stay whole, so that they can be copied.
        lines = textwrap.wrap(
            value, max(20, _width() - column), break_long_words=False, break_on_hyphens=False
        )
        click.echo(f"  {name}".ljust(column) + f"\n{' ' * column}".join(lines))
