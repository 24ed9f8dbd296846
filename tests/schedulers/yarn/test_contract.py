import json

import pytest

from tests.schedulers.contract import FaultContract
from tests.schedulers.loopback import Answer


class TestContract(FaultContract):
    @pytest.fixture
    def scheduler(self, manager):
        return manager.scheduler()

    @pytest.fixture
    def take_down(self, manager):
        return lambda: setattr(manager, "fault", lambda request: Answer(b"", 503))

    @pytest.fixture
    def cut_off(self, manager):
        def cut(request):
            return Answer(json.dumps(manager.answer(request).body).encode()[:-40])

        return lambda: setattr(manager, "fault", cut)

    @pytest.fixture
    def garble_one(self, manager):
        return lambda: manager.apps[4].update(startedTime="yesterday")

    @pytest.fixture
    def invent_state(self, manager):
        return lambda: manager.apps[5].update(state="PARKED") or "PARKED"
