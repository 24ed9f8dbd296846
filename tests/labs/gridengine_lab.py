"""A real Grid Engine cell on loopback, shared by every lab test of a run.

To use a cell that is already up, and leave it up: `eval "$(tests/labs/gridengine env)"` first.
"""

import csv
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import need_root, wait_for

SCRIPT = Path(__file__).with_name("gridengine")
BUSY_SECONDS = 12


class Truth(NamedTuple):
    job_id: str
    user: str
    expected: str


class GridEngineLab:
    """The host localhost, queues all.q, paused.q and threshold.q, and users geuser1 and geuser2."""

    def __init__(self, directory, port=None):
        self.directory = Path(directory)
        self._script_env = os.environ | {
            "LAB_DIR": str(directory),
            "LAB_PORT": str(port or (self.directory / "port").read_text().strip()),
            "LAB_JOB_SECONDS": "1800",
            "LAB_BUSY_SECONDS": str(BUSY_SECONDS),
        }

    def script(self, *arguments):
        done = subprocess.run(
            [SCRIPT, *arguments], env=self._script_env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    @cached_property
    def env(self):
        """The SGE_ variables, LAB_ACCOUNTING, LAB_QMASTER_SPOOL and LAB_EXECD_SPOOL."""
        return dict(word.split("=", 1) for word in shlex.split(self.script("env")) if "=" in word)

    @property
    def cell_env(self):
        return {name: value for name, value in self.env.items() if name.startswith("SGE_")}

    @property
    def bin_dir(self):
        return self.env["PATH"].partition(":")[0]

    @cached_property
    def truth(self):
        """The workload's jobs by name. Tests leave these alone, and submit their own to change."""
        with (self.directory / "workload.tsv").open() as file:
            rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        return {name: Truth(job, user, expected) for job, user, name, expected in rows[1:]}

    def cluster(self, **settings):
        """An entry for `clusters` in the settings."""
        cell = {"env": self.cell_env, "bin_dir": self.bin_dir}
        return {"name": "cell", "scheduler": "gridengine", **cell, **settings}

    def home(self, user):
        return self.directory / "home" / user

    def as_user(self, user, argv, env=None):
        """A command line that runs as that user; it fits `Context.as_user`."""
        return ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", *argv]

    def run(self, *argv, user=None, stdin=None, check=True):
        """Runs a command against the cell, as root or in a user's folder, and gives its output."""
        done = subprocess.run(
            self.as_user(user, argv) if user else argv,
            env={"PATH": f"{self.bin_dir}:/usr/bin:/bin", **self.cell_env},
            cwd=self.home(user) if user else "/",
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=60,
        )
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip()

    def submit(self, body, *options, user="geuser1"):
        """Submits a bash script and gives its job number."""
        script = f"#!/bin/bash\n{body}\n"
        return self.run("qsub", "-terse", "-cwd", *options, user=user, stdin=script).split(".")[0]

    def settle(self):
        """Waits until all of the workload is as workload.tsv says."""
        accounting = Path(self.env["LAB_ACCOUNTING"])
        ends = [f":{name}:{self.truth[name].job_id}:" for name in ("halfbusy", "overtime")]

        def ended():
            return accounting.exists() and all(end in accounting.read_text() for end in ends)

        wait_for(ended, 90, "the workload's short jobs to end")

    @contextmanager
    def qmaster_stopped(self):
        self.script("down", "qmaster")
        try:
            yield
        finally:
            self.script("up")

    @contextmanager
    def qmaster_frozen(self):
        pid = int(Path(self.env["LAB_QMASTER_SPOOL"], "qmaster.pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


def _free_ports():
    """The first of two free ports, below the range that the kernel hands out."""
    for port in range(22100 + os.getpid() % 200 * 2, 23000, 2):
        try:
            with (
                socket.create_server(("127.0.0.1", port)),
                socket.create_server(("127.0.0.1", port + 1)),
            ):
                return port
        except OSError:
            continue
    raise AssertionError("no free ports for the lab")


@pytest.fixture(scope="session")
def gridengine_lab():
    """The cell, with its workload submitted but not yet settled."""
    need_root()
    if "LAB_QMASTER_SPOOL" in os.environ:
        yield GridEngineLab(Path(os.environ["SGE_ROOT"]).parent)
        return
    # Not pytest's own folder, which the jobs' accounts could not enter.
    lab = GridEngineLab(tempfile.mkdtemp(prefix="gridengine-lab-", dir="/tmp"), _free_ports())
    lab.directory.chmod(0o755)
    try:
        lab.script("up")
        lab.script("workload")
        yield lab
    finally:
        lab.script("down")
        shutil.rmtree(lab.directory)
