from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from jobglass.collect.listing import Group, Listing
from tests.support import make_job

jobs = st.builds(
    make_job,
    st.sampled_from("12345"),
    st.sampled_from(["pending", "running", "suspended", "completed"]),
    user=st.sampled_from(["ada", "bob"]),
    task_count=st.integers(1, 3),
)


@given(st.lists(st.lists(jobs, unique_by=lambda job: job.attempt)))
def test_a_listing_made_step_by_step_holds_just_the_last_poll(polls):
    listing = Listing()
    for poll in polls:
        earlier, counted = listing, dict(listing.counts)
        listing = listing.after(poll, set(listing.by_attempt) - {j.attempt for j in poll}, 1)
        expected = Counter()
        for job in poll:
            if not job.ended:
                expected[Group(*(getattr(job, name) for name in Group._fields))] += job.task_count
        assert listing.counts == expected
        assert list(listing.active) == sorted(
            (job for job in poll if not job.ended), key=lambda job: job.attempt, reverse=True
        )
        assert {j.attempt for j in listing.running} == {
            j.attempt for j in poll if j.state == "running"
        }
        assert earlier.counts == counted
