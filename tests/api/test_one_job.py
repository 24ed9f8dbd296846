"""The routes about one job, over a scheduler that offers everything and one that offers little."""

import pytest

from jobglass.errors import SourceError
from jobglass.model import (
    PRIVATE_FIELDS,
    Detail,
    ExitReason,
    Node,
    NodeState,
    Reason,
    State,
    Task,
    Usage,
    UsageSource,
)
from jobglass.node.replies import Process
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings, Application, ClusterSettings, Price
from tests.support import NOW, FakeScheduler, make_job, make_site

GIB = 1 << 30
ROUTES = {  # each with the field that explains an empty answer
    "/job": "status",
    "/job/verdict": "text",
    "/job/facts": "value",
    "/job/details": "value",
    "/job/parents": "status",
    "/job/tasks": "name",
    "/job/nodes": "node",
    "/job/processes": "pids",
    "/job/attempts": "status",
    "/job/earlier": "run",
    "/job/array": "value",
    "/task": "value",
}
PRIVATE = {name: f"PRIVATE-{name}" for name in PRIVATE_FIELDS}


class Rich(FakeScheduler):
    abilities = frozenset(Ability) - {Ability.PRIORITIES, Ability.SHARES, Ability.LICENCES}

    def details(self, job):
        return [Detail("general", "Open", "yes", False), Detail("general", "Shut", "PRIVATE-d")]

    def tasks(self, job):
        step = {"kind": "step", "state": State.COMPLETED, "native_state": "DONE"}
        private = {"command": "PRIVATE-c", "message": "PRIVATE-m"}
        return [Task(task_id=str(i), **step, **private) for i in range(3)]

    def task_details(self, job, task_id, read):
        return [Detail("environment", "HOME", "PRIVATE-h"), Detail("environment", "TOKEN", "abc")]

    def script(self, job):
        return b"solver --version=PRIVATE-v\n"

    def remote_logs(self, job, stream, node=None):
        return {"n1/0": b"start\nPRIVATE-f: No such file or directory\n"}

    def directives(self, job, request):
        return [f"#CPUS {request.cpus}"]


def task(index, state, **fields):
    return make_job(f"7_{index}", state, array_id="7", array_index=str(index), **PRIVATE, **fields)


def used(cpu_seconds):
    source = dict.fromkeys(("cpu_source", "memory_source"), UsageSource.ACCOUNTING)
    return Usage(cpu_seconds=cpu_seconds, peak_memory_bytes=6 * GIB, **source)


ERROR = {"exit_reason": ExitReason.ERROR, "exit_code": 3}
ACTIVE = [
    make_job("1", nodes="n[1-20]", node_count=20, **PRIVATE),
    make_job("2", "pending", reason=Reason.DEPENDENCY_NEVER, parents=("3", "99"), **PRIVATE),
    make_job("20", "pending", reason=Reason.DEPENDENCY_NEVER, parents=("3",), user="bob"),
    task("3-6", "pending", task_count=4, reason=Reason.LIMIT),
]
ENDED = [
    make_job("1", "requeued", attempt="1.0", submit_time=NOW - 9000, end_time=NOW - 5000),
    make_job("1", "completed", attempt="1.x", user="bob", end_time=NOW - 10**6),
    make_job("3", "failed", **ERROR, **PRIVATE),
    make_job("4", "completed", name="fit", usage=used(3600)),
    *(
        make_job(f"4{i}", "completed", name="fit", elapsed_seconds=i * 100, end_time=NOW - i * 1000)
        for i in (1, 2, 3)
    ),
    task(1, "completed", usage=used(7200), start_time=NOW - 3900),
    task(2, "failed", **ERROR),
]
CLUSTER = ClusterSettings(
    name="lab",
    scheduler="simulated",
    timezone="Asia/Tokyo",
    provider="AWS",
    prices=(Price(cpu_hour=0.5),),
    applications=(Application(name="Solver", pattern=r"=(?P<version>\S+)", search="script"),),
)
NODES = [Node(name="n1", state=NodeState.MIXED, native_state="", features=("c6i.large",), cpus=2)]


class Agents:
    def processes(self, node, run_id):
        if node.name == "n2":
            raise SourceError("The agent on n2 cannot be reached")
        same = {"state": "R", "threads": 1, "cpu_seconds": 0, "memory_bytes": 0, "start_time": 0}
        return [Process(pid=812, parent_pid=1, name="PRIVATE-p", **same)]


def build(folder, scheduler=Rich, **settings):
    local = make_site(folder, scheduler(ACTIVE, NODES), ENDED, clusters=(CLUSTER,), **settings)
    local.site.agents = Agents()
    return local


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return build(tmp_path_factory.mktemp("site"))


def by_name(rows):
    return {row["name"]: row["value"] for row in rows}


def everything(site, viewer):
    asked = [{"job_id": job_id} for job_id in ("1", "2", "3", "7", "7_2")]
    asked.append({"job_id": "3", "task_id": "1"})
    return " ".join(str(site.rows(path, viewer, **query)) for path in ROUTES for query in asked)


def test_private_data_reaches_its_owner_and_nobody_else(tmp_path):
    site = build(tmp_path)
    owners = everything(site, "ada")  # first, so that the caches hold it
    for mark in ("message", "tags", "command", "work_dir", "d", "c", "m", "h", "v", "f", "p"):
        assert f"PRIVATE-{mark}" in owners
    assert "a file is missing" in owners
    for viewer in ("bob", ""):
        strangers = everything(site, viewer)
        assert "exit code 3" in strangers
        for private in ("PRIVATE", "a file is missing", "Solver"):
            assert private not in strangers


def test_own_jobs_only_hides_a_parent_of_another_user(tmp_path):
    site = build(tmp_path, access=AccessSettings(own_jobs_only=True))
    assert site.rows("/job/parents", "bob", job_id="20")[0]["status"] == "No record of it"
    assert "exit code" not in str(site.rows("/job/verdict", "bob", job_id="20"))


@pytest.mark.parametrize(("path", "field"), ROUTES.items())
def test_no_job_is_explained_in_one_row(site, path, field):
    assert [row[field] for row in site.rows(path, job_id="404")] == ["There is no job 404 on lab."]


def test_a_missing_ability_is_named(tmp_path):
    site = build(tmp_path, FakeScheduler)
    for path in ("/job/details", "/job/tasks", "/job/processes"):
        assert site.rows(path, job_id="1")[0][ROUTES[path]].endswith("not offered by Fake")
    (row,) = site.rows("/task", job_id="1", section="trace")
    assert row["value"] == "Task details: not offered by Fake"
    assert "not offered by Fake" in site.rows("/job", job_id="1")[0]["usage_note"]
    assert {row["kind"] for row in site.rows("/job/verdict", job_id="4")} == {"verdict", "evidence"}


def test_header(site):
    (row,) = site.rows("/job", job_id="4")
    assert (row["status"], row["cpu_efficiency"], row["cost"]) == ("Completed", 0.25, 2)
    assert row["usage_note"] == "CPU and memory from accounting."
    assert (row["from_ms"], row["to_ms"]) == (f"{NOW - 3760}000", f"{NOW - 40}000")


def test_a_bare_id_opens_the_array(site):
    (row,) = site.rows("/job", job_id="7")
    assert row["status"] == "Array of 6 tasks: 4 pending, 1 completed, 1 failed"
    assert (row["job_id"], row["is_array"], row["cost"]) == ("7", True, 4)
    assert row["from_ms"] == f"{NOW - 3960}000"
    assert by_name(site.rows("/job/array", job_id="7_1"))["Failed tasks"] == "2"
    tasks = site.rows("/job/tasks", job_id="7")
    assert [row["job_id"] for row in tasks] == ["7_1", "7_2", "7_3-6"]
    assert [row["job_id"] for row in site.rows("/job/tasks", job_id="7", state="failed")] == ["7_2"]
    for job_id, task_id in (("7", "2"), ("7_2", tasks[1]["task_id"])):
        assert by_name(site.rows("/task", job_id=job_id, task_id=task_id))["Exit code"] == "3"


def test_verdict_rows(site):
    assert site.rows("/job/verdict", job_id="4", kind="directive")[0]["text"] == "#CPUS 1"
    first, *_, last = site.rows("/job/verdict", job_id="3")
    assert (first["kind"], first["tone"]) == ("verdict", "bad")
    assert (last["kind"], last["text"]) == ("stderr", "PRIVATE-f: No such file or directory")
    assert "job 3 (failed, exit code 3)" in site.rows("/job/verdict", job_id="2")[0]["text"]


def test_facts(site):
    facts = by_name(site.rows("/job/facts", job_id="3"))
    wanted = {
        "Provider": "AWS",
        "Scheduler": "Fake 1.0",
        "Application": "Solver",
        "Instance type": "c6i.large",
        "Instance series": "c6i",
        "Memory allocated": "8 GiB",
        "Cost": "2.00 USD",
        "Status": "Failed: exit code 3",
        "Ended": "2026-09-21 23:11:40 JST",
    }
    assert {name: facts.get(name) for name in wanted} == wanted
    assert "Region" not in facts
    assert {r["section"] for r in site.rows("/job/facts", job_id="3", section="more")} == {"more"}


def test_tasks_are_paged(site):
    reply = site.get("/job/tasks", job_id="3", limit=1, offset=2).json
    assert ([row["task_id"] for row in reply["rows"]], reply["total"]) == (["2"], 3)


def test_a_task_masks_secrets_and_must_exist(site):
    rows = site.rows("/task", job_id="3", task_id="1", section="environment")
    assert by_name(rows) == {"HOME": "PRIVATE-h", "TOKEN": "********"}
    assert site.rows("/task", job_id="3", task_id="../2")[0]["value"] == "Job 3 has no such task."


def test_attempts_leave_out_another_users_job_with_that_id(site):
    rows = site.rows("/job/attempts", job_id="1", attempt="1.0")
    shown = [(row["number"], row["state"], row["shown"]) for row in rows]
    assert shown == [(2, "running", False), (1, "requeued", True)]


def test_earlier_runs(site):
    rows = site.rows("/job/earlier", job_id="4")
    assert [(row["run"], row["elapsed_seconds"]) for row in rows[:3]] == [
        ("This run", 3600),
        ("Median of 3 completed runs", 200),
        ("Earlier", 100),
    ]


def test_parents(site):
    rows = site.rows("/job/parents", job_id="2")
    assert [row["status"] for row in rows] == ["Failed: exit code 3", "No record of it"]


def test_processes_of_a_wide_job(site):
    rows = site.rows("/job/processes", "bob", job_id="1")
    assert rows[0] == {"node": "n1", "process_count": 1, "pids": "812"}
    assert rows[1]["pids"] == "The agent on n2 cannot be reached"
    assert rows[16]["pids"].startswith("Not asked: 4 more nodes")
    assert site.rows("/job/processes", job_id="1", node="n20")[0]["node"] == "n20"
    assert site.rows("/job/processes", job_id="1", node="n21")[0]["node"] is None
    assert site.get("/job/nodes", job_id="1", limit=2).json["total"] == 20
