"""Starts the server with the demo's stand-ins, and says where to go next."""

import os
import time
from typing import TYPE_CHECKING

from jobglass import server
from jobglass.demo.clusters import ADMIN
from jobglass.settings import Settings
from jobglass.settings.loader import local_url
from jobglass.settings.secrets import TOKEN_VARIABLE, grafana_token

if TYPE_CHECKING:
    from jobglass.collect.site import Site

READY_SECONDS = 8  # history that takes longer goes on filling while the demo serves


def serve_demo(settings: Settings) -> None:
    # Imported here, so that `jobglass --help` does not load the whole server.
    from jobglass.demo.agents import SimulatedAgents
    from jobglass.demo.node_series import NodeSeries

    deadline = time.monotonic() + READY_SECONDS - time.process_time()

    def prepare(site: "Site") -> None:
        site.agents = SimulatedAgents(site)

    def started(site: "Site") -> None:
        for cluster in site.clusters.values():
            for poller in cluster.pollers.values():
                poller.tried.wait()
        while not _has_history(site) and time.monotonic() < deadline:
            time.sleep(0.05)
        for cluster in site.clusters.values():
            cluster.refresh()  # only now can a job be flagged as running long
        print(_welcome(site), flush=True)

    server.run(settings, prepare=prepare, started=started, extra_metrics=NodeSeries())


def _has_history(site: "Site") -> bool:
    """The last day's waste is the first thing to be worked out after a backfill."""
    return all(
        site.recorder.report(name).unused_cpu_seconds or not cluster.snapshot.listing.running
        for name, cluster in site.clusters.items()
    )


def _welcome(site: "Site") -> str:
    url = local_url(site.settings)
    # A token that was handed in may be in use elsewhere, so it stays out of the log.
    given = os.environ.get(TOKEN_VARIABLE, "").strip()
    token = f"${TOKEN_VARIABLE}" if given else grafana_token(site.settings, site.data_dir)
    return f"""
The demo is running. Its clusters, users and jobs are all simulated.

  Status    {url}/
  Metrics   {url}/metrics
  Token     {token}
  Jobs      curl -H "Authorization: Bearer {token}" "{url}/api/v1/jobs?viewer={ADMIN}&limit=3"

For the dashboards, run `docker compose up` in a checkout, or see docs/demo.md. Ctrl-C stops it.
"""
