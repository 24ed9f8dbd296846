import pytest
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Flag, Usage, UsageSource
from jobglass.model.efficiency import cpu_ratio, gpu_ratio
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


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """A site whose agents gave one reading. `later` gives the job's row after some silence."""

    def watched(job, reading=READING):
        replies, now, scheduler = [{"1.1": reading}], [NOW], Polled([job])

        def read(*_):
            if isinstance(reply := replies.pop() if replies else {}, Exception):
                raise reply
            return reply

        def later(seconds, reply=None, job=job):
            now[0] += seconds
            replies[:], scheduler.listed = [reply or {}] * 2, [job]
            local.site.poll()
            local.site.poll()
            return local.site.clusters["lab"].snapshot.listing.by_attempt["1.1"]

        monkeypatch.setattr("jobglass.collect.usage.AgentUsage.read", read)
        url = "http://127.0.0.1:1"
        local = make_site(tmp_path, scheduler, prometheus_url=url, clock=lambda: now[0])
        return later

    return watched


@pytest.mark.parametrize(("reply", "bridged"), [(None, 90), (SourceError("down"), 120)])
def test_a_reading_bridges_a_short_silence_and_then_goes_whole(watched, reply, bridged):
    later = watched(make_job())
    job = later(bridged, reply)
    assert (job.usage, job.flags) == (READING, (Flag.IDLE, Flag.MEMORY_UNDER))
    job = later(1, reply)
    assert (job.usage, job.flags) == (None, ())


def test_the_schedulers_own_figures_return_when_the_agents_fall_silent(watched):
    own = Usage(cpu_seconds=9000, memory_bytes=7 << 30, peak_memory_bytes=7 << 30)
    later = watched(make_job(usage=own))
    assert later(30).usage == READING
    assert later(600).usage == own


def test_an_ended_job_keeps_its_peak_and_its_share_of_gpu_use(watched):
    later = watched(make_job(gpus=1), replace(READING, gpu_seconds=1800))
    final = Usage(cpu_seconds=14640, cpu_source=UsageSource.SCHEDULER)
    ended = make_job("1", "completed", gpus=1, end_time=NOW + 60, elapsed_seconds=3660, usage=final)
    job = later(600, job=ended)
    assert (cpu_ratio(job).value, job.usage.cpu_source) == (1, UsageSource.SCHEDULER)
    assert (gpu_ratio(job).value, job.usage.peak_memory_bytes) == (0.5, 2 << 30)
