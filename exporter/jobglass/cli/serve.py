"""`jobglass serve`."""

from pathlib import Path

import click

from jobglass import server
from jobglass.cli.options import (
    config_option,
    data_dir_option,
    listen_option,
    settings_from,
    with_clusters,
)


@click.command()
@config_option
@listen_option
@data_dir_option
def serve(config: Path | None, listen: str | None, data_dir: str | None) -> None:
    """Run the exporter and the API."""
    server.run(with_clusters(settings_from(config, listen=listen, data_dir=data_dir)))
