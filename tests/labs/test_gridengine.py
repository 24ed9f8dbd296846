"""`jobglass serve` and `jobglass node` over the real Grid Engine cell."""

import sys
import time

import pytest

from jobglass.model import Job
from jobglass.schedulers.gridengine import GridEngine
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.api.private import job_keys
from tests.labs.gridengine_lab import BUSY_SECONDS
from tests.schedulers.contract import read_accounting
from tests.support import Server, samples, wait_for
from tests.support.servers import Process

pytestmark = pytest.mark.lab

MIB = 1 << 20
MARKUP, LONG = 'a<b>&"c"|d;e,f=g', "long" + "0" * 200
FIELDS = ("state", "native_state", "reason", "exit_reason", "exit_code")
RUNNING = ("running", "r", None, None, None)
COMPLETED = ("completed", "exit 0", None, None, 0)
# By name in workload.tsv: every attempt of every task.
EXPECTED = {
    **{name: {RUNNING} for name in ("idle", "mem200", "parallel", "licensed")},
    **{name: {RUNNING} for name in (MARKUP, "it's-odd", "rawbytes")},
    "halfbusy": {COMPLETED},
    LONG: {COMPLETED},
    "exit3": {("failed", "exit 3", None, "error", 3)},
    "overtime": {("failed", "failed 37", None, "timeout", 137)},
    "deleted": {("cancelled", "failed 100", None, None, 137)},
    "held": {("pending", "hqw", "held", None, None)},
    "dependent": {("pending", "hqw", "dependency", None, None)},
    "deadline": {("pending", "qw", "licence", None, None)},
    "toowide": {("pending", "qw", "resources", None, None)},
    "later": {("pending", "qw", "begin_time", None, None)},
    "suspended": {("suspended", "s", None, None, None)},
    "queuepaused": {("suspended", "S", None, None, None)},
    "threshold": {("suspended", "T", None, None, None)},
    "broken": {
        ("pending", "Eqw", "error", None, None),
        ("failed", "failed 26", None, "launch_failure", None),
    },
    "rescheduled": {
        ("running", "Rr", None, None, None),
        ("requeued", "failed 25", None, None, None),
    },
    "array": {
        COMPLETED,
        RUNNING,
        ("failed", "exit 1", None, "error", 1),
        ("pending", "qw", "limit", None, None),
    },
}


@pytest.fixture(scope="module")
def lab(gridengine_lab):
    gridengine_lab.settle()
    return gridengine_lab


@pytest.fixture(scope="module")
def agent(lab, tmp_path_factory):
    agent = Process(tmp_path_factory.mktemp("agent"))
    (agent.folder / "token").write_text("agent-token\n")
    agent.ready_path = "/metrics"
    agent.argv = [sys.executable, "-m", "jobglass", "node", "--cluster", "cell", "--no-gpu"]
    agent.argv += ["--node", "localhost", "--listen", agent.address]
    agent.argv += ["--token-file", agent.folder / "token", "--spool", lab.env["LAB_EXECD_SPOOL"]]
    with agent:
        yield agent


@pytest.fixture(scope="module")
def server(lab, agent, tmp_path_factory):
    settings = {
        "access": {"admins": ["root"], "control": True},
        "agents": {
            "token_file": str(agent.folder / "token"),
            "addresses": {"localhost": agent.address},
        },
        "clusters": [lab.cluster(interval="1s")],
    }
    with Server(tmp_path_factory.mktemp("cell"), settings) as server:
        reaches(server, lab.truth["rescheduled"].job_id, "running", "requeued")
        yield server


@pytest.fixture
def submit(lab):
    submitted = []

    def submit(*options, body="sleep 300"):
        submitted.append(lab.submit(body, *options))
        return submitted[-1]

    yield submit
    lab.run("qdel", *submitted, check=False)


def attempts(server, job_id):
    rows = server.rows("/jobs", "root", cluster="cell", limit=1000)
    return [row for row in rows if job_id in (row["job_id"], row["job_id"].partition(".")[0])]


def reaches(server, job_id, *states):
    """Waits until the job has exactly one attempt in each of these states."""

    def found():
        rows = attempts(server, job_id)
        return sorted(row["state"] for row in rows) == sorted(states) and rows

    return wait_for(found, what=f"job {job_id} to be {states}")


def facts(server, path, job_id, viewer, **params):
    rows = server.rows(path, viewer, job_id=job_id, **params)
    return {(row["section"], row["name"]): row["value"] for row in rows}


def act(server, job_id, action, viewer="geuser1", **argument):
    """Confirms the action as soon as it is offered, and gives its audit record."""

    def offered():
        address = server.rows("/job/links", viewer, job_id=job_id, kind="actions")[0]["url"]
        page = server.http.get(address).text if address else ""
        return f'value="{action}"' in page and (address, job_keys(page)[job_id])

    address, key = wait_for(offered, what=f"{action} to be offered")
    server.http.post(address, {"action": action, "job": key, **argument})
    record = server.rows("/audit", viewer)[0]
    assert (record["job_id"], record["action"]) == (job_id, action)
    return record


def done(*arguments, **options):
    record = act(*arguments, **options)
    assert record["outcome"] == "done", record["message"]


def test_every_job_has_its_state_reason_and_exit(lab, server):
    rows = {name: attempts(server, truth.job_id) for name, truth in lab.truth.items()}
    assert {n: {tuple(map(row.get, FIELDS)) for row in rows[n]} for n in rows} == EXPECTED
    assert sum(map(len, rows.values())) == len(EXPECTED) + 6
    for name, truth in lab.truth.items():
        assert {(row["name"], row["user"]) for row in rows[name]} == {(name, truth.user)}
    assert all(row["up"] and not row["rejected"] for row in server.rows("/health"))


def test_usage_needs_no_agent(lab, server):
    (busy,), (idle,), (memory,) = (
        attempts(server, lab.truth[name].job_id) for name in ("halfbusy", "idle", "mem200")
    )
    # How much of a core the loop got depends on the machine, so qacct is the reference.
    report = lab.run("qacct", "-j", busy["job_id"]).splitlines()
    cpu = next(float(line.split()[1].rstrip("s")) for line in report if line.startswith("cpu "))
    assert busy["cpus"] == 2 and abs(busy["elapsed_seconds"] - BUSY_SECONDS) <= 2
    assert busy["cpu_efficiency"] == pytest.approx(cpu / 2 / busy["elapsed_seconds"], abs=0.001)
    assert 0 < busy["cpu_efficiency"] < 0.56 and idle["cpu_efficiency"] < 0.01
    assert memory["memory_bytes"] == 512 * MIB
    assert 200 * MIB < memory["peak_memory_bytes"] < 230 * MIB


def test_the_agent_finds_a_job_by_its_group(lab, agent):
    run_id = lab.truth["mem200"].job_id + ".1"
    text = agent.http.get(f"{agent.url}/metrics").text
    (memory,) = samples(text, "jobglass_job_node_memory_bytes", run_id=run_id)
    assert 195 * MIB < memory.value < 230 * MIB


def test_the_host(server):
    (node,) = server.rows("/nodes")
    assert (node["node"], node["state"], node["cpus_allocated"]) == ("localhost", "mixed", 14)


def test_details_script_logs_and_results(lab, server):
    job, user, _ = lab.truth["rawbytes"]
    details = facts(server, "/job/details", job, user)
    assert details["general", "cwd"] == str(lab.home(user))
    assert "maxvmem=" in details["usage", "task 1"]
    assert server.rows("/job/script", user, job_id=job)[0]["body"] == "#!/bin/bash"
    for stream, text in (("stdout", "started"), ("stderr", "a line on stderr")):
        lines = server.rows("/job/log", user, job_id=job, stream=stream)
        assert [line["body"] for line in lines] == [text]
    assert f"rawbytes.o{job}" in {
        row["name"] for row in server.rows("/job/files", user, job_id=job)
    }
    assert str(lab.home(user)) not in facts(server, "/job/details", job, "geuser1").values()


def test_task_details_come_through_the_agent(lab, server, submit):
    job = submit("-v", "API_TOKEN=hunter2,COLOUR=blue")
    reaches(server, job, "running")
    folder = lab.directory / f"spool/execd/localhost/active_jobs/{job}.1"
    wait_for((folder / "job_pid").exists)
    task = facts(server, "/task", job, "geuser1")
    assert task["summary", "Job process id"] == (folder / "job_pid").read_text().strip()
    assert task["summary", "Additional group id"] == task["configuration", "add_grp_id"]
    assert task["summary", "Parallel host file"].startswith("localhost 1 all.q@localhost")
    assert task["environment", "COLOUR"] == "blue" and "hunter2" not in str(task)
    assert any(section == "trace" for section, _ in task)
    assert "blue" not in facts(server, "/task", job, "geuser2").values()


def test_a_parallel_task_has_its_own_details(lab, server):
    job, user, _ = lab.truth["parallel"]
    ids = [row["task_id"] for row in server.rows("/job/tasks", user, job_id=job)]
    assert ids == ["master", "1.localhost"]
    master, part = (facts(server, "/task", job, user, task_id=id) for id in ids)
    assert master["summary", "Additional group id"] != part["summary", "Additional group id"]


def test_control_of_a_waiting_job(lab, server, submit):
    job = submit("-a", time.strftime("%Y%m%d%H%M", time.gmtime(time.time() + 2 * 86400)))
    for action in ("hold", "release", "move_down"):
        done(server, job, action)
    done(server, job, "switch_queue", switch_queue="paused.q")
    lab.run("qhold", "-h", "s", job)
    assert act(server, job, "release")["outcome"] != "done"  # only a manager lifts a system hold
    for action in ("release", "move_up", "move_up"):
        done(server, job, action, "root")
    report = " ".join(lab.run("qstat", "-j", job).split())
    assert "priority: 100" in report and "hard_queue_list: paused.q" in report
    done(server, job, "cancel")
    reaches(server, job, "cancelled")


def test_control_of_a_running_job_keeps_both_attempts(server, submit):
    job, once = submit("-r", "y"), submit("-r", "n")
    reaches(server, job, "running")
    for action, states in (
        ("suspend", ["suspended"]),
        ("resume", ["running"]),
        ("requeue", ["requeued", "running"]),
        ("cancel", ["requeued", "cancelled"]),
    ):
        done(server, job, action)
        rows = reaches(server, job, *states)
    assert all(row["start_time"] for row in rows)
    assert act(server, once, "requeue")["outcome"] != "done"
    done(server, once, "kill", "root")


def test_each_task_of_an_array_counts_once_after_one_is_rescheduled(server, submit):
    job = submit("-r", "y", "-t", "1-2")
    reaches(server, job, "running", "running")
    time.sleep(1)  # so that the new submission time differs from the old
    done(server, f"{job}.2", "requeue")
    done(server, f"{job}.1", "cancel")
    reaches(server, job, "cancelled", "requeued", "running")


def test_qacct_gives_the_same_history_as_the_file(lab, tmp_path):
    scheduler = GridEngine(Context(ClusterSettings(**lab.cluster()), tmp_path))
    with (lab.directory / "root/default/common/accounting").open("rb") as file:
        ended = [job for job in scheduler.read_accounting_file(file) if isinstance(job, Job)]
    scheduler._accounting._file = lambda: None  # root can read any file
    pages = read_accounting(scheduler, min(job.submit_time for job in ended))
    asked = {(job.attempt, job.state, job.end_time) for page in pages for job in page.records}
    ran = {(job.attempt, job.state, job.end_time) for job in ended if job.start_time}
    assert len(ran) >= 7 and ran <= asked


def test_a_stopped_or_frozen_qmaster_is_down_while_slurm_stays_fresh(lab, slurm_lab, tmp_path):
    slurm = {"name": "lab", "scheduler": "slurm", "interval": "1s"}
    slurm["env"] = {"SLURM_CONF": slurm_lab.env["SLURM_CONF"]}
    with Server(tmp_path, {"clusters": [slurm, lab.cluster(interval="1s", timeout="4s")]}) as both:

        def up(cluster):
            found = samples(both.metrics(), "jobglass_source_up", cluster=cluster, source="queue")
            return [sample.value for sample in found] == [1]

        for outage, cause in ((lab.qmaster_frozen, "4 s"), (lab.qmaster_stopped, "qstat")):
            wait_for(lambda: up("cell") and up("lab"))
            with outage():
                wait_for(lambda: not up("cell"))
                assert cause in both.health("cell", "queue")["error"]
                last = both.health("lab", "queue")["last_success"]
                wait_for(lambda last=last: both.health("lab", "queue")["last_success"] != last)
                running = both.rows("/jobs", state="running", q="idle")
                assert up("lab") and {row["cluster"] for row in running} == {"cell", "lab"}
        wait_for(lambda: up("cell"))
