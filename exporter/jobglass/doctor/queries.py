"""Runs every panel's and every alert rule's queries through Grafana."""

import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from jobglass.doctor.findings import Findings, broken, ok, some, warning
from jobglass.errors import SourceError
from jobglass.settings import Settings
from jobglass.setup import grafana_rules
from jobglass.setup.grafana_api import Grafana, NoAnswer, Refused, column
from jobglass_dashboards import replay
from jobglass_dashboards.kit.formats import Json

AT_ONCE = 4
RULE_SECONDS = 600

Request = tuple[str, list[Json], replay.Span]  # whose queries they are, the queries, their range


def panels(
    grafana: Grafana, dashboards: list[Json], login: str, job: Mapping[str, str]
) -> Findings:
    """The dashboards are those that Grafana holds, so a site's edits are run too."""
    remedy = "Run `jobglass grafana install` again. If that is no help, see the server's log."
    requests: list[Request] = []
    sound = True
    for dashboard in dashboards:
        try:
            requests += _open(grafana, dashboard, login, job)
        except SourceError as error:
            sound = False
            yield broken("panels", f"{dashboard['uid']}: a variable's query: {error}", remedy)
            if isinstance(error, NoAnswer):
                return
        except (LookupError, TypeError, ValueError, AttributeError):
            sound = False
            text = f"{dashboard['uid']} was edited in a way that doctor cannot follow"
            yield warning("panels", text, "Open it, and look for errors.")
    for error_text, places in _run(grafana, requests).items():
        sound = False
        yield broken("panels", f"{some(places, 3)}: {error_text}", remedy)
    if sound:
        yield ok("panels", f"{len(requests)} queries of {len(dashboards)} dashboards ran")


def _open(grafana: Grafana, dashboard: Json, login: str, job: Mapping[str, str]) -> list[Request]:
    span = replay.default_span(dashboard, time.time())

    def options(target: Json) -> list[str]:
        return column(grafana.query([target], span.start, span.end), "__value")

    shows_a_job = dashboard["uid"] in ("jobglass-job", "jobglass-task")
    values = replay.resolve(dashboard, span, options, job if shows_a_job else None, login)
    density = {"intervalMs": span.step * 1000, "maxDataPoints": replay.POINTS}
    return [
        (f"{dashboard['uid']}, {query.where}", [query.target | density], span)
        for query in replay.queries(dashboard, span, values)
    ]


def rules(grafana: Grafana, settings: Settings, prometheus_uid: str) -> Findings:
    """Those in Grafana or, where Prometheus runs them, the same rules as shipped."""
    shipped = grafana_rules.shipped_rules(settings, prometheus_uid)
    uids = {rule["uid"] for rule in shipped}
    try:
        held = grafana.get(grafana_rules.PATH, list[Json] | None) or []
    except Refused:  # alerting is off, or closed to this account
        held = []
    installed = [rule for rule in held if rule["uid"] in uids]
    now = int(time.time())
    span = replay.Span(now - RULE_SECONDS, now)
    requests = [
        (rule["title"], list(map(_step, rule["data"])), span) for rule in installed or shipped
    ]
    failures = _run(grafana, requests)
    for error, titles in failures.items():
        remedy = "Edit it in Grafana, or delete it and run `jobglass grafana install --alerts`."
        yield broken("rules", f"{some(titles, 3)}: {error}", remedy)
    if not failures:
        where = "" if installed else "; none was found in Grafana, so Prometheus must run them"
        yield ok("rules", f"the queries of {len(requests)} rules ran{where}")


def _step(step: Json) -> Json:
    source = {"uid": step["datasourceUid"]}
    if source["uid"] == "__expr__":
        source["type"] = "__expr__"
    return {**step["model"], "refId": step["refId"], "datasource": source}


def _run(grafana: Grafana, requests: list[Request]) -> dict[str, list[str]]:
    """Each error, and where it arose. Once Grafana stops answering, nothing more is sent."""
    failures: defaultdict[str, list[str]] = defaultdict(list)
    silent = False

    def send(request: Request) -> str | None:
        nonlocal silent
        _, queries, span = request
        try:
            if not silent:
                grafana.query(queries, span.start, span.end)
        except SourceError as error:
            silent = silent or isinstance(error, NoAnswer)
            return str(error)
        return None

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for (where, _, _), error in zip(requests, pool.map(send, requests), strict=True):
            if error:
                failures[error].append(where)
    return failures
