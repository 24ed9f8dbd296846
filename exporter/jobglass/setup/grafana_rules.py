"""Alert rules in Grafana, which stay editable there and are left alone once edited."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial

from jobglass.settings import Duration, Settings
from jobglass.setup.change import Change
from jobglass.setup.grafana_api import Grafana
from jobglass_dashboards.alerts import grafana_rules
from jobglass_dashboards.kit.formats import Json

PATH = "/api/v1/provisioning/alert-rules"
# Holds the rule's checksum as installed. Grafana leaves such names out of notifications.
MARK = "__jobglass__"
EDITABLE = {"X-Disable-Provenance": "true"}
# What Grafana adds to each query as it saves a rule.
_FILLED_IN = {"intervalMs": 1000, "maxDataPoints": 43200}


def shipped_rules(settings: Settings, prometheus_uid: str) -> list[Json]:
    groups = grafana_rules(settings, prometheus_uid)["groups"]
    return [rule | {"ruleGroup": group["name"]} for group in groups for rule in group["rules"]]


def plan_rules(
    grafana: Grafana, settings: Settings, prometheus_uid: str, folder_uid: str
) -> Iterator[Change]:
    there = {rule["uid"]: rule for rule in grafana.get(PATH, list[Json] | None) or []}
    org = grafana.get("/api/org")["id"]
    for rule in shipped_rules(settings, prometheus_uid):
        what, old, wanted = f"alert rule {rule['title']}", there.get(rule["uid"]), checksum(rule)
        rule |= {"orgID": org, "folderUID": folder_uid}
        rule["annotations"][MARK] = wanted
        if old is None:
            yield Change("create", what, partial(grafana.send, "POST", PATH, rule, EDITABLE))
        elif old.get("provenance") or MARK not in (old.get("annotations") or {}):
            yield Change("keep", what, why="not made by this command")
        elif checksum(old) != old["annotations"][MARK]:
            yield Change("keep", what, why="edited in Grafana; delete it there to get ours back")
        elif checksum(old) == wanted:
            yield Change("unchanged", what)
        else:
            rule |= {key: old[key] for key in ("folderUID", "ruleGroup")}  # it may have been moved
            put = partial(grafana.send, "PUT", f"{PATH}/{rule['uid']}", rule, EDITABLE)
            yield Change("update", what, put)


def checksum(rule: Json) -> str:
    """Of all that a person can edit, and the same before and after Grafana has stored it."""
    plain = ("title", "condition", "noDataState", "execErrState", "labels", "isPaused")
    extra = ("notification_settings", "record", "missingSeriesEvalsToResolve")
    parts = {key: rule.get(key) or None for key in plain + extra}
    parts |= {key: Duration.parse(rule.get(key) or "0") for key in ("for", "keep_firing_for")}
    parts["annotations"] = {k: v for k, v in (rule.get("annotations") or {}).items() if k != MARK}
    parts["data"] = [
        [
            step["refId"],
            step["datasourceUid"],
            [(step.get("relativeTimeRange") or {}).get(end, 0) for end in ("from", "to")],
            _FILLED_IN | {k: v for k, v in step["model"].items() if k != "datasource"},
        ]
        for step in rule["data"]
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
