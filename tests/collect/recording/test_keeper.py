import logging
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.history import History, database
from jobglass.history.database import sqlite_url
from jobglass.history.writer import Writer
from jobglass.model import Flag, Usage, UsageSource
from tests.collect.recording.rig import Rig
from tests.support import NOW, make_job
from tests.support.databases import all_jobs

HOUR, DAY = 3600, 86400
AGENTS = Usage(peak_memory_bytes=1 << 30, memory_source=UsageSource.AGENT)
JOB = make_job("1", command="sbatch fit.sh", usage=AGENTS)


@pytest.fixture
def rig(history):
    rig = Rig(history)
    rig.catch_up()
    return rig


@pytest.fixture
def local(tmp_path):
    """For what does not depend on the database."""
    with closing(History(sqlite_url(tmp_path / "history.db"))) as history:
        yield history


def test_backfill_is_bounded_logged_and_moves_no_counter(history, caplog):
    caplog.set_level(logging.INFO)
    rig = Rig(history)
    for hours in (1, 3, 9):
        rig.ends(make_job(str(hours)), ago=hours * HOUR)
    rig.catch_up()
    assert rig.states == {"1.1": "completed", "3.1": "completed"}
    assert rig.finished == {}
    assert "backfill done, 2 jobs" in caplog.text


def test_a_restart_catches_up_with_no_gap_and_no_double_count(rig):
    rig.ends(make_job("1"))
    rig.catch_up()
    rig.now += 9 * HOUR  # longer than the backfill
    rig.ends(make_job("2_[1-5]", "pending", task_count=5), "cancelled", ago=8 * HOUR)
    rig.restart()
    for _ in range(2):
        rig.catch_up()
        assert rig.finished == {"completed": 1, "cancelled": 5}
    assert len(rig.states) == 2


@pytest.mark.parametrize("order", ["listing first", "accounting first", "ends while down"])
def test_live_facts_reach_the_record(rig, order):
    rig.see(JOB)
    bound = Usage(peak_memory_bytes=7 << 30, memory_is_upper_bound=True)
    rig.ends(JOB, usage=bound)
    if order == "ends while down":
        rig.restart()
    for step in (rig.see, rig.catch_up)[:: -1 if order == "accounting first" else 1] * 2:
        step()
    (job,) = all_jobs(rig.history)
    assert (job.state, job.command, job.usage) == ("completed", JOB.command, AGENTS)
    assert job.flags == (Flag.MEMORY_UNDER,)
    assert rig.finished == {"completed": 1}


def test_a_late_record_is_asked_for_until_it_is_there(rig):
    rig.see(JOB)
    rig.see()
    rig.catch_up(after=HOUR)
    assert (rig.states, rig.finished) == ({"1.1": "unknown"}, {})
    rig.ends(JOB, "failed", ago=HOUR)  # long behind the cursor
    rig.catch_up()
    assert (rig.states, rig.finished) == ({"1.1": "failed"}, {"failed": 1})
    asked = rig.scheduler.lookups
    rig.catch_up(after=HOUR)
    assert rig.scheduler.lookups == asked


def test_asking_slows_down_and_ends(local):
    rig = Rig(local)
    rig.see(JOB)
    rig.see()
    for _ in range(36):
        rig.catch_up(after=300)
    assert 5 < rig.scheduler.lookups < 14
    assert rig.finished == {"unknown": 1}
    asked = rig.scheduler.lookups
    rig.ends(JOB)  # should it come after all, it is believed but not counted again
    rig.catch_up(after=HOUR)
    assert (rig.states, rig.finished) == ({"1.1": "completed"}, {"unknown": 1})
    assert rig.scheduler.lookups == asked


def test_a_job_wrongly_taken_as_gone_is_withdrawn(rig):
    rig.see(JOB)
    rig.see()
    assert rig.states == {"1.1": "unknown"}
    rig.restart()
    rig.see(JOB)
    assert (rig.states, rig.finished) == ({}, {})
    assert rig.history.node_outcomes("lab", 0) == []


def test_an_open_run_that_is_unreadable_after_a_restart_stays_open(rig):
    rig.see(JOB)
    rig.restart()
    rig.see(unreadable={"1"})
    assert rig.states == {}


def test_a_pending_job_that_ran_under_another_key_is_there_once(rig):
    waiting = make_job("1", "pending")
    rig.see(waiting)
    rig.see()
    rig.ends(JOB, attempt="1.other")
    rig.catch_up()
    assert (rig.states, rig.finished) == ({"1.other": "completed"}, {"completed": 1})


def test_a_run_whose_record_has_another_key_is_there_once(rig):
    rig.see(JOB)
    rig.see()
    rig.ends(JOB, "requeued", attempt="1.0", start_time=NOW - DAY, end_time=JOB.start_time)
    rig.ends(JOB, attempt="1.other", start_time=JOB.start_time + 1)
    rig.catch_up()
    assert rig.states == {"1.0": "requeued", "1.other": "completed"}
    assert rig.finished == {"completed": 1}
    assert [job.command for job in rig.history.attempts("lab", "1")] == [JOB.command, None]


def test_a_requeue_recorded_without_times_takes_those_of_the_run_that_vanished(rig):
    rig.see(JOB)
    rig.restart()
    rig.see()
    timeless = {"start_time": None, "elapsed_seconds": None, "submit_time": rig.now}
    end = rig.ends(JOB, "requeued", attempt="1.other", **timeless).end_time
    rig.catch_up()
    (job,) = all_jobs(rig.history)
    assert (job.submit_time, job.start_time) == (JOB.submit_time, JOB.start_time)
    assert (job.elapsed_seconds, rig.finished) == (end - JOB.start_time, {"requeued": 1})


def test_a_later_attempt_is_not_taken_for_the_one_that_vanished(rig):
    rig.see(JOB)
    rig.see()
    rig.ends(JOB, attempt="1.2", start_time=rig.now - 5)
    rig.catch_up()
    assert rig.states == {"1.1": "unknown", "1.2": "completed"}


def test_a_job_that_was_counted_as_gone_and_came_back_counts_once(history):
    rig = Rig(history, accounting=False)
    rig.see(JOB)
    rig.see()
    for _ in range(2):
        rig.catch_up(after=HOUR)
    rig.see(JOB)
    rig.restart()
    rig.see(make_job("1", "completed", end_time=rig.now))
    assert (rig.states, rig.finished) == ({"1.1": "completed"}, {"unknown": 1})


def test_a_range_that_the_controller_showed_as_one_job_counts_all_its_tasks(rig):
    shown = make_job("7", "cancelled", end_time=rig.now)
    rig.see(shown)
    rig.ends(shown, "cancelled", job_id="7_[1-40]", task_count=40)
    for _ in range(2):
        rig.catch_up()
        assert rig.finished == {"cancelled": 40}


def test_with_no_accounting_it_keeps_what_the_controller_showed(history):
    rig = Rig(history, accounting=False)
    before = make_job("0", "completed", end_time=NOW - 5)
    rig.see(before, JOB, make_job("2"))
    failed = make_job("1", "failed", end_time=rig.now, exit_code=3)
    for _ in range(3):
        rig.see(before, failed)
        rig.catch_up(after=60)
    rig.restart()
    rig.see(failed)
    assert rig.states == {"0.1": "completed", "1.1": "failed", "2.1": "unknown"}
    assert history.attempts("lab", "1")[0].command == JOB.command
    assert rig.finished == {"failed": 1, "unknown": 1}
    assert set(rig.keeper.report.health) == {"history"}


def test_accounting_that_is_down_differs_from_none_at_all(local):
    rig = Rig(local)
    rig.scheduler.error = SourceError("sacct: connection refused")
    rig.see(JOB)
    rig.see()
    for _ in range(3):
        rig.catch_up(after=2 * HOUR)
    assert (rig.error("accounting"), rig.error()) == ("sacct: connection refused", None)
    assert rig.finished == {}  # it is still awaited
    rig.scheduler.has_accounting = False
    rig.catch_up()
    assert set(rig.keeper.report.health) == {"history"}
    rig.scheduler.has_accounting, rig.scheduler.error = True, None
    rig.ends(JOB)
    rig.catch_up(after=HOUR)
    assert (rig.error("accounting"), rig.finished) == (None, {"completed": 1})


def imported(history, *jobs, at):
    with history.database.writing("lab") as connection:
        Writer(connection, "lab").store_accounted(jobs, imported_at=at)


def test_an_import_neither_moves_a_counter_nor_hides_a_job_from_it(rig):
    imported(rig.history, make_job("2", "failed", end_time=rig.now), rig.ends(JOB), at=rig.now)
    rig.catch_up()
    assert rig.finished == {"completed": 1}


def test_an_imported_requeue_without_times_does_not_double_one_that_was_recorded(rig):
    recorded = rig.ends(JOB, "requeued")
    rig.catch_up()
    timeless = replace(recorded, attempt="1.other", start_time=None)
    imported(rig.history, timeless, replace(timeless, job_id="2", attempt="2.1"), at=rig.now)
    assert rig.states == {"1.1": "requeued", "2.1": "requeued"}


def test_retention(history):
    rig = Rig(history, retention=10 * DAY)

    def ended(name, days, **fields):
        return make_job(name, "failed", end_time=NOW - days * DAY, **fields)

    history.store([ended("old", 11), ended("new", 0), ended("theirs", 11, cluster="other")])
    imported(history, ended("just imported", 900), at=NOW - DAY)
    imported(history, ended("long imported", 900), at=NOW - 11 * DAY)
    rig.catch_up()
    assert set(rig.states) == {"new.1", "theirs.1", "just imported.1"}


def test_a_clock_that_steps_forward_and_back_loses_nothing(local):
    rig = Rig(local, retention=HOUR)
    rig.ends(make_job("1"), ago=-1)
    rig.catch_up()
    rig.see(running := make_job("3"))
    rig.clock_error = 5 * HOUR
    rig.catch_up(after=600)
    rig.see(running)
    rig.ends(make_job("2"))
    rig.catch_up(after=600)
    rig.clock_error = 0
    rig.catch_up()
    assert rig.states == {"1.1": "completed", "2.1": "completed"}
    assert rig.finished == {"completed": 2}


def test_a_start_with_the_clock_years_ahead_deletes_nothing(local):
    local.store([make_job("1", "completed")])
    rig = Rig(local, accounting=False, retention=DAY)
    rig.clock_error = 3650 * DAY
    rig.restart()
    rig.catch_up()
    assert rig.states == {"1.1": "completed"}


def test_the_report_has_long_runs_and_waste(local):
    rig = Rig(local)
    idle = Usage(cpu_seconds=0)
    for n in range(21):
        rig.ends(make_job(str(n), elapsed_seconds=10 * n), ago=60, usage=idle)
    rig.ends(make_job("rare", cpus=64), ago=60)
    rig.catch_up()
    assert rig.keeper.report.long_after == {("batch", "physics", 4): 180}
    assert rig.keeper.report.unused_cpu_seconds == {("ada", "physics"): 4 * 2100}
    rig.ends(make_job("slow", elapsed_seconds=181))
    rig.catch_up()
    assert local.attempts("lab", "slow")[0].flags == (Flag.LONG,)


def outage(rig, cause):
    """Two jobs end while the database fails: one in plain sight, and one between two polls."""
    rig.see()
    rig.ends(make_job("2"), "failed", command="x" * 99_999)
    rig.ends(JOB)
    rig.catch_up()
    assert cause in rig.error()


def recovered(rig):
    rig.see()
    rig.catch_up()
    assert (rig.error(), rig.watch.ended) == (None, ())
    assert rig.states == {"1.1": "completed", "2.1": "failed"}
    assert rig.history.attempts("lab", "1")[0].command == JOB.command
    return rig.finished


def test_history_catches_up_after_a_lock(local, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    rig = Rig(local)
    rig.see(JOB)
    with closing(sqlite3.connect(tmp_path / "history.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        outage(rig, "is locked by another program")
        assert [job.job_id for job in rig.watch.ended] == ["1"]
    assert recovered(rig) == {"completed": 1, "failed": 1}


def test_history_catches_up_after_a_full_disk(local, monkeypatch):
    rig = Rig(local)
    rig.see(JOB)
    with monkeypatch.context() as full:
        full.setattr(database, "_SQLITE_PRAGMAS", ["max_page_count = 1"])
        local.close()
        outage(rig, "the disk is full")
    local.close()
    assert recovered(rig) == {"completed": 1, "failed": 1}


def test_history_starts_anew_once_a_corrupt_file_is_moved_aside(local, tmp_path):
    rig = Rig(local)
    rig.see(JOB)
    local.close()
    (tmp_path / "history.db").write_bytes(b"\xa5" * 9999)
    outage(rig, "is corrupt; move it aside")
    (tmp_path / "history.db").rename(tmp_path / "aside")
    assert recovered(rig) == {"completed": 1, "failed": 1}


def test_history_catches_up_after_postgresql_was_unreachable(postgresql):
    with closing(History(postgresql.new_database())) as history:
        rig = Rig(history)
        rig.see(JOB)
        postgresql.stop()
        try:
            outage(rig, "refused")
        finally:
            postgresql.start()
        assert recovered(rig) == {"completed": 1, "failed": 1}


def test_a_job_that_cannot_be_stored_is_counted_and_blocks_nothing(rig):
    rig.see(replace(make_job("2", "failed"), cpus=10**30), make_job("3", "failed"))
    assert (rig.states, rig.watch.ended) == ({"3.1": "failed"}, ())
    assert rig.keeper.report.health["history"].rejected == 1


def test_a_short_run_that_was_listed_without_seconds_is_there_once(rig):
    minute = JOB.start_time // 60 * 60
    rig.see(replace(JOB, start_time=minute, elapsed_seconds=4))
    rig.see()
    rig.ends(JOB, "requeued", attempt="1.40", start_time=minute + 40, end_time=minute + 50)
    rig.catch_up()
    assert rig.states == {"1.40": "requeued"}
