"""`jobglass dashboards`"""

from pathlib import Path

import click

from jobglass_dashboards import boards
from jobglass_dashboards.kit import Sources
from jobglass_dashboards.provisioning import write_files


@click.command()
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write them. It is made if it is missing.",
)
@click.option(
    "--api-uid",
    default=Sources.api,
    show_default=True,
    help="The uid of the Infinity data source that reaches jobglass.",
)
@click.option(
    "--prometheus-uid",
    default=Sources.prometheus,
    show_default=True,
    help="The uid of the Prometheus data source.",
)
def dashboards(out: Path, api_uid: str, prometheus_uid: str) -> None:
    """Write the Grafana dashboards, one JSON file each."""
    files = boards.dashboard_files(boards.dashboards(Sources(api_uid, prometheus_uid)))
    write_files(out, files)
    click.echo(f"Wrote {len(files)} dashboards to {out}")
