"""Runs the demo beside a real Prometheus that already has a past, so that graphs are full.

    python -m tests.preview.demo_stack

The past comes from the server's own renderer, run over the simulation's clock. The simulation is
a pure function of the time, so the live series carry on where the backfilled ones end.
"""

import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from jobglass.collect.health import SourceHealth
from jobglass.collect.recorder import Report
from jobglass.collect.site import Site
from jobglass.demo.clusters import DEFAULT_JOBS, DEFAULT_SEED, demo_settings
from jobglass.demo.node_series import NodeSeries
from jobglass.metrics.exposition import Exposition
from jobglass.model.efficiency import cpu_ratio
from jobglass.schedulers.simulated.records import record
from tests.support import Prometheus, Server, need, wait_for

BLOCK_SECONDS = 7200  # promtool reads its whole input for each block, so each gets a file
COARSE_STEP = 240  # under Prometheus's look-back of five minutes
FINE_STEP = 30  # two samples in the shortest $__rate_interval
DAY = 86400


class PastRecorder:
    """Reports what the recorder would have, straight from the simulation."""

    def __init__(self, site):
        self.site, self.reached, self.reports, self.waste = site, {}, {}, {}

    def observe(self, cluster, jobs, unreadable, now, touched=None):
        world, now = self.site.clusters[cluster].scheduler.world, int(now)
        runs = world.ended(self.reached.get(cluster, now - DAY), now)
        finished = Counter(self.report(cluster).finished)
        waste = [entry for entry in self.waste.get(cluster, []) if entry[0] > now - DAY]
        for job in (record(world.plan, run, now) for run in runs):
            finished[job.queue, job.state] += cluster in self.reached
            if ratio := cpu_ratio(job):
                waste.append((job.end_time, (job.user, job.project), ratio.unused))
        unused = Counter()
        for _, owner, seconds in waste:
            unused[owner] += seconds
        healthy = SourceHealth().succeeded(now, 0.01)
        self.reached[cluster], self.waste[cluster] = now, waste
        self.reports[cluster] = Report(
            health={"history": healthy, "accounting": healthy},
            finished=finished,
            unused_cpu_seconds=unused,
        )

    def report(self, cluster):
        return self.reports.get(cluster, Report(health={}))


class Past:
    """Scrapes of the demo at any time, as OpenMetrics samples."""

    def __init__(self, settings, folder, instance):
        self.now, self.folder = 0, folder
        self.target = f'job="jobglass",instance="{instance}"'.encode()
        site = Site(settings, folder, clock=lambda: self.now)
        site.recorder = PastRecorder(site)
        for cluster in site.clusters.values():
            cluster._recorder = site.recorder
        self.site, self.fine = site, Exposition(site, NodeSeries())
        site.settings = replace(settings, metrics=replace(settings.metrics, max_jobs=0))
        self.coarse = Exposition(site)

    def scrape(self, now, detailed):
        first, self.now = not self.now, now
        for cluster in self.site.clusters.values():
            for source, poller in cluster.pollers.items():
                if first or source in ("queue", "nodes", "licences"):
                    poller.poll()
                    assert poller.health.up, poller.health.error
                else:
                    poller.health = poller.health.succeeded(now, 0.01)
        exposition = self.fine if detailed else self.coarse
        exposition.refresh()
        lines = b"".join(exposition.body(gzip=False)).splitlines()
        skipped = b"#" if detailed else (b"#", b"jobglass_jobs_without_series")
        text = b"\n".join([line for line in lines if not line.startswith(skipped)])
        text = text.replace(b"{", b"{" + self.target + b",") + b"\nup{" + self.target + b"} 1\n"
        return text.replace(b"\n", b" %d\n" % now)


def moments(hours, detailed_hours):
    """Times to scrape, and whether in detail, until they have caught up with the clock."""
    now = int(time.time())
    moment, detail_from = now - int(hours * 3600), now - detailed_hours * 3600
    while moment < time.time():
        yield moment, moment >= detail_from
        moment += FINE_STEP if moment >= detail_from else COARSE_STEP


def backfill(past, tsdb, hours, detailed_hours):
    path = past.folder / "past.txt"
    blocks = groupby(moments(hours, detailed_hours), lambda pair: pair[0] // BLOCK_SECONDS)
    for _, block in blocks:
        with path.open("wb") as file:
            file.writelines(past.scrape(*moment) for moment in block)
            file.write(b"# EOF\n")
        argv = [need("promtool"), "tsdb", "create-blocks-from", "openmetrics", "-q", path, tsdb]
        subprocess.run(argv, check=True, timeout=600)
    path.unlink(missing_ok=True)


@contextmanager
def demo_stack(
    folder,
    *,
    hours=24,
    detailed_hours=2,
    jobs=DEFAULT_JOBS,
    seed=DEFAULT_SEED,
    token=Server.token,
    demo_port=None,
    prometheus_port=None,
    interval="15s",
):
    """Gives the running demo and Prometheus, once it has been scraped."""
    folder = Path(folder)
    command = ["demo", "--jobs", str(jobs), "--seed", str(seed)]
    env = {"JOBGLASS_GRAFANA_TOKEN": token}
    demo = Server(folder / "demo", command=command, env=env, port=demo_port)
    prometheus = Prometheus(
        folder / "prometheus", [demo.address], interval=interval, port=prometheus_port
    )
    with demo:
        (folder / "past").mkdir()
        past = Past(demo_settings(jobs, seed), folder / "past", demo.address)
        backfill(past, prometheus.folder / "tsdb", hours, detailed_hours)
        with prometheus:
            wait_for(lambda: prometheus.query("scrape_samples_scraped > 0"), 90, "a scrape")
            yield demo, prometheus


@click.command(help=__doc__)
@click.option("--demo-port", default=9750, show_default=True)
@click.option("--prometheus-port", default=9090, show_default=True)
@click.option("--token", default="demo", show_default=True)
@click.option("--jobs", default=DEFAULT_JOBS, show_default=True)
@click.option("--seed", default=DEFAULT_SEED, show_default=True)
@click.option("--hours", default=24.0, show_default=True, help="Of cluster-level series.")
@click.option("--detailed-hours", default=2.0, show_default=True, help="Of jobs' and nodes' too.")
@click.option("--stop-after", default=3.0, show_default=True, help="Hours.")
def main(stop_after, **options):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (
        TemporaryDirectory(prefix="jobglass-stack-") as folder,
        demo_stack(folder, **options) as (demo, prometheus),
    ):
        click.echo(
            f"tests/preview/preview --prometheus {prometheus.url} --api {demo.url}/api/v1 "
            f"--header 'Authorization: Bearer {options['token']}' --out DIR DASHBOARD.json"
        )
        time.sleep(stop_after * 3600)


if __name__ == "__main__":
    main()
