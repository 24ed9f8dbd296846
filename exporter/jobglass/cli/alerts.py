"""`jobglass alerts`."""

from pathlib import Path

import click
import yaml

from jobglass.cli.dashboards import prometheus_uid_option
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
@prometheus_uid_option
def alerts(config: Path | None, engine: str, prometheus_uid: str) -> None:
    """Print the alert rules, with the thresholds from the settings."""
    settings = settings_from(config)
    if engine == "grafana":
        rules = grafana_rules(settings, prometheus_uid)
    else:
        rules = prometheus_rules(settings)
    click.echo(yaml.safe_dump(rules, sort_keys=False, width=100), nl=False)
