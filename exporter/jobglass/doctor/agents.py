"""Whether Prometheus has every node's agent under the right labels, and if not, why."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import requests
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from jobglass.collect.agents import Agents
from jobglass.collect.prometheus import describe_failure
from jobglass.doctor.findings import Findings, Row, Subject, broken, ok, skipped, some, warning
from jobglass.doctor.prometheus import HONOR_LABELS, by_node
from jobglass.errors import JobglassError, SourceError
from jobglass.model import Node, NodeState

INFO, SOURCE_UP, JOBS = (f"jobglass_agent_{name}" for name in ("info", "source_up", "jobs"))
MOST_ASKED = 16  # of the nodes that Prometheus lacks
EXCUSED = (NodeState.DOWN, NodeState.POWERED_DOWN, NodeState.DRAINED, NodeState.UNKNOWN)
SCRAPE = (
    "Add the agents' scrape job in docs/install.md and reload Prometheus, or wait a minute for "
    "it to find them. Its Status > Targets page says why a scrape fails."
)

Cause = tuple[str, str]  # what is wrong with some nodes, and the remedy


def check(subject: Subject, cluster: Row) -> Findings:
    name, need = cluster["cluster"], cluster["agents"]
    if need == "not offered":
        yield skipped("agents", f"{name}: not offered by {cluster['scheduler']}")
        return
    if not subject.settings.prometheus_url:
        if need == "optional":
            yield skipped("agents", f"{name}: none are set up, and the scheduler gives usage")
        else:
            remedy = "Start agents and set `prometheus_url`, or set the cluster's `usage_budget`."
            yield warning("agents", f"{name}: nothing measures its running jobs", remedy)
        return
    nodes = subject.rows("/checkup/agents", cluster=name)
    nodes = [node for node in nodes if node["state"] not in EXCUSED]
    if not nodes:
        yield skipped("agents", f"{name}: no node is known to be up")
        return
    try:
        seen = by_node(subject, INFO)
    except SourceError:
        yield skipped("agents", f"{name}: not checked until Prometheus answers")
        return
    present = [node for node in nodes if (name, node["node"]) in seen]
    missing = [node for node in nodes if (name, node["node"]) not in seen]
    found = [*_missing(subject, name, missing, len(nodes)), *_present(subject, name, present)]
    yield from found or [ok("agents", f"{name}: Prometheus has all {len(nodes):,} nodes' agents")]


def _missing(subject: Subject, cluster: str, nodes: list[Row], total: int) -> Findings:
    if not nodes:
        return
    displaced = by_node(subject, INFO, "exported_cluster")
    with ThreadPoolExecutor(MOST_ASKED) as pool:
        asked = list(pool.map(partial(_why_missing, subject, cluster), nodes[:MOST_ASKED]))
    causes: defaultdict[Cause, list[str]] = defaultdict(list)
    for node, cause in zip(nodes, asked, strict=False):
        if any(label == cluster for label, _ in displaced) and cause[1] == SCRAPE:
            cause = "Prometheus replaces the agent's labels with its own", HONOR_LABELS
        causes[cause].append(node["node"])
    for (text, remedy), names in causes.items():
        yield broken("agents", f"{cluster}: {some(names)}: {text}", remedy)
    if rest := [node["node"] for node in nodes[MOST_ASKED:]]:
        text = f"{cluster}: Prometheus lacks {len(nodes):,} of {total:,} agents, also {some(rest)}"
        yield broken("agents", text, "Mend those above, then try again.")


def _why_missing(subject: Subject, cluster: str, node: Row) -> Cause:
    settings, port = subject.settings.agents, node["address"].rpartition(":")[2]
    start = (
        f"Start `jobglass node --cluster {cluster} --listen 0.0.0.0:{port}` there, and open that "
        "port to Prometheus and the server. `agents.addresses` names one that is elsewhere."
    )
    try:
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(
                f"{settings.scheme}://{node['address']}/metrics",
                timeout=subject.timeout,
                verify=settings.ca_file or True,
                allow_redirects=False,
            )
    except (OSError, ValueError) as error:
        return f"the agent {describe_failure(error)}", start
    if reply.status_code == 401:
        return "the agent wants a token for its metrics, and Prometheus does not have it", SCRAPE
    lines = (line for line in reply.text.splitlines() if line.startswith(INFO + "{"))
    families = text_string_to_metric_families(next(lines, ""))
    labels = next((sample.labels for family in families for sample in family.samples), None)
    if labels is None:
        return f"something other than an agent listens on port {port}", start
    if labels["cluster"] != cluster:
        return f"the agent's cluster label is {labels['cluster']}", f"Give it --cluster {cluster}."
    if labels["node"] != node["node"]:
        return "the agent goes by another name", "Give it the scheduler's name for it, as --node."
    return "the agent runs, but Prometheus does not scrape it", SCRAPE


def _present(subject: Subject, cluster: str, nodes: list[Row]) -> Findings:
    if not nodes:
        return
    faults = by_node(subject, f'{SOURCE_UP}{{cluster="{cluster}"}} == 0', "source")
    for source in sorted({source for source, _ in faults}):
        names = some(sorted(node for each, node in faults if each == source))
        text = f"{cluster}: {names}: the agent cannot read all of `{source}`"
        yield warning("agents", text, "Its log names the file or the device.")
    counts = by_node(subject, f'{JOBS}{{cluster="{cluster}"}}')
    busy = [node["node"] for node in nodes if node["jobs"]]
    if busy and not any(counts.get((cluster, node)) for node in busy):
        yield warning(
            "agents",
            f"{cluster}: {some(busy)}: the agent finds none of the jobs that run there",
            "The scheduler must put jobs in cgroups, below --cgroup-root: see docs/agents.md.",
        )
    if subject.settings.agents.token_file:
        first = nodes[0]
        settings = replace(subject.settings.agents, addresses={first["node"]: first["address"]})
        node = Node(name=first["node"], state=first["state"], native_state="")
        try:
            Agents(settings).processes(node, "0")
        except JobglassError as error:
            remedy = "Give each agent a copy of `agents.token_file`, as its --token-file."
            yield broken("agents", f"{cluster}: {error}", remedy)
