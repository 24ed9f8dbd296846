"""A day of jobs coming and going, from Slurm's parser to the metrics, the API and history."""

import functools
import gc
import sys

from jobglass.collect.health import SourceHealth
from jobglass.collect.recording.keeper import Keeper
from jobglass.collect.recording.messages import Report
from jobglass.model import Usage, UsageSource
from jobglass.schedulers.protocol import Ability, Context
from jobglass.schedulers.slurm import Slurm
from jobglass.settings import ClusterSettings, Duration, MetricsSettings
from tests.schedulers.slurm.standin import IDS, NOW, recorded
from tests.support import make_site, samples
from tests.support.databases import all_jobs

POLL_SECONDS, POLLS = 300, 288
ARRIVALS = 20  # at each poll. A job waits for two polls, runs for three, and is listed for one more
CEILING = 50  # of the 60 that run
TEMPLATE = next(row for row in recorded("squeue") if row["JobID"] == IDS["idle"])
CLUSTER = ClusterSettings(
    name="lab",
    scheduler="slurm",
    accounting=False,
    usage_budget=30,
    interval=Duration(POLL_SECONDS),
)


class Churning(Slurm):
    abilities = frozenset({Ability.POLLED_USAGE})

    def __init__(self, folder):
        self.poll = 0
        self.context = Context(CLUSTER, folder, clock=self.now)
        super().__init__(self.context)
        self.runner.stream = self._answer

    def now(self):
        return NOW + self.poll * POLL_SECONDS

    def poll_usage(self, jobs):
        usage = Usage(cpu_seconds=self.poll, cpu_source=UsageSource.SCHEDULER)
        return {job.attempt: usage for job in jobs}

    def _answer(self, argv, ended, **_):
        if argv[0] != "squeue":
            yield b"SLURM_VERSION = 22.05.8\n"
            return
        layout = [field.split(":") for field in argv[-1].split(",")]
        numbers = range(max(0, self.poll - 5) * ARRIVALS, (self.poll + 1) * ARRIVALS)
        rows = filter(None, map(self._row, numbers))
        yield "".join("".join(row[n] + end for n, end in layout) + "\n" for row in rows).encode()

    def _row(self, number):
        age, submit = self.poll - number // ARRIVALS, NOW + number // ARRIVALS * POLL_SECONDS
        if age == 5 and number % 10 == 0:
            return None  # it left unseen
        return TEMPLATE | {
            "JobID": str(number + 1),
            "Name": f"run-{number}",
            "UserName": f"user{number // 7 % 100}",  # owners come and go too
            "Account": f"project{number // 70 % 10}",
            "State": "PENDING" if age < 2 else "RUNNING" if age < 5 else "COMPLETED",
            "SubmitTime": str(submit),
            "EligibleTime": str(submit),
            "StartTime": str(submit + 2 * POLL_SECONDS),
            "EndTime": str(submit + 5 * POLL_SECONDS),
            "TimeUsed": f"{max(0, age - 2) * 5}:00",
        }


def objects_held():
    """Leaves out the caches that have a fixed size, since those take more than a day to fill."""
    for each in gc.get_objects():
        if type(each) is functools._lru_cache_wrapper and each.cache_parameters()["maxsize"]:
            each.cache_clear()
    gc.collect()
    return sys.getallocatedblocks()


def test_series_stay_under_the_ceiling_and_memory_stays_flat(tmp_path):
    slurm = Churning(tmp_path)
    metrics = MetricsSettings(max_jobs=CEILING)
    local = make_site(tmp_path, slurm, clock=slurm.now, clusters=(CLUSTER,), metrics=metrics)
    site, report = local.site, Report(health={"history": SourceHealth()})
    # The recorder's other process, in this thread.
    keeper = Keeper(site.settings, slurm.context, slurm, site.history, NOW, report, slurm.now)
    watch = site.recorder._watches["lab"]
    held, series = {}, []
    for slurm.poll in range(1, POLLS + 1):
        site.poll()
        while watch.behind and keeper.store(changes := watch.take()):
            watch.confirm(changes)
        text = local.metrics()
        series.append(text.count("\njobglass_"))
        assert text.count("\njobglass_job_info{") <= CEILING
        if slurm.poll % 12 == 0:
            keeper.catch_up()
            assert local.rows("/jobs", limit=50)
        if slurm.poll in (POLLS // 4, POLLS):
            held[slurm.poll] = objects_held()

    assert all(health.up for health in keeper.report.health.values())
    assert len(samples(text, "jobglass_job_info")) == CEILING
    assert samples(text, "jobglass_jobs_without_series")[0].value == 3 * ARRIVALS - CEILING
    assert max(series) <= 1.05 * max(series[: POLLS // 4])
    ended = (POLLS - 4) * ARRIVALS
    assert len(all_jobs(site.history)) == ended
    # Keeping anything at all for each job would be one object a job, or more.
    assert held[POLLS] - held[POLLS // 4] < ended / 10
