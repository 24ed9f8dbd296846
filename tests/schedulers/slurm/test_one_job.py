import os
import re

import pytest
from msgspec.structs import replace

from jobglass.errors import NotOffered, SourceError
from jobglass.model import Action, Request, State, UsageSource
from jobglass.schedulers.slurm import Slurm, control
from jobglass.schedulers.slurm.directives import directives
from jobglass.schedulers.slurm.paths import job_files
from tests.schedulers.slurm.standin import IDS, NOW, RECORDED, find
from tests.support import make_job

DOWN = "error: Unable to contact slurm controller (connect failure)"


@pytest.fixture
def job(scheduler):
    jobs = scheduler.jobs().records
    return lambda label: find(jobs, label)


@pytest.fixture
def scheduler(slurm):
    def as_user(user, argv, env):
        pattern = Slurm.user_commands[argv[0].rpartition("/")[2]]
        assert re.fullmatch(pattern, " ".join(argv[1:])), "the helper would refuse this"
        return list(argv)

    return slurm.scheduler(as_user=as_user)


def test_details_keep_free_text_private_and_survive_one_source(slurm, scheduler, job):
    gpu = job("gpu")
    details = {each.name: each for each in scheduler.details(gpu)}
    assert (details["BatchHost"].value, details["BatchHost"].private) == ("n2", False)
    assert details["SubmitLine"].private and details["AccrueTime"].value.endswith(" UTC")
    assert "TotalCPU" not in details  # it reads as zero while the job runs
    slurm.add("squeue", stderr=DOWN, code=1)
    details = {each.name: each.value for each in scheduler.details(gpu)}
    assert "AllocTRES" in details and DOWN in details["Some details are missing"]


def test_steps(scheduler, job):
    steps = {task.task_id: task for task in scheduler.tasks(job("steps"))}
    assert {name: task.exit_code for name, task in steps.items()} == {
        "batch": 0, "0": 0, "1": 2, "2": 0, "3": 0
    }  # fmt: skip
    assert (steps["1"].state, steps["0"].command) == (State.FAILED, "srun -n1 true")
    assert steps["2"].usage.peak_memory_bytes == pytest.approx(60 << 20, rel=0.05)
    (batch,) = scheduler.tasks(job("requeued"))  # this attempt's alone
    assert (batch.state, batch.exit_code, batch.usage) == (State.RUNNING, None, None)


def test_without_accounting_the_controller_lists_running_steps(slurm, job):
    tasks = slurm.scheduler(accounting=False).tasks(job("two-nodes"))
    assert {(task.task_id, task.nodes) for task in tasks} == {("batch", "n1"), ("0", "n[1-2]")}
    assert slurm.calls("sacct") == []


def test_a_running_steps_details(slurm, scheduler, job):
    heading = f"Environment used for 6 (must be batch to display)\n{'-' * 80}\n"
    slurm.add("sacct", f"{heading}A=1=2\nnot a variable\n\n", when="--env-vars")
    details = scheduler.task_details(job("idle"), "batch", None)
    assert [(d.name, d.value, d.private) for d in details if d.section == "environment"] == [
        ("A", "1=2", True)
    ]
    assert re.fullmatch(r"\d+,\d+", next(d.value for d in details if d.name == "Pids"))
    assert scheduler.task_details(job("idle"), "--help", None) == []


def test_the_script_comes_from_the_controller_and_then_from_accounting(slurm, scheduler, job):
    failed = job("exit3")
    assert scheduler.script(failed) == b"#!/bin/bash\nsleep 900\n"
    slurm.add("scontrol", stderr="job script retrieval failed: Invalid job id", when="batch_script")
    assert scheduler.script(failed) is None
    slurm.add("sacct", RECORDED["output"]["script"] * 2, when="--batch-script")
    script = scheduler.script(failed)
    assert script.startswith(b"#!/bin/bash\n") and script.endswith(b"exit 3\n")
    assert script.count(b"#!") == 1
    slurm.add("sacct", f"Batch Script for 11\n{'-' * 80}\nNONE\n\n", when="--batch-script")
    assert scheduler.script(failed) is None
    slurm.add("scontrol", stderr=DOWN, when="batch_script")
    with pytest.raises(SourceError, match="Unable to contact"):
        scheduler.script(failed)


def test_a_script_that_slurm_withholds_is_not_said_to_be_missing(slurm, scheduler, job):
    slurm.add("scontrol", stderr="job script retrieval failed: Invalid user id", when="batch_scr")
    with pytest.raises(SourceError, match="can install the helper"):
        scheduler.script(job("exit3"))


def test_a_reused_id_does_not_give_anothers_script(slurm, scheduler, job):
    old = replace(job("idle"), submit_time=NOW - 10**7, user="ada")
    assert scheduler.script(old) is None
    assert "-u ada" in " ".join(slurm.calls("sacct")[-1].arguments)


def test_polled_usage_adds_ended_steps_and_leaves_out_what_is_partial(slurm, scheduler, job):
    live, spread = job("mem-live"), job("two-nodes")
    batch = next(row for row in slurm.tables["sacct"] if row["JobIDRaw"] == f"{live.run_id}.batch")
    done = {"JobIDRaw": f"{live.run_id}.0", "End": str(live.start_time + 9), "TotalCPU": "01:40"}
    slurm.tables["sacct"].insert(slurm.tables["sacct"].index(batch), batch | done)
    slurm.save()
    ((attempt, usage),) = scheduler.poll_usage([live, spread]).items()
    assert (attempt, usage.cpu_source) == (live.attempt, UsageSource.SCHEDULER)
    assert (usage.cpu_seconds, usage.measured_seconds) == (100, live.elapsed_seconds)
    assert usage.memory_bytes == usage.peak_memory_bytes == pytest.approx(200 << 20, rel=0.02)


def test_sstat_failures(slurm, scheduler, job, monkeypatch):
    jobs = [job("idle"), job("mem-live")]
    slurm.add("sstat", stderr="sstat: error: couldn't get steps for job 6")
    assert scheduler.poll_usage(jobs) == {}
    slurm.add("sstat", stderr=DOWN)
    with pytest.raises(SourceError):
        scheduler.poll_usage(jobs)
    monkeypatch.setattr(os, "geteuid", lambda: 4242)
    with pytest.raises(NotOffered, match="helper"):
        slurm.scheduler(as_user=None).poll_usage(jobs)


@pytest.mark.parametrize(
    ("pattern", "fields", "path"),
    [
        (None, {}, "/w/slurm-21.out"),
        (None, {"array_id": "14", "array_index": "3"}, "/w/slurm-14_3.out"),
        ("%A_%3a.%b", {"array_id": "14", "array_index": "23"}, "/w/14_023.3"),
        ("/l/%u/%x-%5j-%N.%%j", {"name": "a%j"}, "/l/ada/a%j-00021-host-n1.%j"),
        ("%A-%99j-%q", {"array_id": "20"}, "/w/21-0000000021-%q"),
        ("\\%j-%j", {}, "/w/%j-%j"),
        ("%j", {"work_dir": None}, None),
        ("%j", {"array_id": "14", "array_index": "5-8"}, None),
    ],
)
def test_log_paths(pattern, fields, path):
    job = make_job("21", stdout_path=pattern, **{"work_dir": "/w"} | fields)
    files = job_files(job, lambda node: f"host-{node}")
    assert (files.owner, files.stdout, files.stderr) == ("ada", path, path)


def test_the_host_name_in_a_path_is_not_the_nodes_name(scheduler, job):
    assert scheduler.files(job("two-nodes")).stdout.endswith(f"-{IDS['two-nodes']}-head.out")


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("[2026-01-30T09:30:30.030] sched: Allocate JobId=14_3(30) NodeList=n1", True),
        ("[2026-01-30T09:30:30.030] _job_complete: JobId=30 done", True),
        ("[2026-01-30T09:30:30.030] Launching batch job 30 for UID 1003", True),
        ("[2026-01-30T09:30:30.030] [30.batch] done with job", True),
        ("[2026-01-30T09:30:30.030] launch task StepId=30.0 request", True),
        ("[2026-01-30T09:30:30.030] Allocate JobId=300 NodeList=n30 #CPUs=30 usec=30", False),
        ("[2026-01-30T09:30:30.030] Allocate JobId=30_1(31) NodeList=n1", False),
    ],
)
def test_log_pattern(line, found):
    assert bool(re.search(Slurm.log_pattern(None, make_job("14_3", run_id="30")), line)) is found


def test_directives_round_up():
    request = Request(node_memory_bytes=(1 << 30) + 1, gpus=1, time_limit_seconds=90_001)
    assert directives(make_job(), request) == [
        "#SBATCH --mem=1025M",
        "#SBATCH --gpus=1",
        "#SBATCH --time=1-01:01:00",
    ]
    assert directives(make_job(node_count=2), Request(cpus=8))[0].startswith("#SBATCH --ntasks=8 ")


@pytest.mark.parametrize(
    ("label", "owner", "admin_too"),
    [
        ("idle", "cancel signal requeue", "kill suspend"),
        ("suspended", "cancel requeue", "kill resume"),
        ("later", "cancel hold move_down switch_queue", "move_up"),
        ("held", "cancel release switch_queue", ""),
        ("exit3", "", ""),
    ],
)
def test_allowed_actions(scheduler, job, label, owner, admin_too):
    assert scheduler.allowed_actions(job(label), admin=False) == set(owner.split())
    assert scheduler.allowed_actions(job(label), admin=True) == set(f"{owner} {admin_too}".split())


def test_success_that_changed_nothing_is_a_failure(slurm, scheduler, job, monkeypatch):
    monkeypatch.setattr(control, "CONFIRM_SECONDS", 0)
    slurm.add("scancel")
    slurm.change("squeue", "array", ArrayTaskID="1,5-9:2,20-30%2")
    waiting = find(scheduler.jobs().records, "array")
    with pytest.raises(SourceError, match=r"no effect.* is PENDING"):
        scheduler.control(waiting, Action.CANCEL, None, "labuser1")
    assert slurm.calls("scancel")[0].arguments == [f"{IDS['array']}_[1,5,7,9,20-30]"]


def test_nothing_is_run_for_a_stale_job_or_a_bad_argument(slurm, scheduler, job):
    slurm.add("scancel")
    for target, action, argument, cause in [
        (job("exit3"), Action.CANCEL, None, "already ended"),
        (replace(job("idle"), submit_time=NOW - 10**7), Action.CANCEL, None, "already ended"),
        (job("idle"), Action.SIGNAL, "USR1 --user=root", "signal's name"),
        (job("held"), Action.SWITCH_QUEUE, "short Priority=9", "one partition"),
    ]:
        with pytest.raises(SourceError, match=cause):
            scheduler.control(target, action, argument, "labuser1")
    assert not [c for c in slurm.calls() if c.name == "scancel" or "update" in c.arguments]


@pytest.mark.parametrize(
    "command",
    [
        "scontrol shutdown",
        "scontrol update NodeName=n1 State=DOWN",
        "scontrol update JobId=1 Nice=1 Command=/bin/sh",
        "scontrol write batch_script 1 /home/ada/.bashrc",
        "scontrol token",
        "scancel -u ada",
        "sacct -D -j 1 -u -f -S uts1 -E uts2 --batch-script",
    ],
)
def test_the_helper_is_given_nothing_else(command):
    program, _, arguments = command.partition(" ")
    assert not re.fullmatch(Slurm.user_commands[program], arguments)
