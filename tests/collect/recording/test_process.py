"""The real child process."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest

from jobglass.collect.recorder import Recorder
from jobglass.history import History, database_url
from jobglass.model import JobFilter, Usage
from jobglass.settings import ClusterSettings, Duration, HistorySettings, Settings
from tests.support import make_job, wait_for
from tests.support.standins import StandIns

LAB = ClusterSettings(name="lab", scheduler="simulated", accounting=False)


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*clusters, **settings):
        started.append(Recorder(Settings(clusters=clusters, **settings), tmp_path))
        started[-1].start()
        return started[-1]

    yield start
    for recorder in started:
        recorder.stop()
        assert not psutil.pid_exists(recorder.pid)


@pytest.fixture
def stored(tmp_path):
    with closing(History(database_url(Settings(), tmp_path))) as history:
        yield history


def show(recorder, *jobs):
    recorder.observe("lab", {job.attempt: job for job in jobs}, frozenset(), time.time())


def failed(job_id):
    return make_job(job_id, "failed", end_time=int(time.time()) + 1)


def health(recorder, cluster="lab", source="history"):
    return recorder.report(cluster).health[source]


def test_it_outlasts_a_kill_and_a_full_disk(start, stored):
    recorder = start(LAB)
    show(recorder, failed("1"))
    wait_for(lambda: not recorder.ended("lab"))
    assert psutil.Process(recorder.pid).nice() > psutil.Process().nice()

    os.kill(first := recorder.pid, signal.SIGKILL)
    show(recorder, failed("2"))
    wait_for(lambda: not recorder.ended("lab"))
    assert recorder.pid != first
    assert not psutil.pid_exists(first)

    _, most = resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (0, most))
    show(recorder, failed("3"))
    wait_for(lambda: "disk is full" in (health(recorder).error or ""))
    assert [job.job_id for job in recorder.ended("lab")] == ["3"]
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (most, most))
    wait_for(lambda: not recorder.ended("lab") and health(recorder).up)

    assert stored.page(JobFilter())[1] == 3
    assert recorder.report("lab").finished == {("batch", "failed"): 3}


def test_usage_is_saved_at_shutdown(start, stored):
    recorder = start(LAB)
    show(recorder, make_job("1"))
    wait_for(lambda: health(recorder).up)
    show(recorder, make_job("1", usage=Usage(peak_memory_bytes=77)))
    recorder.stop()
    show(start(LAB))
    (job,) = wait_for(lambda: stored.attempts("lab", "1"))
    assert (job.state, job.usage.peak_memory_bytes) == ("unknown", 77)


def test_a_hung_scheduler_stalls_no_other_cluster(start, stored, tmp_path):
    commands = StandIns(tmp_path)
    for name in ("sacct", "scontrol", "sinfo", "squeue"):
        commands.hang(name)
    hung = ClusterSettings(name="lab", scheduler="slurm", bin_dir=str(commands.bin_dir))
    other = ClusterSettings(name="other", scheduler="simulated")
    recorder = start(hung, other, history=HistorySettings(backfill=Duration(6 * 3600)))
    show(recorder, failed("1"))
    wait_for(lambda: stored.attempts("lab", "1") and health(recorder, "other", "accounting").up)
    wait_for(lambda: stored.totals(JobFilter(clusters=frozenset({"other"}))))
    assert recorder.report("other").calls["accounting"] > 0
    assert not health(recorder, source="accounting").up
    waiting = wait_for(psutil.Process(recorder.pid).children)
    recorder.stop()
    wait_for(lambda: all(map(is_over, waiting)))


def is_over(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


SERVER = """
import pathlib, sys, time
from jobglass.collect.recorder import Recorder
from jobglass.settings import ClusterSettings, Settings
lab = ClusterSettings(name="lab", scheduler="simulated", accounting=False)
recorder = Recorder(Settings(clusters=(lab,)), pathlib.Path(sys.argv[1]))
recorder.start()
while not recorder.report("lab").health["history"].up:
    time.sleep(0.05)
print(recorder.pid, flush=True)
sys.stdin.read()
"""


def test_it_ends_when_the_server_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SERVER, tmp_path], **pipes) as server:
        child = psutil.Process(int(server.stdout.readline()))
        server.kill()
    wait_for(lambda: is_over(child))
