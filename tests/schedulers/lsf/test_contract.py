import pytest

from tests.schedulers.contract import FaultContract


class TestLsf(FaultContract):
    @pytest.fixture
    def scheduler(self, lsf):
        return lsf

    @pytest.fixture
    def take_down(self, farm):
        return lambda: farm.commands.add("bjobs", stderr="LSF is down. Please wait ...", code=255)

    @pytest.fixture
    def cut_off(self, farm):
        return lambda: farm.set(cut=3000)

    @pytest.fixture
    def garble_one(self, farm):
        return lambda: farm.set(edits=[("align[1]", 'a "quote" that is not escaped')])

    @pytest.fixture
    def invent_state(self, farm):
        return lambda: farm.change(107, stat="LIMBO") or "LIMBO"
