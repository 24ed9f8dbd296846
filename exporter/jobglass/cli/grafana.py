"""`jobglass grafana`."""

import os
from pathlib import Path

import click

from jobglass.cli.dashboards import api_uid_option
from jobglass.cli.options import (
    WebAddress,
    config_option,
    data_dir_option,
    grafana_uid,
    settings_from,
)
from jobglass.errors import JobglassError
from jobglass.settings import loader, secrets
from jobglass.setup.answers import is_loopback
from jobglass.setup.grafana_api import TOKEN_VARIABLE, Grafana
from jobglass.setup.grafana_install import Wanted, plan
from jobglass_dashboards import provisioning
from jobglass_dashboards.kit import Sources

_DONE = {"create": "created", "update": "updated", "keep": "kept", "unchanged": "unchanged"}


# No file type: click would repeat a token that was given in place of its file.
token_file_option = click.option(
    "--token-file",
    metavar="FILE",
    help=f"Holds a Grafana service account's token. Default: ${TOKEN_VARIABLE}.",
)
ca_file_option = click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False),
    help="Certificates to trust in place of the usual ones.",
)
_server_url_option = click.option(
    "--server-url", type=WebAddress(), help="Where Grafana reaches jobglass. Default: public_url."
)
_alerts_option = click.option(
    "--alerts", is_flag=True, help="The alert rules too. Leave it out if Prometheus runs them."
)


def service_token(file: str | None) -> str | None:
    if file:
        if not os.path.lexists(file):
            raise JobglassError("--token-file: no such file. It takes a file that holds the token.")
        return secrets.read_secret(file)
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token.isprintable():
        raise JobglassError(f"${TOKEN_VARIABLE} must hold one token, on one line")
    return token or None


def no_token() -> click.UsageError:
    return click.UsageError(
        f"give a Grafana service account's token, with --token-file or ${TOKEN_VARIABLE}"
    )


@click.group()
def grafana() -> None:
    """Put the dashboards and their data source into a Grafana."""


@grafana.command()
@config_option
@data_dir_option
@click.option("--url", type=WebAddress(), help="Grafana, with any sub-path. Default: grafana_url.")
@token_file_option
@ca_file_option
@_server_url_option
@click.option(
    "--prometheus",
    metavar="NAME",
    help="The name or uid of Grafana's Prometheus data source, if it has several.",
)
@api_uid_option
@click.option(
    "--folder",
    metavar="UID",
    default=provisioning.FOLDER,
    show_default=True,
    callback=grafana_uid,
    help="The uid of the folder. It is made if it is missing.",
)
@_alerts_option
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def install(
    config: Path | None,
    data_dir: str | None,
    url: str | None,
    token_file: str | None,
    ca_file: str | None,
    server_url: str | None,
    prometheus: str | None,
    api_uid: str,
    folder: str,
    alerts: bool,
    dry_run: bool,
) -> None:
    """Install them through Grafana's API.

    It creates or updates the folder, the data source and the dashboards, and deletes nothing.
    """
    settings = settings_from(config, data_dir=data_dir)
    if not (url := url or settings.grafana_url):
        raise click.UsageError("give Grafana's address with --url")
    if not (token := service_token(token_file)):
        raise no_token()
    try:
        server_token = secrets.grafana_token(settings, loader.data_dir(settings))
    except JobglassError as error:
        raise JobglassError(
            f"{error}. The data source needs the server's token: give the server's --config, "
            "and run this as its account or as root."
        ) from None
    wanted = Wanted(
        settings=settings,
        server_url=server_url or loader.public_url(settings),
        server_token=server_token,
        prometheus=prometheus,
        api_uid=api_uid,
        folder_uid=folder,
        alerts=alerts,
    )
    for change in plan(Grafana(url, token, ca_file=ca_file), wanted):
        if change.make and not dry_run:
            try:
                change.make()
            except JobglassError as error:
                raise JobglassError(f"cannot {change.verb} the {change.what}: {error}") from None
        verb = f"would {change.verb}" if change.make and dry_run else _DONE[change.verb]
        click.echo(f"{verb:<13} {change.what}" + (f": {change.why}" if change.why else ""))
    if is_loopback(wanted.server_url) and not is_loopback(url):
        click.echo(
            f"\nGrafana will look for jobglass on its own machine, at {wanted.server_url}. "
            "If that is wrong, set public_url or give --server-url."
        )
    if dry_run:
        click.echo("\nNothing was changed.")
    else:
        click.echo(f"\nOpen {url.rstrip('/')}/d/jobglass-queue, or check with `jobglass doctor`.")


@grafana.command()
@config_option
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Grafana's provisioning folder, or a folder to copy there.",
)
@click.option(
    "--prometheus-uid",
    required=True,
    callback=grafana_uid,
    help="The uid of Grafana's Prometheus data source: the last part of its page's address.",
)
@_server_url_option
@api_uid_option
@click.option(
    "--dashboard-path",
    metavar="DIR",
    help="Where Grafana will see DIR/dashboards/jobglass. Default: where it is written.",
)
@_alerts_option
def export(
    config: Path | None,
    out: Path,
    prometheus_uid: str,
    server_url: str | None,
    api_uid: str,
    dashboard_path: str | None,
    alerts: bool,
) -> None:
    """Write them as provisioning files, which hold no token."""
    settings = settings_from(config)
    path = dashboard_path or str(out.absolute() / "dashboards/jobglass")
    files = provisioning.grafana_files(
        settings,
        server_url or loader.public_url(settings),
        None,
        Sources(api_uid, prometheus_uid),
        path.replace("$", "$$"),  # Grafana expands variables there
    )
    if not alerts:
        del files["alerting/jobglass.yaml"]
    provisioning.write_files(out, files)
    token = settings.access.token_file or loader.data_dir(settings) / "token"
    click.echo(f"Wrote {len(files)} files to {out}")
    click.echo(f"Set {secrets.TOKEN_VARIABLE} in Grafana's environment to the token in {token},")
    click.echo("and restart Grafana.")
