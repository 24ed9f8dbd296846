import pwd
import re

import pytest
from msgspec.structs import replace

from jobglass.model import Request
from jobglass.node.layouts import lsf as layout
from tests.schedulers.lsf.standin import GIB, by_id, job_file, stamp
from tests.support import NOW, make_job

HOME = pwd.getpwnam("daemon").pw_dir


def test_details_keep_the_users_words_private(farm, lsf):
    job = by_id(lsf)["101"]
    details = {each.name: (each.value, each.private) for each in lsf.details(job)}
    assert details["job_description"] == ("for the paper", True)
    assert details["max_mem"] == ("4 Gbytes", False)
    farm.set(jobs=[])
    assert lsf.details(job) == []


def test_the_script_of_a_reused_id_is_never_shown(farm, lsf):
    job = by_id(lsf)["101"]
    assert lsf.script(job) == b"#!/bin/sh\n  ./mesh --fine\n"
    farm.change(101, submit_time=stamp(NOW))
    assert lsf.script(job) == b"./mesh --fine\n"
    joined = lsf.script(replace(job, command="#!/bin/sh;#BSUB -n 2;date"))
    assert joined.splitlines()[1:] == [b"#!/bin/sh", b"#BSUB -n 2", b"date"]


@pytest.mark.parametrize(
    ("given", "stdout", "stderr"),
    [
        ({"stdout_path": "o.%J.%I"}, "/data/o.7.0", "/data/o.7.0"),
        ({"stdout_path": "/dev/null", "stderr_path": "/logs/"}, "/dev/null", "/logs/7.err"),
        ({"stdout_path": "o", "work_dir": "$HOME/run"}, f"{HOME}/run/o", f"{HOME}/run/o"),
        ({"stdout_path": "%I", "array_id": "7", "array_index": "3"}, "/data/3", "/data/3"),
        ({"stdout_path": "o", "work_dir": "$HOME", "user": "no-such-user"}, None, None),
        ({}, None, None),
    ],
)
def test_files(lsf, given, stdout, stderr):
    files = lsf.files(make_job("7", "completed", **{"user": "daemon", "work_dir": "/data"} | given))
    assert (files.stdout, files.stderr) == (stdout, stderr)


def test_a_running_jobs_output_is_where_lsf_buffers_it(farm, lsf):
    job = make_job("7", user="daemon", work_dir=str(farm.folder), stdout_path="o")
    assert (lsf.files(job).stdout, lsf.files(job).stdout_else) == (f"{farm.folder}/o", None)
    farm.conf.write_text("LSB_STDOUT_DIRECT=N\n")
    kept = f"{HOME}/.lsbatch/{NOW - 4000}.7.out"
    assert (lsf.files(job).stdout, lsf.files(job).stdout_else) == (f"{farm.folder}/o", kept)
    assert lsf.files(replace(job, stdout_path=None)).stdout == kept


def test_log_lines_are_this_jobs_and_not_a_process_with_its_number(lsf):
    jobs = by_id(lsf)
    lines = ["Job <101> lost", "job 1010", "12:00:01 101 3 start", "job <102[1]>", "jobId=102[2]"]
    for job_id, expected in (("101", [lines[0]]), ("102[1]", [lines[3]])):
        pattern = lsf.log_pattern(jobs[job_id])
        assert [line for line in lines if re.search(pattern, line)] == expected


def test_agents_label_a_job_with_its_run_id(lsf):
    jobs = by_id(lsf)
    for folder, job_id in (("job.101.55.1790000000", "101"), ("job.102[1].5.1790000000", "102[1]")):
        assert layout._JOB.match(folder)[1] == jobs[job_id].run_id


def test_directives_follow_what_a_reservation_is_for(farm, lsf):
    job = by_id(lsf)["101"]
    request = Request(cpus=4, node_memory_bytes=3 * GIB, gpus=2, time_limit_seconds=5401)
    assert lsf.directives(job, request) == [
        "#BSUB -n 4",
        '#BSUB -R "rusage[mem=3GB]"',
        '#BSUB -gpu "num=1"',
        "#BSUB -W 1:31",
    ]
    by_slot = farm.scheduler(memory_per="slot")
    assert by_slot.directives(job, request)[1] == '#BSUB -R "rusage[mem=1536MB]"'
    assert by_slot.directives(job, Request(cpus=4))[1] == '#BSUB -R "rusage[mem=2GB]"'


@pytest.mark.parametrize("reply", [job_file("./solve 3"), "./solve 3\n"])
def test_a_plain_command_comes_without_lsfs_wrapper(farm, lsf, reply):
    farm.commands.add("bjobs", reply, when="^-script")
    assert lsf.script(by_id(lsf)["101"]) == b"./solve 3\n"
