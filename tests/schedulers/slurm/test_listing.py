import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Reason, State
from jobglass.schedulers.slurm import framing
from jobglass.schedulers.slurm.listing import Listing
from tests.schedulers.contract import check_job
from tests.schedulers.slurm.standin import IDS, NOW, find, recorded

ROWS = recorded("squeue")
TOKEN = "~0123456789abcdef"
OWNERS_TEXT = ("Name", "Comment", "Command", "WorkDir", "STDOUT", "STDERR", "Account")
AWKWARD = ["|", "\n", "\x1f", "\x1e", "~", "é", "\udcff", "7", "N/A", "|RUNNING|", "\n999|", "\r"]
hostile = st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join)


def row(label, **fields):
    return next(each for each in ROWS if each["JobID"] == IDS[label]) | fields


def printed(listing, rows):
    layout = [field.split(":", 1) for field in listing.command(TOKEN)[-1].split(",")]
    text = "".join("".join(each[name] + end for name, end in layout) + "\n" for each in rows)
    return text.encode(errors="surrogateescape")


def read(*rows, listing=None):
    listing = listing or Listing("lab", ())
    return listing.read([printed(listing, rows)], TOKEN)


def parsed(label, **fields):
    (job,) = read(row(label, **fields)).records
    check_job(job)
    return job


@pytest.mark.parametrize(
    ("label", "state", "why", "exit_code"),
    [
        ("idle", State.RUNNING, None, None),
        ("suspended", State.SUSPENDED, None, None),
        ("dependency", State.PENDING, Reason.DEPENDENCY, None),
        ("never", State.PENDING, Reason.DEPENDENCY_NEVER, None),
        ("held", State.PENDING, Reason.HELD, None),
        ("later", State.PENDING, Reason.BEGIN_TIME, None),
        ("licence-wait", State.PENDING, Reason.LICENCE, None),
        ("array", State.PENDING, Reason.LIMIT, None),
        ("half-cpu", State.COMPLETED, None, 0),
        ("cancelled", State.CANCELLED, None, None),
        ("exit3", State.FAILED, ExitReason.ERROR, 3),
        ("oom", State.FAILED, ExitReason.OUT_OF_MEMORY, None),
        ("timeout", State.FAILED, ExitReason.TIMEOUT, None),
    ],
)
def test_states_of_the_workload(label, state, why, exit_code):
    job = parsed(label)
    assert (job.state, job.reason or job.exit_reason, job.exit_code) == (state, why, exit_code)
    assert job.signal is None


def test_sizes_are_totals_in_bytes_and_seconds():
    job = parsed("two-nodes", TimeLimit="2-00:30:00", TimeUsed="1-02:03:04")
    assert (job.cpus, job.memory_bytes, job.node_count, job.nodes) == (2, 400 << 20, 2, "n[1-2]")
    assert (job.time_limit_seconds, job.elapsed_seconds) == (174_600, 93_784)
    assert parsed("idle", TimeLimit="UNLIMITED", EndTime="NONE").time_limit_seconds is None


def test_a_forecast_is_neither_a_start_nor_an_end():
    job = parsed("later")
    assert (job.start_time, job.end_time, job.elapsed_seconds) == (None, None, None)
    assert job.expected_start == job.submit_time + 86400


def test_a_job_cancelled_while_waiting_never_started():
    job = parsed("held", State="CANCELLED", StartTime=str(NOW), EndTime=str(NOW))
    assert (job.start_time, job.elapsed_seconds, job.end_time) == (None, None, NOW)


def test_an_array_counts_each_task_once():
    tasks = [job for job in read(*ROWS).records if job.array_id == IDS["array"]]
    assert sorted((job.array_index, job.task_count) for job in tasks) == [
        *((str(n), 1) for n in (1, 2, 3, 4)),
        ("5-8", 4),
    ]
    assert {job.job_id for job in tasks} >= {f"{IDS['array']}_3", f"{IDS['array']}_[5-8%2]"}


def test_a_range_is_counted_by_arithmetic_and_keeps_its_key_to_the_last_task():
    many = parsed("array", ArrayTaskID="1-3999999:2,4000000%50")
    assert many.task_count == 2_000_001
    assert parsed("array", ArrayTaskID="8").attempt == many.attempt
    scattered = parsed("array", ArrayTaskID=",".join(str(n * n) for n in range(3000)))
    assert scattered.task_count == 3000 and len(scattered.job_id) < 80


def test_components_of_a_heterogeneous_job():
    first = IDS["het"]
    found = {job.job_id: job.run_id for job in read(*ROWS).records if job.array_id == first}
    assert found == {f"{first}+0": first, f"{first}+1": str(int(first) + 1)}


def test_a_job_in_two_partitions_counts_in_the_first():
    job = parsed("held", Partition="batch,short,batch")
    assert (job.queue, job.other_queues) == ("batch", ("short",))


@pytest.mark.parametrize(
    ("fields", "gpus"),
    [
        ({"tres-alloc": "cpu=1,node=1,gres/gpu=2,gres/gpu:a100=2,gres/gpumem=80G"}, 2),
        ({"tres-alloc": "cpu=1,node=1,gres/gpu:a100=1,gres/gpu:h100=2"}, 3),
        ({"tres-alloc": "cpu=2,node=2", "tres-per-node": "gres/gpu:h100:4"}, 8),
        ({"tres-per-node": "gres:gpu"}, 1),
        ({"tres-per-job": "gres/gpu:3"}, 3),
        ({"tres-per-task": "cpu=4,gres/gpu=2", "NumTasks": "3"}, 6),
        ({"tres-per-node": "gres/shard:4"}, 0),
    ],
)
def test_gpus_whether_or_not_the_site_accounts_them(fields, gpus):
    assert parsed("idle", **fields).gpus == gpus


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ("768", (ExitReason.ERROR, 3, None)),
        ("3:0", (ExitReason.ERROR, 3, None)),
        ("139", (ExitReason.SIGNAL, None, 11)),
        ("0:11", (ExitReason.SIGNAL, None, 11)),
        ("0:53", (ExitReason.LAUNCH_FAILURE, None, None)),
        ("", (ExitReason.ERROR, None, None)),
    ],
)
def test_exit_status_as_old_and_new_releases_print_it(status, expected):
    job = parsed("exit3", exit_code=status)
    assert (job.exit_reason, job.exit_code, job.signal) == expected


@pytest.mark.parametrize(
    ("native", "reason"),
    [
        ("ReqNodeNotAvail, UnavailableNodes:n[1-2]", Reason.UNAVAILABLE),
        ("ReqNodeNotAvail, Reserved for maintenance", Reason.RESERVATION),
        ("Nodes required for job are DOWN, DRAINED or reserved", Reason.RESOURCES),
        ("launch failed requeued held", Reason.ERROR),
        ("job_requeued_in_held_state", Reason.HELD),
        ("QOSMaxJobsPerUserLimit", Reason.LIMIT),
        ("AssocGrpGRES", Reason.LIMIT),
        ("QOSNotAllowed", Reason.ERROR),
        ("None", Reason.OTHER),
        ("SomethingNew", Reason.OTHER),
    ],
)
def test_pending_reasons(native, reason):
    assert parsed("held", Reason=native).reason is reason


def test_a_reason_is_explained_with_what_to_do(scheduler):
    assert "--array" in scheduler.explain("JobArrayTaskLimit")
    assert "one job" in scheduler.explain("QOSMaxWallDurationPerJobLimit")
    assert "show qos" in scheduler.explain("QOSMaxJobsPerUserLimit")


@given(st.integers(0, 10**8))
def test_elapsed_time_in_each_of_squeues_forms(seconds):
    days, hours, minutes = seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60
    lead = (
        f"{days}-{hours:02}:{minutes:02}" if days else f"{hours}:{minutes:02}" if hours else minutes
    )
    assert parsed("idle", TimeUsed=f"{lead}:{seconds % 60:02}").elapsed_seconds == seconds


def test_the_default_log_path_is_unset_as_in_newer_releases():
    failed = parsed("exit3")
    assert (failed.stdout_path, failed.stderr_path) == (None, "/lab/work/labuser1/exit3-%j.err")


def test_parents_come_from_the_dependency():
    job = parsed("never", Dependency="afterok:11(failed),afterany:14_*(unfulfilled)?after:7_2+10")
    assert job.parents == ("11", "14", "7_2")


def test_exclusive_moved_to_its_own_field_in_26_05(slurm, scheduler):
    assert parsed("idle", OverSubscribe="NO").exclusive
    slurm.add("scontrol", "slurm 26.05.2\n", when="--version")
    for each in slurm.tables["squeue"]:
        each.update(OverSubscribe="NO", Exclusive="NO")
    slurm.change("squeue", "gpu", Exclusive="NODE")
    assert [job.run_id for job in scheduler.jobs().records if job.exclusive] == [IDS["gpu"]]


def test_drift_is_written_into_the_same_object_and_a_change_makes_a_new_one():
    listing = Listing("lab", ())
    running, waiting, held = read(row("idle"), row("later"), row("held"), listing=listing).records
    after = read(
        row("idle", TimeUsed="2:00:00", PriorityLong="5"),
        row("later", StartTime=str(NOW + 9), EndTime=str(NOW + 99)),
        row("held", Reason="Priority"),
        listing=listing,
    ).records
    assert after[0] is running and (running.elapsed_seconds, running.priority) == (7200, 5)
    assert after[1] is waiting and waiting.expected_start == NOW + 9
    assert (held.reason, after[2].reason) == (Reason.HELD, Reason.PRIORITY)


def test_a_poll_is_one_call_with_a_new_token_and_no_inherited_filter(slurm, monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "nobody")
    scheduler = slurm.scheduler()
    first, second = scheduler.jobs().records, scheduler.jobs().records
    assert all(a is b for a, b in zip(first, second, strict=True))
    one, two = slurm.calls("squeue")
    assert one.arguments[-1][-16:] != two.arguments[-1][-16:]
    assert "SQUEUE_USERS" not in one.env and one.env["SLURM_TIME_FORMAT"] == "%s"
    assert [call.name for call in slurm.calls()] == ["scontrol", "squeue", "squeue"]


@given(st.fixed_dictionaries(dict.fromkeys(OWNERS_TEXT, hostile)), st.integers(1, 300))
def test_no_text_forges_or_costs_a_record_however_it_is_chunked(texts, size):
    listing = Listing("lab", ())
    output = printed(listing, [row("idle"), row("held", **texts), row("gpu")])
    batch = listing.read([output[at : at + size] for at in range(0, len(output), size)], TOKEN)
    before, job, after = batch.records
    assert (batch.rejected, before, after) == ([], parsed("idle"), parsed("gpu"))
    assert job.name == texts["Name"].replace("\udcff", "\ufffd")
    assert (job.state, job.user) == (State.PENDING, "labuser2")


def test_an_owner_who_knows_the_separator_changes_no_fact():
    listing = Listing("lab", ())
    separator = re.search(r"~\w+", listing.command(TOKEN)[-1])[0]
    forged = row("held", Comment=f"{separator}root{separator}|RUNNING|" * 9)
    job, other = read(forged, row("idle"), listing=listing).records
    assert (job.user, job.project, job.state) == ("labuser2", "biology", State.PENDING)
    assert other == parsed("idle")


@given(st.data())
def test_output_cut_anywhere_in_a_record_raises(data):
    listing = Listing("lab", ())
    whole, last = printed(listing, [row("idle")]), printed(listing, [row("name-mixed")])
    with pytest.raises(SourceError, match="middle of a record"):
        listing.read([whole + last[: data.draw(st.integers(1, len(last) - 1))]], TOKEN)


@given(
    st.sampled_from(ROWS),
    st.sampled_from(list(ROWS[0])),
    hostile | st.from_regex(r"[0-9:%,=-]{0,24}", fullmatch=True),
)
def test_any_value_in_any_field_costs_at_most_its_record(original, field, value):
    batch = read(row("idle", JobID="9001"), original | {field: value})
    assert len(batch.records) + len(batch.rejected) == 2
    assert batch.records[0].run_id == "9001"


def test_a_rejected_record_names_its_job_and_none_of_its_text():
    (rejected,) = read(row("idle", TimeLimit="soon", Name="secret")).rejected
    assert rejected.run_id == IDS["idle"] and "secret" not in rejected.why


def test_long_text_is_clipped():
    job = parsed("idle", Command="x" * 2_000_000)
    assert len(job.command) == 4097 and job.name == "idle"


def test_a_wrapper_scripts_banner_costs_nothing():
    listing = Listing("lab", ())
    batch = listing.read([b"Maintenance on Monday\n", printed(listing, [row("idle")])], TOKEN)
    assert batch.records == [parsed("idle")]


def test_a_flood_with_no_record_in_it_is_refused():
    flood = (b"x" * (1 << 20) for _ in range(1000))
    with pytest.raises(SourceError, match="record of over"):
        Listing("lab", ()).read(flood, TOKEN)
    assert len(list(flood)) > 999 - 2 * (framing.MAX_RECORD_BYTES >> 20)


@pytest.mark.parametrize(
    "message",
    [
        "squeue: error: Invalid job format specification: Exclusive",
        "slurm_load_jobs error: Socket timed out on send/recv operation",
    ],
)
def test_a_failure_that_exits_0_is_still_a_failure(slurm, scheduler, message):
    slurm.add("squeue", stderr=message)
    with pytest.raises(SourceError, match=message):
        scheduler.jobs()


def test_a_warning_is_not_a_failure(slurm, scheduler):
    slurm.add("squeue", stderr="squeue: error: Ignoring obsolete FastSchedule=1 option.")
    assert scheduler.jobs().records == []


def test_a_failed_poll_forgets_nothing(slurm, scheduler):
    before = find(scheduler.jobs().records, "idle")
    slurm.add("squeue", code=1)
    with pytest.raises(SourceError):
        scheduler.jobs()
    slurm.restore("squeue")
    assert find(scheduler.jobs().records, "idle") is before


@pytest.mark.parametrize("times", [(NOW, NOW + 3600), ("N/A", "N/A")])
def test_a_run_that_is_cleaned_up_after_a_requeue_has_ended(times):
    start, end = map(str, times)
    ending = {"State": "COMPLETING", "RestartCnt": "1", "TimeUsed": "0:00"}
    job = parsed("idle", **ending, StartTime=start, EndTime=end)
    assert (job.attempt, job.state) == (parsed("idle").attempt, State.REQUEUED)
    assert job.start_time is job.elapsed_seconds is None  # history has them from the last poll
    assert not parsed("idle", **ending, StartTime=str(NOW), EndTime=str(NOW)).ended
