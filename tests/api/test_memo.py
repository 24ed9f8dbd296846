import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from jobglass.api import memo
from jobglass.api.memo import shared


class Thing:
    pass


def test_viewers_who_ask_together_share_one_computation():
    owner, runs, together = Thing(), [], threading.Barrier(8)

    def work():
        runs.append(1)
        threading.Event().wait(0.05)
        return Thing()

    def ask(_):
        together.wait()
        return shared(owner, "key", work)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(ask, range(8)))) == len(runs) == 1


def test_a_failure_is_not_kept():
    owner = Thing()
    with pytest.raises(ZeroDivisionError):
        shared(owner, "key", lambda: 1 / 0)
    assert shared(owner, "key", lambda: 2) == 2


def test_an_answer_in_use_outlasts_many_that_are_not(monkeypatch):
    monkeypatch.setattr(memo, "MAX_KEPT", 4)
    owner = Thing()
    busy, idle = (shared(owner, key, Thing) for key in ("busy", "idle"))
    for key in range(10):
        shared(owner, key, Thing)
        assert shared(owner, "busy", Thing) is busy
    assert shared(owner, "idle", Thing) is not idle


def test_answers_go_with_their_owner():
    owner = Thing()
    answer = weakref.ref(shared(owner, "key", Thing))
    del owner
    gc.collect()
    assert answer() is None
