import os
import shutil
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.node import catalogue as c
from jobglass.node import cgroups, kernel
from tests.node.fakes import MIB, SCOPE, Scrape, exposition, v1, v2, write
from tests.support import need

SLUID = "sEKNKTV3WPV500"


@pytest.mark.parametrize(
    ("version", "path", "run_id"),
    [
        (v1, "slurm/uid_1000/job_21", "21"),
        (v1, "slurm_n1/uid_1000/job_21", "21"),
        (v2, f"{SCOPE}/job_21", "21"),
        (v2, "system.slice/n1_slurmstepd.scope/job_21", "21"),
        (v2, "hpc.slice/hpc-batch.slice/slurmstepd.scope/job_21", "21"),
        (v1, "lsf/cluster1/job.42.1730.1700000000", "42"),
        (v2, "lsf/cluster1/job.42.1730.1700000000", "42"),
        (v2, "lsf/cluster1/job.42[2].1730.1700000000", "42[2]"),
    ],
)
def test_every_layout_gives_the_same_figures(tmp_path, version, path, run_id):
    version(tmp_path, path)
    scrape = Scrape(exposition(tmp_path))
    expected = {
        c.CPU: 12.5,
        c.MEMORY: 220 * MIB,
        c.MEMORY_PEAK: 220 * MIB,
        c.MEMORY_CACHE: 50 * MIB,
        c.MEMORY_LIMIT: 1024 * MIB,
        c.OOM_KILLS: 2,
        c.PROCESSES: 2,
        c.READ: 111,
        c.WRITTEN: 22,
        c.START_TIME: pytest.approx(time.time(), abs=600),
    }
    for metric, value in expected.items():
        assert scrape.by(metric, cluster="lab", node="n1") == {run_id: value}, metric.name
    assert scrape.by(c.SOURCE_UP, "source") == {"jobs": 1, "host": 1}


@pytest.mark.parametrize(
    ("version", "path"),
    [
        (v1, "slurm_n2/uid_1000/job_21"),
        (v2, "system.slice/n2_slurmstepd.scope/job_21"),
        (v2, f"{SCOPE}/system"),
        (v2, f'{SCOPE}/job_2"1'),
        (v2, "user.slice/slurmstepd.scope/job_21"),
    ],
)
def test_other_cgroups_are_not_this_nodes_jobs(tmp_path, version, path):
    version(tmp_path, path)
    assert Scrape(exposition(tmp_path)).one(c.JOBS) == 0


def test_an_empty_cgroup_that_lsf_left_behind_is_no_job(tmp_path):
    v2(tmp_path, "lsf/one/job.41.1.1700000000", pids=())
    v2(tmp_path, "lsf/one/job.42.1.1700000000", pids=(), cpu=99)
    v2(tmp_path, "lsf/one/job.42.2.1700000500")
    assert Scrape(exposition(tmp_path)).by(c.CPU) == {"42": 12.5}


def test_a_sluid_is_named_by_slurmstepd_and_never_by_the_job(tmp_path):
    job, proc = v2(tmp_path, f"{SCOPE}/{SLUID}", pids=(501,)), tmp_path / "proc"
    write(proc, {"501/cmdline": "slurmstepd: [666.0]", "500/cmdline": "slurmstepd: [3385.batch]\0"})
    page = exposition(tmp_path, proc=proc)
    scrape = Scrape(page)
    assert (scrape.by(c.CPU), scrape.one(c.JOBS_OMITTED, reason="unnamed")) == ({}, 1)
    write(job, {"step_batch/slurm/cgroup.procs": 500})
    assert Scrape(page).by(c.CPU) == {"3385": 12.5}
    shutil.rmtree(job / "step_batch")
    assert Scrape(page).by(c.CPU) == {"3385": 12.5}


def test_of_two_attempts_on_one_node_the_newer_is_shown(tmp_path):
    write(tmp_path / "proc", {"500/cmdline": "slurmstepd: [7.extern]"})
    for name, cpu, started in ((SLUID, 99, 1000), ("sEKNKTV3WPV600", 1, 2000)):
        job = write(v2(tmp_path, f"{SCOPE}/{name}", cpu=cpu), {"step_0/slurm/cgroup.procs": 500})
        os.utime(job, (started, started))
    scrape = Scrape(exposition(tmp_path, proc=tmp_path / "proc"))
    assert (scrape.by(c.CPU), scrape.by(c.START_TIME)) == ({"7": 1}, {"7": 2000})


@pytest.mark.parametrize(("version", "path"), [(v1, "slurm/uid_1/job_1"), (v2, f"{SCOPE}/job_1")])
def test_no_limit_gives_no_sample(tmp_path, version, path):
    version(tmp_path, path, limit=None)
    scrape = Scrape(exposition(tmp_path))
    assert (scrape.by(c.MEMORY_LIMIT), scrape.by(c.CPU)) == ({}, {"1": 12.5})


def test_a_site_without_the_v1_cpu_controller_still_gets_memory(tmp_path):
    v1(tmp_path, "slurm/uid_1/job_1")
    shutil.rmtree(tmp_path / "cpu,cpuacct/slurm")
    scrape = Scrape(exposition(tmp_path))
    assert (scrape.by(c.CPU), scrape.by(c.MEMORY)) == ({}, {"1": 220 * MIB})
    assert scrape.one(c.SOURCE_UP, source="jobs") == 1


def test_v1_kills_are_found_in_the_leaves_and_outlast_them(tmp_path):
    job = v1(tmp_path, "slurm/uid_1/job_1")
    page = exposition(tmp_path, proc=write(tmp_path / "proc", {"vmstat": "oom_kill 0"}))
    assert Scrape(page).by(c.OOM_KILLS) == {"1": 2}
    write(job, {"step_0/task_0/memory.oom_control": "oom_kill 3"})
    write(tmp_path / "proc", {"vmstat": "oom_kill 3"})
    assert Scrape(page).by(c.OOM_KILLS) == {"1": 5}
    shutil.rmtree(job / "step_0")
    write(tmp_path / "proc", {"vmstat": "oom_kill 4"})
    assert Scrape(page).by(c.OOM_KILLS) == {"1": 5}


def test_a_peak_between_scrapes_is_kept_but_not_for_the_next_attempt(tmp_path):
    page, path = exposition(tmp_path), f"{SCOPE}/job_1"
    v2(tmp_path, path, anon=480 * MIB)
    page.sampler.watch_peaks()
    job = v2(tmp_path, path, anon=80 * MIB)
    scrape = Scrape(page)
    assert (scrape.one(c.MEMORY), scrape.one(c.MEMORY_PEAK)) == (100 * MIB, 500 * MIB)
    shutil.rmtree(job)
    v2(tmp_path, path, cpu=1, anon=10 * MIB)
    assert Scrape(page).one(c.MEMORY_PEAK) == 30 * MIB


def test_the_start_time_stays_as_steps_come_and_go(tmp_path):
    job, page = v2(tmp_path, f"{SCOPE}/job_1"), exposition(tmp_path)
    os.utime(job, (1000, 1000))
    page.sampler.watch_peaks()
    (job / "step_1").mkdir()
    assert Scrape(page).one(c.START_TIME) == 1000


def test_young_jobs_and_those_over_the_ceiling_are_counted_but_have_no_series(tmp_path):
    for job, limit in ((1, 1), (2, 8), (3, 4)):
        os.utime(v2(tmp_path, f"{SCOPE}/job_{job}", limit=limit << 30), (1000, 1000))
    v2(tmp_path, f"{SCOPE}/job_4", limit=64 << 30)
    scrape = Scrape(exposition(tmp_path, min_age=3600, max_jobs=2))
    assert scrape.by(c.CPU).keys() == {"2", "3"}
    assert scrape.by(c.JOBS_OMITTED, "reason") == {"young": 1, "ceiling": 1, "unnamed": 0}
    assert scrape.one(c.JOBS) == 4


def test_a_cgroup_that_vanishes_mid_read_costs_only_that_job(tmp_path, monkeypatch):
    doomed, _ = v2(tmp_path, f"{SCOPE}/job_1"), v2(tmp_path, f"{SCOPE}/job_2")

    def read(path):
        if path == f"{doomed}/memory.stat":
            shutil.rmtree(doomed)
        return kernel.read(path)

    monkeypatch.setattr(cgroups, "read", read)
    scrape = Scrape(exposition(tmp_path))
    assert 'run_id="1"' not in scrape.text
    assert scrape.by(c.MEMORY) == {"2": 220 * MIB}
    errors = scrape.by(c.ERRORS, "reason", source="jobs")
    assert errors == {"vanished": 1, "unreadable": 0, "malformed": 0}
    assert scrape.one(c.SOURCE_UP, source="jobs") == 1


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: None, "unreadable"),
        (lambda path: path.mkdir(), "unreadable"),
        (lambda path: path.write_text("anon lots\n"), "malformed"),
        (lambda path: path.write_text("anon -5\n"), "malformed"),
        (lambda path: path.write_text(""), "malformed"),
        (os.mkfifo, "malformed"),
    ],
)
def test_a_bad_file_costs_only_its_own_figures(tmp_path, spoil, reason):
    path = v2(tmp_path, f"{SCOPE}/job_1") / "memory.stat"
    v2(tmp_path, f"{SCOPE}/job_2")
    path.unlink()
    spoil(path)
    scrape = Scrape(page := exposition(tmp_path))
    assert scrape.by(c.MEMORY).keys() == scrape.by(c.MEMORY_PEAK).keys() == {"2"}
    assert scrape.by(c.CPU).keys() == {"1", "2"}
    assert scrape.one(c.ERRORS, source="jobs", reason=reason) == 1
    assert scrape.by(c.SOURCE_UP, "source") == {"jobs": 0, "host": 1}
    shutil.rmtree(path.parent)
    assert Scrape(page).one(c.SOURCE_UP, source="jobs") == 1


WORDS = [b"anon ", b"usage_usec ", b"oom_kill ", b"rbytes=", b"max", b"\n", b"-", b"7", b"9" * 30]


@given(
    name=st.sampled_from(["cpu.stat", "memory.stat", "memory.max", "io.stat", "cgroup.procs"]),
    content=st.lists(st.sampled_from(WORDS) | st.binary(max_size=3), max_size=8).map(b"".join),
)
def test_no_content_breaks_a_scrape(tmp_path, name, content):
    (v2(tmp_path, f"{SCOPE}/job_1") / name).write_bytes(content)
    scrape = Scrape(exposition(tmp_path))
    assert scrape.one(c.OOM_KILLS) == 2
    assert all(value >= 0 for value in (*scrape.by(c.CPU).values(), *scrape.by(c.MEMORY).values()))


def test_a_long_list_of_processes_is_read_whole(tmp_path):
    v2(tmp_path, f"{SCOPE}/job_1", pids=range(100_000, 130_000))
    assert Scrape(exposition(tmp_path)).one(c.PROCESSES) == 30_000


def test_the_hosts_figures_and_the_loss_of_one_file(tmp_path):
    stat = "cpu  100 20 30 9000 500 4 6 70 0 0\ncpu0 1\ncpu1 1\nctxt 5"
    meminfo = "MemTotal:       4096 kB\nMemFree:  1 kB\nMemAvailable:   1024 kB"
    page = exposition(tmp_path, proc=write(tmp_path / "proc", {"stat": stat, "meminfo": meminfo}))
    scrape = Scrape(page)
    assert (scrape.one(c.HOST_CPU), scrape.one(c.HOST_CPUS)) == (1.6, 2)
    assert (scrape.one(c.HOST_MEMORY), scrape.one(c.HOST_MEMORY_USED)) == (4 * MIB, 3 * MIB)
    assert (scrape.by(c.HOST_LOAD, "node"), scrape.one(c.SOURCE_UP, source="host")) == ({}, 0)
    write(tmp_path / "proc", {"loadavg": "1.25 0.5 0.1 1/80 5"})
    assert Scrape(page).one(c.HOST_LOAD) == 1.25


def test_promtool_accepts_a_scrape(tmp_path):
    v2(tmp_path, f"{SCOPE}/job_1")
    command = [need("promtool", "prometheus"), "check", "metrics"]
    done = subprocess.run(command, input=exposition(tmp_path).render(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_sluid_that_cannot_be_named_for_long_is_a_fault(tmp_path):
    folder = v2(tmp_path, f"{SCOPE}/sEKNKTV3WPV500")
    assert Scrape(exposition(tmp_path)).one(c.SOURCE_UP, source="jobs") == 1
    os.utime(folder, (1000, 1000))
    assert Scrape(exposition(tmp_path)).one(c.SOURCE_UP, source="jobs") == 0
