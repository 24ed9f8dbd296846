"""Work that is rationed by time goes on after the clock has stepped back."""

from jobglass.schedulers.lsf import Lsf
from jobglass.schedulers.protocol import Context
from jobglass.settings import ClusterSettings
from tests.collect.test_live_usage import Polled
from tests.schedulers.lsf.standin import LSHOSTS, StandInLsf
from tests.support import NOW, make_job, make_site


def test_jobs_still_take_turns_at_polled_usage(tmp_path):
    scheduler, now = Polled([make_job("1"), make_job("2")]), NOW
    cluster = ClusterSettings(name="lab", scheduler="simulated", usage_budget=1)
    local = make_site(tmp_path, scheduler, clusters=(cluster,), clock=lambda: now)
    now -= 3600
    for _ in range(3):
        local.site.poll()
        now += 30
    assert scheduler.asked == [["1"], ["2"], ["1"], ["2"]]


def test_lsf_still_reads_its_hardware(tmp_path):
    lsf, now = StandInLsf(tmp_path), NOW
    scheduler = Lsf(Context(ClusterSettings(**lsf.settings), tmp_path, clock=lambda: now))
    scheduler.nodes()
    lsf.commands.add("lshosts", LSHOSTS.replace("64G", "96G"))
    now -= 86400
    assert scheduler.nodes().records[1].memory_bytes == 96 << 30
