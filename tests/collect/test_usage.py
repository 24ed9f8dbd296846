"""The read-back, against a real Prometheus that holds an hour of written history."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from jobglass.collect.usage import AgentUsage
from jobglass.errors import SourceError
from jobglass.model import UsageSource
from jobglass.model.efficiency import cpu_ratio, gpu_ratio
from jobglass.node import catalogue as c
from jobglass.settings import PrometheusSettings, Settings
from tests.node.fakes import prometheus_holding
from tests.support import NOW, free_port, make_job

START = NOW - 3000
HALF_WAY = START + 1500


def history():
    """Yields a metric, its labels and its value as a function of the run's age."""

    def run(run_id, node, cpu=lambda t: t, memory=lambda t: 100, peak=lambda t: 150, **more):
        labels = {"cluster": "lab", "node": node, "run_id": run_id} | more.pop("labels", {})
        yield c.CPU, labels, cpu
        yield c.MEMORY, labels, memory
        yield c.MEMORY_PEAK, labels, peak
        yield c.START_TIME, labels, more.pop("start", lambda t: START)
        for name, value in more.items():
            yield getattr(c, name), labels, value

    yield from run("1", "n1", memory=lambda t: 140 if t < 2000 else 120 if t < 2900 else 100)
    yield from run("1", "n1", labels={"replica": "b"})
    yield from run("1", "n1", cpu=lambda t: 9 * t, labels={"cluster": "other"})
    yield from run("1", "n2", cpu=lambda t: 2 * min(t, 1500), peak=lambda t: 300)
    # Its agent restarts half way, and forgets the peak and the GPU's time.
    yield from run(
        "2",
        "n1",
        peak=lambda t: 900 if t <= 1500 else 110,
        start=lambda t: START if t <= 1500 else HALF_WAY,
        GPU_BUSY=lambda t: 2 * t if t <= 1500 else (t - 1530) / 2,
        GPU_WATCHED=lambda t: t if t <= 1500 else t - 1530,
        GPU_MEMORY_PEAK=lambda t: 70 if t <= 1500 else 30,
    )
    # A second step gets a cgroup of its own.
    yield from run(
        "3",
        "n1",
        cpu=lambda t: t if t <= 1500 else t - 1500,
        start=lambda t: START if t <= 1500 else HALF_WAY,
    )
    # Requeued two minutes ago: busy and large before, idle and small since.
    yield from run(
        "4",
        "n1",
        cpu=lambda t: t if t < 2880 else 6,
        memory=lambda t: 999 if t < 2880 else 10,
        peak=lambda t: 999 if t < 2880 else 20,
        start=lambda t: START if t < 2880 else NOW - 120,
    )
    yield from run("4", "n2", cpu=lambda t: 4 * t)  # the first attempt's cgroup is stuck here
    yield from run("5", "n1", memory=lambda t: None, peak=lambda t: None)
    yield from run("6", "n1", cpu=lambda t: t if t >= 2880 else None)  # its agent is new
    yield from run("7", "n1", OOM_KILLS=lambda t: int(1000 < t <= 1500))
    # Suspended from 1,500 s to 2,100 s, and busy otherwise.
    yield from run("8", "n1", cpu=lambda t: min(t, 1500) + max(0, t - 2100))


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    lines = []
    for metric, labels, value in history():
        text = ",".join(f'{name}="{label}"' for name, label in labels.items())
        ages = [age for age in range(0, 3001, 30) if value(age) is not None]
        lines += [f"{metric.name}{{{text}}} {value(age)} {START + age}\n" for age in ages]
    with prometheus_holding(tmp_path_factory.mktemp("usage"), lines) as server:
        yield server


@pytest.fixture
def read(prometheus):
    reader = AgentUsage(Settings(prometheus_url=prometheus.url), "lab")

    def read(run_id, now=NOW, **fields):
        start = fields.setdefault("start_time", START)
        job = make_job(run_id, **{"elapsed_seconds": now - start} | fields)
        job.usage = reader.read([job], now).get(job.attempt)
        return job

    return read


def test_nodes_are_added_up_over_the_life_and_the_recent_window(read):
    job = read("1", nodes="n[1-2]", node_count=2)
    usage = job.usage
    assert (usage.cpu_seconds, usage.measured_seconds, usage.recent_cpus) == (6000, 3000, 1)
    assert cpu_ratio(job).value == 0.5
    assert (usage.memory_bytes, usage.recent_peak_memory_bytes) == (200, 220)
    assert (usage.peak_memory_bytes, usage.node_peak_memory_bytes) == (450, 300)
    assert usage.cpu_source is usage.memory_source is UsageSource.AGENT
    assert usage.gpu_seconds is usage.gpu_source is None


def test_the_age_of_the_scrape_does_not_lower_efficiency(read):
    assert cpu_ratio(read("1", now=NOW + 25, cpus=1)).value == 1


def test_time_suspended_does_not_lower_efficiency(read):
    assert read("1", elapsed_seconds=2000).usage.measured_seconds == 2000
    assert read("1", state="suspended", elapsed_seconds=2990).usage.measured_seconds == 2990


@pytest.mark.parametrize(
    "fields", [{"nodes": "n[1-3]"}, {"nodes": "n1", "node_count": 2}, {"state": "completed"}]
)
def test_there_is_no_usage_unless_every_node_reports(read, fields):
    assert read("1", **fields).usage is None


def test_nodes_match_without_their_domain(read):
    assert read("1", nodes="n1.example.org,n2.example.org").usage.cpu_seconds == 6000


def test_a_missing_figure_leaves_the_others(read):
    usage = read("5").usage
    assert (usage.cpu_seconds, usage.peak_memory_bytes, usage.memory_source) == (3000, None, None)


def test_there_is_no_recent_figure_until_the_window_is_covered(read):
    usage = read("6").usage
    assert (usage.cpu_seconds, usage.recent_cpus) == (3000, None)


def test_a_restart_of_the_agent_loses_nothing_that_the_server_knew(read):
    assert read("2", now=HALF_WAY, gpus=2).usage.recent_gpus == 2
    read("2", now=HALF_WAY + 60, gpus=2)
    job = read("2", gpus=2)
    assert (job.usage.peak_memory_bytes, job.usage.peak_gpu_memory_bytes) == (900, 70)
    assert (job.usage.cpu_seconds, job.usage.recent_gpus) == (3000, 0.5)
    assert gpu_ratio(job).value == pytest.approx((1 + 0.25) / 2, abs=0.01)


def test_a_kill_for_memory_is_remembered(read):
    assert read("7", now=START + 900).usage.oom_kills == 0
    assert read("7", now=HALF_WAY).usage.oom_kills == 1
    assert read("7").usage.oom_kills == 1


def test_a_job_that_was_just_resumed_does_not_look_idle(read):
    read("8", now=START + 2090, state="suspended", elapsed_seconds=1500)
    usage = read("8", now=START + 2105, elapsed_seconds=1505).usage
    assert (usage.cpu_seconds, usage.measured_seconds, usage.recent_cpus) == (1500, 1500, None)
    assert read("8", elapsed_seconds=2400).usage.recent_cpus == 1


def test_cpu_time_is_carried_from_one_steps_cgroup_to_the_next(read):
    read("3", now=HALF_WAY)
    read("3", now=HALF_WAY + 30)
    assert read("3").usage.cpu_seconds == 3000


def test_an_earlier_attempt_is_dropped(read):
    assert read("4", now=NOW - 150).usage.peak_memory_bytes == 999
    again = {"attempt": "4.2", "start_time": NOW - 130}
    assert read("4", now=NOW - 125, **again).usage is None
    usage = read("4", **again).usage
    assert (usage.cpu_seconds, usage.recent_cpus) == (6, 6 / 130)
    assert usage.peak_memory_bytes == usage.recent_peak_memory_bytes == 20
    assert read("4", nodes="n[1-2]", **again).usage is None


@pytest.fixture
def gateway():
    """Stands for Mimir: it records what it is sent, and gives `reply`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append((self.path, self.headers))
            self.send_response_only(server.reply[0])
            self.end_headers()
            self.wfile.write(server.reply[1])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.reply = [], (200, b'{"status":"success","data":{"result":[]}}')
        server.url = f"http://127.0.0.1:{server.server_port}/prometheus/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def ask(url, jobs=1, **options):
    settings = Settings(prometheus_url=url, prometheus=PrometheusSettings(**options))
    return AgentUsage(settings, "lab").read([make_job(str(n)) for n in range(jobs)], NOW)


def test_the_number_of_queries_is_fixed(gateway):
    ask(gateway.url, jobs=1)
    assert len(gateway.seen) == 14
    ask(gateway.url, jobs=2000)
    assert len(gateway.seen) == 28


def test_credentials_and_the_tenant_are_sent(gateway, tmp_path):
    (secret := tmp_path / "secret").write_bytes("\ufeffs3cré\r\n".encode())
    ask(gateway.url, token_file=str(secret), tenant="hpc")
    path, headers = gateway.seen[-1]
    assert (path, headers["X-Scope-OrgID"]) == ("/prometheus/api/v1/query", "hpc")
    assert headers["Authorization"].encode("latin-1").decode() == "Bearer s3cré"
    ask(gateway.url, username="ada", password_file=str(secret), tenant="t", tenant_header="T")
    headers = gateway.seen[-1][1]
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode() == "ada:s3cré"
    assert headers["T"] == "t"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, b"no org id"), "refused the login"),
        ((502, b"<html>Bad gateway"), "answered 502 Bad Gateway, which is not a query result"),
        ((200, b'{"status":"success","data":{"resu'), "not a query result"),
        ((422, b'{"status":"error","error":"too many samples"}'), "too many samples"),
    ],
)
def test_a_bad_reply_names_its_cause(gateway, reply, message):
    gateway.reply = reply
    with pytest.raises(SourceError, match=message):
        ask(gateway.url)


def test_an_outage_and_a_missing_secret_name_their_cause(gateway, tmp_path):
    with pytest.raises(SourceError, match=r"cannot be reached: Connection refused$"):
        ask(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(SourceError, match=r"cannot read .*none"):
        ask(gateway.url, token_file=str(tmp_path / "none"))
