"""The scheduler, its accounting and the database, as the running server finds them."""

import time

from jobglass.collect.health import NOT_POLLED
from jobglass.collect.live_usage import AGENTS, POLLED
from jobglass.doctor.findings import Finding, Findings, Row, Subject, broken, ok, skipped, warning

COMMANDS = (
    "Run the same command as the server's account. If the scheduler is up, set the cluster's "
    "`bin_dir` and `env` (or `url` and login), and restart the server."
)
LOGIN = (
    "If the scheduler is up, correct the cluster's `url`, `ca_file` or login, and restart the "
    "server. docs/schedulers/rest.md explains each error."
)
ACCOUNTING = (
    "Start the scheduler's accounting (slurmdbd), or let the server's account read "
    "`accounting_file`. A site that keeps none sets `accounting: false`."
)
DATABASE = (
    "Check `database_url` and that its server is up. For SQLite, the server's account must be "
    "able to write in `data_dir`, and the disk needs room."
)
# Sources that are reported under a link of their own.
_OTHERS = {
    AGENTS: (
        "prometheus",
        "Check `prometheus_url`, and that the server's account can log in there.",
    ),
    POLLED: ("usage", "Mend any break above. sstat also needs the helper (`jobglass helper`)."),
    "lmstat": ("licences", "Run the cluster's `lmstat` command as the server's account."),
}
_DETAIL = ("queues", "priorities", "shares", "licences")  # a table or two is empty without one


def check(subject: Subject) -> Findings:
    health = _settled_health(subject)
    # Asked again, since the first polls may have ended only now.
    for cluster in subject.rows("/checkup/clusters"):
        name = cluster["cluster"]
        sources = {row["source"]: row for row in health if row["cluster"] == name}
        accounting, history = sources.pop("accounting", None), sources.pop("history")
        others = {source: sources.pop(source) for source in _OTHERS if source in sources}
        over_http = any(each.url for each in subject.settings.clusters if each.name == name)
        yield from _scheduler(cluster, sources, LOGIN if over_http else COMMANDS)
        if cluster["narrowed_view"]:
            why, _, remedy = cluster["narrowed_view"].partition(". ")
            yield broken("view", f"{name}: {why}", remedy)
        elif sources["info"]["up"]:
            yield ok("view", f"{name}: the scheduler hides no user's jobs from the server")
        yield _accounting(cluster, accounting, history["up"], LOGIN if over_http else ACCOUNTING)
        if history["up"]:
            yield ok("database", f"{name}: history is being stored")
        else:
            yield broken("database", f"{name}: {history['error']}", DATABASE)
        for source, row in others.items():
            if not row["up"]:
                link, remedy = _OTHERS[source]
                yield broken(link, f"{name}, from the server: {row['error']}", remedy)
        if rejected := sum(row["rejected"] for row in health if row["cluster"] == name):
            text = f"{name}: {rejected:,} records could not be read since the server started"
            yield warning("records", text, "The server's log has examples. Please report them.")


def _settled_health(subject: Subject) -> list[Row]:
    """A server that has just started gets a moment for its first polls."""
    deadline = time.monotonic() + subject.timeout
    while True:
        rows = subject.rows("/health")
        waiting = {row["source"] for row in rows if row["error"] == NOT_POLLED}
        if "history" not in waiting and not all(r["up"] for r in rows if r["source"] == "history"):
            waiting.discard("accounting")  # it is not read while the database is down
        if not waiting or time.monotonic() > deadline:
            return rows
        time.sleep(0.25)


def _scheduler(cluster: Row, sources: dict[str, Row], remedy: str) -> Findings:
    name, queue = cluster["cluster"], sources["queue"]
    # A command that hangs counts as up until its own time limit, so go by the listing's age.
    overdue = 3 * (cluster["interval_seconds"] + (queue["duration_seconds"] or 0)) + 5
    if not queue["up"]:
        why = "no answer yet" if queue["error"] == NOT_POLLED else queue["error"]
        yield broken("scheduler", f"{name}: {why}", remedy)
        return
    if queue["age_seconds"] > overdue:
        yield broken("scheduler", f"{name}: no answer for {queue['age_seconds']:.0f} s", remedy)
        return
    down = [row for row in sources.values() if not row["up"]]
    for row in down:
        level = warning if row["source"] in _DETAIL else broken
        yield level("scheduler", f"{name}, {row['source']}: {row['error']}", remedy)
    if not down:
        title = " ".join(filter(None, (cluster["scheduler"], cluster["version"])))
        yield ok("scheduler", f"{name}: {title} answers")


def _accounting(cluster: Row, source: Row | None, stored: bool, remedy: str) -> Finding:
    name, state = cluster["cluster"], cluster["accounting"]
    if state in ("off", "not offered"):
        return skipped("accounting", f"{name}: {state}")
    if state == "not kept" or source is None:
        return warning(
            "accounting",
            f"{name}: the scheduler keeps none, so ended jobs have no usage",
            "Turn it on in the scheduler (slurmdbd), or set `accounting: false`.",
        )
    if source["up"]:
        return ok("accounting", f"{name}: it answers")
    if source["error"] != NOT_POLLED:
        return broken("accounting", f"{name}: {source['error']}", remedy)
    if not stored:
        return skipped("accounting", f"{name}: not read until the database works")
    return broken("accounting", f"{name}: no answer yet", remedy)
