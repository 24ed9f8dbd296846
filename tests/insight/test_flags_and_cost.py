import pytest

from jobglass.insight.cost import Hours, cost, wasted_cost, wasted_cost_of_hours
from jobglass.insight.flags import flags_of, long_key
from jobglass.model import ExitReason, Flag, Reason, Usage, UsageSource
from jobglass.settings import FlagSettings, Price
from tests.support import make_job

GIB = 1 << 30
BUSY = 4 * 3600


def flags(state="running", long_after=None, usage=None, **fields):
    job = make_job(state=state, usage=usage and Usage(**usage), **fields)
    return set(flags_of(job, FlagSettings(), long_after))


def test_dependencies():
    assert flags("pending", reason=Reason.DEPENDENCY) == {Flag.DEPENDENCY}
    assert flags("pending", reason=Reason.DEPENDENCY_NEVER) == {Flag.DEPENDENCY_NEVER}
    assert flags("pending", reason=Reason.HELD) == set()


@pytest.mark.parametrize(
    ("fields", "idle"),
    [
        ({"usage": {"cpu_seconds": 1}}, True),
        ({"usage": {"cpu_seconds": BUSY, "recent_cpus": 0}}, True),
        ({"usage": {"cpu_seconds": 1, "recent_cpus": 1}}, False),
        ({"usage": {"recent_cpus": 0, "recent_gpus": 0.9}}, False),
        ({"usage": {"cpu_seconds": 0}, "elapsed_seconds": 299}, False),
        ({"usage": {"cpu_seconds": 0}, "state": "suspended"}, False),
        ({"usage": None}, False),
        (
            {
                "usage": {"cpu_seconds": 0, "cpu_source": UsageSource.ACCOUNTING},
                "state": "failed",
                "exit_reason": ExitReason.TIMEOUT,
            },
            False,
        ),
    ],
)
def test_idle(fields, idle):
    assert (Flag.IDLE in flags(**fields)) is idle


def test_long():
    assert long_key(make_job()) == ("batch", "physics", 4)
    assert flags(long_after=3599) == {Flag.LONG}
    assert flags(long_after=3600) == flags(long_after=None) == set()


def test_an_upper_bound_proves_memory_under_but_never_over():
    bound = {"memory_is_upper_bound": True}
    assert flags(usage={"peak_memory_bytes": GIB} | bound) == {Flag.MEMORY_UNDER}
    assert flags(usage={"peak_memory_bytes": 10 * GIB}) == {Flag.MEMORY_OVER}
    assert flags(usage={"peak_memory_bytes": 10 * GIB} | bound) == set()
    assert flags(usage={"peak_memory_bytes": 6 * GIB}) == set()


def test_a_job_killed_for_memory_did_not_waste_it():
    usage = Usage(peak_memory_bytes=GIB)
    job = make_job(state="failed", exit_reason=ExitReason.OUT_OF_MEMORY, usage=usage)
    assert flags_of(job, FlagSettings(), None) == ()
    assert wasted_cost(job, [Price(gb_hour=1)]) == 0


def test_cost_by_resource_and_by_node():
    prices = [Price(cpu_hour=0.5, gb_hour=0.25, gpu_hour=3), Price(queue="whole", node_hour=10)]
    usage = Usage(cpu_seconds=2 * 3600, peak_memory_bytes=6 * GIB)
    job = make_job(elapsed_seconds=7200, gpus=1, usage=usage)
    assert cost(job, prices) == 2 * (4 * 0.5 + 8 * 0.25 + 3)
    assert wasted_cost(job, prices) == 2 * (3 * 0.5 + 2 * 0.25)  # the GPU was not measured
    whole = make_job(elapsed_seconds=7200, queue="whole", node_count=3, usage=usage)
    assert (cost(whole, prices), wasted_cost(whole, prices)) == (60, 45)
    assert wasted_cost_of_hours("whole", Hours(cpu=80, node=10), Hours(cpu=20), prices) == 25


def test_unknown_cost_is_none():
    assert cost(make_job(), []) is None
    assert cost(make_job(), [Price(queue="other", cpu_hour=1)]) is None
    assert cost(make_job(state="pending"), [Price(cpu_hour=1)]) is None
    assert wasted_cost(make_job(), [Price(cpu_hour=1)]) is None
