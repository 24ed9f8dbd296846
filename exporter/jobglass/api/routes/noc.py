"""The wall screen. No reply here names a user, a project or a job's name.

A dashboard cannot know the site's thresholds, so each `text` starts with a mark that says how
urgent it is, and the screen colours it by that mark.
"""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from jobglass.api.endpoint import Call, ClusterQuery, Page, endpoint, names
from jobglass.api.routes.freshness import is_stale
from jobglass.api.vitals import Vitals, vitals
from jobglass.collect.cluster import Cluster
from jobglass.insight import conditions, words
from jobglass.insight.conditions import SEVERITIES, Severity
from jobglass.model.efficiency import share

MARKS: dict[Severity, str] = {"critical": "✕", "warning": "!", "info": "•"}
NOT_OFFERED, NOT_KNOWN, STALE = "–", "?", "✕"
NO_SUCH_CLUSTER = "✕ No such cluster"
GAP = "\N{NO-BREAK SPACE}"  # a narrow tile must not break its line
STEADY_WITHIN = 0.1  # of the backlog an hour ago
LINE = 46  # characters of a condition's text

Status = Literal["up", "degraded", "failing", "stale"]
_STATUS_TEXT = {
    "up": f"✓{GAP}UP",
    "degraded": f"!{GAP}PARTLY",
    "failing": f"!{GAP}FAILING",
    "stale": f"✕{GAP}STALE",
}


class VitalsRow(Struct, kw_only=True):
    cluster: str
    status: Status  # degraded: the job list is fresh, but another source is down
    age_seconds: int | None
    # The figures are null while the job list is stale, or their own source is down.
    running: int | None = None
    pending: int | None = None
    pending_hour_ago: int | None = None
    ended_last_hour: int | None = None
    failure_ratio: float | None = None
    cpus_allocated_ratio: float | None = None
    gpus_allocated_ratio: float | None = None
    cpu_efficiency: float | None = None
    nodes_down: int | None = None
    # The same, as the screen shows them.
    status_text: str
    running_text: str = STALE
    pending_text: str = STALE
    ended_text: str = STALE
    failure_text: str = STALE
    cpus_text: str = STALE
    gpus_text: str = STALE
    efficiency_text: str = STALE
    nodes_down_text: str = STALE


class ConditionRow(Struct, kw_only=True):
    alert: str | None = None  # the rule's name; null in a row that is only a message
    severity: Severity | None = None
    clusters: str | None = None  # a comma list
    count: int | None = None  # of jobs, nodes, users or projects; for stale data, of clusters
    text: str


def _holding(call: Call, signs: Vitals) -> dict[str, int]:
    settings = call.site.settings
    return conditions.holding(signs.facts, settings.alerts, settings.metrics.user_label)


def _sources_down(cluster: Cluster, signs: Vitals) -> set[str]:
    down = {source for source, state in cluster.health().items() if not state.up}
    return down if signs.facts.hour else down | {"history"}


@endpoint("/noc/clusters")
def noc_clusters(call: Call, query: ClusterQuery) -> Page[VitalsRow]:
    """Each cluster's vital signs. An old figure is never passed off as a present one."""
    return Page([_row(call, cluster) for cluster in call.site.among(names(query.cluster))])


def _row(call: Call, cluster: Cluster) -> VitalsRow:
    signs = vitals(call.site, cluster)
    facts, down, holding = signs.facts, _sources_down(cluster, signs), _holding(call, signs)
    status: Status = "failing" if "queue" in down else "degraded" if down else "up"
    if is_stale(call, cluster):
        status = "stale"
    age = None if facts.age is None else int(facts.age)
    row = VitalsRow(
        cluster=cluster.name, status=status, age_seconds=age, status_text=_STATUS_TEXT[status]
    )
    if status == "stale":
        return row

    def shown(value: float | None, form: str, lost: bool = False, alert: str = "") -> str:
        if value is None:
            return NOT_KNOWN if lost else NOT_OFFERED
        return f"!{GAP}{value:{form}}" if alert in holding else format(value, form)

    # With accounting down, ends arrive late, and the cluster would look quiet.
    no_ends, no_nodes = bool(down & {"history", "accounting"}), "nodes" in down
    no_usage = not down.isdisjoint(cluster.usage.sources)
    row.running, row.pending = facts.running, facts.pending
    if facts.hour and not no_ends:
        row.ended_last_hour, row.pending_hour_ago = facts.hour.ended, facts.hour.pending_before
        row.failure_ratio = share(facts.hour.failed, facts.hour.ended)
    if not no_nodes:
        row.cpus_allocated_ratio, row.nodes_down = signs.cpus_allocated, facts.nodes_down
        row.gpus_allocated_ratio = signs.gpus_allocated
    row.cpu_efficiency = None if no_usage else signs.cpu_efficiency
    row.running_text = shown(row.running, ",")
    row.pending_text = shown(row.pending, ",", alert=conditions.BACKLOG) + _trend(row)
    row.ended_text = shown(row.ended_last_hour, ",", no_ends)
    row.failure_text = shown(row.failure_ratio, ".0%", no_ends, conditions.FAILURES)
    row.cpus_text = shown(row.cpus_allocated_ratio, ".0%", no_nodes)
    row.gpus_text = shown(row.gpus_allocated_ratio, ".0%", no_nodes)
    row.efficiency_text = shown(row.cpu_efficiency, ".0%", no_usage)
    row.nodes_down_text = shown(row.nodes_down, ",", no_nodes, conditions.NODES_DOWN)
    return row


def _trend(row: VitalsRow) -> str:
    now, before = row.pending, row.pending_hour_ago
    if now is None or before is None:
        return ""
    steady = abs(now - before) <= STEADY_WITHIN * before
    return GAP + ("→" if steady else "↑" if now > before else "↓")


@endpoint("/noc/conditions")
def noc_conditions(call: Call, query: ClusterQuery) -> Page[ConditionRow]:
    """The alert rules whose condition holds now, the most urgent first. There is always a row.

    The thresholds are the rules' own. Their waiting times do not apply, so a condition shows
    here before its alert fires. A source that is down has a row too, since it hides conditions.
    """
    clusters = call.site.among(names(query.cluster))
    if not clusters:
        return Page([ConditionRow(severity="critical", text=NO_SUCH_CLUSTER)])
    found: dict[str, dict[str, int]] = defaultdict(dict)
    blind: dict[str, set[str]] = {}
    for cluster in clusters:
        signs = vitals(call.site, cluster)
        for alert, count in _holding(call, signs).items():
            found[alert][cluster.name] = count
        if (down := _sources_down(cluster, signs)) and not is_stale(call, cluster):
            blind[cluster.name] = down
    rows = [
        _condition(alert, found[alert], len(clusters)) for alert in SEVERITIES if alert in found
    ]
    if blind:
        sources = words.listed(sorted(set().union(*blind.values())), 2)
        text = _placed(f"! Cannot read {sources}", list(blind), len(clusters))
        row = ConditionRow(severity="warning", clusters=",".join(blind), text=text)
        rows.insert(int(conditions.STALE in found), row)
    for row in rows:
        # Grafana fits the text to the tile a little too tightly, and would then wrap it.
        row.text = f"{row.text}  ".replace(" ", GAP).replace("-", "\N{NON-BREAKING HYPHEN}")
    return Page(rows or [ConditionRow(text="✓ No alert condition holds")])


def _condition(alert: str, counts: dict[str, int], of_clusters: int) -> ConditionRow:
    severity, total = SEVERITIES[alert], sum(counts.values())
    figure = "" if alert == conditions.STALE else f": {total:,}"
    text = _placed(
        f"{MARKS[severity]} {conditions.title(alert)}{figure}", list(counts), of_clusters
    )
    return ConditionRow(
        alert=alert, severity=severity, clusters=",".join(counts), count=total, text=text
    )


def _placed(text: str, named: list[str], of_clusters: int) -> str:
    """With the clusters' names if they fit on the line, and else their number."""
    if of_clusters == 1:
        return text
    whole = f"{text} on {', '.join(named)}"
    return whole if len(whole) <= LINE or len(named) == 1 else f"{text} on {len(named)} clusters"
