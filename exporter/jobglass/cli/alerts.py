"""jobglass alerts"""

import re
from pathlib import Path

import click
import yaml

from jobglass.cli.options import config_option, settings_from
from jobglass_dashboards.alerts import grafana_rules, prometheus_rules


@click.command()
@config_option
@click.option(
    "--format",
    "engine",
    type=click.Choice(["prometheus", "grafana"]),
    required=True,
    help="A Prometheus rule file, or Grafana provisioning. Load one, or alerts come twice.",
)
@click.option(
    "--prometheus-uid",
    default="jobglass-prom",
    show_default=True,
    help="The Prometheus data source that Grafana's rules query.",
)
def alerts(config: Path | None, engine: str, prometheus_uid: str) -> None:
    """Print the alert rules, with the thresholds from the settings."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", prometheus_uid):
        raise click.UsageError("--prometheus-uid takes 1 to 40 letters, digits, _ and -")
    settings = settings_from(config)
    if engine == "grafana":
        rules = grafana_rules(settings, prometheus_uid)
    else:
        rules = prometheus_rules(settings)
    click.echo(yaml.safe_dump(rules, sort_keys=False, width=100), nl=False)
