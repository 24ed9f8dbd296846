from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.insight.days import day_of
from jobglass.insight.occupancy import occupancy, step_for


@pytest.mark.parametrize(
    ("zone", "now", "since", "hours"),
    [
        ("Europe/Berlin", "2026-10-25T22:59Z", "2026-10-24T22:00Z", 25),
        ("Europe/Berlin", "2026-03-29T12:00Z", "2026-03-28T23:00Z", 23),
        ("Asia/Kolkata", "2026-06-01T18:30Z", "2026-06-01T18:30Z", 24),
        ("America/Santiago", "2026-09-06T12:00Z", "2026-09-06T04:00Z", 23),  # it has no midnight
    ],
)
def test_a_day_runs_from_one_local_midnight_to_the_next(zone, now, since, hours):
    now, since = (datetime.fromisoformat(text).timestamp() for text in (now, since))
    day = day_of(now, ZoneInfo(zone))
    assert (day.since, day.until) == (since, since + hours * 3600)
    assert day_of(now, ZoneInfo(zone), 1).until == since


@st.composite
def lives(draw):
    submit, start, end = sorted(draw(st.tuples(*[st.integers(0, 100)] * 3)))
    start, end = (draw(st.sampled_from([time, None])) for time in (start, end))
    return "lab", "batch", submit, start, end, draw(st.integers(1, 3)), 10


@given(st.lists(lives(), max_size=8))
def test_levels_agree_with_counting_at_each_moment(jobs):
    moments = range(20, 81, 15)
    found = occupancy(jobs, moments)
    for n, time in enumerate(moments):
        present = [job for job in jobs if job[2] <= time and (job[4] is None or time < job[4])]
        running = sum(job[5] for job in present if job[3] is not None and job[3] <= time)
        assert found.running[n] == running
        assert found.pending[n] == sum(job[5] for job in present) - running
        assert sum(each[n] for each in found.memory_bytes.values()) == running * 10


@given(st.integers(0, 10**11))
def test_any_range_has_a_bounded_number_of_points(seconds):
    assert seconds / step_for(seconds, 60) <= 60
