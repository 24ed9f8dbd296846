import pytest

from tests.schedulers.contract import SchedulerContract
from tests.support import NOW


class TestContract(SchedulerContract):
    @pytest.fixture(params=["cpu", "gpu", "tickets"])
    def scheduler(self, request, simulate):
        return simulate(kind=request.param, jobs=200, shared_lanes=10)

    @pytest.fixture
    def since(self):
        return NOW - 86400
