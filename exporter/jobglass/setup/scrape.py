"""The jobs that a site adds to its Prometheus."""

from typing import Any
from urllib.parse import urlsplit

from jobglass.api.routes.discovery import PATH as DISCOVERY
from jobglass.settings import Settings
from jobglass.settings.loader import public_url
from jobglass_dashboards.provisioning import SCRAPE_INTERVAL

TOKEN_COPY = "/etc/prometheus/jobglass-token"  # Prometheus cannot read the server's own


def scrape_jobs(settings: Settings) -> list[dict[str, Any]]:
    base = public_url(settings)
    url = urlsplit(base)

    def login() -> dict[str, Any]:
        guarded = settings.metrics.token_file
        return {"authorization": {"credentials_file": TOKEN_COPY}} if guarded else {}

    # Without honor_labels, a site's own `cluster` label would push ours aside.
    common = {"honor_labels": True, "scrape_interval": SCRAPE_INTERVAL}
    server = {
        "job_name": "jobglass",
        **common,
        "scheme": url.scheme,
        "metrics_path": f"{url.path}/metrics",
        **login(),
        "static_configs": [{"targets": [url.netloc]}],
    }
    if not settings.prometheus_url:
        return [server]
    # One list for each cluster, so that a cluster that is down does not hold up the others.
    lists = [{"url": f"{base}{DISCOVERY}?cluster={c.name}", **login()} for c in settings.clusters]
    return [server, {"job_name": "jobglass-agents", **common, "http_sd_configs": lists}]
