"""The verdict on each failed, waiting or wasteful job of the Slurm lab's workload."""

import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support import Prometheus, Server, wait_for
from tests.support.servers import Process

pytestmark = pytest.mark.lab

IDLE = r"It holds .* but is using almost no CPU, so it may be stuck or waiting for input\. "
HELD = r"It is on hold, and will not start until it is released\."
# What its owner is told, with the ids of other jobs by their labels, and directives to expect.
VERDICTS = {
    "oom": (r"needing more than its 64 MiB of memory\. Try 512 MiB", ["--mem=512M"]),
    "timeout": (r"stopped at its time limit of 1 min", None),
    "exit3": (r"It ended with exit code 3\b.* the job's own script or program", []),
    "cancelled": (r"It was cancelled after running for", []),
    "suspended": (r"It was suspended, by a person or", []),
    "steps": (r"but step 1 \(exit code 2\) failed along the way", []),
    "dependency": (r"It is waiting for job {idle} \(running\)", []),
    "never": (r"It will never start: it depends on job {exit3} \(failed, exit code 3\)", []),
    "held": (HELD, []),
    "name-mixed": (HELD, []),
    "later": (r"It was told not to start before \d\d\d\d-\d\d-\d\d ", []),
    "licence-wait": (r"needs 1 licence of “solver”, and 2 of 2 are in use by job {licence}\.", []),
    "array": (r"8 tasks: 4 pending, 2 running, 2 completed\..* 2 tasks of the same array", []),
    "half-cpu": (
        r"of its 2 CPUs.* ask for 1 CPU and a time limit of 10 min",
        ["--cpus-per-task=1", "--mem=200M", "--time=00:10:00"],
    ),
    "mem-done": (
        r"20\d MiB of its 1 GiB of memory.* ask for 448 MiB of memory",
        ["--mem=448M", "--time=00:10:00"],
    ),
    "mem-live": (IDLE + r".* ask for (320|448) MiB of memory next time", None),
    "idle": (IDLE, []),
    "requeued": (IDLE, []),
    "two-nodes": (IDLE, []),
    "gpu": (IDLE, []),
    "licence": (IDLE, []),
}


@pytest.fixture(scope="module")
def server(slurm_lab, tmp_path_factory):
    """A server with an agent on each node, read back through Prometheus."""
    slurm_lab.settle()
    folder, agents = tmp_path_factory.mktemp("verdicts"), {}
    token = folder / "agent-token"
    token.write_text("a-token-for-the-lab-agents")
    with ExitStack() as stack:
        for node in ("n1", "n2"):
            agent = Process(folder / node)
            agent.ready_path = "/metrics"
            agent.argv = [sys.executable, "-m", "jobglass", "node", "--cluster=lab"]
            agent.argv += [f"--node={node}", f"--listen={agent.address}", f"--token-file={token}"]
            agent.argv.append(f"--cgroup-root={slurm_lab.env['SLURM_LAB_CGROUP_ROOT']}")
            agents[node] = stack.enter_context(agent).address
        env = {"SLURM_CONF": slurm_lab.env["SLURM_CONF"]}
        settings = {
            "prometheus_url": stack.enter_context(Prometheus(folder / "p", agents.values())).url,
            "agents": {"addresses": agents, "token_file": str(token)},
            "access": {"admins": ["admin"]},
            "flags": {"grace": "20s"},
            "history": {"backfill": "1d"},
            "clusters": [{"name": "lab", "scheduler": "slurm", "interval": "2s", "env": env}],
        }
        server = stack.enter_context(Server(folder / "server", settings))

        def advised(label):
            job_id = slurm_lab.truth[label].job_id
            return server.rows("/job/verdict", job_id=job_id, kind="directive")

        # Accounting, and then the agents' figures for a job that has run long enough to judge.
        wait_for(lambda: advised("mem-done") and advised("mem-live"), 240, "usage")
        yield server


def rows_of(server, lab, label, viewer=None):
    truth = lab.truth[label]
    return server.rows("/job/verdict", viewer or truth.user, job_id=truth.job_id)


@pytest.mark.parametrize("label", VERDICTS)
def test_verdict(server, slurm_lab, label):
    pattern, directives = VERDICTS[label]
    pattern = pattern.format_map({name: job.job_id for name, job in slurm_lab.truth.items()})
    rows = rows_of(server, slurm_lab, label)
    assert re.search(pattern, rows[0]["text"])
    lines = [row["text"] for row in rows if row["kind"] == "directive"]
    assert directives in (None, [line.split()[1] for line in lines])
    if lines:  # the scheduler must accept them as they are
        script = "\n".join(["#!/bin/sh", *lines, "true\n"])
        slurm_lab.run("sbatch", "--test-only", user=slurm_lab.truth[label].user, stdin=script)


def test_evidence(server, slurm_lab):
    def evidence(label):
        return {row["label"]: row["text"] for row in rows_of(server, slurm_lab, label)}

    assert evidence("exit3")["At fault"] == "The job."
    assert evidence("oom")["At fault"] == "The job's request."
    assert evidence("requeued")["Attempts"] == "1 earlier attempt (requeued)."
    assert re.match(r"10\d MiB of 200 MiB .* on the fullest node", evidence("two-nodes")["Memory"])


def test_error_output_is_for_the_owner(server, slurm_lab):
    assert rows_of(server, slurm_lab, "exit3")[-1]["text"] == "to stderr"
    assert "to stderr" not in str(rows_of(server, slurm_lab, "exit3", "labuser2"))


def test_process_ids_come_from_both_nodes(server, slurm_lab):
    rows = server.rows("/job/processes", job_id=slurm_lab.truth["two-nodes"].job_id)
    assert [(row["node"], "(perl)" in row["pids"]) for row in rows] == [("n1", True), ("n2", True)]


def test_the_terminal_gives_the_same_verdict(server, slurm_lab):
    argv = [sys.executable, "-m", "jobglass", "job", slurm_lab.truth["oom"].job_id]
    printed = subprocess.check_output([*argv, "--config", server.config], env=server.env, text=True)
    assert rows_of(server, slurm_lab, "oom")[0]["text"] in " ".join(printed.split())
    assert "\n#SBATCH --mem=512M\n" in printed
