import pytest

from tests.schedulers.contract import FaultContract
from tests.schedulers.gridengine.cell import recorded


class TestGridEngine(FaultContract):
    @pytest.fixture
    def scheduler(self, cell):
        return cell.scheduler

    @pytest.fixture
    def relist(self, cell):
        return lambda reply, **more: cell.commands.add("qstat", reply, when="-ext", **more)

    @pytest.fixture
    def take_down(self, relist):
        return lambda: relist("", stderr="error: commlib error: got select error", code=1)

    @pytest.fixture
    def cut_off(self, relist):
        return lambda: relist(recorded("qstat.xml")[:9000])

    @pytest.fixture
    def garble_one(self, relist):
        return lambda: relist(recorded("qstat.xml").replace(b"<slots>48<", b"<slots>many<"))

    @pytest.fixture
    def invent_state(self, relist):
        return lambda: relist(recorded("qstat.xml").replace(b"<state>T<", b"<state>Pr<")) or "Pr"
