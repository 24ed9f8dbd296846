"""`jobglass helper`."""

import sys
from pathlib import Path

import click

from jobglass.cli.options import settings_from, with_clusters
from jobglass.files import install as installer
from jobglass.files.helper import policy_path
from jobglass.setup.helper_rules import helper_rules

_PATH = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option(
    "--config",
    type=_PATH,
    envvar="JOBGLASS_CONFIG",
    required=True,
    help="The server's settings file. Default: $JOBGLASS_CONFIG.",
)
@click.option("--account", default="jobglass", show_default=True, help="The server's account.")
@click.option("--install", is_flag=True, help="Write the files, as root. Without it, print them.")
@click.option(
    "--python",
    type=_PATH,
    default=Path(sys.executable).resolve(),
    help="The Python that runs the helper; it must belong to root.  [default: this one]",
)
@click.option(
    "--min-uid",
    type=click.IntRange(1),
    default=installer.MIN_UID,
    show_default=True,
    help="Accounts below this uid are never acted as.",
)
@click.option(
    "--never",
    metavar="USER",
    multiple=True,
    help=f"Nor is this account, like {', '.join(installer.NEVER)}. May be repeated.",
)
@click.option(
    "--sudoers", type=_PATH, default=installer.SUDOERS, show_default=True, help="The rule's file."
)
def helper(
    config: Path,
    account: str,
    install: bool,
    python: Path,
    min_uid: int,
    never: tuple[str, ...],
    sudoers: Path,
) -> None:
    """Print or install the helper, which acts as a job's owner."""
    settings = with_clusters(settings_from(config))
    path = Path(settings.access.helper or installer.DEFAULT_PATH)
    rules = helper_rules(settings, lambda text: click.echo(f"Warning: {text}", err=True))
    policy = installer.policy(rules, min_uid, never)
    rule = installer.sudoers(account, path)
    if install:
        installer.install(path, python, policy, rule, sudoers)
        click.echo(f"Installed {path}, {policy_path(path)} and {sudoers}.")
    else:
        click.echo(f"# {path} will be run by {python}.\n")
        click.echo(f"# {policy_path(path)}\n{policy}\n# {sudoers}\n{rule}")
        click.echo("# Nothing was written. To write these, run this as root with --install.")
    if not settings.access.helper:
        click.echo(f"Then set access.helper to {path} in {config}, and restart the server.")
