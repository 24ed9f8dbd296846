import os
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.node import catalogue as c
from jobglass.node import procfs
from jobglass.node.layouts.gridengine import find_spool
from tests.node.fakes import Scrape, exposition, process, write


@pytest.fixture
def proc(tmp_path):
    return write(tmp_path / "proc", {"stat": f"btime {int(time.time())}"})


@pytest.fixture
def active(tmp_path):
    return write(tmp_path / "spool/active_jobs", {"12.1/addgrpid": 20001})


@pytest.fixture
def page(tmp_path, proc, active):
    return exposition(tmp_path, proc=proc, spool=active.parent)


def test_processes_are_added_up_by_group_with_parallel_tasks_in_their_job(page, proc, active):
    write(active, {"12.1/1.n1/addgrpid": 20002, "9.5/addgrpid": 20003, "7.1/1.n1/addgrpid": 20004})
    process(proc, 1, ticks=9999, kib=9999)
    process(proc, 10, groups=20001, ticks=100, reaped=50, kib=1)
    process(proc, 11, groups=20002, ticks=200, kib=2)
    process(proc, 12, groups=20003, ticks=400, kib=4, name="a) R 1 (b\n")
    process(proc, 13, groups=20004, ticks=800, kib=8)
    process(proc, 14, groups=200010, ticks=9999)
    scrape = Scrape(page)
    assert scrape.by(c.CPU) == {"12.1": 3.5, "9.5": 4, "7.1": 8}
    assert scrape.by(c.MEMORY) == {"12.1": 3072, "9.5": 4096, "7.1": 8192}
    assert page.sampler.pids("12.1") == [10, 11]


def test_cpu_time_of_ended_processes_counts_once(page, proc):
    process(proc, 10, groups=20001, ticks=100)
    child = process(proc, 11, groups=20001, parent=10, ticks=200)
    grandchild = process(proc, 12, groups=20001, parent=11, ticks=400)
    orphan = process(proc, 13, groups=20001, parent=1, ticks=800)
    assert Scrape(page).one(c.CPU) == 15
    for ended in (child, grandchild, orphan):
        shutil.rmtree(ended)
    process(proc, 10, groups=20001, ticks=200, reaped=600)
    assert Scrape(page).one(c.CPU) == 16


def test_processes_that_one_sample_missed_count_once(page, proc):
    process(proc, 10, groups=20001, ticks=100)
    process(proc, 11, groups=20001, parent=10, ticks=200)
    assert Scrape(page).one(c.CPU) == 3
    hidden = proc.rename(proc.with_name("hidden"))
    assert Scrape(page).by(c.CPU) == {}
    hidden.rename(proc)
    assert Scrape(page).one(c.CPU) == 3


def test_a_group_id_that_is_used_again_belongs_to_the_newer_task(page, proc, active):
    os.utime(active / "12.1/addgrpid", (1000, 1000))
    write(active, {"13.1/addgrpid": 20001})
    process(proc, 10, groups=20001, ticks=100)
    assert Scrape(page).by(c.CPU) == {"13.1": 1}


def test_what_an_earlier_job_left_behind_with_the_same_group_id_is_not_counted(page, proc):
    write(proc, {"stat": f"btime {int(time.time()) - 1000}"})
    process(proc, 10, groups=20001, ticks=410, start=100 * procfs.TICKS)
    process(proc, 11, groups=20001, ticks=310, start=1000 * procfs.TICKS)
    assert Scrape(page).one(c.CPU) == 3.1


def test_a_bad_group_file_costs_one_task(page, proc, active):
    write(active, {"13.1/addgrpid": "what"})
    process(proc, 10, groups=20001, ticks=100)
    scrape = Scrape(page)
    assert scrape.by(c.CPU) == {"12.1": 1}
    assert scrape.one(c.ERRORS, source="jobs", reason="malformed") == 1


def test_the_spool_is_found_from_the_cells_configuration(tmp_path):
    for parent in ("global", "local"):
        (tmp_path / parent / "n1/active_jobs").mkdir(parents=True)
    env, common = {"SGE_ROOT": str(tmp_path)}, tmp_path / "default/common"
    assert find_spool("n1", env) is None
    write(common, {"configuration": f"# Version\nexecd_spool_dir   {tmp_path}/global"})
    assert find_spool("n1.example.org", env) == tmp_path / "global/n1"
    write(common, {"local_conf/n1": f"execd_spool_dir {tmp_path}/local"})
    assert find_spool("n1", env) == tmp_path / "local/n1"


@given(name=st.binary(max_size=15) | st.sampled_from([b") S 9 9", b"((", b"\n"]))
def test_a_process_cannot_forge_its_figures_with_its_name(name):
    stat = procfs.parse_stat(b"5 (%b) R 4 0 0 0 -1 0 0 0 0 0 1 2 3 4 20 0 6 0 77 0 0\n" % name)
    assert stat[1:] == ("R", 4, 6, 3, 7, 77)
