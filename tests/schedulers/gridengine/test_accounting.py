import json

import pytest

from jobglass.errors import SourceError
from jobglass.model import Job, Rejected
from tests.schedulers.contract import check_job, read_accounting
from tests.schedulers.gridengine.cell import SUBMITTED, T, line, recorded
from tests.support import make_job

GIB = 1 << 30


def jobs_in(items):
    return {job.job_id: job for job in items if isinstance(job, Job)}


def follow(scheduler, since, cursor=None):
    pages = read_accounting(scheduler, since, cursor)
    return [job for page in pages for job in page.records], pages[-1].cursor


def test_the_recorded_file(cell):
    jobs = jobs_in(cell.load(recorded("accounting")))
    assert {id: (j.state, j.exit_reason, j.exit_code, j.signal) for id, j in jobs.items()} == {
        **dict.fromkeys(["1", "9.1", "23", "24"], ("completed", None, 0, None)),
        "4": ("failed", "error", 3, None),
        "9.3": ("failed", "error", 1, None),
        "5": ("failed", "timeout", 137, 9),
        "6": ("cancelled", None, 137, 9),
        "11": ("failed", "launch_failure", None, None),
    }
    assert (jobs["1"].cpus, jobs["1"].elapsed_seconds, jobs["1"].project) == (2, 12, "climate")
    assert jobs["5"].time_limit_seconds == 5
    assert jobs["11"].start_time is jobs["11"].usage is None
    assert jobs["24"].usage.cpu_seconds > 0.5  # nearly all of it was its task's
    assert jobs["23"].usage.peak_memory_bytes > 4_000_000  # too brief for maxvmem: ru_maxrss


@pytest.mark.parametrize("name", ["accounting", "qacct.txt"])
@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n" + data.replace(b"\n", b" \n\n"),
        bytes.rstrip,
    ],
    ids=["bom", "crlf", "cr", "blank lines", "no last newline"],
)
def test_a_file_saved_another_way_reads_the_same(cell, name, save):
    assert cell.load(save(recorded(name))) == cell.load(recorded(name))


def test_a_utf_16_file_is_refused_by_name(cell):
    with pytest.raises(SourceError, match="UTF-8"):
        cell.load(line().encode("utf-16"))


def test_saved_qacct_output_is_read_in_the_clusters_zone(cell):
    exact = jobs_in(cell.load(recorded("accounting")))["4"]
    cell.scheduler = cell.start(timezone="Asia/Kolkata")
    local = jobs_in(cell.load(recorded("qacct.txt")))
    assert local["4"].end_time == exact.end_time - 5.5 * 3600
    assert local["11"].start_time is None


def test_qacct_agrees_with_the_file(cell):
    cell.scheduler = cell.start(timezone="UTC")
    exact, rounded = (jobs_in(cell.load(recorded(name))) for name in ("accounting", "qacct.txt"))
    assert exact.keys() == rounded.keys()
    for id, job in exact.items():
        same = ("attempt", "state", "exit_code", "start_time", "end_time", "cpus", "name", "user")
        assert [getattr(rounded[id], name) for name in same] == [getattr(job, n) for n in same]
        if job.usage:
            assert rounded[id].usage.cpu_seconds == pytest.approx(job.usage.cpu_seconds, abs=0.002)


def test_univa_has_milliseconds_resident_memory_and_who_deleted(cell):
    times = {"submit": T * 1000 + 5, "start": T * 1000 + 10_900, "end": T * 1000 + 70_950}
    extra = ":NONE:{}:700:600:login:/work:qsub run.sh:60.05:9:NONE"
    killed = {"failed": 100, "status": 137, **times}
    deleted, crashed = cell.load(
        line(extra=extra.format("ada@login"), **killed) + line(extra=extra.format("NONE"), **killed)
    )
    assert (deleted.submit_time, deleted.start_time, deleted.end_time) == (T, T + 10, T + 70)
    assert (deleted.state, crashed.state, crashed.exit_reason) == ("cancelled", "failed", "signal")
    assert (deleted.usage.peak_memory_bytes, deleted.usage.memory_is_upper_bound) == (700, False)
    assert (deleted.work_dir, deleted.command) == ("/work", "qsub run.sh")


def json_line(section="eusage", **more):
    times = {"submission_time": T, "start_time": T + 1, "end_time": T + 9}
    record = {name: time * 10**6 + 7 for name, time in times.items()} | {
        "job_number": 7,
        "task_number": 3,
        "owner": "ada",
        "qname": "all.q",
        "hostname": "n1",
        "failed": 0,
        "exit_status": 0,
        "usage": {"rusage": {"ru_maxrss": 1}, section: {"cpu": 4.5, "maxrss": 2048.0}},
    }
    return json.dumps(record | more) + "\n"


@pytest.mark.parametrize("section", ["usage", "eusage"])
def test_json_lines_have_microseconds(cell, section):
    (job,) = cell.load(json_line(section))
    check_job(job)
    assert (job.job_id, job.submit_time, job.elapsed_seconds) == ("7.3", T, 8)
    assert (job.usage.cpu_seconds, job.usage.peak_memory_bytes) == (4.5, 2048)


def test_an_upgraded_cell_is_followed_into_its_json_file(cell):
    cell.now = T + 5
    cell.accounting.write_text(line(end=T + 4, start=T))
    _, cursor = follow(cell.scheduler, T)
    (cell.common / "accounting.jsonl").write_text(json_line())
    assert [job.job_id for job in follow(cell.scheduler, T, cursor)[0]] == ["7.3"]


def test_a_category_with_colons(cell):
    category = "-l h_rt=1:00:00,h_vmem=2G -pe smp 4 -binding linear:4 -soft -l h_rss=1G"
    (job,) = cell.load(line(category=category, slots=4, vmem=77))
    assert (job.time_limit_seconds, job.memory_bytes) == (3600, 8 * GIB)
    assert job.usage.peak_memory_bytes == 77


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"failed": 100, "status": 139}, "signal"),
        ({"failed": 100, "status": 137, "category": "-l h_rt=100"}, "timeout"),
        ({"failed": 37, "status": 137, "category": "-l h_vmem=1G", "vmem": GIB}, "out_of_memory"),
        ({"failed": 37, "status": 137, "category": "-l h_vmem=1G"}, "timeout"),
        ({"failed": 0, "status": 137}, "error"),
        ({"failed": 19, "start": 0, "end": 0}, "node_failure"),
        ({"failed": 8}, "launch_failure"),
    ],
)
def test_exit_reasons(cell, record, expected):
    (job,) = cell.load(line(**record))
    check_job(job)
    assert (job.state, job.exit_reason) == ("failed", expected)


@pytest.mark.parametrize(
    "bad", ["words\n", line()[:90] + "\n", line()[:-7] + "\n", line(cpu="nan"), "{\n", '{"a":1}\n']
)
def test_a_bad_line_costs_one_record_and_is_located(cell, bad):
    first, rejected, last = cell.load(line(1) + bad + line(3))
    assert isinstance(rejected, Rejected) and rejected.why.startswith("line 2: ")
    assert (first.job_id, last.job_id) == ("1", "3")


def test_a_parallel_job_counts_once_across_half_lines_restarts_and_rotation(cell):
    job = {"pe": "mpi", "slots": 8}
    own = line(cpu=1, vmem=10, **job)
    cell.accounting.write_text(line(host="n2", part="1.n2", cpu=30, vmem=500, **job) + own[:50])
    found, cursor = follow(cell.scheduler, T)
    assert found == []
    cell.accounting.write_text(cell.accounting.read_text() + own[50:])
    cell.accounting.rename(cell.common / "accounting.0")
    for _ in range(2):  # a page that was not stored is asked for again
        (whole,), after = follow(cell.start(), T, cursor)
        assert (whole.usage.cpu_seconds, whole.usage.peak_memory_bytes) == (31, 510)
        assert (whole.nodes, whole.cpus) == ("n1,n2", 8)
    cell.accounting.write_text(line(2) + line(3, start=T - 9, end=T - 1))
    assert [job.job_id for job in follow(cell.scheduler, T, after)[0]] == ["2"]


def test_a_large_file_comes_in_bounded_pages(cell):
    cell.accounting.write_text("".join(line(n, category="x" * 2000) for n in range(1, 2501)))
    pages = read_accounting(cell.scheduler, T)
    assert len(pages) == 3 and sum(len(page.records) for page in pages) == 2500


def test_a_named_file_that_is_missing_is_an_error(cell):
    with pytest.raises(SourceError, match="/nowhere/accounting"):
        cell.start(accounting_file="/nowhere/accounting").accounting(T, None)


def test_without_the_file_qacct_is_asked_by_end_time(cell):
    cell.accounting.unlink()
    cell.commands.add("qacct", " [-E]  select job end time\n", when="-help")
    found, _ = follow(cell.scheduler, SUBMITTED - 60)
    assert len(found) == 9 and jobs_in(found)["24"].usage.cpu_seconds > 0.5
    assert cell.commands.calls("qacct")[1].arguments[-1] == "-E"
    cell.commands.add("qacct", stderr="permission denied", code=1)
    with pytest.raises(SourceError, match=r"set accounting_file.*permission denied"):
        follow(cell.scheduler, SUBMITTED)


def test_where_qacct_selects_by_start_time_jobs_that_left_are_looked_up(cell):
    wanted = jobs_in(cell.load(recorded("accounting")))["4"]
    cell.accounting.unlink()
    cell.commands.add("qacct", " [-b begin_time]\n", when="-help")
    assert [job.attempt for job in cell.scheduler.lookup([wanted]).records] == [wanted.attempt]
    cell.commands.add("qacct", stderr="error: job id 4 not found", code=1, when="-j")
    assert cell.scheduler.lookup([wanted]).records == []


def test_a_job_that_left_unstarted_and_has_no_record_was_deleted(cell):
    waited = make_job("70", "unknown", start_time=None, end_time=cell.now)
    ran = make_job("71", "unknown", end_time=cell.now)
    _, cursor = follow(cell.scheduler, SUBMITTED)
    cell.now += 30
    assert cell.scheduler.lookup([waited, ran]).records == []  # its record may be unread
    follow(cell.scheduler, SUBMITTED, cursor)
    (deleted,) = cell.scheduler.lookup([waited, ran]).records
    assert (deleted.attempt, deleted.state) == (waited.attempt, "cancelled")
    assert cell.scheduler.explain(deleted.native_state) == "Deleted before it started"


def test_a_new_cell_has_no_file_yet_but_an_unreadable_one_is_an_error(cell):
    cell.accounting.unlink()
    said = "no jobs running since startup\n"
    cell.commands.add("qacct", said, stderr="accounting: No such file or directory", code=1)
    assert follow(cell.scheduler, SUBMITTED)[0] == []
    cell.commands.add("qacct", said, stderr="accounting: Permission denied", code=1)
    with pytest.raises(SourceError, match="Permission denied"):
        follow(cell.scheduler, SUBMITTED)
