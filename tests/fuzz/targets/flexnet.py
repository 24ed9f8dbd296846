"""lmstat's report."""

from jobglass.schedulers.flexnet import parse_lmstat
from tests.fuzz.harness import SchedulerTarget
from tests.schedulers.test_flexnet import REPORT


class Report(SchedulerTarget):
    def seeds(self):
        return [REPORT.encode()]

    def read(self, data):
        yield lambda: parse_lmstat(data.decode(errors="replace"))
