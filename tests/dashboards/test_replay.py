"""Every query of every dashboard, sent to the running demo and to a real Prometheus."""

import re
import time
from datetime import datetime
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest

from jobglass_dashboards import boards, replay
from jobglass_dashboards.kit import Sources
from jobglass_dashboards.kit.queries import INFINITY
from tests.support import Prometheus, wait_for

DASHBOARDS = {each["uid"]: each for each in boards.dashboards(Sources())}
JOB, TASK, QUEUE = (DASHBOARDS[f"jobglass-{name}"] for name in ("job", "task", "queue"))
IS_A = {
    "string": lambda value: isinstance(value, str),
    "number": lambda value: type(value) in (int, float),
    "boolean": lambda value: isinstance(value, bool),
    "timestamp": lambda value: datetime.fromisoformat(value).tzinfo is not None,
}
# Filters that find each kind, and the field that must be set.
KINDS_OF_JOB = {
    "running": ({"state": "running", "sort": "-gpus"}, "gpu_efficiency"),
    "pending": ({"state": "pending", "reason": "priority"}, "job_id"),
    "pending range": ({"state": "pending", "q": "["}, "array_id"),
    "failed": ({"state": "failed"}, "job_id"),
    "requeued": ({"state": "requeued"}, "job_id"),
    "array task": ({"state": "completed", "q": "_"}, "array_id"),
}


class Browser:
    """Opens a dashboard as Grafana would, and checks each reply against its declared columns."""

    def __init__(self, demo, prometheus):
        self.demo, self.prometheus = demo, prometheus

    def open(self, dashboard, viewer="admin", **chosen):
        """Rows or series, by panel id."""
        span = replay.default_span(dashboard, time.time())

        def options(target):
            rows = self.rows(target, viewer)
            assert rows, f"a variable's query must give a row: {target['url']}"
            return [row["__value"] for row in rows]

        values = replay.resolve(dashboard, span, options, chosen, viewer)
        found = {}
        for query in replay.queries(dashboard, span, values):
            from_api = query.target["datasource"]["type"] == INFINITY
            result = self.rows(query.target, viewer) if from_api else self._series(query)
            found.setdefault(query.panel["id"], []).extend(result)
        return found

    def rows(self, target, viewer):
        params = {each["key"]: each["value"] for each in target["url_options"]["params"]}
        reply = self.demo.get(f"{target['url']}?{urlencode(params)}", viewer)
        assert reply.status_code == 200, f"{reply.url}: {reply.text}"
        rows = reply.json()[target["root_selector"]] if target["root_selector"] else [reply.json()]
        for column in target["columns"]:
            for value in (row.get(column["selector"]) for row in rows):
                assert value is None or IS_A[column["type"]](value), (reply.url, column, value)
        if target["format"] in ("timeseries", "logs"):
            clock = next(c["selector"] for c in target["columns"] if c["type"] == "timestamp")
            times = [datetime.fromisoformat(row[clock]) for row in rows]
            assert times == sorted(times), f"{reply.url}: rows must ascend in time"
        return [{c["text"]: row.get(c["selector"]) for c in target["columns"]} for row in rows]

    def _series(self, query):
        span, form = query.span, {"query": query.target["expr"]}
        if query.target["range"]:  # with a point on the range's very end
            start = span.end - replay.POINTS * span.step
            form |= {"start": start, "end": span.end, "step": span.step}
        path = "query_range" if query.target["range"] else "query"
        reply = self.prometheus.http.post(f"{self.prometheus.url}/api/v1/{path}", form, timeout=60)
        assert reply.ok, f"{query.where}: {reply.text}"
        series = reply.json()["data"]["result"]
        for label in re.findall(r"\{\{\s*(\w+)\s*\}\}", query.target["legendFormat"]):
            assert not series or any(label in each["metric"] for each in series), query.where
        return series


@pytest.fixture(scope="module")
def browser(demo, tmp_path_factory):
    wait_for(lambda: demo.rows("/jobs", state="requeued", limit=1))
    folder = tmp_path_factory.mktemp("prometheus")
    with Prometheus(folder, [demo.address], interval="3s") as prometheus:
        # Rates need two samples, the later one a whole second old.
        twice = "count_over_time(jobglass_job_node_cpu_seconds_total[1m] offset 1s) > 1"
        wait_for(lambda: prometheus.query(f"count({twice})"))
        yield Browser(demo, prometheus)


@pytest.fixture(scope="module")
def examples(browser):
    """A job of each kind, as the variables that open it."""
    found = {
        kind: next(row for row in browser.demo.rows("/jobs", limit=50, **filters) if row[field])
        for kind, (filters, field) in KINDS_OF_JOB.items()
    }
    keys = ("cluster", "job_id", "attempt")
    opened = {kind: {key: row[key] for key in keys} for kind, row in found.items()}
    task = found["array task"]
    return opened | {"array": {"cluster": task["cluster"], "job_id": task["array_id"]}}


def shown(dashboard, panel_id, rows):
    """The text of a panel's visible cells."""
    (panel,) = (each for each in replay.panels(dashboard) if each["id"] == panel_id)
    hidden = {
        override["matcher"]["options"]
        for override in panel["fieldConfig"]["overrides"]
        if any(each["id"] == "custom.hidden" for each in override["properties"])
    }
    return " ".join(str(v) for row in rows for k, v in row.items() if v and k not in hidden)


def follow(dashboard, panel_id, field, row):
    """The dashboard and variables that a click on this cell opens."""
    (panel,) = (each for each in replay.panels(dashboard) if each["id"] == panel_id)
    (override,) = (o for o in panel["fieldConfig"]["overrides"] if o["matcher"]["options"] == field)
    (link,) = next(each["value"] for each in override["properties"] if each["id"] == "links")
    cells = r"\$\{__data\.fields\.(\w+):percentencode\}"
    url = urlsplit(re.sub(cells, lambda found: quote(row[found[1]] or "", safe=""), link["url"]))
    chosen = {key.removeprefix("var-"): value for key, value in parse_qsl(url.query)}
    return DASHBOARDS[url.path.removeprefix("/d/")], chosen


@pytest.mark.parametrize("viewer", ["admin", ""])
@pytest.mark.parametrize("uid", DASHBOARDS)
def test_a_dashboard_opens_on_its_defaults(browser, uid, viewer):
    found = browser.open(DASHBOARDS[uid], viewer)
    assert re.fullmatch(r"\d+ s old", found[1][0]["text"])


@pytest.mark.parametrize("uid", sorted(DASHBOARDS.keys() - {JOB["uid"], TASK["uid"]}))
def test_every_choice_of_every_variable_is_accepted(browser, uid):
    dashboard = DASHBOARDS[uid]
    span = replay.default_span(dashboard, time.time())
    lists = [each for each in dashboard["templating"]["list"] if each["type"] == "custom"]
    values = replay.resolve(dashboard, span, lambda _: [], login="admin")
    for variable in lists:
        name = variable["name"]
        users = [
            target
            for panel in replay.panels(dashboard)
            for target in panel["targets"]
            if f"${{{name}" in str(target.get("url_options"))
        ]
        for target in users[:1]:
            for option in variable["options"]:
                filled = replay.fill(target, values | {"limit": "1", name: option["value"]})
                browser.rows(filled, "admin")


@pytest.mark.parametrize("kind", [*KINDS_OF_JOB, "array"])
def test_any_kind_of_job_has_a_header_a_verdict_and_a_task_page(browser, examples, kind):
    found = browser.open(JOB, **examples[kind])
    assert found[2][0]["job_id"] == examples[kind]["job_id"]
    mark, text = found[3][0]["marked_text"].split(" ", 1)
    assert mark in "✓›!✕"
    assert len(text) > 20
    assert shown(TASK, 3, browser.open(TASK, **examples[kind])[3])


def test_a_running_job_fills_every_graph(browser, examples):
    found = browser.open(JOB, **examples["running"])
    graphs = [panel for panel in replay.panels(JOB) if panel["type"] == "timeseries"]
    assert [panel["title"] for panel in graphs if not found[panel["id"]]] == []


@pytest.mark.parametrize("job_id", ["", "99999999999"])
def test_with_no_job_the_page_says_why_and_draws_no_other_jobs_graph(browser, job_id):
    found = browser.open(JOB, job_id=job_id)
    sentence = "There is no job" if job_id else "Enter a job id"
    assert sentence in found[3][0]["marked_text"]
    for panel in replay.panels(JOB):
        if panel["type"] == "timeseries":
            assert found[panel["id"]] == []
        elif panel["title"] and panel["type"] != "stat" and panel["id"] != 42:
            assert sentence in shown(JOB, panel["id"], found[panel["id"]]), panel["title"]


def test_clicks_lead_from_the_queue_to_the_job_its_tasks_and_a_task(browser):
    row = browser.open(QUEUE, state="failed", sort="-elapsed_seconds", limit="10")[4][0]
    dashboard, chosen = follow(QUEUE, 4, "job_id", row)
    assert int(chosen["from"]) < int(chosen["to"]) < (time.time() + 120) * 1000
    job = browser.open(dashboard, **chosen)
    assert (job[2][0]["job_id"], job[2][0]["state"]) == (row["job_id"], "failed")

    dashboard, chosen = follow(QUEUE, 4, "family_tasks", row)
    task = browser.open(dashboard, **chosen)[5][0]
    dashboard, chosen = follow(QUEUE, 5, "task_id", task)
    assert task["task_id"] in shown(TASK, 3, browser.open(dashboard, **chosen)[3])


def test_an_array_does_not_pass_off_one_tasks_log_as_its_own(browser, examples):
    (line,) = browser.open(JOB, **examples["array"])[60]
    assert line["body"].startswith("Each task has logs of its own")
