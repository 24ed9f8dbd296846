import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Rejected, State, UsageSource
from jobglass.schedulers.slurm import accounting, framing, records, steps
from jobglass.schedulers.slurm.config import Config
from tests.schedulers.slurm.standin import IDS, NOW, find, recorded
from tests.support import make_job

MIB = 1 << 20
ROWS = [{name: value.encode() for name, value in row.items()} for row in recorded("sacct")]


def ended(scheduler):
    page = scheduler.accounting(NOW - 7000, None)
    assert page.rejected == [] and not page.more
    return page.records


def test_outcomes_and_usage_of_the_workload(scheduler):
    jobs = ended(scheduler)
    outcomes = {
        label: (job.state, job.exit_reason, job.exit_code)
        for label in ("cancelled", "requeued", "timeout", "oom", "exit3", "steps")
        for job in [find(jobs, label)]
    }
    assert outcomes == {
        "cancelled": (State.CANCELLED, None, None),
        "requeued": (State.REQUEUED, None, None),
        "timeout": (State.FAILED, ExitReason.TIMEOUT, None),
        "oom": (State.FAILED, ExitReason.OUT_OF_MEMORY, None),
        "exit3": (State.FAILED, ExitReason.ERROR, 3),
        "steps": (State.COMPLETED, None, 0),
    }
    busy, full = find(jobs, "half-cpu"), find(jobs, "mem-done")
    assert (busy.cpus, busy.time_limit_seconds) == (2, 3600)
    assert 5 < busy.usage.cpu_seconds <= busy.elapsed_seconds
    assert full.usage.peak_memory_bytes == pytest.approx(200 * MIB, rel=0.02)
    assert (full.memory_bytes, full.usage.memory_source) == (1024 * MIB, UsageSource.ACCOUNTING)
    assert find(jobs, "steps").usage.peak_memory_bytes > 120 * MIB  # two steps at once
    assert find(jobs, "oom").usage.peak_memory_bytes is None  # it died between samples
    assert find(jobs, "name-newline").name == "first\nsecond"
    assert find(jobs, "name-pipe").name == "a|b,c|"
    assert find(jobs, "cancelled").native_state == "CANCELLED"
    assert next(job for job in jobs if job.job_id.endswith("+1")).usage is None


def test_keys_agree_with_the_listing_and_a_requeue_is_another_attempt(scheduler):
    live = scheduler.jobs().records
    stored = {job.attempt: job.job_id for job in ended(scheduler)}
    assert {job.attempt: job.job_id for job in live if job.ended}.items() <= stored.items()
    assert find(live, "requeued").attempt not in stored


def test_steps_that_ended_before_the_window_still_count(slurm, scheduler):
    slurm.change("sacct", "steps", End=str(NOW - 10))
    slurm.change("sacct", "steps", ".1", TotalCPU="1-00:00:00")
    (job,) = scheduler.accounting(NOW, None).records
    assert job.usage.cpu_seconds == pytest.approx(86400, abs=1)


def test_a_job_waits_for_its_steps_and_then_goes_without_usage(slurm):
    slurm.change("sacct", "half-cpu", End=str(NOW - 5))
    slurm.change("sacct", "half-cpu", ".batch", End="Unknown", State="RUNNING")
    assert IDS["half-cpu"] not in {job.run_id for job in ended(slurm.scheduler())}
    assert find(ended(slurm.scheduler(now=NOW + 150)), "half-cpu").usage is None


def test_lookup_asks_in_bounded_calls_and_only_for_these_attempts(slurm, scheduler, monkeypatch):
    monkeypatch.setattr(accounting, "IDS_PER_CALL", 20)
    live = scheduler.jobs().records
    found = scheduler.lookup(live).records
    assert {job.attempt for job in found} == {job.attempt for job in live if job.ended}
    asked = [c.arguments[4].split(",") for c in slurm.calls("sacct") if "-j" in c.arguments]
    assert len(asked) == 2 and f"{IDS['array']}_1" in asked[0] + asked[1]


def test_fields_of_newer_releases_are_asked_for_only_where_they_exist(slurm):
    assert find(ended(slurm.scheduler()), "exit3").stdout_path is None
    slurm.add("sacct", "JobID StdOut\nRestarts", when="--helpformat")
    for row in slurm.tables["sacct"]:
        row.update(StdOut="/logs/%j.out", Restarts="2")
    slurm.save()
    job = find(ended(slurm.scheduler()), "exit3")
    assert (job.stdout_path, job.restarts) == ("/logs/%j.out", 2)


def test_accounting_goes_on_while_the_controller_is_down(slurm, scheduler):
    slurm.add("scontrol", stderr="Unable to contact slurm controller", code=1)
    assert find(ended(scheduler), "mem-done").usage.memory_is_upper_bound
    ended(scheduler)
    assert len(slurm.calls("scontrol")) == 1


def test_a_bad_row_costs_its_job_and_a_cut_costs_the_page(slurm, scheduler):
    total = len(ended(scheduler))
    slurm.change("sacct", "exit3", ElapsedRaw="long")
    page = scheduler.accounting(NOW - 7000, None)
    assert [each.run_id for each in page.rejected] == [IDS["exit3"]]
    assert len(page.records) == total - 1
    slurm.tables["cut"] = 30
    slurm.save()
    with pytest.raises(SourceError, match="middle of a record"):
        ended(scheduler)


def test_a_cancelled_range_stands_for_its_tasks(slurm, scheduler):
    slurm.change("sacct", "array", State="CANCELLED by 0", Start=str(NOW), End=str(NOW))
    job = find(ended(scheduler), "array")
    assert (job.task_count, job.start_time, job.message) == (4, None, "Cancelled by root")
    assert job.attempt == find(scheduler.jobs().records, "array").attempt


@pytest.mark.parametrize(
    ("version", "gather", "extra", "expected"),
    [
        ("22.05.8", "cgroup", {}, False),
        ("23.11.4", "cgroup", {}, True),
        ("23.11.4", "cgroup", {"CgroupPlugin": "cgroup/v1"}, False),
        ("24.11.0", "cgroup", {"CgroupPlugin": "cgroup/v1"}, True),
        ("25.11.1", "cgroup", {"JobAcctGatherParams": "no_file_cache"}, False),
        ("26.05.2", "linux", {}, False),
    ],
)
def test_memory_is_an_upper_bound_where_it_includes_cache(version, gather, extra, expected):
    config = Config(
        {"SLURM_VERSION": version, "JobAcctGatherType": f"jobacct_gather/{gather}"} | extra
    )
    assert config.memory_includes_cache is expected


def usage(*spans, memory_bytes=1000):
    found = [steps.Step(NOW + start, NOW + end, 1.0, size, size) for start, end, size in spans]
    return steps.add_up(make_job(memory_bytes=memory_bytes), found, Config({}))


def test_only_steps_that_overlap_add_their_memory():
    assert usage((0, 10, 60), (10, 20, 70), (20, 20, 5)).peak_memory_bytes == 70
    assert usage((0, 30, 5), (0, 11, 60), (10, 20, 70)).peak_memory_bytes == 135
    assert usage((0, 9, 60), (0, 9, 70), memory_bytes=100).peak_memory_bytes == 100
    assert usage((0, 9, 160), memory_bytes=100).peak_memory_bytes == 160


@pytest.mark.parametrize(("version", "total"), [("22.05.8", 400), ("23.11.1", 250)])
def test_a_step_over_several_nodes(version, total):
    row = {"NTasks": b"4", "NNodes": b"2", "MaxRSS": b"100", "TRESUsageInTot": b"mem=250"}
    step = steps.parse_step(row, Config({"SLURM_VERSION": version}))
    assert (step.memory_bytes, step.node_memory_bytes) == (total, 200)


def test_a_site_that_gathers_nothing_has_no_usage():
    assert steps.add_up(make_job(), [steps.Step(NOW, NOW + 9, 0.0, None, None)], Config({})) is None


awkward = st.lists(st.sampled_from([b"\n", b"|", b"\n12", b"~", b"\xff"]), max_size=6).map(b"".join)


@given(st.lists(st.tuples(awkward, awkward), max_size=5), st.integers(1, 40))
def test_rows_come_back_whole_whatever_their_text(texts, size):
    output = b"".join(b"7~t0k%s~t0k%s~t0k\n" % pair for pair in texts)
    chunks = [output[at : at + size] for at in range(0, len(output), size)]
    rows = list(framing.rows(chunks, "~t0k", "abc", "sacct"))
    assert rows == [{"a": b"7", "b": b, "c": c} for b, c in texts]


def test_a_row_with_a_field_too_few_costs_only_itself():
    first, second = framing.rows([b"1~tx~t\n2~tx~ty~t\n"], "~t", "abc", "sacct")
    assert isinstance(first, Rejected) and second == {"a": b"2", "b": b"x", "c": b"y"}


@given(
    st.integers(0, len(ROWS) - 1),
    st.sampled_from(accounting._FIELDS),
    st.binary(max_size=8) | st.from_regex(rb"[0-9:_.=,\[\]-]{0,24}", fullmatch=True),
)
def test_no_value_crashes_the_parser(at, field, value):
    parser = records.Parser("lab", Config({}))
    rows = [*ROWS[max(0, at - 2) : at], ROWS[at] | {field: value}, *ROWS[at + 1 : at + 3]]
    for record in records.group(rows):
        job = record if isinstance(record, Rejected) else parser.parse(record)
        assert job is None or isinstance(job, Rejected) or job.ended


def test_the_overlap_gives_a_record_again_only_if_it_changed_or_its_page_was_lost(slurm):
    now = [NOW]
    scheduler = slurm.scheduler(now=lambda: now[0])
    slurm.change("sacct", "exit3", End=str(NOW - 10))

    def poll(cursor):
        now[0] += 30
        page = scheduler.accounting(NOW, cursor)
        return page.cursor, [job.exit_code for job in page.records if job.run_id == IDS["exit3"]]

    first, codes = poll(None)
    assert codes == [3]
    second, codes = poll(first)
    assert codes == []
    slurm.change("sacct", "exit3", ExitCode="4:0")
    assert poll(second)[1] == [4]
    last, codes = poll(second)  # as after a failure to store
    assert codes == [4]
    assert poll(last)[1] == []
