"""Grafana, its plugin, and the two data sources that the installed dashboards name."""

import time

from jobglass.doctor import queries
from jobglass.doctor.findings import (
    Finding,
    Findings,
    Level,
    Row,
    Subject,
    broken,
    ok,
    skipped,
    some,
    warning,
)
from jobglass.errors import JobglassError, SourceError
from jobglass.metrics.catalogue import CLUSTER_INFO
from jobglass.setup.grafana_api import (
    Grafana,
    NoAnswer,
    Refused,
    column,
    require_grafana,
    require_infinity,
)
from jobglass.setup.grafana_install import source_uids
from jobglass_dashboards import boards
from jobglass_dashboards.kit.formats import Json
from jobglass_dashboards.kit.queries import INFINITY, PROMETHEUS, Prom, api

INSTALL = "Run `jobglass grafana install` again."
EMBEDDING = "Set `allow_embedding = true` under [security] in grafana.ini, and restart Grafana."
DECOY = "someone-else"


def check(subject: Subject, clusters: list[Row]) -> Findings:
    if (grafana := subject.grafana) is None:
        yield skipped("grafana", "give --grafana-url and --token-file to check it")
        return
    link = "grafana"
    try:
        version, frames = grafana.health()
        require_grafana(version)
        login = grafana.get("/api/user").get("login", "")
        yield ok(link, f"{version or 'version hidden'} at {grafana.url}")
        yield _embedding(frames, subject.embedded)
        link = "infinity"
        require_infinity(version := grafana.infinity_version())
        yield ok(link, f"version {version}")
    except JobglassError as error:
        text, _, remedy = str(error).partition(". ")
        yield broken(link, text, remedy or "Check its address, and that it is running.")
        return

    installed, missing = [], []
    for uid in (board.uid for board in boards.build_all()):
        if there := grafana.find(f"/api/dashboards/uid/{uid}"):
            installed.append(there["dashboard"])
        else:
            missing.append(uid)
    if missing:
        yield broken("dashboards", f"missing: {some(missing)}", "Run `jobglass grafana install`.")
    if not installed:
        return
    found = [
        f for uid in sorted(source_uids(installed, INFINITY)) for f in _api(grafana, uid, login)
    ]
    metrics = sorted(source_uids(installed, PROMETHEUS))
    found += [_metrics(grafana, uid, clusters) for uid in metrics]
    yield from found
    if any(each.level is Level.BROKEN and each.link != "identity" for each in found):
        yield skipped("panels", "not run until the data sources work")
        return
    yield from queries.panels(grafana, installed, login, _example(subject, clusters))
    if metrics:
        yield from queries.rules(grafana, subject.settings, metrics[0])


def _embedding(allowed: bool, needed: bool) -> Finding:
    if allowed:
        return ok("embedding", "dashboards can be shown in frames")
    if needed:
        return broken("embedding", "Grafana, or a proxy before it, forbids frames", EMBEDDING)
    return ok("embedding", "off. To frame a NOC screen in another page, set allow_embedding")


def _api(grafana: Grafana, uid: str, login: str) -> Findings:
    """Sends another's login, as any viewer could, and sees which one arrives."""
    target = api("/viewer", viewer=DECOY).target("A", [], "table")
    target["datasource"]["uid"] = uid
    target["columns"] = [{"selector": "login", "text": "login", "type": "string"}]
    now = int(time.time())
    try:
        arrived = column(grafana.query([target], now - 60, now), "login")
    except SourceError as error:
        remedy = (
            "Grafana must reach `public_url` and trust its certificate, or be given another "
            "address with --server-url; and it needs the server's present token. " + INSTALL
        )
        yield broken("data source", f"{uid}: {error}", remedy)
        return
    yield ok("data source", f"{uid} reaches a jobglass server")
    if arrived == [DECOY]:
        yield broken("identity", "a query can name any viewer, and so read anyone's files", INSTALL)
    elif arrived != [login] or not login:
        remedy = f"{INSTALL} In a provisioning file the value is $${{__user.login}}, with two $."
        text = f"the login {login!r} arrives as {(arrived or [''])[0]!r}"
        yield broken("identity", text, remedy)
    else:
        yield _recipe(grafana, uid) or ok(
            "identity", f"{login} arrives intact, and cannot be forged"
        )


def _recipe(grafana: Grafana, uid: str) -> Finding | None:
    """Faults that an honest query does not show."""
    try:
        source = grafana.get(f"/api/datasources/uid/{uid}")
    except Refused:
        remedy = "Give the service account the Admin role."
        return warning("identity", "the login arrives, but the data source cannot be read", remedy)
    options = source.get("jsonData") or {}
    headers = [str(v).lower() for k, v in options.items() if k.startswith("httpHeaderName")]
    if "authorization" in headers or source.get("basicAuth"):
        text = "Grafana's proxy route would attach the data source's login to a forged viewer"
        remedy = "Remove its Authorization header and basic authentication. Use the bearer token."
        return broken("identity", text, remedy)
    if not options.get("allowedHosts"):
        return warning("identity", "the data source has no allowed hosts", INSTALL)
    return None


def _metrics(grafana: Grafana, uid: str, clusters: list[Row]) -> Finding:
    target = Prom(CLUSTER_INFO.name).target("A", [], "table")
    target["datasource"]["uid"] = uid
    remedy = "Name the one that scrapes jobglass: `jobglass grafana install --prometheus NAME`."
    now = int(time.time())
    try:
        frames = grafana.query([target], now - 60, now)
    except NoAnswer as error:
        return broken("data source", f"{uid}: {error}", "Check that its Prometheus answers.")
    except SourceError as error:
        return broken("data source", f"{uid}: {error}", f"Check that it is up. {remedy}")
    fields: list[Json] = [f for frame in frames for f in frame["schema"].get("fields") or []]
    held = {(field.get("labels") or {}).get("cluster") for field in fields}
    held.update(column(frames, "cluster"))
    if lacking := [row["cluster"] for row in clusters if row["cluster"] not in held]:
        return broken("data source", f"{uid} has no series of {some(lacking)}", remedy)
    return ok("data source", f"{uid} answers" + " with the server's series" * bool(clusters))


def _example(subject: Subject, clusters: list[Row]) -> dict[str, str]:
    """A job for the dashboards that show one."""
    jobs = subject.rows("/jobs", state="running", limit="1") if clusters else []
    return {key: job[key] for job in jobs for key in ("cluster", "job_id", "attempt")}
