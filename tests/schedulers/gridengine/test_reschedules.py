"""Each attempt is stored once, whichever of the queue and accounting tells of it."""

import pytest

from jobglass.model import Job, Rejected
from tests.schedulers.contract import check_job
from tests.schedulers.gridengine.cell import T, detail, line, row, timeless


@pytest.fixture(autouse=True)
def _at_the_examples(cell):
    cell.now = T + 1000


def poll(cell, *rows, submitted):
    cell.show(*rows, details=[detail(1, submitted)])
    jobs = cell.scheduler.jobs().records
    for job in jobs:
        check_job(job)
    return jobs


def test_a_reschedule_that_was_seen_keeps_its_times_and_is_not_counted_again(cell):
    (first,) = poll(cell, row(1, "r", T + 10), submitted=T)
    second, ended = poll(cell, row(1, "Rr", T + 60), submitted=T + 50)
    assert (ended.attempt, ended.state, ended.start_time) == (first.attempt, "requeued", T + 10)
    assert (ended.end_time, ended.elapsed_seconds) == (T + 50, 40)
    (stored,) = cell.load(timeless() + line(submit=T + 50, start=T + 60))
    assert stored.attempt == second.attempt != first.attempt
    cell.now += 400
    assert poll(cell, row(1, "Rr", T + 60), submitted=T + 50) == [second]


def test_one_that_was_not_seen_is_dated_by_the_next_attempt(cell):
    cell.accounting.write_text(timeless())
    cell.show(details=[detail(1, T + 50)])
    page = cell.scheduler.accounting(T, None)
    assert page.records == page.rejected == []
    cell.now += 100
    (followed,) = cell.start().accounting(T, page.cursor).records
    check_job(followed)
    assert (followed.state, followed.start_time, followed.end_time) == ("requeued", None, T + 50)
    assert followed.usage is followed.exit_code is None
    imported, last = cell.load(timeless() + line(submit=T + 50, start=T + 60))
    assert imported == followed and last.attempt != followed.attempt


def test_repeats_are_attempts_and_one_without_a_successor_is_reported(cell):
    *jobs, rejected = cell.load(timeless() * 2 + line() + timeless(2))
    assert len({job.attempt for job in jobs}) == 3 and all(isinstance(job, Job) for job in jobs)
    assert isinstance(rejected, Rejected) and "job 2.1 was rescheduled" in rejected.why


def test_exit_99_has_the_same_key_in_both(cell):
    poll(cell, row(1, "r", T + 10), submitted=T)
    _, ended = poll(cell, row(1, "Rq", T + 50), submitted=T + 50)
    (stored,) = cell.load(line(end=T + 50, failed=25, status=99))
    assert (stored.attempt, stored.state) == (ended.attempt, "requeued")


def test_a_reschedule_that_keeps_the_submission_time(cell):
    (first,) = poll(cell, row(1, "r", T + 10), submitted=T)
    waiting, ended = poll(cell, row(1, "Rq", T), submitted=T)
    assert waiting.attempt == first.attempt != ended.attempt
    assert (ended.state, ended.start_time) == ("requeued", T + 10)


def test_arriving_on_the_host_is_no_reschedule(cell):
    poll(cell, row(1, "Rt", T + 10), submitted=T)
    assert len(poll(cell, row(1, "Rr", T + 12), submitted=T)) == 1


def test_running_tasks_keep_their_key_when_a_sibling_resets_the_arrays_time(cell):
    sibling = row(1, "r", T + 10, tasks=1)
    poll(cell, sibling, row(1, "r", T + 10, tasks=2), submitted=T)
    after = (sibling, row(1, "Rq", T + 50, tasks=2))
    (stored,) = cell.load(line(task=1))
    assert poll(cell, *after, submitted=T + 50)[0].attempt == stored.attempt
    cell.scheduler = cell.start()
    assert poll(cell, *after, submitted=T + 50)[0].attempt == stored.attempt


def test_they_keep_it_too_when_that_happens_while_the_server_is_down(cell):
    sibling = row(1, "r", T + 10, tasks=1)
    before, _ = poll(cell, sibling, row(1, "r", T + 10, tasks=2), submitted=T)
    cell.scheduler = cell.start()
    after, _ = poll(cell, sibling, row(1, "Rr", T + 60, tasks=2), submitted=T + 50)
    assert after.attempt == before.attempt


@pytest.mark.parametrize("failure", [{"failed": 26, "start": 0, "end": 0}, {"failed": 30}])
def test_a_failure_that_leaves_the_job_queued_does_not_end_it(cell, failure):
    (queued,) = poll(cell, row(1, "Eqw"), submitted=T)
    failed, retried = cell.load(line(**failure) + line(start=T + 500, end=T + 600))
    assert failed.attempt != retried.attempt == queued.attempt
    assert failed.state == "failed"


def test_a_tasks_reschedule_is_dated_by_its_next_start(cell):
    requeued, _ = cell.load(timeless(task=2) + line(task=2, start=T + 60))
    check_job(requeued)
    assert (requeued.state, requeued.start_time, requeued.end_time) == ("requeued", None, T + 60)
