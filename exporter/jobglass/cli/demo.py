"""`jobglass demo`."""

from contextlib import nullcontext
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from jobglass.cli.options import WebAddress, data_dir_option, listen_option
from jobglass.demo.clusters import DEFAULT_JOBS, DEFAULT_SEED, demo_settings
from jobglass.demo.serving import serve_demo
from jobglass.schedulers.simulated.setup import MAX_JOBS


@click.command()
@listen_option
@data_dir_option
@click.option(
    "--jobs",
    type=click.IntRange(0, MAX_JOBS),
    default=DEFAULT_JOBS,
    show_default=True,
    metavar="N",
    help="Active jobs over all clusters, a fifth of them running.",
)
@click.option(
    "--seed",
    type=int,
    default=DEFAULT_SEED,
    show_default=True,
    metavar="N",
    help="The same seed and size give the same jobs at the same time.",
)
@click.option(
    "--public-url",
    type=WebAddress(),
    help="The address that browsers reach, for links. Default: it follows --listen.",
)
@click.option("--grafana-url", type=WebAddress(), help="Grafana's address in a browser.")
def demo(
    listen: str | None,
    data_dir: str | None,
    jobs: int,
    seed: int,
    public_url: str | None,
    grafana_url: str | None,
) -> None:
    """Run the server over simulated clusters.

    Without --data-dir it uses a temporary folder, which it removes at the end.
    """
    settings = demo_settings(jobs, seed)
    with (
        nullcontext(data_dir) if data_dir else TemporaryDirectory(prefix="jobglass-demo-")
    ) as folder:
        serve_demo(
            replace(
                settings,
                listen=listen or settings.listen,
                data_dir=folder,
                public_url=public_url,
                grafana_url=grafana_url,
            )
        )
