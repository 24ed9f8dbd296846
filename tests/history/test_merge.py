import pytest
from msgspec.structs import replace

from jobglass.history.merge import merge
from jobglass.model import Flag, Usage, UsageSource
from jobglass.model.efficiency import cpu_ratio, gpu_ratio
from tests.support import make_job

AGENT, ACCOUNTING = UsageSource.AGENT, UsageSource.ACCOUNTING
SEEN = make_job(
    elapsed_seconds=1800,
    command="sbatch fit.sh",
    stdout_path="/home/ada/out",
    flags=(Flag.LONG, Flag.MEMORY_UNDER),
    usage=Usage(
        cpu_seconds=3600,
        cpu_source=AGENT,
        peak_memory_bytes=100,
        memory_source=AGENT,
        gpu_seconds=900,
        gpu_source=AGENT,
    ),
    gpus=1,
)
LATE = replace(SEEN.usage, gpu_seconds=1785)


def accounted(state="completed", **usage):
    sources = {"cpu_source": ACCOUNTING, "memory_source": ACCOUNTING}
    return make_job("1", state, usage=Usage(**sources | usage))


def test_live_facts_join_the_accounting_record_and_each_figure_keeps_its_source():
    record = accounted(cpu_seconds=14400, peak_memory_bytes=900, memory_is_upper_bound=True)
    job = merge(record, replace(SEEN, elapsed_seconds=3570, usage=LATE))
    assert (job.command, job.stdout_path) == ("sbatch fit.sh", "/home/ada/out")
    assert (job.state, job.elapsed_seconds, job.flags) == ("completed", 3600, (Flag.LONG,))
    assert (cpu_ratio(job).value, job.usage.cpu_source) == (1, ACCOUNTING)
    assert (gpu_ratio(job).value, job.usage.gpu_source) == (0.5, AGENT)
    assert (job.usage.peak_memory_bytes, job.usage.memory_source) == (100, AGENT)
    assert not job.usage.memory_is_upper_bound


def test_a_true_peak_that_the_agent_missed_is_kept():
    job = merge(accounted(peak_memory_bytes=900), SEEN)
    assert (job.usage.peak_memory_bytes, job.usage.memory_source) == (900, ACCOUNTING)


@pytest.mark.parametrize("record", [accounted("cancelled", cpu_seconds=0.01), accounted()])
def test_cpu_time_that_accounting_lost_is_judged_over_the_time_it_was_measured(record):
    job = merge(record, SEEN)
    assert (cpu_ratio(job).value, job.usage.cpu_source) == (0.5, AGENT)
    assert merge(record, job) == merge(job, SEEN) == job


def test_how_a_job_ended_is_not_mixed_from_two_stories():
    failed = make_job("1", "failed", exit_code=3, message="boom")
    assert merge(make_job("1", "completed"), failed) == make_job("1", "completed")
    assert merge(replace(failed, message=None), failed) == failed


def test_a_peak_from_half_the_run_loses_to_an_upper_bound_for_all_of_it():
    record = accounted(peak_memory_bytes=900, memory_is_upper_bound=True)
    for seen in (SEEN, merge(make_job("1", "completed"), SEEN)):
        usage = merge(record, seen).usage
        assert (usage.peak_memory_bytes, usage.memory_is_upper_bound) == (900, True)


def test_a_kill_for_memory_is_kept():
    seen = replace(SEEN, usage=replace(SEEN.usage, oom_kills=2))
    assert merge(accounted(peak_memory_bytes=900), seen).usage.oom_kills == 2


@pytest.mark.parametrize(("recorded", "seen"), [(11, 139), (127, 255), (None, 128)])
def test_an_exit_code_that_accounting_cut_short_is_restored(recorded, seen):
    record, listed = (make_job("1", "failed", exit_code=code) for code in (recorded, seen))
    assert merge(record, listed).exit_code == merge(listed, record).exit_code == seen
