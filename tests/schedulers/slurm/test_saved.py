"""The files here are written for these tests, or put together from the lab's recorded rows."""

import io
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import Job, JobFilter, Rejected, State
from jobglass.schedulers.slurm import accounting
from jobglass.schedulers.slurm.saved import read_saved
from tests.schedulers.contract import check_job
from tests.schedulers.slurm.standin import NOW, recorded

FILE = b"""\
JobID|JobIDRaw|User|State|Submit|Start|End|NNodes|NCPUS|ReqMem|TotalCPU|MaxRSS|JobName
7_1|8|ada|COMPLETED|2026-07-01T12:00:00|2026-07-01T12:01:00|2026-07-01T13:01:00|2|8|64Gn|04:00:00||fit
7_1.batch|8.batch||COMPLETED|2026-07-01T12:01:00|2026-07-01T12:01:00|2026-07-01T13:01:00|1|4||04:00:00|1.50G|batch
9|9|bob|CANCELLED by 0|2026-07-01T12:00:00|None|2026-07-01T12:30:00|1|4|500Mc|00:00:00||plot
"""
HEADER, *LINES = FILE.splitlines(keepends=True)


def read(content, zone="Europe/Berlin"):
    return list(read_saved(io.BytesIO(content), "lab", ZoneInfo(zone)))


@pytest.mark.parametrize("order", [1, -1], ids=["with it first", "without it first"])
def test_array_tasks_without_the_raw_id_are_stored_once(history, order):
    whole, lacking = read(FILE), read(FILE.replace(b"JobIDRaw", b"Other"))
    assert lacking[0].usage == whole[0].usage
    first, second = (whole, lacking)[::order]
    assert [history.store(jobs).loaded for jobs in (first, first, second, first)] == [2, 0, 0, 0]
    (task,) = history.attempts("lab", "7_1")
    assert (task.attempt, task.run_id) == (whole[0].attempt, "8")
    assert history.totals(JobFilter())[0].jobs == 2


def test_local_times_and_converted_units():
    ran, cancelled = read(FILE)
    assert (ran.job_id, ran.attempt, ran.elapsed_seconds) == ("7_1", "8-1782900000", 3600)
    assert (ran.memory_bytes, cancelled.memory_bytes) == (128 << 30, 2000 << 20)
    assert (ran.usage.cpu_seconds, ran.usage.peak_memory_bytes) == (14400, 3 << 29)
    assert (cancelled.state, cancelled.start_time, cancelled.usage) == (State.CANCELLED, None, None)
    assert read(FILE, "UTC")[0].submit_time == ran.submit_time + 7200


@pytest.mark.parametrize(
    "variant",
    [
        b"\xef\xbb\xbf" + FILE,
        FILE.replace(b"\n", b"\r\n"),
        FILE.replace(b"\n", b"\r"),
        b"\n" + FILE.replace(b"\n", b"\n \n"),
        FILE.rstrip(),
        FILE.replace(b"fit", b"fit\0"),
        FILE.replace(b"\n", b"|\n"),
        FILE.replace(b"|", b"\t"),
        FILE.replace(b"|", b"|#"),
        b"$ sacct -P -o JobID,User,State\n" + FILE,
        HEADER + LINES[0] + LINES[1] + b"\xef\xbb\xbf" + HEADER + LINES[2],
        FILE.replace(b"01T1", b"01 1"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(variant):
    assert read(variant) == read(FILE)


@given(st.permutations(accounting._FIELDS))
def test_any_column_order_gives_the_same_jobs(names):
    def save(names):
        rows = [names, *([row[name] for name in names] for row in recorded("sacct"))]
        return [job for job in read("\n".join(map("|#".join, rows)).encode()) if type(job) is Job]

    # Between two columns of free text, nothing shows which row a stray line belongs to.
    jobs = save([*names, "Cluster"])
    assert len(jobs) == 16
    assert jobs == save(accounting._FIELDS)


def test_a_saved_file_has_the_keys_and_names_that_polling_gives(scheduler):
    names = ["JobName", "JobID", "JobIDRaw", "User", "State", "Submit", "End", "WorkDir"]
    rows = [names, *([row[name] for name in names] for row in recorded("sacct"))]
    file = io.BytesIO("\n".join(map("|".join, rows)).encode())
    saved = [job for job in scheduler.read_accounting_file(file) if isinstance(job, Job)]
    for job in saved:
        check_job(job)
    polled = scheduler.accounting(NOW - 7000, None).records
    assert {job.attempt: job.name for job in saved} == {job.attempt: job.name for job in polled}


@pytest.mark.parametrize("name", ["a|b||", "two\nlines", "one|and\ntwo"])
def test_a_name_with_the_delimiter_or_a_newline(name):
    ran, cancelled = read(FILE.replace(b"fit", name.encode()))
    assert (ran.name, ran.usage.cpu_seconds, cancelled.name) == (name, 14400, "plot")


def test_delimiters_in_two_columns_are_read_only_where_no_fact_is_in_doubt():
    times = b"|COMPLETED|1782900000|1782900100|"
    (job,) = read(b"JobID|User|JobName|State|Submit|End|SubmitLine\n1|ada|a|b" + times + b"-J a|b")
    assert (job.name, job.command) == ("a|b", "-J a|b")
    (row,) = read(b"JobID|State|Submit|End|JobName|User|Comment\n1" + times + b"a|root|ada|")
    assert "--delimiter" in row.why


def test_a_line_cut_short_costs_only_itself():
    cut, job = read(HEADER + LINES[0][:30] + b"\n" + LINES[2])
    assert cut.why.startswith("line 2:") and job.job_id == "9"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FILE.replace(b"COMPLETED", b"RUNNING"), "had not ended"),
        (FILE.replace(b"2026-07-01T13", b"01/07/2026 13"), "'01/07/2026 13:01:00' is neither"),
        (HEADER + LINES[1] * 3 + LINES[2], "steps without"),
    ],
)
def test_a_rejected_row_names_the_cause(content, cause):
    rejected, job = read(content)
    assert cause in rejected.why and job.job_id == "9"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no `sacct -P` header"),
        (b"".join(LINES), "no `sacct -P` header"),
        (b"JobID   User   State\n-----   ----   -----\n", "no `sacct -P` header"),
        (b"JobID|User|State\n1|ada|FAILED\n", "lacks Submit, End"),
    ],
)
def test_a_file_that_cannot_be_used_says_how_to_save_one(content, cause):
    with pytest.raises(SourceError, match=f"{cause}.*sacct -a -D -P"):
        read(content)


@given(st.integers(len(HEADER), len(FILE)), st.integers(0, 30), st.binary(max_size=12))
def test_no_damage_below_the_header_stops_the_reading(at, removed, added):
    *others, last = read(FILE[:at] + added + FILE[at + removed :] + b"\n" + LINES[2])
    assert all(isinstance(each, Job | Rejected) for each in others)
    assert last == read(FILE)[1]
