"""Every rule, firing and silent, under `promtool test rules`. Times are minutes."""

import subprocess
import time
from typing import NamedTuple

import pytest
import yaml

from jobglass.insight.runbooks import RUNBOOKS
from jobglass.metrics import catalogue as m
from jobglass.node import catalogue as agent
from jobglass.settings import Settings
from jobglass_dashboards.alerts import prometheus_rules
from tests.node.fakes import prometheus_holding
from tests.support import need

GIB = 2**30
LAB = {"cluster": "lab"}
ADA = LAB | {"user": "ada", "project": "a&b"}
RULES = prometheus_rules(Settings(grafana_url="https://example.org/grafana/"))
BY_NAME = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}


def series(metric, values, **labels):
    """A number holds for two hours. Text is promtool's own notation."""
    labels = LAB | labels
    assert labels.keys() <= {"cluster", *metric.labels}
    text = ",".join(f'{name}="{value}"' for name, value in labels.items())
    steady = values if isinstance(values, str) else f"{values}+0x125"
    return [{"series": f"{metric.name}{{{text}}}", "values": steady}]


def job(job_id="7", user="ada", **figures):
    labels = ADA | {"job_id": job_id, "user": user, "queue": "batch"}
    figures = {"START": -3600, "CPUS": 4} | figures
    return [
        each
        for name, value in figures.items()
        for each in series(getattr(m, f"JOB_{name}"), value, **labels)
    ]


class Alert(NamedTuple):
    labels: dict
    summary: str
    link: str


def about_job(what, job_id="7"):
    link = f"job?var-cluster=lab&var-job_id={job_id}"
    return Alert(ADA | {"job_id": job_id}, f"Job {job_id} of ada on lab: {what}", link)


def finished(completed, failed):
    """So many a minute."""
    return [
        *series(m.JOBS_FINISHED, f"0+{completed}x125", queue="a", state="completed"),
        *series(m.JOBS_FINISHED, f"0+{failed}x125", queue="a", state="failed"),
    ]


def pending(before, after):
    return [
        *series(m.JOBS, f"{before}+0x59 {after}+0x65", queue="a", state="pending"),
        *series(m.SOURCE_UP, 1, source="queue"),
    ]


def unreported(count):
    return series(m.JOBS_UNREPORTED, count) + series(m.JOBS, 100, queue="a", state="running")


def unused(hours, **labels):
    return series(m.USER_UNUSED_CPU, hours * 3600, **labels)


def memory(allocated, peak):
    figures = {"MEMORY_PEAK": peak * GIB, "MEMORY_EFFICIENCY": peak / allocated}
    return job(MEMORY_ALLOCATED=allocated * GIB, **figures)


def on_nodes(*used):
    """A job with a limit of 100 on each node."""
    inputs = job(MEMORY_ALLOCATED=100 * len(used), MEMORY_USED=sum(used))
    inputs += series(m.JOB_INFO, 1, **ADA, job_id="7", queue="batch", run_id="21")
    for node, size in enumerate(used):
        for metric, value in ((agent.MEMORY, size), (agent.MEMORY_LIMIT, 100)):
            name = f'{metric.name}{{cluster="lab",node="n{node}",run_id="21"}}'
            inputs.append({"series": name, "values": f"{value}+0x125"})
    return inputs


IDLE = "idle, with no CPU in use"
ADAS = "queue?var-cluster=lab&var-user=ada&var-project=a%26b"

# The rule, the minute in which it fires, the series and the alerts. A minute before, it is silent.
FIRING = [
    ("JobIdle", 15, job(CPU_RECENT=0, CPU_EFFICIENCY=0.9), [about_job(IDLE)]),
    ("JobIdle", 15, job(CPU_EFFICIENCY=0), [about_job(IDLE)]),
    ("JobIdle", 30, job(CPU_RECENT=0, START=0), [about_job(IDLE)]),
    (
        "JobIdle",
        15,
        [each for n in ("7_1", "7_2", "8[1]", "8[2]", "9.1") for each in job(n, CPU_RECENT=0)],
        [about_job(IDLE, job_id) for job_id in "789"],
    ),
    # One task hands over to the next, and the wait does not start again.
    (
        "JobIdle",
        15,
        job("7_1", CPU_RECENT="0+0x8 stale") + job("7_2", CPU_RECENT="_x8 0+0x30"),
        [about_job(IDLE)],
    ),
    (
        "JobIdle",
        15,
        [each for n in range(6) for each in job(n, CPU_RECENT=0)] + job(9, "bo", CPU_RECENT=0),
        [
            Alert(ADA, f"6 jobs of ada on lab: {IDLE}", f"{ADAS}&var-state=running"),
            Alert(
                ADA | {"user": "bo", "job_id": "9"},
                f"Job 9 of bo on lab: {IDLE}",
                "job?var-cluster=lab&var-job_id=9",
            ),
        ],
    ),
    (
        "JobIdle",
        15,
        job(user="", CPU_RECENT=0),
        [
            about_job(IDLE)._replace(
                labels=LAB | {"project": "a&b", "job_id": "7"}, summary=f"Job 7 on lab: {IDLE}"
            )
        ],
    ),
    ("JobLowCpuEfficiency", 30, job(CPU_RECENT=0.2), [about_job("CPU efficiency under 25%")]),
    ("JobLowMemoryEfficiency", 30, memory(64, 2), [about_job("memory efficiency under 10%")]),
    ("JobLowGpuEfficiency", 30, job(GPU_RECENT=0), [about_job("GPU efficiency under 15%")]),
    *(
        ("JobMemoryNearLimit", 5, inputs, [about_job("memory at 95% of the limit or more")])
        for inputs in (
            job(MEMORY_ALLOCATED=100, MEMORY_USED=96),
            on_nodes(96, 10),
            on_nodes(96, 96),
        )
    ),
    (
        "DependencyNeverMet",
        30,
        series(m.USER_JOBS_FLAGGED, 5000, **ADA, queue="a", flag="dependency_never"),
        [
            Alert(
                ADA,
                "Jobs of ada on lab whose dependency can never be met: 5000",
                f"{ADAS}&var-flag=dependency_never",
            )
        ],
    ),
    (
        "FailureSurge",
        17,
        finished(3, 3),
        [
            Alert(
                LAB,
                "51 jobs failed on lab in the last hour",
                "queue?var-cluster=lab&var-state=failed&from=now-1h&to=now",
            )
        ],
    ),
    (
        "BacklogGrowing",
        90,
        pending(100, 200),
        [
            Alert(
                LAB,
                "The backlog on lab has grown to 200 pending jobs",
                "queue?var-cluster=lab&var-state=pending",
            )
        ],
    ),
    (
        "NodesDown",
        10,
        series(m.NODES, 2, state="down"),
        [Alert(LAB, "Nodes down on lab: 2", "cluster?var-cluster=lab")],
    ),
    (
        "UsageUnreported",
        30,
        unreported(11),
        [Alert(LAB, "Running jobs with no usage reported on lab: 11", "cluster?var-cluster=lab")],
    ),
    *(
        (
            "DataStale",
            minute,
            inputs,
            [
                Alert(
                    LAB,
                    "The jobs of lab have not been listed for over 5m",
                    "cluster?var-cluster=lab",
                )
            ],
        )
        for minute, inputs in (
            (6, series(m.SOURCE_LAST_SUCCESS, 0, source="queue")),
            (5, series(m.SOURCE_UP, 0, source="queue")),
        )
    ),
    ("ServerDown", 5, [], [Alert({}, "Prometheus has no metrics from jobglass", "noc")]),
    (
        "UserWaste",
        15,
        unused(600, user="ada", project="a") + unused(600, user="ada", project="b"),
        [
            Alert(
                LAB | {"user": "ada"},
                "User ada left 1200 CPU hours unused on lab in the last day",
                "efficiency?var-cluster=lab&var-user=ada&from=now-24h&to=now",
            )
        ],
    ),
    (
        "ProjectWaste",
        15,
        unused(3000, user="ada", project="a") + unused(3000, user="bo", project="a"),
        [
            Alert(
                LAB | {"project": "a"},
                "Project a left 6000 CPU hours unused on lab in the last day",
                "efficiency?var-cluster=lab&var-project=a&from=now-24h&to=now",
            )
        ],
    ),
]

# The rule and series with which it never fires.
SILENT = [
    ("JobIdle", job(CPU_RECENT=0.9, CPU_EFFICIENCY=0)),
    ("JobIdle", job(CPU_RECENT=1 / 128, CPUS=128)),
    ("JobIdle", job()),
    ("JobIdle", job(CPU_RECENT=0, GPUS=1, GPU_RECENT=0.9)),
    ("JobLowCpuEfficiency", job(CPU_RECENT=0.25)),
    ("JobLowCpuEfficiency", job(CPU_RECENT=0)),
    ("JobLowCpuEfficiency", job(CPU_RECENT=0.1, GPU_RECENT=0.9)),
    ("JobLowMemoryEfficiency", memory(64, 32)),
    ("JobLowMemoryEfficiency", memory(4, 0.125)),
    ("JobLowGpuEfficiency", job(GPU_RECENT=0.5, GPU_EFFICIENCY=0.1)),
    ("JobMemoryNearLimit", job(MEMORY_ALLOCATED=100, MEMORY_USED=90, MEMORY_PEAK=100)),
    ("JobMemoryNearLimit", job(MEMORY_ALLOCATED=0, MEMORY_USED=90)),
    ("JobMemoryNearLimit", job(MEMORY_ALLOCATED=100, MEMORY_USED=100, MEMORY_UPPER_BOUND=1)),
    ("JobMemoryNearLimit", on_nodes(90, 90)),
    ("DependencyNeverMet", series(m.USER_JOBS_FLAGGED, 9, **ADA, flag="dependency")),
    ("FailureSurge", finished(100, 3)),
    ("FailureSurge", finished(0, 0.1)),
    ("BacklogGrowing", pending(5000, 5500)),
    ("BacklogGrowing", pending(0, 50)),
    ("BacklogGrowing", series(m.JOBS, "_x50 5000+0x70", queue="a", state="pending")),
    ("NodesDown", series(m.NODES, 0, state="down") + series(m.NODES, 9, state="powered_down")),
    ("UsageUnreported", unreported(10)),
    (
        "DataStale",
        series(m.SOURCE_LAST_SUCCESS, "0+60x125", source="queue")
        + series(m.SOURCE_UP, "1+0x94 0", source="queue")
        + series(m.SOURCE_LAST_SUCCESS, 0, source="shares"),
    ),
    ("ServerDown", series(m.BUILD_INFO, 1)),
    ("UserWaste", unused(900, user="ada") + unused(900, user="bo") + unused(9000, project="a")),
    ("ProjectWaste", unused(4000, project="a") + unused(9000, user="ada")),
]


def expectation(name, minute, alerts):
    rule = BY_NAME[name]
    expected = [
        {
            "exp_labels": alert.labels | rule["labels"],
            "exp_annotations": {
                "summary": alert.summary,
                "description": RUNBOOKS[name].meaning,
                "dashboard_url": f"https://example.org/grafana/d/jobglass-{alert.link}",
                "runbook_url": f"http://127.0.0.1:9750/runbooks#{name.lower()}",
            },
        }
        for alert in alerts
    ]
    return {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": expected}


def check(folder, rule, inputs, *moments):
    name = f"Jobglass{rule}"
    case = {
        "interval": "1m",
        "input_series": inputs,
        "alert_rule_test": [expectation(name, *moment) for moment in moments],
    }
    files = {
        "rules.yml": {"groups": [{"name": "one", "rules": [BY_NAME[name]]}]},
        "test.yml": {"rule_files": ["rules.yml"], "evaluation_interval": "1m", "tests": [case]},
    }
    for file, content in files.items():
        (folder / file).write_text(yaml.safe_dump(content))
    command = [need("promtool", "prometheus"), "test", "rules", "test.yml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("rule", "minute", "inputs", "alerts"), FIRING)
def test_it_fires_on_time(tmp_path, rule, minute, inputs, alerts):
    check(tmp_path, rule, inputs, (minute - 1, []), (minute, alerts))


@pytest.mark.parametrize(("rule", "inputs"), SILENT)
def test_it_stays_silent(tmp_path, rule, inputs):
    check(tmp_path, rule, inputs, (45, []), (95, []))


def test_an_array_of_5000_tasks_is_one_alert(tmp_path):
    """In a real Prometheus, since promtool's engine stops at 10,000 samples."""
    figures = {"START": "0", "CPUS": "4", "CPU_RECENT": "0"}
    inputs = [each for task in range(5000) for each in job(f"7_{task}", **figures)]
    now = int(time.time())
    lines = [f"{each['series']} {each['values']} {now}\n" for each in inputs]
    with prometheus_holding(tmp_path, lines) as prometheus:
        assert prometheus.query(BY_NAME["JobglassJobIdle"]["expr"]) == [
            (ADA | {"job_id": "7"}, 5000)
        ]


def test_every_rule_has_both_kinds_of_case_and_a_runbook():
    for cases in (FIRING, SILENT):
        assert {f"Jobglass{case[0]}" for case in cases} == BY_NAME.keys() == RUNBOOKS.keys()
