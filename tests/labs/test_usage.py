"""Real Slurm jobs, through two agents and a real Prometheus, to the API and an alert."""

import re
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from jobglass.node import catalogue as c
from jobglass.settings import AlertSettings, Duration, Settings
from jobglass_dashboards.alerts import prometheus_rules
from tests.node.fakes import MIB, Agent
from tests.support import Prometheus, Server, free_port, wait_for

pytestmark = pytest.mark.lab

# Uses two CPU seconds, prints exactly how much, and stays.
WORKER = """
perl -e 'until ((times)[0] > 2) { $x++ for 1..1e5 }'
times >cpu.tmp && mv cpu.tmp cpu
sleep 300
"""
# Far from idle, without taking a core from the other tests.
BUSY = "perl -e 'while (1) { $x++ for 1..1e6; select undef, undef, undef, .1 }'"
GREEDY = """perl -e '$x = "x"; $x x= 300 << 20'; sleep 300"""


@pytest.fixture(scope="module")
def stack(slurm_lab, tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("usage"), slurm_lab.env["SLURM_LAB_CGROUP_ROOT"]
    (token := folder / "token").write_text("agents")
    alerts = AlertSettings(job_grace=Duration(5), idle_for=Duration(5))
    with ExitStack() as held:
        jobs = {}
        for name, body in {"worker": WORKER, "busy": BUSY, "greedy": GREEDY}.items():
            # As root: a user with many idle jobs gets one alert that names none.
            jobs[name] = slurm_lab.submit(body, "-t5", "--mem=64M", f"-D{folder}", user=None)
            held.callback(slurm_lab.run, "scancel", jobs[name])
        agents = {
            node: held.enter_context(Agent(folder / node, root, "--token-file", token, node=node))
            for node in ("n1", "n2")
        }
        port = free_port()
        targets = [f"127.0.0.1:{port}", *(agent.address for agent in agents.values())]
        rules = prometheus_rules(Settings(alerts=alerts))
        prometheus = held.enter_context(Prometheus(folder / "prometheus", targets, rules=rules))
        cluster = {"name": "lab", "scheduler": "slurm", "interval": "1s", "accounting": False}
        settings = {
            "prometheus_url": prometheus.url,
            "prometheus": {"window": "10s"},
            "access": {"admins": ["admin"]},
            "agents": {
                "token_file": str(token),
                "addresses": {node: agent.address for node, agent in agents.items()},
            },
            "clusters": [cluster | {"env": slurm_lab.cluster().env}],
        }
        server = held.enter_context(Server(folder / "server", settings, port=port))
        jobs |= {label: truth.job_id for label, truth in slurm_lab.truth.items()}
        yield SimpleNamespace(jobs=jobs, folder=folder, prometheus=prometheus, server=server)


def row(stack, label):
    rows = stack.server.rows("/jobs", state="running", limit=1000)
    return next((row for row in rows if row["job_id"] == stack.jobs[label]), {})


def stored(stack, metric, label):
    found = stack.prometheus.query(f'{metric.name}{{run_id="{stack.jobs[label]}"}}')
    return {labels["node"]: value for labels, value in found}


def processes(stack, label):
    rows = stack.server.rows("/job/processes", cluster="lab", job_id=stack.jobs[label])
    pids = {row["node"]: re.findall(r"\d+", row["pids"]) for row in rows}
    return {node: [psutil.Process(int(pid)) for pid in pids[node]] for node in pids}


def near(size):
    return pytest.approx(size, rel=0.05, abs=5 * MIB)


def test_memory_is_what_the_jobs_hold(stack):
    peak = wait_for(lambda: row(stack, "mem-live").get("peak_memory_bytes"))
    assert peak == near(200 * MIB)
    assert row(stack, "mem-live")["memory_efficiency"] == pytest.approx(200 / 1024, rel=0.05)
    wait_for(lambda: row(stack, "two-nodes").get("peak_memory_bytes"))
    # Beside its 50 MiB, n1 holds the batch script and srun.
    others = [each for each in processes(stack, "two-nodes")["n1"] if each.name() != "perl"]
    launch = sum(info.rss - info.shared for info in (each.memory_info() for each in others))
    by_node = stored(stack, c.MEMORY, "two-nodes")
    assert by_node == {"n1": near(50 * MIB + launch), "n2": near(100 * MIB)}
    assert row(stack, "two-nodes")["peak_memory_bytes"] == near(150 * MIB + launch)


def test_cpu_time_is_what_the_job_prints(stack):
    printed = stack.folder / "cpu"
    wait_for(printed.exists)
    times = re.findall(r"(\d+)m([\d.]+)s", printed.read_text())
    seconds = sum(60 * int(minutes) + float(seconds) for minutes, seconds in times)
    assert seconds >= 2
    wait_for(lambda: (row(stack, "worker").get("cpu_seconds") or 0) >= 0.99 * seconds)
    assert row(stack, "worker")["cpu_seconds"] == pytest.approx(seconds, rel=0.05)


def test_a_kill_for_memory_is_counted(stack):
    wait_for(lambda: list(stored(stack, c.OOM_KILLS, "greedy").values()) == [1])
    assert list(stored(stack, c.OOM_KILLS, "mem-live").values()) == [0]

    def verdict():
        return stack.server.rows("/job/verdict", cluster="lab", job_id=stack.jobs["greedy"])[0]

    wait_for(lambda: "killed for lack of memory" in verdict()["text"])


def test_the_jobs_processes_reach_the_api(stack):
    found = processes(stack, "two-nodes")
    assert {node: [each.name() for each in found[node]].count("perl") for node in found} == {
        "n1": 1,
        "n2": 1,
    }


def test_the_idle_job_fires_and_the_busy_one_does_not(stack):
    def fired():
        query = 'last_over_time(ALERTS{alertname="JobglassJobIdle",alertstate="firing"}[5m])'
        return {labels.get("job_id") for labels, _ in stack.prometheus.query(query)}

    wait_for(lambda: row(stack, "busy").get("elapsed_seconds", 0) > 25)
    wait_for(lambda: {stack.jobs["idle"], stack.jobs["greedy"]} <= fired())
    assert row(stack, "busy")["cpu_efficiency"] > 0.01
    assert stack.jobs["busy"] not in fired()


def test_an_outage_of_prometheus_shows_and_costs_only_usage(stack):
    assert stack.server.health("lab", "usage")["up"]
    stack.prometheus.stop()
    wait_for(lambda: not stack.server.health("lab", "usage")["up"])
    assert 'jobglass_source_up{cluster="lab",source="usage"} 0' in stack.server.metrics()
    assert stack.server.health("lab", "queue")["up"]
    assert row(stack, "mem-live")["peak_memory_bytes"] == near(200 * MIB)
