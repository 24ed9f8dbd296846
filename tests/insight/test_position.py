from hypothesis import given
from hypothesis import strategies as st

from jobglass.insight.position import Lines, Place, in_line, place_of
from jobglass.model import Reason
from tests.support import make_job


def pending(job_id, **fields):
    return make_job(job_id, "pending", **{"reason": Reason.PRIORITY} | fields)


def test_ranges_count_and_jobs_that_cannot_start_do_not():
    mine = pending("10", priority=50)
    jobs = [
        mine,
        pending("1_[1-500]", priority=90, task_count=500, user="bob"),
        pending("2", priority=99, reason=Reason.HELD),
        pending("3", priority=99, queue="gpu"),
        pending("4", priority=60, queue="gpu", other_queues=("batch",)),
        pending("9", priority=50, user="bob"),
        pending("11", priority=50),
        make_job("5", priority=99),
    ]
    assert place_of(mine, jobs) == Place(ahead=502, own_ahead=1, total=504)
    assert place_of(jobs[2], jobs) is None


def test_dispatch_order_comes_before_priority():
    jobs = [pending("1", priority=99, dispatch_order=2), pending("2", priority=1, dispatch_order=1)]
    assert [place_of(job, jobs).ahead for job in jobs] == [1, 0]


FIELDS = st.fixed_dictionaries(
    {
        "priority": st.none() | st.integers(0, 3),
        "user": st.sampled_from(["ada", "bob"]),
        "queue": st.sampled_from(["a", "b"]),
        "other_queues": st.sampled_from([(), ("c",)]),
        "task_count": st.integers(1, 9),
        "reason": st.sampled_from([Reason.PRIORITY, Reason.RESOURCES, Reason.HELD]),
    }
)


@given(st.lists(FIELDS, max_size=12))
def test_sorted_lines_agree_with_counting(records):
    jobs = [pending(str(i), **fields) for i, fields in enumerate(records)]
    lines = Lines(jobs)
    for job in filter(in_line, jobs):
        own = Lines(each for each in jobs if each.user == job.user)
        found = Place(lines.ahead_of(job), own.ahead_of(job), lines.length(job.queue))
        assert found == place_of(job, jobs)
