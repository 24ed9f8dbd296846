import pytest

from tests.schedulers.lsf.standin import StandInLsf


@pytest.fixture
def farm(tmp_path):
    return StandInLsf(tmp_path)


@pytest.fixture
def lsf(farm):
    return farm.scheduler()
