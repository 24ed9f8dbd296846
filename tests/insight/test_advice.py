from hypothesis import given
from hypothesis import strategies as st

from jobglass.insight.case import Case, Tone
from jobglass.insight.verdict import judge
from jobglass.model import ExitReason, Request, State, Task, Usage
from jobglass.settings import Price
from tests.support import NOW, make_job

MIB, GIB = 1 << 20, 1 << 30


def run(state="completed", busy=4.0, peak=6 * GIB, usage=None, **fields):
    """An hour on 4 CPUs and 8 GiB, well used unless told otherwise."""
    seconds = busy * fields.get("elapsed_seconds", 3600)
    figures = {"cpu_seconds": seconds, "peak_memory_bytes": peak} | (usage or {})
    return make_job(state=state, usage=Usage(**figures), **fields)


def verdict(job, **around):
    return judge(Case(job=job, now=NOW, **around))


def test_a_wasteful_job_is_told_what_to_ask_for_and_what_it_saves():
    job = run(busy=4, peak=10 * GIB, cpus=32, memory_bytes=128 * GIB)
    found = verdict(job, prices=[Price(cpu_hour=0.1)], currency="EUR")
    assert found.text == (
        "It completed in 1 h and used 4 of its 32 CPUs and 10 GiB of its 128 GiB of memory. "
        "For the same work, ask for 5 CPUs and 13 GiB of memory next time."
    )
    assert found.request == Request(cpus=5, node_memory_bytes=13 * GIB)
    assert dict(found.evidence)["Saving"].startswith(
        "Frees 27 CPUs and 115 GiB of memory: 27 CPU-hours and 115 GiB-hours a run, worth 2.70 EUR."
    )


def test_a_request_that_fits_is_left_alone():
    found = verdict(run(time_limit_seconds=7200))
    assert (found.tone, found.request) == (Tone.GOOD, None)


def test_fewer_cpus_do_not_take_memory_with_them():
    job = run(busy=1, cpus=2, elapsed_seconds=15, memory_bytes=200 * MIB, peak=MIB)
    found = verdict(job)
    assert found.request == Request(cpus=1, node_memory_bytes=200 * MIB)
    assert found.text.endswith("used 1 of its 2 CPUs. For the same work, ask for 1 CPU next time.")


def test_a_second_hardware_thread_is_not_the_owners_waste():
    assert verdict(run(busy=1, cpus=2, requested_cpus=1)).request is None


def test_a_short_run_gets_a_wide_margin():
    job = run(elapsed_seconds=12, peak=200 * MIB, memory_bytes=GIB, time_limit_seconds=3600)
    assert verdict(job).request == Request(node_memory_bytes=448 * MIB, time_limit_seconds=600)


def test_memory_per_node_comes_from_the_fullest_node():
    wide = {"node_count": 4, "memory_bytes": 256 * GIB, "peak": 40 * GIB}
    found = verdict(run(usage={"node_peak_memory_bytes": 24 * GIB}, **wide))
    assert found.request == Request(node_memory_bytes=32 * GIB)
    assert "32 GiB of memory per node" in found.text
    assert verdict(run(**wide)).request is None


def test_never_less_memory_after_a_kill():
    killed = make_job(state="requeued", attempt="1.0", exit_reason=ExitReason.OUT_OF_MEMORY)
    for around in ({"attempts": [killed]}, {"earlier": [killed]}, {"siblings": [killed]}):
        assert verdict(run(peak=GIB), **around).request is None
    assert verdict(run(peak=GIB)).request == Request(node_memory_bytes=1536 * MIB)


def test_advice_is_enough_for_earlier_runs_too():
    found = verdict(run(peak=GIB, busy=1), earlier=[run(peak=3 * GIB, busy=3.9)])
    assert found.request == Request(node_memory_bytes=4 * GIB)


def test_an_upper_bound_can_lower_a_request_but_not_raise_it():
    bound = {"memory_is_upper_bound": True}
    assert "at most 2 GiB of its 8 GiB" in verdict(run(peak=2 * GIB, usage=bound)).text
    assert verdict(run(peak=8 * GIB, usage=bound)).request is None
    found = verdict(run("running", peak=8 * GIB))
    assert (found.label, found.request) == ("Short of memory", Request(node_memory_bytes=10 * GIB))


def test_thin_evidence_gives_no_advice():
    thin = {
        "too short": run(busy=0, peak=GIB, elapsed_seconds=3),
        "too early": run("running", 1, GIB, elapsed_seconds=600, time_limit_seconds=172800),
        "No usage was measured": make_job(state="running"),
        "Nothing measured calls": run(peak=0),
    }
    for said, job in thin.items():
        found = verdict(job)
        assert said in found.text
        assert found.request is None


def test_an_idle_job_keeps_its_cpus():
    found = verdict(run("running", busy=0, peak=200 * MIB, memory_bytes=GIB))
    assert (found.label, found.tone) == ("Idle", Tone.BAD)
    assert found.request == Request(node_memory_bytes=320 * MIB)


def test_gpus():
    assert verdict(run(gpus=1, usage={"gpu_seconds": 0})).request == Request(gpus=0)
    assert verdict(run(gpus=4, usage={"gpu_seconds": 3400})).request == Request(gpus=1)
    assert verdict(run(gpus=4, usage={"gpu_seconds": 7200})).request is None
    assert verdict(run(gpus=4)).request is None


def test_a_close_call_asks_for_more_time():
    assert verdict(run(time_limit_seconds=3660)).request == Request(time_limit_seconds=5400)


def test_a_failed_step_is_not_hidden_by_success():
    step = Task(task_id="1", kind="step", state=State.FAILED, native_state="FAILED", exit_code=2)
    assert "but step 1 (exit code 2) failed along the way" in verdict(run(), tasks=[step]).text


def test_comparison_with_earlier_runs():
    earlier = [run(elapsed_seconds=seconds) for seconds in (1100, 1200, 5000)]
    assert dict(verdict(run(), earlier=earlier).evidence)["Earlier runs"] == (
        "3 completed runs of this name typically took 20 min; this one took 3 times as long."
    )
    assert "Earlier runs" not in dict(verdict(run(), earlier=earlier[:2]).evidence)


@given(
    st.sampled_from(["running", "completed"]),
    st.floats(0, 70),
    st.integers(1, 64),
    st.integers(1, 1 << 40),
    st.integers(1, 1 << 40),
    st.integers(0, 10**6),
)
def test_advice_always_covers_what_was_used(state, busy, cpus, peak, memory, elapsed):
    fields = {"cpus": cpus, "memory_bytes": memory, "time_limit_seconds": 10**6}
    request = verdict(run(state, busy, peak, elapsed_seconds=elapsed, **fields)).request
    if request:
        assert request.cpus is None or busy <= request.cpus * 1.05 < cpus
        assert request.node_memory_bytes in (None, memory) or request.node_memory_bytes > peak
        assert request.time_limit_seconds is None or request.time_limit_seconds > elapsed


def test_a_running_job_near_its_time_limit_is_warned():
    found = verdict(run("running", time_limit_seconds=3900))
    assert found.text.startswith("It has 5 min left of its time limit of 1 h 5 min.")


def test_a_completed_job_that_did_nothing_is_questioned_first():
    found = verdict(run(busy=0), prices=[Price(cpu_hour=1)])
    assert found.text.endswith("did the work you expected; if so, ask for 1 CPU next time.")
    assert dict(found.evidence)["Cost of idling"] == "4.00 USD"


def test_a_job_that_outlived_a_kill_is_told_so_and_asked_for_more():
    for state in ("running", "completed"):
        found = verdict(run(state, peak=GIB, usage={"oom_kills": 1}))
        assert found.text.startswith("One of its processes was killed for lack of memory")
        assert found.request == Request(node_memory_bytes=16 * GIB)
    found = verdict(run("failed", exit_code=1, peak=GIB, usage={"oom_kills": 1}))
    assert found.request == Request(node_memory_bytes=16 * GIB)


def test_a_node_with_more_than_an_even_share_is_not_over_its_limit():
    """Six tasks of 700 MiB at 1 GiB a CPU, five of them on one node."""
    wide = {"cpus": 6, "node_count": 2, "memory_bytes": 6 * GIB, "peak": 4200 * MIB}
    wide["usage"] = {"node_peak_memory_bytes": 3500 * MIB}
    found = verdict(run(busy=6, **wide))
    assert (found.tone, found.request) == (Tone.GOOD, None)
    assert dict(found.evidence)["Memory"] == "4.1 GiB of 6 GiB (68%) at the peak over all nodes."
    assert verdict(run(busy=1, **wide)).request == Request(cpus=2, node_memory_bytes=4608 * MIB)


def test_a_peak_that_missed_the_end_of_the_run_lowers_no_request():
    early = {"cpu_seconds": 2400, "measured_seconds": 600}
    assert verdict(run(peak=GIB, usage=early)).request is None


def test_a_starved_gpu_is_not_called_fine():
    found = verdict(run(gpus=1, usage={"gpu_seconds": 216}))
    assert "Its GPU use is only 6%" in found.text
    assert (found.tone, found.request) == (Tone.WARNING, None)


def test_advice_to_use_one_gpu_names_the_memory_that_must_fit():
    found = verdict(run(gpus=4, usage={"gpu_seconds": 3600, "peak_gpu_memory_bytes": 300 * GIB}))
    assert "300 GiB of GPU memory, so check that it fits" in dict(found.evidence)["Headroom"]


def test_a_request_that_stays_for_the_sake_of_other_runs_says_so():
    assert verdict(run(peak=GIB), earlier=[run()]).text.endswith("other runs of it needed more.")
