"""Both sides of the recorder in the test's own thread, with clocks that the test moves."""

from msgspec.structs import replace

from jobglass.collect.health import SourceHealth
from jobglass.collect.recording.keeper import Keeper
from jobglass.collect.recording.messages import Report
from jobglass.collect.recording.watch import Watch
from jobglass.model import Batch, ClusterInfo
from jobglass.schedulers.protocol import Ability, Context
from jobglass.schedulers.windows import next_window
from jobglass.settings import ClusterSettings, Duration, HistorySettings, Settings
from tests.support import NOW, FakeScheduler
from tests.support.databases import all_jobs


class Accountant(FakeScheduler):
    abilities = frozenset({Ability.ACCOUNTING})

    def __init__(self, clock):
        super().__init__()
        self.records, self.lookups, self.has_accounting, self._clock = [], 0, True, clock

    def info(self):
        return ClusterInfo(has_accounting=self.has_accounting)

    def accounting(self, since, cursor):
        if self.error:
            raise self.error

        def read(start, end):
            return Batch([job for job in self.records if start <= job.end_time <= end])

        return next_window(read, since, cursor, self._clock())

    def lookup(self, jobs):
        self.lookups += 1
        return Batch([job for job in self.records if job.job_id in {j.job_id for j in jobs}])


class Rig:
    def __init__(self, history, *, accounting=True, backfill=4 * 3600, retention=0):
        self.history, self.now, self.clock_error = history, NOW, 0
        self.scheduler = Accountant(self.clock)
        self.settings = Settings(
            history=HistorySettings(backfill=Duration(backfill), retention=Duration(retention)),
            clusters=(ClusterSettings(name="lab", scheduler="fake", accounting=accounting),),
        )
        self.restart()

    def clock(self):
        return self.now + self.clock_error

    def restart(self):
        context = Context(self.settings.clusters[0], None, clock=self.clock)
        report = Report(health={"history": SourceHealth()})
        self.watch = Watch("lab")
        self.keeper = Keeper(
            self.settings, context, self.scheduler, self.history, self.now, report, lambda: self.now
        )

    def see(self, *jobs, unreadable=(), after=30):
        """One poll, and the storing of what it showed."""
        self.now += after
        self.watch.observe({job.attempt: job for job in jobs}, frozenset(unreadable), self.clock())
        while self.watch.behind and self.keeper.store(changes := self.watch.take()):
            self.watch.confirm(changes)

    def catch_up(self, after=30):
        self.now += after
        self.keeper.catch_up()

    def ends(self, job, state="completed", ago=0, **fields):
        """Gives accounting its record of the job, with nothing that only the controller knew."""
        plain = {"command": None, "usage": None, "flags": (), "end_time": self.now - ago}
        record = replace(job, state=type(job.state)(state), **plain | fields)
        self.scheduler.records.append(record)
        return record

    @property
    def states(self):
        return {job.attempt: job.state for job in all_jobs(self.history)}

    @property
    def finished(self):
        return {state: count for (_, state), count in self.keeper.report.finished.items()}

    def error(self, source="history"):
        return self.keeper.report.health[source].error
