from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobglass.errors import SourceError
from jobglass.model import ExitReason, NodeState, Reason, State
from jobglass.model.efficiency import cpu_ratio, gpu_ratio, memory_ratio
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.simulated import Simulated
from jobglass.settings import ClusterSettings
from tests.schedulers.contract import check_job, read_accounting, repeated
from tests.support import NOW

DAY = 86400
kinds = st.sampled_from(["cpu", "gpu", "tickets"])
times = st.integers(NOW, NOW + 400 * DAY)


def history(sim, since):
    return {job.attempt: job for page in read_accounting(sim, since) for job in page.records}


def active(sim):
    return [job for job in sim.jobs().records if not job.ended]


@given(kind=kinds, jobs=st.integers(0, 400), seed=st.integers(), now=times)
def test_the_count_of_jobs_is_exact_and_a_fifth_run(simulate, clock, kind, jobs, seed, now):
    clock.now = now
    listed = active(simulate(kind=kind, jobs=jobs, seed=seed))
    assert sum(job.task_count for job in listed) == jobs
    assert sum(job.state is State.RUNNING for job in listed) == round(jobs / 5)
    assert repeated(job.run_id for job in listed) == []
    for job in listed:
        check_job(job)
        assert job.submit_time <= (job.start_time or now) <= now
        assert (job.elapsed_seconds or 0) <= job.time_limit_seconds


@settings(max_examples=15)
@given(kind=kinds, now=times)
def test_nodes_hold_exactly_the_jobs_that_run_on_them(simulate, clock, kind, now):
    clock.now = now
    sim = simulate(kind=kind, shared_lanes=20)
    cpus, memory, gpus = Counter(), Counter(), Counter()
    for job in active(sim):
        for name in expand_hosts(job.nodes) if job.state is State.RUNNING else ():
            cpus[name] += job.cpus // job.node_count
            memory[name] += job.memory_bytes // job.node_count
            gpus[name] += job.gpus // job.node_count
    nodes = sim.nodes().records
    assert set(cpus) <= {node.name for node in nodes}
    for node in nodes:
        assert node.cpus_allocated == cpus[node.name] <= node.cpus
        assert node.memory_allocated_bytes == memory[node.name] <= node.memory_bytes
        assert node.gpus_allocated == gpus[node.name] <= node.gpus
        assert node.state not in (NodeState.DOWN, NodeState.DRAINED) or not cpus[node.name]


@pytest.mark.parametrize("kind", ["cpu", "gpu", "tickets"])
def test_a_restart_agrees_with_an_instance_that_watched_all_along(simulate, clock, kind):
    watcher = simulate(kind=kind, jobs=300, shared_lanes=10)
    for step in (7, 30, 61, 119, 600, 3600, 30, 5, 20_000, -500, 45):
        clock.now += step
        fresh = simulate(kind=kind, jobs=300, shared_lanes=10)
        assert watcher.jobs() == fresh.jobs()
        assert watcher.nodes() == fresh.nodes()


def test_another_seed_gives_other_jobs(simulate):
    assert simulate(seed=1).jobs() != simulate(seed=2).jobs()


def test_every_job_that_leaves_the_queue_is_in_accounting_as_it_was_seen(simulate, clock):
    sim, seen = simulate(jobs=300, shared_lanes=10), {}
    for _ in range(48):
        seen |= {job.attempt: job for job in active(sim) if "[" not in job.job_id}
        clock.now += 1800
    still = {job.attempt for job in active(sim)}
    ended = history(simulate(jobs=300, shared_lanes=10), NOW)
    assert not still & ended.keys()
    assert len(seen.keys() - still) > 200
    for attempt in seen.keys() - still:
        live, stored = seen[attempt], ended[attempt]
        for name in (
            "job_id",
            "user",
            "name",
            "queue",
            "submit_time",
            "cpus",
            "time_limit_seconds",
        ):
            assert getattr(live, name) == getattr(stored, name)
        assert live.start_time in (None, stored.start_time)
        if live.usage and stored.usage:
            assert live.usage.cpu_seconds <= stored.usage.cpu_seconds
            assert live.usage.peak_memory_bytes <= stored.usage.peak_memory_bytes


def test_a_poll_keeps_the_objects_of_jobs_that_only_waited(sim, clock):
    before = {id(job): job for job in active(sim) if job.state is State.PENDING}
    clock.now += 30
    assert sum(id(job) in before for job in active(sim)) > 0.9 * len(before)


def test_a_week_holds_every_kind_of_ending_with_fitting_evidence(sim):
    ended = list(history(sim, NOW - 7 * DAY).values())
    assert {job.exit_reason for job in ended} == {None, *ExitReason}
    assert 0.8 < sum(job.state is State.COMPLETED for job in ended) / len(ended) < 0.95
    for job in ended:
        if job.exit_reason is ExitReason.TIMEOUT:
            assert job.elapsed_seconds == job.time_limit_seconds
            assert job.time_limit_seconds % 60 == 0
        if job.exit_reason is ExitReason.OUT_OF_MEMORY:
            assert job.usage.node_peak_memory_bytes >= 0.99 * job.memory_bytes / job.node_count
        assert not cpu_ratio(job) or 0 <= cpu_ratio(job).value <= 1

    on_one_node = [job for job in ended if job.node_count == 1 and job.nodes]
    failed = Counter(job.nodes for job in on_one_node if job.state is State.FAILED)
    ran = Counter(job.nodes for job in on_one_node)
    assert [node for node in ran if failed[node] > 0.35 * ran[node]] == [
        sim.world.layout.faulty_node
    ]


def test_a_requeued_job_comes_back_under_its_id(sim):
    jobs = [*history(sim, NOW - 3 * DAY).values(), *active(sim)]
    by_run = {(job.job_id, job.restarts): job for job in jobs}
    requeued = [job for job in jobs if job.state is State.REQUEUED]
    assert requeued
    for job in requeued:
        again = by_run[job.job_id, job.restarts + 1]
        assert (again.user, again.name, again.submit_time) == (job.user, job.name, job.end_time)
        assert again.attempt != job.attempt


def test_dependencies_name_real_jobs_and_are_obeyed(sim):
    ended = {job.job_id: job for job in history(sim, NOW - 5 * DAY).values()}
    never = [job for job in active(sim) if job.reason is Reason.DEPENDENCY_NEVER]
    assert never
    assert all(ended[job.parents[0]].state is State.FAILED for job in never)
    children = [j for j in ended.values() if j.parents and (j.start_time or 0) > NOW - 3 * DAY]
    assert children
    for job in children:
        parent = ended[job.parents[0]]
        assert parent.end_time <= job.start_time
        assert parent.state is State.COMPLETED or job.dependency.startswith("afterany")


def test_more_jobs_end_by_day_than_by_night(sim):
    hours = Counter(job.end_time % DAY // 3600 for job in history(sim, NOW - 7 * DAY).values())
    assert sum(hours[h] for h in range(10, 16)) > 1.4 * sum(hours[h % 24] for h in range(22, 28))


def test_running_jobs_are_busy_idle_and_wasteful(simulate):
    jobs = [job for kind in ("cpu", "gpu", "tickets") for job in active(simulate(kind=kind))]
    running = [job for job in jobs if job.state is State.RUNNING and job.elapsed_seconds > 600]
    assert any(job.usage.recent_cpus < 0.01 for job in running)
    assert any(cpu_ratio(job).value > 0.85 for job in running)
    assert any(job.gpus and gpu_ratio(job).value < 0.15 for job in running)
    shares = sorted(memory_ratio(job).value for job in running)
    assert shares[0] < 0.1 and shares[-1] > 1.2
    assert max(job.node_count for job in running) >= 50
    assert any(job.state is State.SUSPENDED for job in jobs)


def test_priorities_add_up_to_the_listed_one(sim):
    listed = {job.run_id: job.priority for job in active(sim)}
    parts = sim.priorities().records
    assert {part.run_id: part.total for part in parts} == listed
    for part in parts:
        assert part.total == part.age + part.fair_share + part.size + part.queue_factor + part.nice


def test_checkouts_are_the_started_jobs_that_asked_for_the_licence(simulate):
    sim = simulate(kind="tickets")
    started = [job for job in active(sim) if job.start_time]
    for licence in sim.licences().records:
        holders = {job.job_id for job in started if job.licences == f"{licence.feature}:1"}
        assert {checkout.job_id for checkout in licence.checkouts} == holders
        assert 0 < licence.used == len(holders) <= licence.total


@pytest.mark.parametrize("env", [{"SIM_JOBS": "many"}, {"SIM_JOBS": "-1"}, {"SIM_KIND": "quantum"}])
def test_a_wrong_env_marks_the_source_down_and_names_the_variable(tmp_path, env):
    sim = Simulated(Context(ClusterSettings(name="sim", scheduler="simulated", env=env), tmp_path))
    with pytest.raises(SourceError, match=next(iter(env))):
        sim.jobs()
