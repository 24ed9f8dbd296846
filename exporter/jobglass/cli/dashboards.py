"""`jobglass dashboards`."""

from pathlib import Path

import click
import msgspec

from jobglass.cli.options import grafana_uid
from jobglass.settings.values import Name
from jobglass_dashboards import boards
from jobglass_dashboards.boards import noc
from jobglass_dashboards.kit import Sources, render
from jobglass_dashboards.provisioning import write_files

api_uid_option = click.option(
    "--api-uid",
    metavar="UID",
    default=Sources.api,
    show_default=True,
    callback=grafana_uid,
    help="The uid of the Infinity data source that reaches jobglass.",
)
prometheus_uid_option = click.option(
    "--prometheus-uid",
    metavar="UID",
    default=Sources.prometheus,
    show_default=True,
    callback=grafana_uid,
    help="The uid of Grafana's Prometheus data source.",
)


def _cluster_names(_context: click.Context, _option: click.Parameter, given: object) -> list[str]:
    try:
        return msgspec.convert(given, list[Name])
    except msgspec.ValidationError:
        raise click.BadParameter("expected one cluster's name, as in the settings") from None


@click.command()
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write them. It is made if it is missing.",
)
@api_uid_option
@prometheus_uid_option
@click.option(
    "--noc-cluster",
    "noc_clusters",
    multiple=True,
    metavar="NAME",
    callback=_cluster_names,
    help="Also write a copy of the NOC screen for this cluster alone. It can be repeated.",
)
def dashboards(out: Path, api_uid: str, prometheus_uid: str, noc_clusters: list[str]) -> None:
    """Write the Grafana dashboards, one JSON file each."""
    sources = Sources(api_uid, prometheus_uid)
    copies = [render(noc.build(cluster), sources) for cluster in noc_clusters]
    files = boards.dashboard_files([*boards.dashboards(sources), *copies])
    write_files(out, files)
    click.echo(f"Wrote {len(files)} dashboards to {out}")
