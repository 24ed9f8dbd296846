import pytest

from tests.schedulers.yarn.manager import ResourceManager


@pytest.fixture
def manager(tmp_path):
    with ResourceManager(tmp_path) as manager:
        yield manager


@pytest.fixture
def scheduler(manager):
    return manager.scheduler()
