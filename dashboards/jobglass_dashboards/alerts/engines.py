"""The same rules as a Prometheus rule file, and as a Grafana provisioning file.

Neither holds a contact point or a notification policy, which would replace the site's own.
"""

import re
from typing import Any

from jobglass.insight.runbooks import RUNBOOKS
from jobglass.settings import Settings
from jobglass.settings.loader import public_url
from jobglass_dashboards.alerts.rules import VALUE, Rule, rule_groups

Json = dict[str, Any]

LOCAL_GRAFANA = "http://127.0.0.1:3000"


def _duration(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 60}m" if whole and whole % 60 == 0 else f"{whole}s"


def _annotations(rule: Rule, settings: Settings, value: str, grafana: str) -> dict[str, str]:
    """`grafana` ends with a slash."""
    runbooks = settings.alerts.runbook_url or f"{public_url(settings)}/runbooks"
    return {
        "summary": rule.summary.replace(VALUE, f'{{{{ printf "%.0f" {value} }}}}'),
        "description": RUNBOOKS[rule.name].meaning,
        "dashboard_url": rule.link.replace("/d/", f"{grafana}d/"),
        "runbook_url": f"{runbooks}#{rule.name.lower()}",
    }


def prometheus_rules(settings: Settings) -> Json:
    grafana = (settings.grafana_url or LOCAL_GRAFANA).rstrip("/") + "/"

    def alert(rule: Rule) -> Json:
        return {
            "alert": rule.name,
            "expr": rule.expression,
            "for": _duration(rule.hold),
            "labels": {"severity": rule.severity},
            "annotations": _annotations(rule, settings, "$value", grafana),
        }

    groups = rule_groups(settings).items()
    return {"groups": [{"name": name, "rules": list(map(alert, rules))} for name, rules in groups]}


def _step(name: str, source: str, seconds: int, **model: object) -> Json:
    return {
        "refId": name,
        "datasourceUid": source,
        "relativeTimeRange": {"from": seconds, "to": 0},
        "model": {"refId": name, **model},
    }


def grafana_rules(settings: Settings, datasource_uid: str) -> Json:
    known = settings.grafana_url
    grafana = known.rstrip("/") + "/" if known else "{{ externalURL }}"

    def alert(rule: Rule) -> Json:
        above_zero = [{"evaluator": {"type": "gt", "params": [0]}}]
        return {
            "uid": re.sub(r"(?<!^)(?=[A-Z])", "-", rule.name).lower(),
            "title": rule.name,
            "condition": "C",
            "for": _duration(rule.hold),
            "noDataState": "OK",  # no series means that nothing is wrong
            "execErrState": "Error",
            "labels": {"severity": rule.severity},
            "annotations": _annotations(rule, settings, "$values.B.Value", grafana),
            "data": [
                _step("A", datasource_uid, 600, expr=rule.expression, instant=True, range=False),
                _step("B", "__expr__", 0, type="reduce", expression="A", reducer="last"),
                _step("C", "__expr__", 0, type="threshold", expression="B", conditions=above_zero),
            ],
        }

    return {
        "apiVersion": 1,
        "groups": [
            {
                "orgId": 1,
                "name": name,
                "folder": "jobglass",
                "interval": "1m",
                "rules": list(map(alert, rules)),
            }
            for name, rules in rule_groups(settings).items()
        ],
    }
