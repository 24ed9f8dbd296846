import pytest

from jobglass.insight.forecast import Lack, Pace, throughput, time_to_finish
from jobglass.insight.position import Lines
from jobglass.model import Reason
from tests.support import NOW, make_job

ONE_A_MINUTE = Pace(run_seconds=1000, ends_per_second=1 / 60)


def waiting(job_id, priority, reason=Reason.PRIORITY, **fields):
    return make_job(job_id, "pending", priority=priority, reason=reason, **fields)


OTHERS = [waiting("8", 90, user="bob", task_count=7), waiting("9", 1, user="bob", task_count=20)]


def left(*jobs, pace=ONE_A_MINUTE):
    return time_to_finish(jobs, Lines([*jobs, *OTHERS]), pace, NOW)


@pytest.mark.parametrize(
    ("elapsed", "limit", "expected"),
    [(400, None, 600), (400, 700, 300), (5000, None, 1000), (5000, 5100, 100), (5000, 4000, 0)],
)
def test_a_running_job_gets_the_usual_run_or_a_fifth_more_within_its_limit(
    elapsed, limit, expected
):
    assert left(make_job(elapsed_seconds=elapsed, time_limit_seconds=limit)) == expected


def test_the_last_job_in_line_waits_for_every_task_ahead_and_then_runs():
    assert left(waiting("1", 95), waiting("2", 50, task_count=3)) == (1 + 7 + 3) * 60 + 1000


def test_a_job_behind_a_dependency_joins_the_back_of_the_line():
    assert left(waiting("1", 95, Reason.DEPENDENCY)) == (27 + 1) * 60 + 1000


def test_a_begin_time_is_waited_for():
    assert left(waiting("1", 95, Reason.BEGIN_TIME, eligible_time=NOW + 9000)) == 10_000


def test_a_throttled_array_goes_at_its_own_pace():
    running = [make_job(f"1_{n}", elapsed_seconds=10) for n in range(2)]
    assert left(*running, waiting("1_[2-11]", 95, Reason.LIMIT, task_count=10)) == 5 * 1000 + 1000


def test_jobs_that_wait_for_a_person_are_left_out():
    held = waiting("2", 0, Reason.HELD)
    assert left(make_job(elapsed_seconds=400), held) == 600
    assert left(held) is Lack.STUCK


def test_too_little_history_gives_no_estimate():
    assert left(make_job(), pace=Pace(None, 1)) is Lack.RUNS
    assert left(waiting("1", 95), pace=Pace(1000, None)) is Lack.THROUGHPUT
    assert left(make_job(elapsed_seconds=400), pace=Pace(1000, None)) == 600


def test_throughput_is_over_the_shortest_window_with_enough_runs():
    assert throughput([36, 100]) == 36 / 3600
    assert throughput([9, 100]) == 100 / 86400
    assert throughput([9, 9]) is None
