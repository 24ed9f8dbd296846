import pytest

from jobglass.model import JobFilter
from tests.support import NOW, make_job


def ended(number, submit, end):
    return make_job(str(number), "completed", submit_time=submit, start_time=end - 5, end_time=end)


def test_spans_are_the_jobs_present_in_the_range_whenever_they_ended(history):
    assert history.oldest_end() is None
    before, across, after = (-90, -51), (-60, 40), (0, 20)
    history.store(ended(n, NOW + a, NOW + b) for n, (a, b) in enumerate((before, across, after)))
    found = history.spans(JobFilter(since=NOW - 50, until=NOW), 100)
    assert found == [("lab", "batch", NOW - 60, NOW + 35, NOW + 40, 1, 8 << 30)]
    assert history.oldest_end() == NOW - 51


def test_a_sample_stands_for_all_the_jobs(history):
    history.store(ended(n, NOW - 9000, NOW - n) for n in range(1000))
    found = history.spans(JobFilter(), 300)
    assert len(found) < 400
    assert sum(span.tasks for span in found) == pytest.approx(1000, rel=0.2)
