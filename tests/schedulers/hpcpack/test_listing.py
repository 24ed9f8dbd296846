import time

import pytest

from jobglass.errors import SourceError
from jobglass.model import ExitReason, Reason, State, TaskCounts
from jobglass.model.efficiency import wait_seconds
from jobglass.schedulers.hpcpack import accounting, listing
from tests.schedulers.contract import check_job, read_accounting
from tests.schedulers.hpcpack.headnode import refusal
from tests.support import NOW


def listed(scheduler):
    return {job.job_id: job for job in scheduler.jobs().records}


def has(job, **fields):
    assert {name: getattr(job, name) for name in fields} == fields


def test_every_column_of_the_job_manager(scheduler):
    jobs = listed(scheduler)
    assert set(jobs) == {"12", "13", "14", "15", "16"}  # 11 ended long ago
    has(jobs["13"], name="wing-sweep", user="ada", project="aerofoil", queue="Long")
    has(jobs["13"], priority_class="Normal", priority=2000, cpus=3, requested_cpus=2)
    has(jobs["13"], start_time=NOW - 3600, end_time=None, elapsed_seconds=3600)
    has(jobs["13"], time_limit_seconds=7200, exclusive=True, run_until_cancelled=False)
    has(jobs["13"], nodes="CN001,CN002", requested_nodes="CN001,CN002", node_count=2, usage=None)
    has(jobs["13"], tasks=TaskCounts(queued=1, running=2, finished=1))
    has(jobs["12"], state=State.FAILED, message="Task 12.1 failed.", tasks=TaskCounts(failed=1))
    has(jobs["14"], cpus=4, run_until_cancelled=True, time_limit_seconds=None, start_time=None)
    has(jobs["15"], reason=Reason.DEPENDENCY, parents=("13",), priority_class="Highest")
    has(jobs["16"], reason=Reason.NOT_SUBMITTED, submit_time=NOW - 100, user="guest\\ada")


def test_a_wait_ends_with_its_parent_or_its_hold(head, scheduler):
    head.change(14, HoldUntil=NOW + 60)
    assert listed(scheduler)["14"].reason is Reason.BEGIN_TIME
    head.now += 100
    head.change(13, State="Finished", EndTime=head.now)
    jobs = listed(scheduler)
    assert (jobs["14"].reason, jobs["15"].reason) == (Reason.OTHER, Reason.OTHER)


def test_later_polls_ask_only_for_what_changed_and_probe_nothing(head, scheduler):
    scheduler.jobs()
    head.requests.clear()
    head.change(14, State="Running", StartTime=NOW)
    assert listed(scheduler)["14"].state is State.RUNNING
    (request,) = (request for request in head.requests if request.path == "/hpc/jobs")
    assert request.query["$filter"].startswith("ChangeTimeFrom eq ")
    assert "PendingReason" not in request.query["properties"]


def test_a_pending_reason_is_used_where_the_release_has_it(head, scheduler):
    head.job_properties["PendingReason"] = ""
    for job in head.jobs.values():
        job["PendingReason"] = "Not enough available cores."
    jobs = listed(scheduler)
    has(jobs["14"], reason=Reason.RESOURCES, native_reason="Not enough available cores.")
    has(jobs["13"], native_reason=None)


def test_an_unknown_required_property_is_named(head, scheduler):
    del head.job_properties["JobTemplate"]
    with pytest.raises(SourceError, match="400: The property JobTemplate is not valid"):
        scheduler.jobs()


def test_a_passing_fault_costs_no_property(head, scheduler):
    def fault(request):
        return "AllocatedNodes" in request.query.get("properties", "") and refusal("Busy.", 500)

    head.fault = fault
    with pytest.raises(SourceError, match="Busy"):
        scheduler.jobs()
    head.fault = lambda request: None
    assert listed(scheduler)["13"].nodes == "CN001,CN002"


@pytest.mark.parametrize("losses", [1, 1000])
def test_a_lost_continuation_loses_no_job(head, scheduler, losses):
    head.losses = losses
    assert len(scheduler.jobs().records) == 5
    assert head.losses < losses


def test_the_audit_finds_a_deleted_job_and_a_change_with_no_time(head):
    scheduler = head.scheduler(slow_interval=0.1)
    scheduler.jobs()
    del head.jobs[16]
    head.jobs[13]["State"] = "Finishing"
    time.sleep(0.1)
    jobs = listed(scheduler)
    assert "16" not in jobs and jobs["13"].native_state == "Finishing"


def test_a_job_that_ended_in_an_outage_is_seen_to_end_and_then_leaves(head, scheduler):
    scheduler.jobs()
    head.change(13, State="Finished", EndTime=NOW)
    head.now += 7200
    head.change(14, Name="renamed")
    assert listed(scheduler)["13"].state is State.COMPLETED
    assert "13" not in listed(scheduler)


def test_a_change_dated_in_the_future_hides_no_other(head, scheduler):
    head.change(16, ChangeTime=NOW + 86400)
    scheduler.jobs()
    cursor = scheduler.accounting(NOW - 3600, None).cursor
    head.change(13, State="Finished", EndTime=NOW)
    assert listed(scheduler)["13"].ended
    assert [job.job_id for job in scheduler.accounting(NOW - 3600, cursor).records] == ["13"]


def test_an_unreadable_job_stays_so_until_it_changes(head, scheduler):
    head.change(14, MinCores="many")
    scheduler.jobs()
    head.now += 7200
    head.change(15)
    scheduler.jobs()
    (rejected,) = scheduler.jobs().rejected
    assert (rejected.run_id, rejected.why) == ("14", "job 14: MinCores is not a whole number")
    head.change(14, MinCores=4)
    assert scheduler.jobs().rejected == []


def test_half_a_character_costs_nothing(head, scheduler):
    head.change(14, Name="cut \ud83d \U0001f600 \\ud83d")
    assert listed(scheduler)["14"].name == "cut \ufffd \U0001f600 \\ud83d"


def test_a_run_that_is_queued_again_is_kept_as_an_attempt(head, scheduler):
    before = listed(scheduler)["13"]
    head.change(13, State="Queued", RequeueCount=1)
    new, old = (job for job in scheduler.jobs().records if job.job_id == "13")
    has(old, attempt=before.attempt, state=State.REQUEUED, end_time=NOW + 1)
    has(new, state=State.PENDING, restarts=1, start_time=None, nodes=None)
    assert new.attempt != old.attempt
    check_job(old)
    with pytest.raises(SourceError, match="only the newest run"):
        scheduler.tasks(old)


def test_running_out_of_time_is_a_failure(head, scheduler):
    head.change(13, State="Canceled", EndTime=NOW + 3600)
    head.change(14, State="Canceled", EndTime=NOW)
    jobs = listed(scheduler)
    has(jobs["13"], state=State.FAILED, exit_reason=ExitReason.TIMEOUT)
    has(jobs["14"], state=State.CANCELLED, exit_reason=None, elapsed_seconds=None)


def test_task_requests_are_bounded_and_every_job_gets_its_turn(head, scheduler):
    head.page_rows = 1000
    for job_id in range(100, 125):
        head.add(job_id, 50, State="Running", StartTime=NOW - 5)
        head.add(job_id + 100, 50)
    scheduler.jobs()
    for _ in range(4):
        head.requests.clear()
        jobs = listed(scheduler)
        assert sum("tasks" in request.path for request in head.requests) <= listing.COUNTED_JOBS
    assert all(job.tasks is not None for job in jobs.values() if job.start_time)
    assert sum(job.tasks is not None for job in jobs.values() if not job.start_time) == 25


def test_a_long_sweep_is_counted_without_listing_it(head, scheduler):
    for number in range(1200):
        head.add_task(f"13.4.{number + 1}", State="Failed" if number >= 1193 else "Queued")
    counts = listed(scheduler)["13"].tasks
    assert counts == TaskCounts(queued=1194, running=2, finished=1, failed=7)
    assert sum("13/tasks" in request.path for request in head.requests) == 5


def test_tasks_that_cannot_be_read_cost_only_their_counts(head, scheduler):
    head.fault = lambda request: "13/tasks" in request.path and refusal("Denied.", 403)
    jobs = listed(scheduler)
    assert (jobs["13"].tasks, jobs["14"].tasks) == (None, TaskCounts(queued=1))


def test_accounting_comes_in_bounded_pages_even_within_one_second(head, scheduler, monkeypatch):
    monkeypatch.setattr(accounting, "PAGE_JOBS", 3)
    for job_id in range(100, 120):
        head.add(job_id, 50_000, State="Finished", EndTime=NOW - 40_000 + job_id // 7 * 1000)
    pages = read_accounting(scheduler, NOW - 86400)
    assert len(pages) > 2
    found = {int(job.job_id) for page in pages for job in page.records}
    assert found == {11, 12, *range(100, 120)}


def test_lookup_finds_an_end_and_passes_over_a_forgotten_job(head, scheduler):
    jobs = listed(scheduler)
    head.change(13, State="Finished", EndTime=NOW)
    del head.jobs[14]
    (found,) = scheduler.lookup([jobs["14"], jobs["13"], jobs["15"]]).records
    has(found, attempt=jobs["13"].attempt, state=State.COMPLETED)


def test_a_wait_leaves_out_the_hold(head, scheduler):
    head.change(13, HoldUntil=NOW - 3700)
    head.change(14, HoldUntil=NOW + 60)
    waits = {key: wait_seconds(job, NOW) for key, job in listed(scheduler).items()}
    assert (waits["13"], waits["14"], waits["15"]) == (100, 0, 200)


def test_the_undocumented_property_may_be_refused_in_any_way(head, scheduler):
    def fault(request):
        return "PendingReason" in request.query.get("properties", "") and refusal("Error.", 500)

    head.fault = fault
    assert listed(scheduler)["13"].tasks.total == 4


def test_tasks_are_counted_whole_where_there_are_no_row_numbers(head, scheduler):
    def fault(request):
        request.query.pop("startRow", None)

    head.fault = fault
    assert listed(scheduler)["13"].tasks == TaskCounts(queued=1, running=2, finished=1)
