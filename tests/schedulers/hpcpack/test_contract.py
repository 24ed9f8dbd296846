import json

import pytest

from tests.schedulers.contract import FaultContract
from tests.schedulers.loopback import Answer


class TestContract(FaultContract):
    @pytest.fixture
    def scheduler(self, head):
        return head.scheduler(public_shares={r"\\files\home": "/mnt/home"})

    @pytest.fixture
    def since(self, head):
        return head.now - 86400

    @pytest.fixture
    def take_down(self, head):
        return lambda: setattr(head, "fault", lambda request: Answer(b"", 503))

    @pytest.fixture
    def cut_off(self, head):
        def cut(request):
            return Answer(json.dumps(head.answer(request).body).encode()[:-40])

        return lambda: setattr(head, "fault", cut)

    @pytest.fixture
    def garble_one(self, head):
        return lambda: head.change(14, SubmitTime="yesterday")

    @pytest.fixture
    def invent_state(self, head):
        return lambda: head.change(14, State="Hibernating") or "Hibernating"
