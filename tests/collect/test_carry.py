from jobglass.model import Reason
from tests.support import NOW, FakeScheduler, make_job, make_site


def after_polls(tmp_path, first, *later):
    """The job as the server holds it, after one poll a minute."""
    scheduler, now = FakeScheduler([first]), [NOW]
    local = make_site(tmp_path, scheduler, clock=lambda: now[0])
    for job in later:
        scheduler.listed, now[0] = [job], now[0] + 60
        local.site.poll()
    return local.site.find("lab", "1"), local.rows("/jobs")[0]


def waiting(reason, **fields):
    return make_job("1", "pending", reason=reason, **fields)


def test_a_wait_leaves_out_the_time_that_a_job_was_seen_on_hold(tmp_path):
    held, free = (waiting(reason) for reason in (Reason.HELD, Reason.PRIORITY))
    started = make_job(start_time=NOW + 170, eligible_time=NOW - 4000)  # its submission
    _, row = after_polls(tmp_path, held, waiting(Reason.DEPENDENCY), free, started)
    assert row["wait_seconds"] == 110


def test_a_later_time_from_the_scheduler_wins(tmp_path):
    started = make_job(start_time=NOW + 50, eligible_time=NOW + 45)
    assert after_polls(tmp_path, waiting(Reason.HELD), started)[1]["wait_seconds"] == 5


def test_a_job_that_was_never_held_waited_from_its_submission(tmp_path):
    started = make_job(start_time=NOW + 50)
    assert after_polls(tmp_path, waiting(Reason.RESOURCES), started)[1]["wait_seconds"] == 4050


def test_a_running_job_keeps_the_request_that_it_waited_with(tmp_path):
    asked = waiting(Reason.RESOURCES, requested_cpus=3, requested_memory_bytes=1 << 30)
    job, _ = after_polls(tmp_path, asked, make_job(), make_job())
    assert (job.requested_cpus, job.requested_memory_bytes, job.cpus) == (3, 1 << 30, 4)
