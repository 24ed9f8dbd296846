"""The real process: how it starts, refuses to start, and ends."""

import signal
import socket
import subprocess
import sys

import psutil
import pytest
import trustme

from tests.support import Server, free_port, samples, wait_for
from tests.support.standins import StandIns

SMALL = {
    "history": {"backfill": "1h"},
    "clusters": [{"name": "sim", "scheduler": "simulated", "interval": "1s"}],
}


def refusal(*arguments, **options):
    argv = [sys.executable, "-m", "jobglass", "serve", *map(str, arguments)]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=60, **options)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr


def all_gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


def test_no_scheduler_points_to_the_demo(tmp_path):
    assert "jobglass demo" in refusal(env={"PATH": str(tmp_path)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read"),
        ("clusters: [{name: a, scheduler: pbs}]", "clusters[0].scheduler: expected one of slurm"),
        ("tls: {cert_file: a, key_file: b}", "tls: cannot use"),
        ("metrics: {token_file: gone}", "gone: No such file"),
    ],
)
def test_a_settings_mistake_is_one_line(tmp_path, text, message):
    config = tmp_path / "jobglass.yaml"
    if text:
        cluster = "" if "clusters" in text else "\nclusters: [{name: a, scheduler: simulated}]"
        config.write_text(text + cluster)
    assert message in refusal("--config", config, "--data-dir", tmp_path)


def test_a_taken_port_is_named(tmp_path):
    (tmp_path / "a.yaml").write_text("clusters: [{name: a, scheduler: simulated}]")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        said = refusal("--config", tmp_path / "a.yaml", "--data-dir", tmp_path, "--listen", address)
    assert f"cannot listen on {address}: Address already in use" in said


def test_a_second_server_on_one_folder_is_refused_and_a_killed_one_leaves_nothing(tmp_path):
    with Server(tmp_path, SMALL) as server:
        said = refusal("--config", server.config, "--listen", f"127.0.0.1:{free_port()}")
        assert "another jobglass server is using" in said
        assert server.rows("/jobs")
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(signal.SIGKILL)
        wait_for(lambda: all_gone(family))
    with server:
        assert server.rows("/jobs")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_hung_and_a_missing_scheduler_stall_neither_the_others_nor_shutdown(tmp_path, ending):
    hung = StandIns(tmp_path / "hung")
    for command in ("squeue", "scontrol", "sinfo", "sacct"):
        hung.hang(command)
    clusters = [
        {"name": "hung", "scheduler": "slurm", "bin_dir": str(hung.bin_dir), "timeout": "10m"},
        {"name": "missing", "scheduler": "slurm", "bin_dir": str(tmp_path / "none")},
    ]
    with Server(tmp_path, SMALL | {"clusters": clusters + SMALL["clusters"]}) as server:
        first = wait_for(lambda: server.health("sim", "queue")["last_success"])
        wait_for(lambda: server.health("sim", "queue")["last_success"] > first)
        up = samples(server.metrics(), "jobglass_source_up", source="queue")
        assert {s.labels["cluster"]: s.value for s in up} == {"hung": 0, "missing": 0, "sim": 1}
        assert "was not found" in server.health("missing", "queue")["error"]
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.send_signal(ending)
        assert server.process.wait(30) == 0
        wait_for(lambda: all_gone(family))
    assert "Traceback" not in server.log


def test_tls_and_a_generated_token(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    tls = {"cert_file": "server.pem", "key_file": "server.pem"}
    server = Server(tmp_path, SMALL | {"tls": tls}, env={"JOBGLASS_GRAFANA_TOKEN": ""})
    server.url, server.http.verify = f"https://{server.address}", str(tmp_path / "ca.pem")
    with server:
        token = server.data_dir / "token"
        assert token.stat().st_mode & 0o077 == 0
        headers = {"Authorization": f"Bearer {token.read_text().strip()}"}
        assert server.http.get(f"{server.url}/api/v1/health", headers=headers).json()["rows"]
        assert token.read_text().strip() not in server.log
