import os
import shutil
import socket
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from jobglass.model import Job, State

NOW = 1_790_000_000


def need(program, package=None):
    """The program's path. Without it the test skips and says what to install."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if path is None:
        pytest.skip(f"needs {program}: apt-get install {package or program}")
    return path


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root: run the tests with sudo")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(check, seconds=60, what=None):
    """The first true result of `check`. The limit is for a hang, not a test of speed."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or check}"
        time.sleep(0.1)
    return result


def make_job(job_id="1", state=State.RUNNING, **fields):
    """A plausible job in that state, around NOW."""
    state = State(state)
    values = {
        "cluster": "lab",
        "run_id": job_id,
        "attempt": f"{job_id}.1",
        "user": "ada",
        "name": f"job-{job_id}",
        "project": "physics",
        "queue": "batch",
        "native_state": state.upper(),
        "submit_time": NOW - 4000,
        "cpus": 4,
        "memory_bytes": 8 << 30,
        "node_count": 1,
    }
    if state is not State.PENDING:
        values |= {"start_time": NOW - 3700, "elapsed_seconds": 3600, "nodes": "n1"}
    if state in (State.COMPLETED, State.FAILED, State.CANCELLED, State.REQUEUED):
        values["end_time"] = NOW - 100
    return Job(job_id=job_id, state=state, **values | fields)


def samples(text, name, **labels):
    """The samples of one metric that have these labels, by Prometheus's own parser."""
    return [
        sample
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
