from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from jobglass.demo.clusters import MAX_BACKFILL_JOBS, demo_settings
from jobglass.model import Reason, State
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.simulated import Simulated
from tests.support import NOW


def simulate(demo, folder, now):
    return [Simulated(Context(cluster, folder, clock=lambda: now)) for cluster in demo.clusters]


def count(sim):
    counts = Counter()
    for job in sim.jobs().records:
        counts[job.state] += job.task_count * (not job.ended)
    return counts


@settings(max_examples=30)
@given(jobs=st.integers(0, 60) | st.integers(0, 1200), now=st.integers(NOW, NOW + 10**7))
def test_the_clusters_add_up_to_the_jobs_asked_for_at_any_time(tmp_path, jobs, now):
    counts = sum(map(count, simulate(demo_settings(jobs), tmp_path, now)), Counter())
    assert (counts.total(), counts[State.RUNNING]) == (jobs, round(jobs / 5))


def test_each_clusters_backlog_rises_and_falls_over_a_day(tmp_path):
    times = range(NOW, NOW + 86400, 4 * 3600)
    days = [
        [count(s)[State.PENDING] for s in simulate(demo_settings(), tmp_path, t)] for t in times
    ]
    assert all(max(day) > 1.2 * min(day) for day in zip(*days, strict=True))


def test_a_large_demo_starts_with_fewer_days_of_history(tmp_path):
    assert demo_settings().history.backfill == 7 * 86400
    large = demo_settings(50_000)
    ends = sum(len(sim.world.ended(NOW - 7200, NOW)) for sim in simulate(large, tmp_path, NOW))
    assert 0.7 < ends * large.history.backfill / 7200 / MAX_BACKFILL_JOBS < 1.3


def test_the_default_shows_every_reason_and_the_admin_has_jobs_everywhere(site):
    clusters = [cluster.snapshot.jobs for cluster in site.clusters.values()]
    rare = {Reason.OTHER}  # in about one seat
    assert {job.reason for jobs in clusters for job in jobs} - {None} >= set(Reason) - rare
    for jobs in clusters:
        assert {job.state for job in jobs if job.user == "admin"} >= {State.PENDING, State.RUNNING}
