from jobglass.model import Usage, UsageSource
from jobglass.schedulers.protocol import Ability
from jobglass.settings import ClusterSettings
from tests.support import NOW, FakeScheduler, make_job, make_site

READING = Usage(
    cpu_seconds=7200,
    measured_seconds=3600,
    recent_cpus=0.0,
    cpu_source=UsageSource.AGENT,
    peak_memory_bytes=2 << 30,
    memory_source=UsageSource.AGENT,
)


class Polled(FakeScheduler):
    abilities = frozenset({Ability.POLLED_USAGE, Ability.AGENTS})
    asked = ()

    def poll_usage(self, jobs):
        self.asked = [*self.asked, [job.job_id for job in jobs]]
        return {job.attempt: Usage(cpu_seconds=3600, measured_seconds=3600) for job in jobs}


def test_without_a_source_a_running_job_has_no_efficiency(tmp_path):
    local = make_site(tmp_path, Polled([make_job()]))
    assert local.rows("/jobs")[0]["cpu_efficiency"] is None
    assert "efficiency" not in local.metrics()
    assert "jobglass_jobs_unreported" not in local.metrics()


def test_polled_usage_keeps_to_its_budget_and_takes_turns(tmp_path):
    scheduler, now = Polled([make_job(str(n), cpus=n) for n in (1, 2, 3)]), [NOW]
    cluster = ClusterSettings(name="lab", scheduler="simulated", usage_budget=2)
    local = make_site(tmp_path, scheduler, clusters=(cluster,), clock=lambda: now[0])
    now[0] += 30
    local.site.poll()
    assert scheduler.asked == [["3", "2"], ["1", "3"]]
    rows = local.rows("/jobs", sort="job_id")
    assert [row["cpu_efficiency"] for row in rows] == [1, 1 / 2, 1 / 3]


def test_an_old_reading_keeps_its_peak_and_loses_the_rest(tmp_path, monkeypatch):
    readings, now = [{"1.1": READING}], [NOW]
    monkeypatch.setattr(
        "jobglass.collect.usage.AgentUsage.read", lambda *_: readings.pop() if readings else {}
    )
    local = make_site(
        tmp_path, Polled([make_job()]), prometheus_url="http://127.0.0.1:1", clock=lambda: now[0]
    )
    (row,) = local.rows("/jobs")
    assert (row["cpu_efficiency"], row["cpu_source"]) == (0.5, "agent")
    assert "idle" in row["flags"]
    now[0] += 600
    local.site.poll()
    (row,) = local.rows("/jobs")
    assert (row["cpu_efficiency"], row["memory_efficiency"]) == (None, 0.25)
    assert "idle" not in (row["flags"] or "")
