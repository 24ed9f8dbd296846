import pytest

from jobglass.errors import SourceError
from jobglass.insight.position import Lines
from jobglass.model import ExitReason, Flag, Reason, State
from jobglass.schedulers.lsf import ids, states, values
from jobglass.schedulers.lsf.requirements import reserved
from jobglass.settings import ClusterSettings
from tests.schedulers.lsf.standin import GIB, by_id, row, stamp
from tests.support import NOW


def test_a_running_job_has_its_allocation_and_usage(lsf):
    job = by_id(lsf)["101"]
    assert (job.state, job.start_time, job.end_time) == (State.RUNNING, NOW - 3700, None)
    assert (job.cpus, job.nodes, job.node_count, job.gpus) == (8, "n1,n2", 2, 3)
    assert (job.memory_bytes, job.licences, job.time_limit_seconds) == (8 * GIB, "solver:2", 7200)
    usage = job.usage
    assert (usage.cpu_seconds, job.elapsed_seconds) == (14400, 3600)
    assert (usage.memory_bytes, usage.peak_memory_bytes) == (2 * GIB, 4 * GIB)


def test_elements_waiting_and_ended_jobs(lsf):
    jobs = by_id(lsf)
    element = jobs["102[2]"]
    assert (element.run_id, element.array_id, element.array_index) == ("102[2]", "102", "2")
    assert (element.name, element.native_reason) == ("align", "Not enough job slot(s)")
    assert (element.usage, element.elapsed_seconds) == (None, None)
    assert jobs["103"].expected_start == NOW + 600
    assert (jobs["105"].reason, jobs["105"].parents) == (Reason.DEPENDENCY_NEVER, ("108",))
    assert (jobs["106"].reason, jobs["107"].state) == (Reason.HELD, State.SUSPENDED)
    killed = jobs["108"]
    assert (killed.exit_reason, killed.exit_code) == (ExitReason.OUT_OF_MEMORY, 130)
    assert (killed.end_time, jobs["109"].exit_code) == (NOW - 100, 0)


def test_an_id_that_holds_its_index_is_the_same_job(farm, lsf):
    farm.set(jobs=[row("7[3]", "RUN", jobindex="3"), row("7[4]", "RUN", jobindex="")])
    assert list(by_id(lsf)) == ["7[3]", "7[4]"]


def test_fair_share_orders_the_line_from_the_top_of_the_tree(lsf):
    jobs = by_id(lsf)
    lines = Lines(jobs.values())
    # cy is ahead of all of physics, though bob's own priority within physics is higher.
    assert [lines.ahead_of(jobs[each]) for each in ("104", "103", "102[2]")] == [0, 1, 2]
    priorities = {each.run_id: each.fair_share for each in lsf.priorities().records}
    assert (priorities["101"], priorities["103"]) == (0.03, 1.333)
    assert "109" not in priorities


def test_without_fair_share_the_order_is_that_of_bjobs(farm, lsf):
    farm.commands.remove("bqueues")
    farm.set(jobs=[row(9, "PEND", user="cy"), row(3, "PEND"), row(5, "PEND", user="cy")])
    assert [job.dispatch_order for job in lsf.jobs().records] == [0, 1, 2]


def test_drift_keeps_the_object_and_a_real_change_does_not(farm, lsf):
    before = by_id(lsf)
    before["103"].flags = (Flag.DEPENDENCY,)
    reason = "Not enough job slot(s): 3 hosts;"
    farm.change(103, pend_reason=reason, estimated_start_time=stamp(NOW + 60))
    farm.change(104, queue="night")
    after = by_id(lsf)
    assert after["103"] is before["103"] and after["103"].expected_start == NOW + 60
    assert after["101"] is before["101"]
    assert (before["104"].queue, after["104"].queue) == ("normal", "night")


def test_a_field_that_the_fix_pack_lacks_is_dropped_once(farm, lsf):
    farm.set(lacks=["gpu_alloc", "ask_hosts"])
    job = by_id(lsf)["101"]
    assert (job.gpus, job.memory_bytes) == (None, 8 * GIB)
    lsf.jobs()
    assert len(farm.commands.calls("bjobs")) == 4


def test_a_field_that_is_needed_is_named(farm, lsf):
    farm.set(lacks=["jobindex"])
    with pytest.raises(SourceError, match=r"refused a field.*jobindex"):
        lsf.jobs()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "printed nothing"),
        ("<html>Sign in</html>", "did not answer in JSON: <html>"),
        ('{"COMMAND":"bjobs","JOBS":3,"RECORDS":[', "cut short"),
        ('{"COMMAND":"bjobs","JOBS":3,"RECORDS":[{"JOBID":"1"},', "cut short"),
    ],
)
def test_a_reply_that_is_no_listing_names_its_fault(farm, lsf, reply, cause):
    farm.commands.add("bjobs", reply)
    with pytest.raises(SourceError, match=cause):
        lsf.jobs()


def test_an_empty_queue_is_no_fault(farm, lsf):
    farm.set(jobs=[])
    assert lsf.jobs().records == []
    farm.commands.add("bjobs", stderr="No job found\n", code=255)
    assert lsf.jobs().records == []


def test_odd_names_stay_text_and_a_bad_record_keeps_its_id(farm, lsf):
    name = '}, {"JOBID":"9"} ]}'
    farm.change(101, job_name=name)
    farm.change(103, job_name="RAW")
    farm.change(102, submit_time="soon")
    farm.set(edits=[("RAW", "caf\xe9\tbar")])
    batch = lsf.jobs()
    assert [job.name for job in batch.records[:2]] == [name, "caf\ufffd\tbar"]
    assert [each.run_id for each in batch.rejected] == ["102[1]", "102[2]"]


def test_commands_print_utc_and_years_whatever_the_servers_environment(farm, monkeypatch):
    monkeypatch.setenv("LSB_BJOBS_FORMAT", "user")
    farm.scheduler(timezone="Asia/Tokyo").jobs()
    env = farm.commands.calls("bjobs")[0].env
    assert (env["TZ"], env["LSB_DISPLAY_YEAR"], env.get("LSB_BJOBS_FORMAT")) == ("UTC0", "Y", None)


def test_a_missing_year_is_the_nearest_that_fits():
    new_year = 1_767_225_600  # 2026
    assert values.moment("Dec 31 23:59", new_year + 60) == new_year - 60
    assert values.moment("Jan  1 00:01 L", new_year - 60, ahead=True) == new_year + 60
    assert values.moment("Jan  1 00:01", new_year - 5) == new_year + 60  # the manager's clock
    assert values.moment("Feb 29 00:00", new_year) == 1_709_164_800  # 2024


@pytest.mark.parametrize(
    ("text", "settings", "hosts", "expected"),
    [
        ("rusage[mem=1024.00]", {}, 2, (2 * GIB, None, None, 2)),
        ("rusage[mem=1]", {"memory_unit": "GB", "memory_per": "slot"}, 2, (8 * GIB, None, None, 2)),
        (
            "rusage[mem=1048576]",
            {"memory_unit": "KB", "memory_per": "job"},
            2,
            (GIB, None, None, 2),
        ),
        ("rusage[mem=2GB/task:duration=5]", {}, 2, (16 * GIB, None, None, 2)),
        ("rusage[mem=(1024 2048):duration=(5 5)]", {}, 1, (2 * GIB, None, None, 1)),
        ("rusage[mem=1024] span[ptile=3]", {}, None, (3 * GIB, None, None, 3)),
        ("rusage[mem=1024]", {}, None, (None, None, None, None)),
        ("select[mem>9] rusage[ngpus_physical=2.00:a=1||b=1]", {}, 2, (None, 4, "a:1", 2)),
        ("1*{rusage[mem=9]} + 7*{rusage[mem=1]}", {}, 2, (None, None, None, 2)),
    ],
)
def test_reservations(text, settings, hosts, expected):
    cluster = ClusterSettings(name="lab", scheduler="lsf", **settings)
    assert reserved(text, 8, hosts, cluster) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Job dependency condition not satisfied;", Reason.DEPENDENCY),
        ("The job has a specified start time;", Reason.BEGIN_TIME),
        ("The job array has reached its running element limit;", Reason.LIMIT),
        ("User has reached the per-user job slot limit of the queue;", Reason.LIMIT),
        ("Job slot limit reached: 12 hosts;", Reason.RESOURCES),
        ("Job requirements for reserving resource (mem) not satisfied;", Reason.RESOURCES),
        ("Job requirements for reserving resource (solver) not satisfied;", Reason.LICENCE),
        ("The queue is inactivated by its time windows;", Reason.UNAVAILABLE),
        ("Closed by LSF administrator: 1 host;", Reason.UNAVAILABLE),
        ("New job is waiting for scheduling;", Reason.OTHER),
    ],
)
def test_pending_reasons_are_classed_and_explained(text, reason):
    found, native = states.waiting("PEND", text)
    assert found is reason
    assert states.explain(native)


def test_parents_are_ids_and_never_exit_codes_or_names():
    text = 'done(12) && (ended(13[2]) || 14) && exit(15, > 3) && done("7") && done(17[*])'
    assert ids.parents(text) == ("12", "13[2]", "14", "15", "17")


def test_a_refusal_that_names_no_field_costs_the_minor_ones_first(farm, lsf):
    farm.set(lacks=["ask_hosts"], refusal="Illegal field name")
    jobs = by_id(lsf)
    assert (jobs["101"].gpus, jobs["105"].reason) == (3, Reason.DEPENDENCY_NEVER)


def test_a_common_field_can_be_done_without_too(farm, lsf):
    farm.set(lacks=["min_req_proc"])
    job = by_id(lsf)["101"]
    assert (job.requested_cpus, job.cpus, job.gpus) == (None, 8, 3)


def test_a_figure_in_another_spelling_costs_only_itself(farm, lsf):
    farm.change(101, mem="lots", runtimelimit="unlimited", cpu_used="004:00:00.50")
    farm.change(103, estimated_start_time="unknown")
    jobs = by_id(lsf)
    usage = jobs["101"].usage
    assert (usage.memory_bytes, usage.peak_memory_bytes, usage.cpu_seconds) == (
        None,
        4 * GIB,
        14400,
    )
    assert (jobs["101"].time_limit_seconds, jobs["103"].expected_start) == (None, None)


def test_new_measurements_give_the_job_that_a_first_reading_would(farm, lsf):
    before = by_id(lsf)["101"]
    before.flags = (Flag.IDLE,)
    farm.change(101, run_time="3630 second(s)", cpu_used="4:02:00", mem="5 Gbytes")
    after = by_id(lsf)["101"]
    assert after == by_id(farm.scheduler())["101"]
    assert (before.elapsed_seconds, after.elapsed_seconds) == (3600, 3630)
    farm.change(101, run_time="3660 second(s)", queue="night")
    assert by_id(lsf)["101"].queue == "night"


def test_the_unit_of_memory_is_lsf_confs_unless_the_settings_name_one(farm):
    farm.conf.write_text("LSF_UNIT_FOR_LIMITS=GB\n")
    assert by_id(farm.scheduler())["101"].memory_bytes == 8192 * GIB
    assert by_id(farm.scheduler(memory_unit="MB"))["101"].memory_bytes == 8 * GIB


def test_a_wait_begins_at_the_begin_time(farm, lsf):
    farm.change(103, specified_start_time=stamp(NOW + 500))
    farm.change(101, specified_start_time=stamp(NOW))  # and was started early, with brun
    jobs = by_id(lsf)
    assert [jobs[n].eligible_time for n in ("103", "101", "104")] == [NOW + 500, NOW - 3700, None]
