import pytest

from tests.schedulers.slurm.standin import StandInSlurm


@pytest.fixture
def slurm(tmp_path):
    return StandInSlurm(tmp_path)


@pytest.fixture
def scheduler(slurm):
    return slurm.scheduler()
