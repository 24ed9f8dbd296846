"""`jobglass doctor`."""

import shutil
import textwrap
from collections import Counter
from pathlib import Path

import click

from jobglass.api.client import Client
from jobglass.cli.grafana import ca_file_option, no_token, service_token, token_file_option
from jobglass.cli.options import (
    WebAddress,
    config_option,
    data_dir_option,
    listen_option,
    settings_from,
)
from jobglass.cli.terminal import harmless
from jobglass.doctor import Finding, Level, Subject, examine
from jobglass.setup.grafana_api import Grafana

_COLOURS = {Level.OK: "green", Level.WARNING: "yellow", Level.BROKEN: "red"}
_INDENT = " " * 22


@click.command()
@config_option
@listen_option
@data_dir_option
@click.option("--grafana-url", type=WebAddress(), help="Default: grafana_url, if a token is given.")
@token_file_option
@ca_file_option
@click.option("--prometheus-url", type=WebAddress(), help="Default: prometheus_url.")
@click.option("--embedded", is_flag=True, help="Dashboards are shown in frames of other pages.")
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 600),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for any one answer.",
)
def doctor(
    config: Path | None,
    listen: str | None,
    data_dir: str | None,
    grafana_url: str | None,
    token_file: str | None,
    ca_file: str | None,
    prometheus_url: str | None,
    embedded: bool,
    timeout: float,
) -> None:
    """Check every link from the scheduler to Grafana.

    Run it on the server's host, as its account or as root. It changes nothing, and exits with 1
    if a link is broken.
    """
    settings = settings_from(config, listen=listen, data_dir=data_dir)
    token, url = service_token(token_file), grafana_url or settings.grafana_url
    if grafana_url and not token:
        raise no_token()
    if token_file and not url:
        raise click.UsageError("give Grafana's address with --grafana-url")
    subject = Subject(
        settings=settings,
        rows=Client(settings, timeout=timeout).rows,
        timeout=timeout,
        prometheus_url=prometheus_url or settings.prometheus_url,
        grafana=Grafana(url, token, ca_file=ca_file, timeout=timeout) if url and token else None,
        ca_file=ca_file,
        embedded=embedded,
    )
    counts: Counter[Level] = Counter()
    broken: dict[str, None] = {}
    for finding in examine(subject):
        _print(finding)
        counts[finding.level] += 1
        if finding.level is Level.BROKEN:
            broken[finding.link] = None
    tally = ", ".join(f"{level.lower()}: {counts[level]}" for level in Level if counts[level])
    click.echo(f"\n{'Broken: ' + ', '.join(broken) if broken else 'Nothing is broken'} ({tally}).")
    if broken:
        raise SystemExit(1)


def _print(finding: Finding) -> None:
    level = click.style(f"{finding.level:<8}", fg=_COLOURS.get(finding.level))
    click.echo(f"{level} {finding.link:<12} {harmless(finding.text)}")
    if finding.remedy:
        width = max(80, min(120, shutil.get_terminal_size().columns))
        lines = textwrap.wrap(
            f"Mend: {harmless(finding.remedy)}",
            width - len(_INDENT),
            break_long_words=False,
            break_on_hyphens=False,
        )
        click.echo(textwrap.indent("\n".join(lines), _INDENT))
