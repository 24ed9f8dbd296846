import pytest

from jobglass.schedulers.protocol import Context
from jobglass.schedulers.simulated import Setup, Simulated
from jobglass.settings import ClusterSettings
from tests.support import NOW


class Clock:
    now = NOW

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def simulate(tmp_path, clock):
    """Makes an instance. Those of one test share a clock and a data folder."""

    def make(**setup):
        cluster = ClusterSettings(name="sim", scheduler="simulated", env=Setup(**setup).to_env())
        return Simulated(Context(cluster, tmp_path, clock=clock))

    return make


@pytest.fixture
def sim(simulate):
    return simulate()
