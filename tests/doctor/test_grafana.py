"""Grafana's links: the stand-in sends each query on to the demo and to a real Prometheus."""

import json
import socket

import pytest

from jobglass_dashboards import replay
from tests.support import TOKEN, Prometheus, free_port, wait_for
from tests.support.commands import Diagnosis, jobglass
from tests.support.grafana import Grafana

ENV = {"JOBGLASS_GRAFANA_TOKEN": TOKEN, "GRAFANA_SERVICE_ACCOUNT_TOKEN": Grafana.token}
API, TASK = "jobglass-api", "jobglass-task"


@pytest.fixture(scope="module")
def prometheus(demo, tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus"), [demo.address], interval="3s") as server:
        wait_for(lambda: server.query("jobglass_cluster_info"))
        yield server


@pytest.fixture(scope="module")
def installed(demo, prometheus):
    with Grafana(prometheus.url) as grafana:
        options = ["--url", grafana.url, "--server-url", demo.url, "--alerts"]
        assert jobglass("grafana", "install", *options, env=ENV).exit_code == 0
    return json.dumps(grafana.state())


@pytest.fixture
def grafana(installed):
    with Grafana() as grafana:
        grafana.folders, grafana.sources, grafana.dashboards, grafana.rules = json.loads(installed)
        yield grafana


@pytest.fixture
def small(grafana):
    """With one panel and one rule, to save time."""
    for each in grafana.dashboards.values():
        if each["dashboard"]["uid"] != "jobglass-job":
            each["dashboard"]["templating"]["list"] = []
        board = each["dashboard"]
        graphs = [p for p in replay.panels(board) if "site-prom" in str(p["targets"])]
        board["panels"] = graphs[:1] if board["templating"]["list"] else []
    grafana.rules = dict([next(iter(grafana.rules.items()))])
    return grafana


def doctor(demo, grafana, *options):
    where = ["--listen", demo.address, "--grafana-url", grafana.url, "--timeout", "60"]
    return Diagnosis(jobglass("doctor", *where, *options, env=ENV))


def test_every_query_runs_and_nothing_is_written(demo, grafana, prometheus):
    found = doctor(demo, grafana, "--prometheus-url", prometheus.url)
    assert not found.broken
    links = "server scheduler view accounting database files links prometheus grafana embedding"
    assert found.ok.keys() >= {*links.split(), "infinity", "data source", "identity", "rules"}
    boards = [each["dashboard"] for each in grafana.dashboards.values()]
    count = sum(len(panel["targets"]) for board in boards for panel in replay.panels(board))
    assert found.ok["panels"] == f"{count} queries of {len(boards)} dashboards ran"
    assert len(grafana.queries) > count + 3 * len(grafana.rules)
    assert grafana.writes == []


def secret(name, value):
    return lambda grafana: grafana.sources[API]["secureJsonData"].update({name: value})


def option(name, value):
    return lambda grafana: grafana.sources[API]["jsonData"].update({name: value})


def graph(grafana):
    return grafana.dashboards["jobglass-job"]["dashboard"]["panels"][0]["targets"][0]


def rule(grafana):
    return next(iter(grafana.rules.values()))["data"][0]["model"]


def closed(uid):
    return lambda grafana: grafana.sources[uid].update(url=f"http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize(
    ("change", "link", "words"),
    [
        (lambda g: setattr(g, "version", "10.4.2"), "grafana", "10.4.2 is too old"),
        (lambda g: setattr(g, "token", "revoked"), "grafana", "refused the token"),
        (lambda g: setattr(g, "infinity", None), "infinity", "plugins install"),
        (lambda g: g.dashboards.pop(TASK), "dashboards", TASK),
        (lambda g: g.sources.pop(API), "data source", "not found"),
        (secret("bearerToken", "stale"), "data source", "401"),
        (closed("site-prom"), "data source", "--prometheus NAME"),
        (secret("secureQueryValue1", ""), "identity", "arrives as ''"),
        (option("secureQueryName1", ""), "identity", "can name any viewer"),
        (option("httpHeaderName1", "Authorization"), "identity", "proxy route"),
        (lambda g: graph(g).update(expr="sum("), "panels", "jobglass-job, panel"),
        (lambda g: rule(g).update(expr="sum("), "rules", "parse error"),
    ],
)
def test_a_break_is_named_and_nothing_else_is(demo, small, change, link, words):
    change(small)
    found = doctor(demo, small)
    assert list(found.broken) == [link], found
    assert words in found.broken[link]


def test_embedding_is_a_break_only_where_it_is_needed(demo, small):
    assert "allow_embedding = true" in doctor(demo, small, "--embedded").broken["embedding"]
    small.allow_embedding = True
    assert not doctor(demo, small, "--embedded").broken


def test_a_prometheus_that_scrapes_something_else_is_named(demo, small, tmp_path):
    with Prometheus(tmp_path) as other:
        small.sources["site-prom"]["url"] = other.url
        found = doctor(demo, small, "--prometheus-url", other.url)
    assert "has no series of sim-cpu" in found.broken["data source"]
    assert "does not scrape the server" in found.broken["prometheus"]


def test_whatever_hangs_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        urls = ["--grafana-url", f"http://{address}", "--prometheus-url", f"http://{address}"]
        found = Diagnosis(jobglass("doctor", "--listen", address, *urls, "--timeout=0.2", env=ENV))
    assert "timed out" in found.broken["server"]
    assert all("in time" in found.broken[link] for link in ("prometheus", "grafana"))
