"""`make bench`. Run it on an idle machine, and compare figures only within one run."""

import tempfile
from pathlib import Path

import click

from tests.benchmarks import demo, exporter
from tests.benchmarks.measure import print_table


@click.command(help=__doc__)
@click.option("--jobs", multiple=True, type=int, default=(10_000, 100_000, 1_000_000))
@click.option("--rounds", default=5, type=click.IntRange(2), help="Polls for each figure.")
@click.option(
    "--peer",
    multiple=True,
    type=(str, str, str),
    metavar="NAME COMMAND URL",
    help="Another exporter to measure on the same jobs. It finds Slurm on PATH.",
)
@click.option("--peer-cache", default=26, help="Seconds after which every peer refreshes.")
@click.option("--demo", "simulated", is_flag=True, help="Measure the demo instead.")
def main(jobs, rounds, peer, peer_cache, simulated):
    for size in jobs:
        with tempfile.TemporaryDirectory(prefix="bench-") as name:
            folder = Path(name)
            if simulated:
                print_table(demo.run(folder, size))
            else:
                print_table(exporter.run(folder, size, rounds, peer, peer_cache))


main()
