import html
import os
import re
import signal
import subprocess
import sys
import time

import pytest
import requests
from click.testing import CliRunner

from jobglass.cli import main
from tests.support import Server, free_port, need, wait_for


def test_it_serves_a_week_of_history_with_every_source_up(demo):
    week = {"state": "ended", "limit": 1, "from": int(time.time() - 8 * 86400) * 1000}
    wait_for(lambda: demo.get("/jobs", **week).json()["total"] > 20_000, 90, "history")
    assert demo.get("/jobs", **week).json()["total"] < 30_000
    wait_for(lambda: all(row["up"] for row in demo.rows("/health")), 30, "every source")
    wait_for(lambda: demo.rows("/jobs", state="running", flag="long"), 30, "a long job")


def test_its_metrics_pass_promtool_and_hold_per_node_series(demo):
    text = demo.metrics()
    assert 'jobglass_job_node_cpu_seconds_total{cluster="sim-gpu",node="' in text
    checked = subprocess.run(
        [need("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")


def test_a_failed_jobs_files_open_for_its_owner_only(demo):
    wanted = {"exit_reason": "out_of_memory", "user": "amber,cedar,hazel,onyx", "limit": 1}
    wait_for(lambda: demo.rows("/jobs", **wanted), 90, "history")
    (job,) = demo.rows("/jobs", **wanted)
    ids = {name: job[name] for name in ("cluster", "job_id", "attempt")}
    assert "out of memory" in demo.rows("/job/log", job["user"], stream="stderr", **ids)[-1]["body"]
    assert "input" in {row["name"] for row in demo.rows("/job/files", job["user"], **ids)}
    assert "out of memory" not in demo.get("/job/log", "kelp", stream="stderr", **ids).text


def test_without_a_data_folder_it_prints_a_token_that_works_and_leaves_nothing(tmp_path):
    env = {k: v for k, v in os.environ.items() if k != "JOBGLASS_GRAFANA_TOKEN"}
    address = f"127.0.0.1:{free_port()}"
    argv = [sys.executable, "-m", "jobglass", "demo", "--jobs", "23", "--listen", address]
    with subprocess.Popen(
        argv, env=env | {"TMPDIR": str(tmp_path)}, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            line = next(line for line in process.stdout if "curl" in line)
            token, url = re.search(r'Bearer (\S+)" "(\S+)"', line).groups()
            with requests.Session() as http:
                http.trust_env = False
                reply = http.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60)
            assert len(reply.json()["rows"]) == 3
            assert list(tmp_path.iterdir())
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert list(tmp_path.iterdir()) == []


def cancel(server, job):
    ids = {name: job[name] for name in ("cluster", "job_id", "attempt")}
    url = server.rows("/job/links", job["user"], kind="actions", **ids)[0]["url"]
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', server.http.get(url).text)
    form = {name: html.unescape(value) for name, value in fields}
    assert "was cancelled" in server.http.post(url, form | {"action": "cancel"}, timeout=60).text


def test_a_restart_finds_the_same_history_and_a_cancelled_job_stays_so(tmp_path):
    def ended(server):
        wait_for(lambda: server.log.count("backfill done") == 3, 60, "the backfill")
        wait_for(lambda: all(row["up"] for row in server.rows("/health")), 60, "every source")
        return server.rows("/jobs", state="ended", limit=1000, **span)

    now, command = int(time.time()) * 1000, ["demo", "--jobs", "60", "--seed", "7"]
    span = {"from": now - 86_400_000, "to": now - 600_000}
    with Server(tmp_path, command=command) as server:
        before = ended(server)
        (job,) = server.rows("/jobs", state="pending", reason="priority", limit=1)
        cancel(server, job)
    with Server(tmp_path, command=command) as server:
        assert [row["attempt"] for row in ended(server)] == [row["attempt"] for row in before]
        after = server.rows("/jobs", cluster=job["cluster"], q=job["job_id"])
        assert [row["state"] for row in after if row["attempt"] == job["attempt"]] == ["cancelled"]
    assert len(before) > 50


@pytest.mark.parametrize(
    "options",
    [
        ["--jobs", "-1"],
        ["--jobs", "99999999"],
        ["--seed", "x"],
        ["--listen", "9750"],
        ["--public-url", "localhost"],
    ],
)
def test_a_wrong_option_is_named(options):
    result = CliRunner().invoke(main, ["demo", *options])
    assert result.exit_code == 2 and options[0] in result.output
