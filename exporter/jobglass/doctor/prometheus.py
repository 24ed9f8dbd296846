"""Whether Prometheus answers, and scrapes the server once with its labels intact."""

import time

from jobglass.collect.prometheus import Prometheus
from jobglass.doctor.findings import Findings, Row, Subject, broken, ok, skipped, warning
from jobglass.errors import SourceError
from jobglass.metrics.catalogue import CLUSTER_INFO

HONOR_LABELS = "Set `honor_labels: true` in that scrape job, and reload Prometheus."
SCRAPE = (
    "Add the scrape job in docs/install.md and reload Prometheus, or wait for its first scrape. "
    "Its Status > Targets page says why one fails; with `metrics.token_file` it must send that."
)


def by_node(
    subject: Subject, expression: str, label: str = "cluster"
) -> dict[tuple[str, str], float]:
    """The sums of an expression, by that label and by node."""
    assert subject.prometheus_url
    client = Prometheus(subject.prometheus_url, subject.settings.prometheus, subject.timeout)
    # The client tells series apart by `run_id` and `node` only.
    moved = f'label_replace({expression}, "run_id", "$1", "{label}", "(.*)")'
    return client.query(f"sum by (run_id, node) ({moved})", time.time())


def check(subject: Subject, clusters: list[Row]) -> Findings:
    if not subject.prometheus_url:
        yield skipped("prometheus", "give --prometheus-url to ask it directly")
        return
    try:
        scrapes = by_node(subject, f"count by (cluster) ({CLUSTER_INFO.name})")
        displaced = by_node(subject, CLUSTER_INFO.name, "exported_cluster")
    except SourceError as error:
        remedy = "Start it, or correct `prometheus_url` and the login under `prometheus`."
        yield broken("prometheus", str(error), remedy)
        return
    if not clusters:
        yield ok("prometheus", f"{subject.prometheus_url} answers")
    for name in (cluster["cluster"] for cluster in clusters):
        times = scrapes.get((name, ""), 0)
        if not times and any(label == name for label, _ in displaced):
            text = f"{name}: it replaces the server's `cluster` label with its own"
            yield broken("prometheus", text, HONOR_LABELS)
        elif not times:
            yield broken("prometheus", f"{name}: it does not scrape the server", SCRAPE)
        elif times > 1:
            text = f"{name}: it has {times:g} copies of the server's series, so sums are too high"
            yield warning("prometheus", text, "Scrape the server once, or deduplicate replicas.")
        else:
            yield ok("prometheus", f"{name}: {subject.prometheus_url} scrapes the server")
