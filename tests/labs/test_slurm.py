"""`jobglass serve`, with no settings file, over the real Slurm lab and under real Prometheus."""

import re
import subprocess

import pytest

from tests.support import Prometheus, Server, need, samples, wait_for

pytestmark = pytest.mark.lab

MIB = 1 << 20
# By label in truth.tsv: state, reason, exit reason and exit code.
RUNNING = ("running", None, None, None)
COMPLETED = ("completed", None, None, 0)
EXPECTED = {
    **dict.fromkeys(("requeued", "idle", "mem-live", "two-nodes", "gpu", "licence"), RUNNING),
    **dict.fromkeys(("half-cpu", "mem-done", "steps", "het"), COMPLETED),
    **dict.fromkeys(("name-pipe", "name-quotes", "name-unicode", "name-newline"), COMPLETED),
    "suspended": ("suspended", None, None, None),
    "cancelled": ("cancelled", None, None, None),
    "timeout": ("failed", None, "timeout", None),
    "oom": ("failed", None, "out_of_memory", None),
    "exit3": ("failed", None, "error", 3),
    "dependency": ("pending", "dependency", None, None),
    "never": ("pending", "dependency_never", None, None),
    "held": ("pending", "held", None, None),
    "name-mixed": ("pending", "held", None, None),
    "array": ("pending", "limit", None, None),
    "licence-wait": ("pending", "licence", None, None),
    "later": ("pending", "begin_time", None, None),
}


@pytest.fixture(scope="module")
def server(slurm_lab, tmp_path_factory):
    slurm_lab.settle()
    env = {"SLURM_CONF": slurm_lab.env["SLURM_CONF"]}
    with Server(tmp_path_factory.mktemp("slurm"), env=env) as server:

        def timeout_has_usage():
            rows = server.rows("/jobs", state="failed", q="timeout")
            return any(row["cpu_seconds"] is not None for row in rows)

        wait_for(timeout_has_usage, 90)
        yield server


@pytest.fixture(scope="module")
def rows(server):
    return [row for row in server.rows("/jobs", limit=1000) if row["cluster"] == "slurm"]


@pytest.fixture(scope="module")
def jobs(slurm_lab, rows):
    """The newest attempt of each job of the workload."""
    newest = {row["run_id"]: row for row in sorted(rows, key=lambda row: row["submit_time"])}
    return {label: newest[truth.job_id] for label, truth in slurm_lab.truth.items()}


def test_every_job_has_its_state_reason_and_exit(slurm_lab, jobs):
    fields = ("state", "reason", "exit_reason", "exit_code")
    assert {label: tuple(map(row.get, fields)) for label, row in jobs.items()} == EXPECTED
    assert all(jobs[label]["user"] == truth.user for label, truth in slurm_lab.truth.items())


def test_names_arrive_as_they_were_typed(jobs):
    assert jobs["name-pipe"]["name"] == "a|b,c|"
    assert jobs["name-unicode"]["name"] == "größe-日本語-🚀"
    assert jobs["name-newline"]["name"] == "first\nsecond"
    assert jobs["name-mixed"]["name"] == "x|\"y\" 'é', JobState=RUNNING\n999|z"


def test_arrays_components_and_attempts_count_once(slurm_lab, rows):
    def states(label):
        pattern = rf"{slurm_lab.truth[label].job_id}([_+].*)?"
        found = [row for row in rows if re.fullmatch(pattern, row["job_id"])]
        return sorted(row["state"] for row in found for _ in range(row["task_count"]))

    assert states("array") == ["completed"] * 2 + ["pending"] * 4 + ["running"] * 2
    assert states("het") == ["completed"] * 2
    assert states("requeued") == ["requeued", "running"]


def test_usage_is_what_the_jobs_used(slurm_lab, jobs):
    busy = jobs["half-cpu"]
    printed = (slurm_lab.work_dir("labuser1") / f"half-cpu-{busy['job_id']}.out").read_text()
    own = sum(int(m) * 60 + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", printed))
    assert busy["cpu_seconds"] == pytest.approx(own, rel=0.05)
    assert busy["cpu_efficiency"] == pytest.approx(own / 2 / busy["elapsed_seconds"], rel=0.05)
    assert jobs["mem-done"]["peak_memory_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    assert jobs["mem-done"]["memory_efficiency"] == pytest.approx(200 / 1024, rel=0.05)
    assert 120 * MIB < jobs["steps"]["peak_memory_bytes"] < 150 * MIB
    assert (jobs["gpu"]["gpus"], jobs["two-nodes"]["node_count"]) == (1, 2)
    assert jobs["idle"]["cpu_efficiency"] is None  # there are no agents here


def test_every_source_is_up_and_rejects_nothing(server):
    health = server.rows("/health", cluster="slurm")
    assert {row["source"] for row in health} >= {"queue", "nodes", "accounting"}
    assert [row for row in health if not row["up"]] == []
    rejected = samples(server.metrics(), "jobglass_records_rejected_total", cluster="slurm")
    assert {sample.value for sample in rejected} == {0}


def test_promtool_finds_nothing(server):
    argv = [need("promtool", "prometheus"), "check", "metrics"]
    done = subprocess.run(argv, input=server.metrics(), capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_prometheus_scrapes_it(server, jobs, tmp_path):
    with Prometheus(tmp_path, [server.address]) as prometheus:
        query = f'jobglass_job_info{{cluster="slurm",job_id="{jobs["gpu"]["job_id"]}"}}'
        ((labels, _),) = wait_for(lambda: prometheus.query(query))
        suspended = prometheus.query('sum(jobglass_jobs{cluster="slurm",state="suspended"})')
    assert (labels["user"], labels["project"], labels["queue"]) == ("labuser1", "physics", "batch")
    assert suspended == [({}, 1)]
