"""Every rule. An expression gives a series, above zero, only while its condition holds."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from jobglass.metrics import catalogue as m
from jobglass.model import Flag, NodeState, State
from jobglass.node import catalogue as agent
from jobglass.settings import AlertSettings, Settings

# With more matching jobs than this, a user gets one alert for them all.
MAX_JOBS_NAMED = 5
# Stands for the alert's value in a summary. Each engine spells that in its own way.
VALUE = "<value>"

_OWNER = "cluster, user, project"
_ARRAY_TASK = r"([0-9]+)[_.\\[].*"  # 14_3, 14.3 or 14[3]


class Rule(NamedTuple):
    name: str
    expression: str
    hold: float  # seconds
    severity: Literal["info", "warning", "critical"]
    summary: str  # a Go template, like `link`
    link: str  # below Grafana's address


def _label(name: str) -> str:
    return f"{{{{ $labels.{name} }}}}"


def _escaped(name: str) -> str:
    return _label(f"{name} | urlquery")


def _if(label: str, then: str, otherwise: str = "") -> str:
    middle = f"{{{{ else }}}}{otherwise}" if otherwise else ""
    return f"{{{{ if $labels.{label} }}}}{then}{middle}{{{{ end }}}}"


def _board(name: str, *labels: str, **fixed: str) -> str:
    """A dashboard, narrowed to the cluster and to those of these labels that the alert has."""
    optional = "".join(_if(label, f"&var-{label}={_escaped(label)}") for label in labels)
    rest = "".join(f"&var-{key}={value}" for key, value in fixed.items())
    return f"/d/jobglass-{name}?var-cluster={_escaped('cluster')}{optional}{rest}"


_CLUSTER = _label("cluster")
_OF_USER = _if("user", f" of {_label('user')}")


def _job_rule(
    settings: AlertSettings,
    name: str,
    condition: str,
    hold: float,
    severity: Literal["info", "warning"],
    what: str,
) -> Rule:
    """One alert for each job or whole array, or one for all of a user's if they are many.

    The labels stay the same as an array's tasks come and go, so its `for` is not started again.
    """
    running = f"({condition}) and (time() - {m.JOB_START.name} >= {settings.job_grace:.0f})"
    whole = f'label_replace({running}, "whole", "$1", "job_id", "(.*)")'
    whole = f'label_replace({whole}, "whole", "$1", "job_id", "{_ARRAY_TASK}")'
    tasks = f"count by ({_OWNER}, whole) ({whole})"
    crowded = f"(count by ({_OWNER}) ({tasks}) > {MAX_JOBS_NAMED})"
    named = f'sum without (whole) (label_replace({tasks}, "job_id", "$1", "whole", "(.*)"))'
    job = _label("job_id")
    subject = _if("job_id", f"Job {job}", f"{VALUE} jobs")
    return Rule(
        name,
        # Not `or on`: VictoriaMetrics would give a named job the labels of its owner's crowd.
        f"{crowded} or ({named} unless on ({_OWNER}) {crowded})",
        hold,
        severity,
        f"{subject}{_OF_USER} on {_CLUSTER}: {what}",
        _if(
            "job_id",
            _board("job", job_id=_escaped("job_id")),
            _board("queue", "user", "project", state="running"),
        ),
    )


def _percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def _near_memory_limit(share: float) -> str:
    """In total, or on any one node: a limit holds node by node, and one kill can end them all."""
    total = f"{m.JOB_MEMORY_USED.name} / ({m.JOB_MEMORY_ALLOCATED.name} > 0) >= {share}"
    on_node = f"{agent.MEMORY.name} / ({agent.MEMORY_LIMIT.name} > 0) >= {share}"
    by_agents = f"max without (run_id) ({m.JOB_INFO.name} and on (cluster, run_id) ({on_node}))"
    # Page cache fills any limit, and is given back.
    return f"({total} unless {m.JOB_MEMORY_UPPER_BOUND.name}) or {by_agents}"


def _job_rules(alerts: AlertSettings) -> Iterator[Rule]:
    # Some sources of usage have no recent figure.
    cpu = f"({m.JOB_CPU_RECENT.name} or {m.JOB_CPU_EFFICIENCY.name})"
    gpu = f"({m.JOB_GPU_RECENT.name} or {m.JOB_GPU_EFFICIENCY.name})"
    idle = (
        f"({cpu} * {m.JOB_CPUS.name} < {alerts.idle_below}"
        f" unless {gpu} * {m.JOB_GPUS.name} >= {alerts.idle_below})"
    )
    allocated = m.JOB_MEMORY_ALLOCATED.name
    yield _job_rule(
        alerts, "JobglassJobIdle", idle, alerts.idle_for, "warning", "idle, with no CPU in use"
    )
    yield _job_rule(
        alerts,
        "JobglassJobLowCpuEfficiency",
        f"{cpu} < {alerts.cpu_below} unless {idle} unless {gpu} >= {alerts.gpu_below}",
        alerts.efficiency_for,
        "info",
        f"CPU efficiency under {_percent(alerts.cpu_below)}",
    )
    yield _job_rule(
        alerts,
        "JobglassJobLowMemoryEfficiency",
        f"{m.JOB_MEMORY_EFFICIENCY.name} < {alerts.memory_below}"
        f" and {allocated} - {m.JOB_MEMORY_PEAK.name} >= {alerts.memory_unused_gb} * 2^30",
        alerts.efficiency_for,
        "info",
        f"memory efficiency under {_percent(alerts.memory_below)}",
    )
    yield _job_rule(
        alerts,
        "JobglassJobLowGpuEfficiency",
        f"{gpu} < {alerts.gpu_below}",
        alerts.efficiency_for,
        "warning",
        f"GPU efficiency under {_percent(alerts.gpu_below)}",
    )
    yield _job_rule(
        alerts,
        "JobglassJobMemoryNearLimit",
        _near_memory_limit(alerts.memory_near_limit),
        alerts.memory_near_limit_for,
        "warning",
        f"memory at {_percent(alerts.memory_near_limit)} of the limit or more",
    )


def _cluster_rules(alerts: AlertSettings) -> Iterator[Rule]:
    def total(series: str) -> str:
        return f"sum by (cluster) ({series})"

    failed = total(f'increase({m.JOBS_FINISHED.name}{{state="{State.FAILED}"}}[1h])')
    ended = total(f"increase({m.JOBS_FINISHED.name}[1h])")
    yield Rule(
        "JobglassFailureSurge",
        f"{failed} >= {max(1, alerts.failure_min_jobs)}"
        f" and {failed} / {ended} >= {alerts.failure_ratio}",
        alerts.failure_for,
        "warning",
        f"{VALUE} jobs failed on {_CLUSTER} in the last hour",
        _board("queue", state="failed") + "&from=now-1h&to=now",
    )
    pending = f'{m.JOBS.name}{{state="{State.PENDING}"}}'
    # A cluster that was watched then, and had no pending series, had no pending jobs.
    before = f"({total(f'{pending} offset 1h')} or 0 * {total(f'{m.SOURCE_UP.name} offset 1h')})"
    yield Rule(
        "JobglassBacklogGrowing",
        f"{total(pending)} >= {max(1, alerts.backlog_min_jobs)}"
        f" and {total(pending)} > {1 + alerts.backlog_growth:g} * {before}",
        alerts.backlog_for,
        "warning",
        f"The backlog on {_CLUSTER} has grown to {VALUE} pending jobs",
        _board("queue", state="pending"),
    )
    down = total(f'{m.NODES.name}{{state="{NodeState.DOWN}"}}')
    yield Rule(
        "JobglassNodesDown",
        f"{down} >= {max(1, alerts.nodes_down)}",
        alerts.nodes_down_for,
        "warning",
        f"Nodes down on {_CLUSTER}: {VALUE}",
        _board("cluster"),
    )
    running = total(f'{m.JOBS.name}{{state="{State.RUNNING}"}}')
    yield Rule(
        "JobglassUsageUnreported",
        f"{total(m.JOBS_UNREPORTED.name)} > {alerts.unreported_ratio} * {running}",
        alerts.unreported_for,
        "warning",
        f"Running jobs with no usage reported on {_CLUSTER}: {VALUE}",
        _board("cluster"),
    )


def _server_rules(alerts: AlertSettings) -> Iterator[Rule]:
    listed = f'max by (cluster) ({m.SOURCE_LAST_SUCCESS.name}{{source="queue"}})'
    up, span = f'{m.SOURCE_UP.name}{{source="queue"}}', f"{max(1, alerts.stale_after):.0f}s"
    # A server that started during the outage has no last success to measure from.
    never = f"count by (cluster) ({up} == 0 and {up} offset {span}) unless {listed}"
    yield Rule(
        "JobglassDataStale",
        f"time() - {listed} > {alerts.stale_after:.0f} or ({never})",
        0,
        "critical",
        f"The jobs of {_CLUSTER} have not been listed for over {alerts.stale_after}",
        _board("cluster"),
    )
    yield Rule(
        "JobglassServerDown",
        f"absent({m.BUILD_INFO.name})",
        alerts.stale_after,
        "critical",
        "Prometheus has no metrics from jobglass",
        "/d/jobglass-noc",
    )


def _owner_rules(alerts: AlertSettings, user_label: bool) -> Iterator[Rule]:
    never = Flag.DEPENDENCY_NEVER
    yield Rule(
        "JobglassDependencyNeverMet",
        f'sum by ({_OWNER}) ({m.USER_JOBS_FLAGGED.name}{{flag="{never}"}}) > 0',
        alerts.dependency_for,
        "info",
        f"Jobs{_OF_USER} on {_CLUSTER} whose dependency can never be met: {VALUE}",
        _board("queue", "user", "project", flag=never),
    )
    limits = {"user": alerts.user_waste_cpu_hours, "project": alerts.project_waste_cpu_hours}
    for owner, hours in limits.items():
        if owner == "user" and not user_label:
            continue
        unused = f'{m.USER_UNUSED_CPU.name}{{{owner}!=""}}'
        yield Rule(
            f"Jobglass{owner.capitalize()}Waste",
            f"sum by (cluster, {owner}) ({unused}) / 3600 > {hours}",
            alerts.waste_for,
            "info",
            f"{owner.capitalize()} {_label(owner)} left {VALUE} CPU hours unused on {_CLUSTER}"
            " in the last day",
            _board("efficiency", owner) + "&from=now-24h&to=now",
        )


def rule_groups(settings: Settings) -> dict[str, list[Rule]]:
    alerts = settings.alerts
    return {
        "jobglass-jobs": [*_job_rules(alerts), *_owner_rules(alerts, settings.metrics.user_label)],
        "jobglass-clusters": [*_cluster_rules(alerts), *_server_rules(alerts)],
    }
