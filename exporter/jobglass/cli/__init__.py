"""The command line. A command's module is imported only when that command runs."""

import logging
from pkgutil import resolve_name
from typing import Any

import click

from jobglass import __version__
from jobglass.errors import JobglassError

COMMANDS = (
    "serve",
    "demo",
    "node",
    "init",
    "doctor",
    "job",
    "dashboards",
    "alerts",
    "grafana",
    "history",
    "helper",
    "record",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = resolve_name(f"jobglass.cli.{cmd_name}:{cmd_name}")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except JobglassError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="jobglass")
def main() -> None:
    """A batch cluster's jobs, inside the Grafana you already run."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("jobglass").setLevel(logging.INFO)
