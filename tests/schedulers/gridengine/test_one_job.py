import re

import pytest
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Request, State
from jobglass.schedulers.gridengine import paths, states
from jobglass.schedulers.gridengine.submissions import Submission
from tests.support import make_job


def test_details_have_three_sections_and_no_variables(cell):
    details = cell.scheduler.details(cell.jobs()["9.7"])
    general = {each.name: each for each in details if each.section == "general"}
    assert general["job-array tasks"].value == "1-9:2" and general["cwd"].private
    assert general["maximum concurrency"].value == "2" and "priority" not in general
    usage = [each for each in details if each.section == "usage"]
    assert [each.name for each in usage] == ["task 7", "task 5"]
    assert re.match(r"cpu=00:00:00, mem=.* maxvmem=4\.\d MiB", usage[0].value)
    assert any("not all array tasks" in d.value for d in details if d.name == "scheduling info")
    assert not any("/usr/bin" in each.value for each in details)


def test_an_error_reason_is_private(cell):
    details = cell.scheduler.details(cell.jobs()["11"])
    (error,) = [each for each in details if each.name == "error reason 1"]
    assert error.private and "missing/out" in error.value


def test_an_ended_job_is_never_asked_about_since_numbers_are_reused(cell):
    job = make_job("13", State.COMPLETED, run_id="13.1", native_state="exit 0")
    assert cell.scheduler.details(job) and cell.scheduler.script(job) is None
    assert [task.task_id for task in cell.scheduler.tasks(job)] == ["master"]
    assert cell.commands.calls() == []


def test_parallel_tasks(cell):
    job = cell.jobs()["13"]
    master, part = cell.scheduler.tasks(job)
    assert (master.task_id, part.task_id, part.nodes) == ("master", "1.localhost", "localhost")
    assert master.usage.memory_bytes + part.usage.memory_bytes == job.usage.memory_bytes


SPOOL = {
    "config": b"job_owner=ada\nsubmission_time=1\nh_vmem=INFINITY\n",
    "environment": b"RAW=a\xe9=b\n",
    "pid": b"41\n",
    "job_pid": b"42\n",
    "addgrpid": b"20001\n",
    "exit_status": b"0\n",
    "usage": b"exit_status=3\n",
    "trace": b"01/02/2026 03:04:05 [0:41]: starting up\nforged\n",
}


@pytest.mark.parametrize(
    ("task_id", "place"),
    [("", ("n1", "5.1")), ("master", ("n1", "5.1")), ("1.n2", ("n2.site", "5.1/1.n2"))],
)
def test_task_details(cell, task_id, place):
    def read(node, path):
        folder, _, name = path.rpartition("/")
        assert (node, folder) == place
        return SPOOL.get(name)

    job = make_job("5", run_id="5.1", nodes="n1,n2.site")
    found = {(d.section, d.name): d.value for d in cell.scheduler.task_details(job, task_id, read)}
    assert found.items() >= {
        (("summary", "Job process id"), "42"),
        (("summary", "Shepherd process id"), "41"),
        (("summary", "Additional group id"), "20001"),
        (("summary", "Exit status"), "3"),
        (("configuration", "h_vmem"), "INFINITY"),
        (("environment", "RAW"), "a\ufffd=b"),
        (("trace", "01/02/2026 03:04:05 [0:41]"), "starting up"),
    }


@pytest.mark.parametrize(
    ("task_id", "job", "cause"),
    [
        ("../4.1", {}, "no such task"),
        ("1.elsewhere", {}, "no such task"),
        ("", {"user": "bob"}, "no spool directory"),
        ("", {"state": "requeued"}, "no spool directory"),
        ("", {"state": "pending"}, "has not started"),
    ],
)
def test_another_tasks_directory_is_not_shown(cell, task_id, job, cause):
    with pytest.raises(SourceError, match=cause):
        cell.scheduler.task_details(
            make_job("5", run_id="5.1", **job), task_id, lambda _, path: SPOOL.get(path[4:])
        )


@pytest.mark.parametrize("spool", ["qmaster", "execd/n1"])
def test_script(cell, spool):
    job = make_job("5.3")
    assert cell.scheduler.script(job) is None
    (cell.folder / spool / "job_scripts").mkdir(parents=True)
    (cell.folder / spool / "job_scripts" / "5").write_bytes(b"#!/bin/sh\n\ttrue\n")
    assert cell.scheduler.script(job) == b"#!/bin/sh\n\ttrue\n"


@pytest.mark.parametrize(
    ("submitted", "stdout", "stderr"),
    [
        ({}, "/work/sim.o5.3", "/work/sim.e5.3"),
        ({"merged": True, "stdout_path": "/tmp"}, "/tmp", "/tmp"),
        ({"stdout_path": "logs/", "stderr_path": "/dev/null"}, "/work/logs/sim.o5.3", "/dev/null"),
        ({"stdout_path": "~/$USER.$HOSTNAME.$TASK_ID"}, "/root/root.n1.3", "/work/sim.e5.3"),
    ],
)
def test_files(submitted, stdout, stderr):
    out, err = paths.patterns(Submission(submit_time=1, **submitted), array=True)
    job = make_job("5.3", user="root", name="sim", array_id="5", array_index="3", work_dir="/work")
    files = paths.job_files(replace(job, stdout_path=out, stderr_path=err))
    assert (files.owner, files.directory) == ("root", "/work")
    assert (files.stdout, files.stderr) == (stdout, stderr)


def test_a_path_that_may_be_a_folder_has_the_default_name_inside_it_too():
    given = {"work_dir": "/work", "stdout_path": "logs", "stderr_path": "$JOB_NAME.e$JOB_ID"}
    files = paths.job_files(make_job("5", name="sim", **given))
    assert (files.stdout, files.stdout_else) == ("/work/logs", "/work/logs/sim.o5")
    assert (files.stderr, files.stderr_else) == ("/work/sim.e5", None)


def test_a_job_known_only_from_accounting_is_looked_for_at_home():
    files = paths.job_files(make_job("5", user="root", name="sim"))
    assert (files.directory, files.stdout, files.stderr) == (None, "/root/sim.o5", "/root/sim.e5")
    assert paths.job_files(make_job("5", user="no such user")).stdout is None


def test_log_pattern(cell):
    pattern = cell.scheduler.log_pattern(make_job("12", run_id="12.1"))
    ours = ["job 12.1 finished", "rescheduling job 12.1", "jid: 12 jatask: 1 ", "suspended job 12"]
    others = [
        "job 12.10 finished",
        "job 121.1",
        "job 112.1",
        "jid: 12 jatask: 10",
        "12/31 09:12:12",
    ]
    assert [text for text in ours + others if re.search(pattern, text)] == ours


@pytest.mark.parametrize(
    ("state", "all_letters"),
    [
        ("pending", "qw hqw hRwq Rq Eqw Ehqw EhRqw"),
        ("running", "r t hr Rr Rt dr dRt"),
        ("suspended", "s S T ts RtS dRT"),
        ("unknown", "z Pr"),
    ],
)
def test_state_letters(state, all_letters):
    assert {states.state_of(letters) for letters in all_letters.split()} == {state}


def test_explanations():
    assert len({states.explain(letter) for letter in "drRsStTwhEq"} - {None}) == 11
    assert states.explain("dRr") == "Being deleted, rescheduled, running"
    assert states.explain("failed 8") == "The prolog failed"


def test_directives_divide_memory_among_slots(cell):
    job = make_job(cpus=8, memory_bytes=16 << 30, parallel_environment="threads")
    request = Request(cpus=2, node_memory_bytes=3 << 30, time_limit_seconds=5400)
    assert cell.scheduler.directives(job, request) == [
        "#$ -pe threads 2",
        "#$ -l h_vmem=1536M",
        "#$ -l h_rt=01:30:00",
    ]
    assert cell.scheduler.directives(job, Request(cpus=4))[1] == "#$ -l h_vmem=4G"
