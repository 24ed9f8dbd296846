"""The job's PromQL, evaluated by promtool over series written for the case."""

import subprocess

import pytest
import yaml

from jobglass_dashboards import replay
from jobglass_dashboards.boards import job
from jobglass_dashboards.kit import Sources, render
from tests.support import need

PANELS = {panel["id"]: panel for panel in replay.panels(render(job.build(), Sources()))}
CPUS, MEMORY, MEMORY_BY_NODE = 20, 21, 23
FIRST, SECOND = {"run_start": "60", "run_end": "600"}, {"run_start": "660", "run_end": "9999"}


def agent(metric, values, node="n1"):
    labels = f'cluster="lab", node="{node}", run_id="7"'
    return {"series": f"jobglass_job_node_{metric}{{{labels}}}", "values": values}


def server(metric, values):
    return {"series": f'jobglass_job_{metric}{{cluster="lab", job_id="7"}}', "values": values}


# One sample a minute. Job 7 runs from minute 1 to 10 on four CPUs, and again from 11 on one.
REQUEUED = [
    agent("start_time_seconds", "_ 60x10 660x10"),
    agent("cpu_seconds_total", "_ 0+240x10 60+60x10"),
    agent("memory_bytes", "_ 400x10 100x10"),
]


@pytest.fixture
def check(tmp_path):
    def run(series, *cases):
        """Each case is (panel id, variables, minute, {labels: value})."""
        tests = []
        for panel, chosen, minute, expected in cases:
            values = replay.Span(0, 1320).macros() | {"run_node": ".*"} | chosen
            values |= {"run_cluster": "lab", "run_id": "7", "run_job": "7"}
            samples = [{"labels": labels, "value": value} for labels, value in expected.items()]
            expr = replay.fill(PANELS[panel]["targets"][0], values)["expr"]
            tests.append({"expr": expr, "eval_time": f"{minute}m", "exp_samples": samples})
        suite = {"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": tests}]}
        (tmp_path / "test.yml").write_text(yaml.safe_dump(suite))
        argv = [need("promtool", "prometheus"), "test", "rules", tmp_path / "test.yml"]
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_each_attempt_of_a_requeued_job_shows_only_its_own_samples(check):
    check(
        REQUEUED,
        (CPUS, FIRST, 8, {"{}": 4}),
        (CPUS, FIRST, 18, {}),
        (CPUS, SECOND, 8, {}),
        (CPUS, SECOND, 12, {}),  # the rate's window still holds the first attempt
        (CPUS, SECOND, 18, {"{}": 1}),
        (MEMORY, FIRST, 8, {"{}": 400}),
        (MEMORY, SECOND, 11, {}),  # the first attempt's cgroup lingers
        (MEMORY, SECOND, 12, {"{}": 100}),
    )


def test_without_agents_the_schedulers_figures_are_drawn(check):
    series = [
        server("start_time_seconds", "_ 60x10 660x10"),
        server("cpus", "_ 8x21"),
        server("cpu_recent_efficiency_ratio", "_ 0.5x10 0.25x10"),
        server("memory_used_bytes", "_ 400x10 100x10"),
    ]
    check(
        series,
        (CPUS, FIRST, 8, {"{}": 4}),
        (CPUS, SECOND, 18, {"{}": 2}),
        (MEMORY, SECOND, 11, {}),
        (MEMORY, SECOND, 18, {"{}": 100}),
    )


def test_a_500_node_job_draws_its_extremes_or_the_chosen_node(check):
    series = [agent("memory_bytes", f"{n}x9", f"n{n}.example.org") for n in range(1, 501)]

    def nodes(*numbers):
        return {f'{{node="n{n}.example.org"}}': n for n in numbers}

    check(
        series,
        (MEMORY_BY_NODE, FIRST, 8, nodes(1, 2, 3, 4, 497, 498, 499, 500)),
        (MEMORY_BY_NODE, FIRST | {"run_node": "n25"}, 8, nodes(25)),
        (MEMORY, FIRST, 8, {"{}": 125_250}),
    )
