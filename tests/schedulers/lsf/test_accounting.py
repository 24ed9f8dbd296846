import io

import pytest

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Rejected, State
from tests.schedulers.contract import read_accounting
from tests.schedulers.lsf.standin import GIB, by_id, finish, row
from tests.support import NOW


def read(lsf, text):
    return list(lsf.read_accounting_file(io.BytesIO(text.encode())))


def test_a_parallel_jobs_record(lsf):
    usages = [("n1", 9, 0, 5, 1, 0), ("n2", 9, 0, 5, 1, 1, "key", "value")]
    line = finish(
        5, hosts=["4*n1", "4*n2"], slots=8, resreq="rusage[mem=2048]", usages=usages, run=3000,
        command='echo "a b"', cwd="runs", held=120,
    )  # fmt: skip
    (job,) = read(lsf, line)
    assert (job.state, job.cpus, job.nodes) == (State.COMPLETED, 8, "n1,n2")
    assert (job.elapsed_seconds, job.time_limit_seconds) == (3000, 7200)
    assert (job.memory_bytes, job.application, job.eligible_time) == (4 * GIB, "cfd", NOW - 3880)
    assert (job.usage.cpu_seconds, job.usage.peak_memory_bytes) == (1800, GIB)
    assert (job.command, job.work_dir) == ('echo "a b"', "$HOME/runs")


@pytest.mark.parametrize(
    ("wait", "term", "expected"),
    [
        (127 << 8, 0, (State.FAILED, ExitReason.ERROR, 127, None)),
        (9, 0, (State.FAILED, ExitReason.SIGNAL, None, 9)),
        (139 << 8, 17, (State.FAILED, ExitReason.SIGNAL, 139, 11)),
        (140 << 8, 5, (State.FAILED, ExitReason.TIMEOUT, 140, None)),
        (130 << 8, 14, (State.CANCELLED, None, 130, None)),
        (130 << 8, 10, (State.REQUEUED, None, 130, None)),
        (0, 25, (State.FAILED, ExitReason.LAUNCH_FAILURE, None, None)),
        (1 << 8, 99, (State.FAILED, ExitReason.ERROR, 1, None)),
    ],
)
def test_endings(lsf, wait, term, expected):
    (job,) = read(lsf, finish(5, status=32, wait=wait, term=term))
    assert (job.state, job.exit_reason, job.exit_code, job.signal) == expected


def test_elements_killed_together_while_waiting_are_each_a_job(farm, lsf):
    farm.set(jobs=[row(5, "PEND", jobindex="4")])
    line = finish(
        5, status=32, term=14, start=0, hosts=[], cpu=-1.0, index=-1, name="align[1-9]%2",
        ranges=[(2, 6, 2), (9, 9, 1)],
    )  # fmt: skip
    jobs = read(lsf, line)
    assert [job.job_id for job in jobs] == ["5[2]", "5[4]", "5[6]", "5[9]"]
    assert {(j.name, j.state, j.usage, j.start_time) for j in jobs} == {
        ("align", State.CANCELLED, None, None)
    }
    assert jobs[1].attempt == by_id(lsf)["5[4]"].attempt


def test_every_run_of_a_requeued_job_has_its_own_key(lsf):
    minute = NOW - 3720 - NOW % 60
    runs = [(minute - 200, minute - 90, 10), (minute + 5, minute + 20, 10), (minute + 40, NOW, 0)]
    text = "".join(finish(5, status=32, start=a, end=b, term=term) for a, b, term in runs)
    assert len({job.attempt for job in read(lsf, text)}) == 3


def test_keys_agree_when_bjobs_prints_no_seconds_or_year(farm, lsf):
    times = {"submit_time": "Sep 21 13:06", "start_time": "Sep 21 13:11"}
    farm.set(jobs=[row(5, "RUN", **times)])
    assert by_id(lsf)["5"].attempt == read(lsf, finish(5))[0].attempt


def test_a_file_saved_on_windows_reads_the_same(lsf):
    text = finish(5) + '"EVENT_ADRSV_FINISH" "10.1" 1\n' + finish(6, name="caf\xe9")
    saved = "\ufeff" + text.replace("\n", " \r\n\r\n").rstrip()
    assert read(lsf, saved) == read(lsf, text)
    assert [job.name for job in read(lsf, saved)] == ["mesh", "caf\xe9"]


def test_bad_lines_cost_only_themselves_and_quote_nothing(lsf):
    good = finish(5, command="secret")
    bad = [good[:150] + "\n", good.replace(" 1790.0 ", " secret "), finish(0), "id,user\n"]
    *rejected, job = read(lsf, "".join([*bad, good]))
    assert job.job_id == "5"
    assert [each.why.partition(":")[0] for each in rejected] == [f"line {n}" for n in (1, 2, 3, 4)]
    assert all(isinstance(each, Rejected) and "secret" not in each.why for each in rejected)


def test_an_older_versions_shorter_line_is_read(lsf):
    (job,) = read(lsf, finish(5).partition(' "/ada"')[0])
    assert (job.elapsed_seconds, job.time_limit_seconds, job.cpus) == (3600, None, 1)


def test_the_file_is_followed_across_a_half_line_and_an_archive(farm, lsf):
    cursor = read_accounting(lsf, NOW - 9000)[-1].cursor
    with farm.acct.open("a") as file:
        file.write(finish(110)[:50])
        file.flush()
        page = lsf.accounting(NOW - 9000, cursor)
        assert (page.records, page.rejected) == ([], [])
        file.write(finish(110)[50:])
    farm.acct.rename(farm.acct.with_name("lsb.acct.1"))
    farm.acct.write_text("\ufeff" + finish(111) + finish(112, end=NOW - 9500, start=NOW - 9600))
    pages = read_accounting(farm.scheduler(), NOW - 9000, page.cursor)
    assert [job.job_id for page in pages for job in page.records] == ["110", "111"]


def test_a_file_that_cannot_be_found_says_what_to_set(farm):
    farm.conf.unlink()
    with pytest.raises(SourceError, match="accounting_file"):
        farm.scheduler().accounting(0, None)
    assert len(farm.scheduler(accounting_file=str(farm.acct)).accounting(0, None).records) == 2


def test_a_wait_begins_at_the_begin_time(lsf):
    jobs = read(lsf, finish(5, begin=NOW - 3750) + finish(6))
    assert [job.eligible_time for job in jobs] == [NOW - 3750, None]
