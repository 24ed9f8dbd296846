import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import Action, ExitReason, Reason, State
from jobglass.schedulers.simulated.control import RESTART_SECONDS
from jobglass.schedulers.simulated.timeline import REQUEUES
from tests.schedulers.contract import check_job, read_accounting, repeated
from tests.support import NOW


def first(sim, state, **wanted):
    wanted = {"array_id": None, "qos": "normal", "queue": "batch"} | wanted
    return next(
        job
        for job in sim.jobs().records
        if job.state is state and all(getattr(job, k) == v for k, v in wanted.items())
    )


def listed(sim, job):
    return next((each for each in sim.jobs().records if each.attempt == job.attempt), None)


def stored(sim, job):
    pages = read_accounting(sim, NOW - 60)
    return {each.attempt: each for page in pages for each in page.records}.get(job.attempt)


@pytest.mark.parametrize("state", [State.RUNNING, State.PENDING])
def test_a_cancelled_job_ends_at_once_for_accounting_too(sim, simulate, clock, state):
    job, recorder = first(sim, state), simulate()
    assert stored(recorder, job) is None
    assert sim.control(job, Action.CANCEL, None, job.user) == f"Job {job.job_id} was cancelled"
    assert listed(sim, job).state is State.CANCELLED
    clock.now += 5 * 86400
    record = stored(recorder, job)
    assert (record.state, record.end_time) == (State.CANCELLED, NOW)
    assert record.start_time == job.start_time
    with pytest.raises(SourceError, match="moved on"):
        sim.control(job, Action.CANCEL, None, job.user)


def test_a_held_job_misses_its_turn_and_runs_on_a_spare_node_when_released(sim, clock):
    job = first(sim, State.PENDING, reason=Reason.PRIORITY)
    sim.control(job, Action.HOLD, None, job.user)
    clock.now += 10 * 86400
    held = listed(sim, job)
    assert held.reason is Reason.HELD and held.expected_start is None
    sim.control(held, Action.RELEASE, None, job.user)
    assert listed(sim, job).reason is not Reason.HELD
    clock.now += RESTART_SECONDS
    running = listed(sim, job)
    (node,) = [node for node in sim.nodes().records if node.name == running.nodes]
    assert running.state is State.RUNNING and node.cpus_allocated == job.cpus


def test_a_job_released_in_time_keeps_its_turn(sim):
    job = first(sim, State.PENDING, reason=Reason.PRIORITY)
    start = sim.world.find(job.attempt, NOW)[0].start
    sim.control(job, Action.HOLD, None, job.user)
    sim.control(listed(sim, job), Action.RELEASE, None, job.user)
    assert listed(sim, job).reason is Reason.PRIORITY
    assert sim.world.find(job.attempt, NOW)[0].start == start


def test_time_suspended_is_not_run_time(sim, clock):
    job = first(sim, State.RUNNING)
    elapsed = job.elapsed_seconds
    sim.control(job, Action.SUSPEND, None, job.user)
    clock.now += 86400
    assert (listed(sim, job).state, listed(sim, job).elapsed_seconds) == (State.SUSPENDED, elapsed)
    sim.control(job, Action.RESUME, None, job.user)
    clock.now += 30
    assert listed(sim, job).elapsed_seconds == elapsed + 30


def test_requeue_ends_one_attempt_and_starts_another(sim, simulate):
    job = first(sim, State.RUNNING)
    sim.control(job, Action.REQUEUE, None, job.user)
    again = first(sim, State.PENDING, job_id=job.job_id)
    assert again.restarts == job.restarts + 1
    assert stored(simulate(), job).state is State.REQUEUED


def test_a_job_cancelled_before_its_planned_requeue_does_not_come_back(simulate, clock):
    sim = simulate(jobs=2000)
    run, job, _ = next(each for each in sim.world.active(NOW) if each[0].fate in REQUEUES)
    sim.control(job, Action.CANCEL, None, job.user)
    clock.now = run.end + 1000
    assert job.job_id not in {each.job_id for each in sim.jobs().records}


def test_only_a_fatal_signal_ends_the_job(sim):
    job = first(sim, State.RUNNING)
    sim.control(job, Action.SIGNAL, "USR1", job.user)
    assert listed(sim, job).state is State.RUNNING
    with pytest.raises(SourceError, match="signal's name"):
        sim.control(job, Action.SIGNAL, "LOUD", job.user)
    sim.control(job, Action.SIGNAL, "TERM", job.user)
    assert (listed(sim, job).exit_reason, listed(sim, job).signal) == (ExitReason.SIGNAL, 15)


def test_moving_switching_and_running_now(sim):
    job = first(sim, State.PENDING, reason=Reason.PRIORITY, cpus=2)
    sim.control(job, Action.MOVE_UP, None, job.user)
    assert listed(sim, job).priority > job.priority
    sim.control(job, Action.MOVE_DOWN, None, job.user)
    assert listed(sim, job).priority < job.priority
    sim.control(job, Action.SWITCH_QUEUE, "himem", job.user)
    sim.control(job, Action.RUN_NOW, None, "admin")
    assert (listed(sim, job).queue, listed(sim, job).start_time) == ("himem", NOW)


@pytest.mark.parametrize(("queue", "why"), [("nowhere", "no such queue"), ("mpi", "too small")])
def test_a_queue_that_cannot_take_the_job_is_refused(sim, queue, why):
    job = first(sim, State.PENDING, queue="himem")
    with pytest.raises(SourceError, match=why):
        sim.control(job, Action.SWITCH_QUEUE, queue, job.user)
    assert listed(sim, job) == job


def test_an_action_on_a_pending_range_reaches_all_its_tasks(sim, simulate):
    job = max(sim.jobs().records, key=lambda job: job.task_count)
    sim.control(job, Action.HOLD, None, job.user)
    held = first(sim, State.PENDING, array_id=job.array_id, reason=Reason.HELD)
    assert held.task_count == job.task_count > 1
    sim.control(held, Action.CANCEL, None, job.user)
    records = simulate().accounting(NOW, None).records
    assert sum(each.array_id == job.array_id for each in records) == job.task_count


@settings(max_examples=25)
@given(data=st.data())
def test_any_run_of_allowed_actions_leaves_sound_records(simulate, clock, data):
    clock.now = NOW
    sim = simulate(jobs=100)
    (sim.world.folder / "edits.json").unlink(missing_ok=True)
    job_id = data.draw(st.sampled_from([j.run_id for j in sim.jobs().records if not j.ended]))
    for _ in range(6):
        for job in [j for j in sim.jobs().records if j.run_id == job_id and not j.ended][:1]:
            action = data.draw(st.sampled_from(sorted(sim.allowed_actions(job, admin=True))))
            sim.control(job, action, "USR1" if action is Action.SIGNAL else job.queue, "admin")
        clock.now += data.draw(st.sampled_from([0, 20, 400, 9000]))
        jobs = sim.jobs().records
        assert jobs == simulate(jobs=100).jobs().records
        assert repeated(job.run_id for job in jobs if not job.ended and not job.array_id) == []
        for job in jobs:
            if job.run_id == job_id:
                check_job(job)
