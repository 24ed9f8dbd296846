"""A real Slurm cluster on loopback, shared by every lab test of a run.

To use a lab that is already up, and leave it up: `eval "$(tests/labs/slurm env)"` first.
"""

import csv
import os
import pwd
import random
import shlex
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pytest

from jobglass.settings import ClusterSettings

SCRIPT = Path(__file__).with_name("slurm")
PORTS = 6
ENDING_JOBS = ("cancelled", "timeout", "half-cpu", "mem-done", "oom", "exit3", "steps", "het")


class Truth(NamedTuple):
    job_id: str
    user: str
    expected: str


class SlurmLab:
    """Nodes n1 and n2, partitions batch and short, users labuser1, labuser2 and labadmin."""

    def __init__(self, directory, port=None):
        self.directory = Path(directory)
        self._script_env = {**os.environ, "LAB_DIR": str(directory), "LAB_HOLD": "1800"}
        if port:
            self._script_env["LAB_PORT"] = str(port)

    def _script(self, *arguments):
        done = subprocess.run(
            [SCRIPT, *arguments], env=self._script_env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def up(self):
        """Starts whatever is not running."""
        self._script("up")

    def down(self, *daemon):
        """Stops one daemon (slurmctld, slurmdbd, n1, n2), or with none removes the lab."""
        self._script("down", *daemon)

    def workload(self):
        self._script("workload")

    @cached_property
    def env(self):
        """SLURM_CONF, SLURM_LAB_DIR, SLURM_LAB_CGROUP_ROOT, SLURM_LAB_TRUTH and the REST URL."""
        return dict(word.split("=", 1) for word in shlex.split(self._script("env")) if "=" in word)

    @cached_property
    def truth(self):
        """The workload's jobs by label. Tests leave these alone, and submit their own to change."""
        with Path(self.env["SLURM_LAB_TRUTH"]).open() as file:
            rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        return {label: Truth(*rest) for label, *rest in rows[1:]}

    def cluster(self, **settings):
        env = {"SLURM_CONF": self.env["SLURM_CONF"]}
        return ClusterSettings(name="lab", scheduler="slurm", env=env, **settings)

    def work_dir(self, user):
        return self.directory / "work" / user

    def as_user(self, user, argv, env=None):
        """A command line that runs as that user; it fits `Context.as_user`."""
        group = pwd.getpwnam(user).pw_gid
        return ["setpriv", f"--reuid={user}", f"--regid={group}", "--init-groups", *argv]

    def run(self, *argv, user=None, stdin=None, check=True):
        """Runs a command against the lab, as root or in a user's folder, and gives its output."""
        done = subprocess.run(
            self.as_user(user, argv) if user else argv,
            env={"PATH": "/usr/bin:/bin", "SLURM_CONF": self.env["SLURM_CONF"]},
            cwd=self.work_dir(user) if user else "/",
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=60,
        )
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip()

    def submit(self, body, *options, user="labuser1"):
        """Submits a bash script and gives its job id."""
        script = f"#!/bin/bash\n{body}\n"
        return self.run("sbatch", "--parsable", *options, user=user, stdin=script)

    def state(self, job_id):
        return self.run("squeue", "-h", "-t", "all", "-j", job_id, "-o", "%T", check=False)

    def wait(self, job_id, *states):
        """Waits until the controller shows one of these states, such as RUNNING."""
        _until(lambda: self.state(job_id) in states, f"job {job_id} to be {states}")

    def settle(self, *labels):
        """Waits until accounting has the end of these jobs of the workload.

        With no label, until all of it is as truth.tsv says, about 90 s after its submission.
        """
        ids = ",".join(self.truth[label].job_id for label in labels or ENDING_JOBS)

        def ended():
            ends = self.run("sacct", "-nP", "-j", ids, "-o", "End")
            return ends and "Unknown" not in ends

        _until(ended, f"jobs {ids} to end")
        if not labels:
            self.wait(self.truth["requeued"].job_id, "RUNNING")


def _until(holds, what, seconds=150):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.3)


def _free_ports():
    """The first of a run of free ports, below the range that the kernel hands out."""
    for first in random.sample(range(12000, 19000, 10), 50):
        try:
            with ExitStack() as held:
                for port in range(first, first + PORTS):
                    held.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError:
            continue
        return first
    raise AssertionError("no run of free ports for the lab")


@pytest.fixture(scope="session")
def slurm_lab():
    """The lab, with its workload submitted but not yet settled."""
    if os.geteuid() != 0:
        pytest.skip("the Slurm lab needs root")
    if "SLURM_LAB_DIR" in os.environ:
        yield SlurmLab(os.environ["SLURM_LAB_DIR"])
        return
    # Not pytest's own folder, which the daemons' accounts could not enter.
    lab = SlurmLab(tempfile.mkdtemp(prefix="slurm-lab-", dir="/tmp"), _free_ports())
    try:
        lab.up()
        lab.workload()
        yield lab
    finally:
        lab.down()
