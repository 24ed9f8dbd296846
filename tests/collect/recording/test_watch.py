import pytest
from msgspec.structs import replace

from jobglass.collect.recording import watch as watch_module
from jobglass.collect.recording.watch import Watch
from jobglass.model import Usage, UsageSource
from tests.support import NOW, make_job

RUNNING, PENDING = make_job("1"), make_job("2", "pending")


def pending_range(first):
    return make_job(f"7_[{first}-9]", "pending", array_id="7", task_count=10 - first)


def watched(*listings, unreadable=()):
    watch = Watch("lab")
    for jobs in listings:
        watch.observe({job.attempt: job for job in jobs}, frozenset(unreadable), NOW)
    return watch


def test_a_job_that_vanishes_shows_at_once_in_an_unknown_state():
    ended = watched([RUNNING, PENDING], []).ended
    assert {(job.job_id, job.state, job.native_state, job.end_time) for job in ended} == {
        ("1", "unknown", "RUNNING", NOW),
        ("2", "unknown", "PENDING", NOW),
    }


@pytest.mark.parametrize(
    "listings",
    [
        ([pending_range(1)], [pending_range(4)], []),
        ([PENDING], [replace(PENDING, attempt="resubmitted")]),
        ([RUNNING], [], [RUNNING]),
    ],
    ids=["a shrinking range", "a pending job's new key", "listed again"],
)
def test_what_is_not_an_end(listings):
    assert watched(*listings).ended == ()


def test_an_unreadable_record_is_not_an_end_until_the_job_is_really_gone():
    watch = watched([RUNNING], [], [], unreadable={"1"})
    assert watch.ended == ()
    watch.observe({}, frozenset(), NOW)
    assert [job.job_id for job in watch.ended] == ["1"]


def test_a_requeued_run_ends_though_its_id_is_still_listed():
    again = make_job("1", "pending", attempt="1.2")
    assert [job.attempt for job in watched([RUNNING], [again]).ended] == ["1.1"]


def test_a_run_whose_id_is_listed_again_as_restarted_was_requeued():
    again = make_job("1", "pending", attempt="1.2", restarts=1)
    assert [job.state for job in watched([RUNNING], [again]).ended] == ["requeued"]


def test_the_last_known_usage_outlives_the_cgroup():
    usage = Usage(peak_memory_bytes=5, memory_bytes=4, memory_source=UsageSource.AGENT)
    (job,) = watched([replace(RUNNING, usage=usage)], [RUNNING], [make_job("1", "failed")]).ended
    assert (job.state, job.usage) == ("failed", replace(usage, memory_bytes=None))


def test_only_differences_are_sent():
    done = make_job("3", "completed")
    watch = watched([RUNNING, PENDING, done])
    while watch.behind:
        watch.confirm(watch.take())
    later = [replace(RUNNING, elapsed_seconds=9999), PENDING, replace(done)]
    for jobs in (later, later[:2]):
        watch.observe({job.attempt: job for job in jobs}, frozenset(), NOW)
        assert not watch.behind


def test_news_that_arrives_during_a_write_is_not_lost():
    watch = watched([RUNNING], [])
    sent = watch.take()
    watch.observe({"1.1": make_job("1", "failed")}, frozenset(), NOW)
    watch.confirm(sent)
    assert [job.state for job in watch.ended] == ["failed"]


def test_the_backlog_is_bounded_and_keeps_the_newest(monkeypatch):
    monkeypatch.setattr(watch_module, "MAX_BACKLOG", 5)
    watch = watched(
        *([make_job(str(n)), make_job(f"{n}p", "pending", array_id="9")] for n in range(99))
    )
    assert [job.job_id for job in watch.ended] == ["93", "94", "95", "96", "97"]
    changes = watch.take()
    assert (len(changes.listed), len(changes.running)) == (2, 1)
