"""Files and job control on real schedulers, with an unprivileged server and the helper."""

import os
import pwd
import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.api.private import job_keys, unzip
from tests.labs.unprivileged import ACCOUNT, PYTHON, packages
from tests.support import Server, free_port, need, wait_for
from tests.support.servers import Process

pytestmark = pytest.mark.lab

SMALL = ("--cpus-per-task=1", "--mem=20M", "--time=5")
WORK = """\
umask 077
trap 'echo got USR1' USR1
for n in 1 2 3; do
    echo "step $n"
done
echo 'a warning' >&2
echo 42 > result.txt
timeout 2 sh -c 'while :; do :; done'
while :; do sleep 1; done"""


def open_folder(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    folder.chmod(0o755)
    return folder


def start_with_helper(stack, folder, **settings):
    need("sudo")
    need(PYTHON, "python3")
    account = pwd.getpwnam(ACCOUNT)
    settings["access"] = {"admins": ["labadmin"], "control": True, "helper": str(folder / "helper")}
    env = {"PYTHONPATH": packages(), "HOME": str(folder)}
    server = Server(folder, settings, env=env, user=ACCOUNT, group=account.pw_gid, cwd="/")
    server.options["extra_groups"] = []
    server.argv[0] = PYTHON
    server.data_dir.mkdir()
    os.chown(server.data_dir, account.pw_uid, account.pw_gid)
    rule = Path(f"/etc/sudoers.d/jobglass-test-{folder.name}")
    stack.callback(rule.unlink, missing_ok=True)
    install = ["helper", "--install", "--config", server.config, "--account", ACCOUNT]
    install += ["--python", PYTHON, "--sudoers", rule]
    subprocess.run([sys.executable, "-m", "jobglass", *install], check=True)
    return stack.enter_context(server)


@pytest.fixture(scope="module")
def server(slurm_lab):
    with ExitStack() as stack:
        folder = open_folder(stack)
        (folder / "agent-token").write_text("agent-token\n")
        agent = stack.enter_context(start_agent(slurm_lab, folder))
        cluster = {"name": "lab", "scheduler": "slurm", "interval": "1s", "usage_budget": 20}
        cluster["env"] = {"SLURM_CONF": slurm_lab.env["SLURM_CONF"]}
        addresses = {"n1": agent.address, "n2": f"127.0.0.1:{free_port()}"}
        agents = {"token_file": "agent-token", "addresses": addresses}
        yield start_with_helper(stack, folder, agents=agents, clusters=[cluster])


def start_agent(lab, folder):
    agent = Process(folder)
    agent.ready_path = "/metrics"
    agent.argv = [sys.executable, "-m", "jobglass", "node", "--cluster", "lab", "--node", "n1"]
    agent.argv += ["--listen", agent.address, "--token-file", folder / "agent-token", "--no-gpu"]
    agent.argv += ["--cgroup-root", lab.env["SLURM_LAB_CGROUP_ROOT"]]
    agent.argv += ["--log", lab.directory / "log/slurmd-n1.log"]
    return agent


@pytest.fixture
def submit(slurm_lab):
    submitted = []

    def submit(*options, body="sleep 300", user="labuser1"):
        submitted.append(slurm_lab.submit(body, *SMALL, *options, user=user))
        return submitted[-1]

    yield submit
    slurm_lab.run("scancel", "--full", "--signal=KILL", *submitted, check=False)
    slurm_lab.run("scancel", *submitted, check=False)


@pytest.fixture
def private_folder(slurm_lab):
    """Closed to the server's account, so that only the helper can read it."""
    with tempfile.TemporaryDirectory(dir=slurm_lab.work_dir("labuser1")) as name:
        os.chown(name, pwd.getpwnam("labuser1").pw_uid, -1)
        yield Path(name)


def listed(server, job_id, **fields):
    """Waits until the server has the job's newest attempt with these fields."""

    def found():
        rows = [row for row in server.rows("/jobs", q=job_id) if row["job_id"] == job_id]
        return rows and fields.items() <= rows[0].items() and rows[0]

    return wait_for(found, what=f"job {job_id} with {fields}")


def log(server, job_id, viewer="labuser1", **params):
    return [row["body"] for row in server.rows("/job/log", viewer, job_id=job_id, **params)]


def url(server, job_id, kind, viewer="labuser1"):
    return server.rows("/job/links", viewer, job_id=job_id, kind=kind)[0]["url"]


def act(server, job_id, action, viewer="labuser1", **argument):
    """Confirms the action as soon as it is offered, and gives its audit record."""

    def offered():
        address = url(server, job_id, "actions", viewer)
        page = server.http.get(address).text if address else ""
        return f'value="{action}"' in page and (address, job_keys(page)[job_id])

    address, key = wait_for(offered, what=f"{action} to be offered")
    assert server.http.post(address, {"action": action, "job": key, **argument}).status_code == 200
    record = server.rows("/audit", viewer)[0]
    assert (record["job_id"], record["action"], record["user"]) == (job_id, action, viewer)
    assert record["outcome"] == "done", record["message"]


def field(lab, job_id, name):
    return lab.run("squeue", "-h", "-t", "all", "-j", job_id, "-O", name)


def test_the_owner_reads_what_the_server_itself_cannot(server, submit, private_folder):
    paths = (f"--chdir={private_folder}", "--output=%x-%j.out", "--error=%j.err")
    job = submit(*paths, "--job-name=work", "--nodelist=n1", body=WORK)
    listed(server, job, state="running")
    wait_for((private_folder / "result.txt").exists)
    script = [row["body"] for row in server.rows("/job/script", "labuser1", job_id=job)]
    assert script == ["#!/bin/bash", *WORK.splitlines()]
    assert log(server, job, q="STEP 2") == ["step 2"]
    assert log(server, job, stream="stderr") == ["a warning"]
    assert re.search(rf"\b{job}\b", log(server, job, stream="node")[-1])

    (private_folder / "roots").touch(0o600)
    (private_folder / "token").symlink_to(server.data_dir / "link-key")
    files = {row["name"]: row for row in server.rows("/job/files", "labuser1", job_id=job)}
    assert server.http.get(files["result.txt"]["download_url"]).text == "42\n"
    assert server.http.get(files["roots"]["download_url"]).status_code == 403
    assert files["token"]["download_url"] is None
    results = unzip(server.http.get(url(server, job, "results_zip")).content)
    assert results.keys() == {
        "result.txt",
        f"work-{job}.out",
        f"{job}.err",
        "jobglass-left-out.txt",
    }
    logs = unzip(server.http.get(url(server, job, "logs_zip")).content)
    assert logs["stdout.log"] == "step 1\nstep 2\nstep 3\n"
    assert log(server, job, "labuser2") == [
        "Only the job's owner, its project's leads and support staff see this."
    ]

    # With no Prometheus here, only sstat through the helper can give this.
    assert wait_for(lambda: listed(server, job)["cpu_source"], what="sstat") == "scheduler"
    act(server, job, "signal", signal="USR1")
    wait_for(lambda: "got USR1" in log(server, job))
    act(server, job, "cancel")
    listed(server, job, state="cancelled")
    assert log(server, job, q="step 3") == ["step 3"]


def test_the_managers_log_is_read_once_the_site_allows_it(server, slurm_lab, submit):
    job = submit("--hold")
    listed(server, job)
    assert "Permission denied" in log(server, job, stream="head")[0]
    path = slurm_lab.directory / "log/slurm/slurmctld.log"
    path.chmod(0o644)
    try:
        lines = log(server, job, stream="head")
        assert all(re.search(rf"JobId={job}\b", line) for line in lines), lines
        assert len(server.rows("/cluster/log", "labadmin")) > len(lines)
    finally:
        path.chmod(0o600)


def test_the_owner_holds_releases_requeues_and_cancels(server, slurm_lab, submit):
    waiting, running = submit("--begin=now+1hour"), submit("--output=/dev/null", "--requeue")
    act(server, waiting, "hold")
    assert field(slurm_lab, waiting, "Reason") == "JobHeldUser"
    act(server, waiting, "release")
    assert field(slurm_lab, waiting, "PriorityLong") != "0"
    act(server, waiting, "cancel")
    assert slurm_lab.state(waiting) == "CANCELLED"
    act(server, running, "requeue")
    assert field(slurm_lab, running, "RestartCnt") == "1"
    assert url(server, running, "actions", "labuser2") is None


def test_an_admin_does_the_rest(server, slurm_lab, submit):
    waiting, running = submit("--begin=now+1hour"), submit("--output=/dev/null")
    act(server, waiting, "move_down", "labadmin")
    assert int(field(slurm_lab, waiting, "Nice")) > 0
    act(server, waiting, "move_up", "labadmin")
    act(server, waiting, "switch_queue", "labadmin", switch_queue="short")
    assert field(slurm_lab, waiting, "Partition") == "short"
    act(server, running, "suspend", "labadmin")
    assert slurm_lab.state(running) == "SUSPENDED"
    act(server, running, "resume", "labadmin")
    assert slurm_lab.state(running) == "RUNNING"
    act(server, running, "kill", "labadmin")
    slurm_lab.wait(running, "CANCELLED", "FAILED")


@pytest.mark.parametrize(
    ("user", "argv"),
    [
        ("root", ["scancel", "999999"]),
        ("slurm", ["scancel", "999999"]),
        ("labadmin", ["scontrol", "ping"]),
    ],
)
def test_the_rule_and_the_policy_allow_nothing_more(server, user, argv):
    command = [server.folder / "helper", "run", "lab", need(argv[0]), *argv[1:]]
    done = subprocess.run(
        ["sudo", "-n", "-u", user, *command], user=ACCOUNT, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert ("sudo:" if user == "root" else "jobglass helper:") in done.stderr


def test_the_helper_serves_grid_engine_too(gridengine_lab):
    cell, owner = gridengine_lab, "geuser1"
    with ExitStack() as stack:
        closed = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cell.home(owner))))
        (closed / "logs").mkdir()
        for folder in (closed, closed / "logs"):
            os.chown(folder, pwd.getpwnam(owner).pw_uid, -1)
        server = start_with_helper(
            stack, open_folder(stack), clusters=[cell.cluster(interval="1s")]
        )
        # Only the owner can see that this is a folder.
        job = cell.submit("echo begun; sleep 300", "-h", "-o", closed / "logs", "-j", "y")
        stack.callback(cell.run, "qdel", job, check=False)
        act(server, job, "release", owner)
        wait_for(lambda: log(server, job, owner) == ["begun"], what="its log")
        for action in ("suspend", "resume", "cancel"):
            act(server, job, action, owner)
