import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.history import Stored
from jobglass.history.records import decode, encode
from jobglass.model import Flag, JobFilter, TaskCounts, Usage, UsageSource
from tests.support import make_job
from tests.support.databases import all_jobs


def test_a_record_written_by_the_first_release_still_reads():
    record = (
        '{"0":"lab","1":"1","2":"1","3":"1.1","4":"ada","5":"failed","6":"FAILED",'
        '"7":1789996000,"8":"job-1","9":"physics","11":"batch","28":1789996300,"29":1789999900,'
        '"31":3600,"36":4,"37":8589934592,"39":1,"42":"n1","53":"/e",'
        '"54":{"0":1.5,"5":7,"13":"agent"},"55":["idle"]}'
    )
    usage = Usage(cpu_seconds=1.5, peak_memory_bytes=7, gpu_source=UsageSource.AGENT)
    job = make_job("1", "failed", stderr_path="/e", usage=usage, flags=(Flag.IDLE,))
    assert decode(record) == job


@given(st.text(), st.integers(-(2**62), 2**62), st.floats(allow_nan=False, allow_infinity=False))
def test_a_job_comes_back_as_it_went_in(text, number, real):
    job = make_job(
        "1",
        "failed",
        name=text,
        parents=(text,),
        tasks=TaskCounts(failed=number),
        usage=Usage(cpu_seconds=real, peak_memory_bytes=number),
    )
    assert decode(encode(job)) == job


def test_hostile_text_costs_nothing(history):
    long = "".join(chr(0x1F300 + n * 7 % 700) for n in range(5000))
    texts = ["nul\0here", "latin\udce9", long, long + "!", "'; DROP TABLE jobs; --"]
    names = ("user", "project", "queue", "name", "attempt", "array_id", "command", "nodes")
    jobs = [make_job(text, "failed", **dict.fromkeys(names, text)) for text in texts]
    assert history.store(jobs) == Stored(loaded=5)
    assert history.store(jobs) == Stored(present=5)
    assert len(all_jobs(history)) == 5
    for text in texts:
        one = frozenset({text})
        found, total = history.page(JobFilter(users=one, projects=one, array_id=text, text=text))
        assert total == 1
        assert found == history.attempts("lab", text)
        assert found[0].command == text.replace("\udce9", "\ufffd")


def test_one_bad_record_costs_one_record(history):
    bad = [
        make_job("running"),
        make_job("huge", "failed", cpus=10**30),
        make_job("nan", "failed", usage=Usage(cpu_seconds=float("nan"))),
        make_job("far", "failed", end_time=2**64),
        make_job("before", "failed", end_time=-5),
        make_job("mistyped", "failed", exit_code="one"),
    ]
    good = make_job("1", "completed")
    assert history.store([*bad, good, good]) == Stored(loaded=1, present=1, rejected=len(bad))
    assert all_jobs(history) == [good]


@pytest.mark.parametrize("edge", [-(10**30), 10**30])
def test_a_time_beyond_any_integer_column_is_only_a_time(history, edge):
    history.store([make_job("1", "completed")])
    before, after = JobFilter(until=edge), JobFilter(since=edge)
    assert history.page(before)[1] + history.page(after)[1] == 1
    assert len([*history.stream(before), *history.stream(after)]) == 1
