"""What the schedulers' targets share: canned replies, and all that a record must survive."""

import io
import math
import re

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from jobglass.api.endpoint import Call
from jobglass.api.rows import job_row
from jobglass.collect.listing import Listing
from jobglass.collect.snapshot import Snapshot
from jobglass.errors import SourceError
from jobglass.insight.flags import flags_of
from jobglass.metrics.jobs import JobSeries
from jobglass.metrics.status import capacity
from jobglass.metrics.totals import job_totals
from jobglass.model import Batch, Job, Licence, Node, Rejected
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.schedulers.contract import check_types, check_values, repeated
from tests.support import NOW, FakeScheduler, make_site

NEXT = b"\n\x1e\n"  # between the replies, or the files, of one input
_DIGITS = str.maketrans("123456789", "0" * 9)


def parts(data, count):
    """Exactly that many, whatever has become of the separators."""
    return [*data.split(NEXT, count - 1), *[b""] * count][:count]


def check_metrics(text):
    found = [s for family in text_string_to_metric_families(text) for s in family.samples]
    assert all(math.isfinite(sample.value) and sample.value >= 0 for sample in found), found
    assert repeated((s.name, *sorted(s.labels.items())) for s in found) == []
    return found


class SchedulerTarget:
    """A subclass sets `kind` and `scheduler_name`, and has `read(data)` yield calls to make."""

    now = NOW

    def __init__(self, folder):
        self.folder = folder
        self._local = make_site(folder, FakeScheduler())
        self._call = Call(self._local.site, self._local.app.extensions["access"].viewer("admin"))
        self._shapes = set()

    def context(self, **settings):
        cluster = ClusterSettings(name="lab", scheduler=self.scheduler_name, **settings)
        return Context(cluster, self.folder, as_user=lambda *_: [], clock=lambda: self.now)

    def scheduler(self, replies, **settings):
        """Its commands are never run. Each gets the first reply whose pattern its line holds."""

        def stream(argv, ended, **_):
            line, ended.code = " ".join(argv), 0
            reply = next((text for when, text in replies.items() if re.search(when, line)), b"")
            yield from filter(None, (reply[:1000], reply[1000:]))

        scheduler = self.kind(self.context(**settings))
        scheduler.runner.stream = stream
        return scheduler

    def imported(self, scheduler, data):
        return lambda: list(scheduler.read_accounting_file(io.BytesIO(data)))

    def check(self, data):
        self.replies = []  # the records of each call that gave any answer
        for read in self.read(data):
            try:
                found = read()
            except SourceError as error:
                assert str(error).encode()
                continue
            records = found.records + found.rejected if isinstance(found, Batch) else list(found)
            self.replies.append(records)
            for record in records:
                self._check_record(record)
        return sum(not isinstance(each, Rejected) for reply in self.replies for each in reply)

    def _check_record(self, record):
        if isinstance(record, Rejected):
            assert record.why.encode()
            return
        if isinstance(record, Job):
            check_values(record)
            expand_hosts(record.nodes)
        else:
            check_types(record, type(record))
        # What follows costs more than parsing, so it is done once for records that look alike.
        text = re.sub(r"[A-Za-z]+", "a", repr(record)).translate(_DIGITS)
        shape = hash((getattr(record, "state", None), text))
        if shape not in self._shapes:
            self._shapes.add(shape)
            self._pass_on(record)

    def _pass_on(self, record):
        if isinstance(record, Job):
            self._pass_on_job(record)
        elif isinstance(record, Node):
            self._render(capacity(Snapshot(cluster="lab", nodes=(record,))))
        elif isinstance(record, Licence):
            self._render(capacity(Snapshot(cluster="lab", server_licences=(record,))))

    def _pass_on_job(self, job):
        site, settings = self._local.site, self._local.site.settings
        job = msgspec.structs.replace(job, flags=flags_of(job, settings.flags, None))
        row = msgspec.json.decode(msgspec.json.encode(job_row(self._call, job)))
        assert (row["job_id"], row["name"]) == (job.job_id, job.name)
        if job.ended:
            stored = site.history.store([job])
            assert stored.loaded + stored.present + stored.rejected == 1
            return
        listing = Listing().after([job], [], self.now)
        totals = job_totals(Snapshot(cluster="lab", listing=listing), settings, usage_expected=True)
        found = self._render(totals | JobSeries("lab", settings.metrics).render(listing))
        assert sum(s.value for s in found if s.name == "jobglass_jobs") == float(job.task_count)

    def _render(self, series):
        return check_metrics(b"".join(series.values()).decode())
