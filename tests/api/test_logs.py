import os
from typing import ClassVar

import pytest

from jobglass.api.joblogs import LogText
from jobglass.files.logs import LogPage
from jobglass.schedulers.protocol import Ability
from tests.api.private import PrivateScheduler, link, private_site, unzip
from tests.support import NOW, make_job


@pytest.fixture
def local(tmp_path):
    return private_site(tmp_path)


def bodies(local, path="/job/log", viewer="ada", **params):
    return [row["body"] for row in local.rows(path, viewer, **{"job_id": "1"} | params)]


def test_the_script_keeps_its_indentation_and_its_order(local):
    rows = local.rows("/job/script", "ada@example.org", job_id="1")
    expected = ["#!/bin/sh", "if true; then", "\t  echo PLANTED-script", "", "fi"]
    assert [row["body"] for row in sorted(rows, key=lambda row: row["timestamp"])] == expected
    assert len({row["id"] for row in rows}) == len({row["timestamp"] for row in rows}) == 5
    assert local.client.get(link(local, "script")).data == local.scheduler.script(None)


def test_a_log_opens_at_its_end_and_pages_back(local):
    assert bodies(local) == ["start", "PLANTED-stdout", "end"]
    assert bodies(local, limit=2) == ["For older lines, go to page 2.", "PLANTED-stdout", "end"]
    assert bodies(local, limit=2, page=2) == ["start"]
    assert bodies(local, q="planted") == ["PLANTED-stdout"]
    assert bodies(local, stream="stderr", viewer="lead") == ["Error: PLANTED-stderr"]


@pytest.mark.parametrize(
    ("change", "params", "words"),
    [
        (None, {"job_id": "2"}, "has not started"),
        (None, {"job_id": "99"}, "no job 99"),
        (None, {"job_id": "--all"}, "not a job id"),
        (None, {"job_id": "1 2"}, "not a job id"),
        (os.unlink, {"job_id": "3"}, "was never written"),
        (None, {"viewer": "bob"}, "Only the job's owner"),
        (None, {"q": "absent"}, "No line holds"),
        (None, {"page": 9}, "before the start"),
        (None, {"stream": "node", "node": "n9"}, "did not run on that node"),
        (os.unlink, {}, "not written yet"),
        (os.unlink, {"job_id": "3"}, "moved or deleted"),
        (lambda path: path.write_text(""), {}, "empty"),
        (lambda path: (path.unlink(), os.mkfifo(path)), {}, "not a regular file"),
        (lambda path: (path.unlink(), path.symlink_to("err.log")), {}, "symbolic link"),
    ],
)
def test_an_expected_failure_is_one_row_that_explains(local, change, params, words):
    if change:
        change(local.work / "out.log")
    (body,) = bodies(local, **params)
    assert words in body


def test_a_malformed_request_is_refused(local):
    assert local.get("/job/log", "ada", job_id="1", stream="../x").status_code == 400


def test_an_earlier_attempt_says_that_a_later_one_may_have_written_its_log(tmp_path):
    def attempt(job_id, number, state, start):
        ran = {"start_time": start} | ({"end_time": start + 5} if state == "requeued" else {})
        return make_job(job_id, state, attempt=f"{job_id}.{number}", **ran)

    jobs = [attempt("1", 1, "requeued", NOW - 90), attempt("1", 2, "running", NOW - 50)]
    jobs += [attempt("2", 1, "requeued", NOW - 90), attempt("2", 2, "pending", None)]
    local, log = private_site(tmp_path, jobs), ["start", "PLANTED-stdout", "end"]
    note, *lines = bodies(local, attempt="1.1")
    assert "has run again since this attempt" in note and lines == log
    assert bodies(local) == bodies(local, job_id="2", attempt="2.1") == log
    assert "Choose an earlier attempt" in bodies(local, job_id="2")[0]


def test_an_array_offers_no_one_tasks_logs_as_its_own(tmp_path):
    local = private_site(tmp_path, [make_job("4_2", array_id="4", array_index="2")])
    kinds = [row["kind"] for row in local.rows("/job/links", "ada", job_id="4")]
    assert kinds == ["actions", "script", "pick", "results_zip"]


def test_pages_do_not_promise_more_beyond_an_endless_line():
    text = LogText()
    text.add(LogPage([], 10 << 30, 7 << 30, False))
    assert not text.older and "past a line of over 128 MiB" in text.warnings[0]


def test_a_search_that_was_cut_short_says_how_far_it_came():
    text = LogText()
    text.add(LogPage([], 10 << 30, 7 << 30, True))
    assert "cut short by its time limit, after the last 3,072 of 10,240 MiB" in text.warnings[0]


def test_the_daemons_logs_are_narrowed_to_the_job(local):
    assert bodies(local, stream="head") == ["job 1 PLANTED-manager"]
    assert bodies(local, stream="head", q="another") == ["No line holds that text."]
    assert bodies(local, stream="node") == [
        "The agent on n2 refused the connection",
        "n1: job 1 PLANTED-node",
        "n1: job 1 done",
    ]
    assert bodies(local, stream="node", node="n1", limit=1, page=2) == ["job 1 PLANTED-node"]


def test_a_jobs_logs_download_singly_by_node_and_together(local):
    assert local.client.get(link(local, "stderr")).text == "Error: PLANTED-stderr\n"
    node = {"n1/daemon.log": "job 1 PLANTED-node\njob 1 done\n"}
    assert unzip(local.client.get(link(local, "node_logs")).data) == node
    assert unzip(local.client.get(link(local, "logs_zip")).data) == node | {
        "stdout.log": "start\nPLANTED-stdout\nend\n",
        "stderr.log": "Error: PLANTED-stderr\n",
        "head-node.log": "job 1 PLANTED-manager\n",
        "jobglass-left-out.txt": "n2/daemon.log: The agent on n2 refused the connection\n",
    }


def test_only_admins_get_the_daemons_whole_logs(local):
    assert bodies(local, "/cluster/log", "admin")[-1] == "job 11 of another"
    assert bodies(local, "/cluster/log", "admin", node="n1", q="11") == ["job 11 of another"]
    assert bodies(local, "/cluster/log", "admin", node="n9") == ["lab lists no node n9."]
    assert bodies(local, "/cluster/log", "helpdesk") == ["Only admins see the daemons' logs."]
    found = unzip(local.client.get(link(local, "logs_zip", "admin", "/cluster/links")).data)
    assert list(found) == ["manager.log", "nodes/n1.log", "jobglass-left-out.txt"]
    url = link(local, "node_log", "admin", "/cluster/links", node="n1")
    assert local.client.get(url).text == found["nodes/n1.log"]


class Remote(PrivateScheduler):
    abilities: ClassVar = frozenset({Ability.REMOTE_LOGS})

    def remote_logs(self, job, stream, node=None):
        tasks = [task for task in ("n1/c1", "n2/../c2") if task.startswith(node or "")]
        return {task: f"{stream} of {task[:2]}\n".encode() for task in tasks}


def test_logs_that_the_scheduler_keeps_are_shown_by_task(tmp_path):
    local = private_site(tmp_path, kind=Remote)
    assert bodies(local) == ["n1/c1: stdout of n1", "n2/../c2: stdout of n2"]
    assert bodies(local, stream="stderr", node="n2") == ["stderr of n2"]
    assert bodies(local, stream="node") == ["Node daemon logs: not offered by Fake"]
    assert "==> n1/c1 <==\nstdout of n1\n" in local.client.get(link(local, "stdout")).text
    assert unzip(local.client.get(link(local, "node_logs", node="n2")).data) == {
        "n2/_/c2/stdout.log": "stdout of n2\n",
        "n2/_/c2/stderr.log": "stderr of n2\n",
    }
