"""The reference for metrics."""

from jobglass.metrics import catalogue as server
from jobglass.node import catalogue as agent
from jobglass.reference.layout import GENERATED, page, table

_TOP = f"""# Metrics

Units are seconds and bytes. Ratios run from 0 to 1.
An unknown value has no sample, and an unknown label is empty, which Prometheus drops.
Scrape with `honor_labels: true`, so that a `cluster` label of your own
does not push ours aside. {GENERATED}"""

_SERVER = """## Server

A scrape reads the last poll and never calls the scheduler, so check `jobglass_source_up` and
`jobglass_source_last_success_timestamp_seconds` for its age.

`jobglass_job_*` series exist for running jobs only: 4 for a job with no usage reported, 12 with,
and 5 more with GPUs. `metrics.min_job_age` and `metrics.max_jobs` bound them. `jobglass_user_*`
series name the 20,000 largest owners of a cluster, and add the rest up with no user or project.
To aggregate efficiency, divide the sums of a ratio's two halves; do not average the ratio.
A job that uses more than it was given has a ratio of 1, and its halves show by how much."""

_AGENT = """## Node agent

A job has at most 10 series on a node, and on a GPU node 3 more, plus 4 for each GPU that it uses.
A cgroup that vanishes mid-read loses that job's sample. An unreadable file loses its own figures,
and sets `jobglass_agent_source_up` to 0."""


def markdown() -> str:
    return page(_TOP, _SERVER, _table(server.METRICS), _AGENT, _table(agent.METRICS))


def _table(metrics: list[server.Metric] | tuple[agent.Metric, ...]) -> str:
    rows = ((f"`{name}`", kind, " ".join(labels), text) for name, kind, labels, text in metrics)
    return table(("Name", "Type", "Labels", "Meaning"), rows)
