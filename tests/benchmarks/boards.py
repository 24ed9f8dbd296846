"""Times the list dashboards' routes on a large made-up site.

    python -m tests.benchmarks.boards [--active 100000] [--ended 5000000] [--data-dir DIR]

Figures are milliseconds of CPU: for the first request after a poll, and for the next. Give the
same --data-dir again to skip loading history.
"""

import itertools
import tempfile
import time
from pathlib import Path

import click
from msgspec.structs import replace

from jobglass.model import Node, NodeState, Reason, State
from jobglass.settings import ClusterSettings, Price
from tests.benchmarks.history import CLUSTERS, DAY, NOW, load, made_up_jobs
from tests.support import FakeScheduler, make_site

PRICES = (Price(cpu_hour=0.03, gb_hour=0.002, gpu_hour=2),)
MONTH = f"from={(NOW - 30 * DAY) * 1000}"
TODAY = f"from={(NOW - DAY) * 1000}"
WORKLOAD = (
    "summary queues clusters days flags reasons exits levels memory throughput throughput/queues"
)
REQUESTS = (
    "/noc/clusters",
    "/noc/conditions",
    "/noc/jobs",
    "/clusters",
    "/nodes?sort=trouble&limit=250",
    "/nodes/counts",
    "/jobs?node=n7&state=running,suspended",
    "/nodes/failing",
    "/efficiency?jobs=running&by=user",
    "/efficiency/jobs?jobs=running&limit=25",
    "/efficiency/spread?jobs=running",
    *(
        f"/efficiency{what}&{span}"
        for span in (TODAY, MONTH)
        for what in (
            "?by=all",
            "?by=user",
            "/series?",
            "/spread?",
            "/jobs?limit=25",
            "/jobs?limit=25&rank=cost",
        )
    ),
    *(
        f"{path}&{MONTH}"
        for path in (
            "/jobs?state=ended",
            "/jobs/counts?",
            "/options?of=user",
            "/scheduling/jobs?cluster=north",
            *(f"/scheduling/{what}?" for what in ("summary", "waits", "waits/trend")),
            *(f"/workload/{what}?user=user0" for what in WORKLOAD.split()),
        )
    ),
)


def schedulers(active, nodes):
    """A fifth of the jobs run."""
    size = {"cpus": 64, "cpus_allocated": 32, "load": 20.0, "queues": ("batch",)}
    hosts = [
        Node(name=f"n{number}", state=NodeState.MIXED, native_state="MIXED", **size)
        for number in range(nodes // len(CLUSTERS))
    ]
    found = {name: FakeScheduler(nodes=hosts) for name in CLUSTERS}
    waiting = dict.fromkeys(("start_time", "elapsed_seconds", "nodes", "usage"))
    waiting |= {"state": State.PENDING, "reason": Reason.PRIORITY}
    for number, job in enumerate(made_up_jobs(active, days=1)):
        live = {"attempt": f"live{number}", "end_time": None, "exit_reason": None, "flags": ()}
        live |= waiting if number % 5 else {"state": State.RUNNING}
        found[job.cluster].listed.append(replace(job, **live))
    return found


@click.command(help=__doc__)
@click.option("--active", default=100_000)
@click.option("--nodes", default=10_000)
@click.option("--ended", default=5_000_000)
@click.option("--data-dir", type=click.Path(path_type=Path))
def main(active, nodes, ended, data_dir):
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        folder = data_dir or Path(scratch)
        folder.mkdir(exist_ok=True)
        fresh, now = not any(folder.iterdir()), NOW
        clusters = tuple(
            ClusterSettings(name=name, scheduler="simulated", prices=PRICES) for name in CLUSTERS
        )
        local = make_site(folder, schedulers(active, nodes), clock=lambda: now, clusters=clusters)
        if fresh:
            load(local.site.history, ended, 30)
        for request, minute in zip(REQUESTS, itertools.count()):
            now = NOW + 60 * (minute % 10)  # nothing is still remembered
            local.site.poll()
            path, _, query = request.partition("?")
            params = dict(pair.split("=") for pair in query.split("&") if pair)
            spent = []
            for _ in range(2):
                began = time.process_time()
                rows = local.rows(path, **params)
                spent.append(1000 * (time.process_time() - began))
            shown = request.replace(MONTH, "(30 days)").replace(TODAY, "(1 day)")
            click.echo(f"{shown:55} {spent[0]:7.0f} {spent[1]:7.0f} {len(rows):6} rows")


if __name__ == "__main__":
    main()
