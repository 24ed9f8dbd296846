"""Live jobs and history as one list."""

import random

import pytest

from jobglass.collect.matching import sort_key
from jobglass.model import SORT_KEYS, JobFilter, Sort, State, Usage
from tests.support import NOW, FakeScheduler, make_job, make_site


def varied(first, count, state):
    pick = random.Random(first)
    return [
        make_job(
            str(number),
            state,
            user=pick.choice(["ada", "Bob", "émile"]),
            project=pick.choice(["physics", None]),
            submit_time=NOW - pick.randrange(4000, 4010),
            priority=pick.choice([None, 1.0, 2.0]),
            cpus=pick.choice([1, 8]),
            usage=pick.choice([None, Usage(cpu_seconds=number, peak_memory_bytes=number)]),
            **({"end_time": NOW - pick.randrange(500, 505)} if state == "failed" else {}),
        )
        for number in range(first, first + count)
    ]


LIVE = varied(1, 12, "running") + varied(95, 9, "pending")
ENDED = varied(200, 25, "failed")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"), FakeScheduler(LIVE), ENDED).site


def ids(jobs):
    return [job.job_id for job in jobs]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("key", SORT_KEYS)
def test_pages_add_up_to_the_sorted_whole(site, key, descending):
    sort = Sort(key, descending)
    whole = ids(sorted(LIVE + ENDED, key=sort_key(sort), reverse=descending))
    pages = [site.jobs(JobFilter(), sort, 7, offset) for offset in range(0, 56, 7)]
    assert [job.job_id for jobs, _ in pages for job in jobs] == whole
    assert {total for _, total in pages} == {46}
    assert ids(site.stream(JobFilter(), sort)) == whole


def test_the_default_order_is_active_jobs_and_then_ended_ones(site):
    jobs = [job for offset in range(0, 50, 5) for job in site.jobs(JobFilter(), None, 5, offset)[0]]
    active = sorted(LIVE, key=lambda job: (job.submit_time, job.attempt), reverse=True)
    ended = sorted(ENDED, key=lambda job: (job.end_time, job.attempt), reverse=True)
    assert ids(jobs) == ids(active + ended)


def test_a_job_that_accounting_ended_before_the_next_poll_is_listed_once(tmp_path):
    ended = make_job("1", "completed", end_time=NOW + 5)
    site = make_site(tmp_path, FakeScheduler([make_job("1"), make_job("2")]), [ended]).site
    jobs, total = site.jobs(JobFilter())
    assert [(job.job_id, job.state) for job in jobs] == [("2", "running"), ("1", "completed")]
    assert total == 2
    assert site.find("lab", "1").state is State.COMPLETED


def test_every_attempt_is_kept_and_the_newest_opens(tmp_path):
    first = make_job("7", "requeued", attempt="7.a")
    site = make_site(tmp_path, FakeScheduler([make_job("7", attempt="7.b")]), [first]).site
    assert [job.attempt for job in site.attempts("lab", "7")] == ["7.b", "7.a"]
    assert site.find("lab", "7").attempt == "7.b"
    assert site.find("lab", "7", "7.a").state is State.REQUEUED
    assert site.find("lab", "7", "8.a") is None


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("14_1", "14_1"),
        ("14_5", "14_[3-9:2]"),
        ("14[5]", "14_[3-9:2]"),
        ("14_[1-9:2]", "14_[3-9:2]"),  # a link made before the range shrank
        ("14_4", None),
        ("1", None),
    ],
)
def test_an_array_task_is_found_inside_its_pending_range(tmp_path, typed, found):
    waiting = make_job("14_[3-9:2]", "pending", array_id="14", array_index="3-9:2", task_count=4)
    done = make_job("14_1", "completed", array_id="14", array_index="1")
    site = make_site(tmp_path, FakeScheduler([waiting]), [done]).site
    job = site.find("lab", typed)
    assert (job and job.job_id) == found
    assert site.find("lab", "14").array_id == "14"
