import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from jobglass.collect.on_demand import AT_ONCE, BURST, KEEP_SECONDS, OnDemand
from jobglass.errors import SourceError


def test_an_answer_is_kept_for_a_while():
    now, answers = [0], iter("ab")
    cache = OnDemand(lambda: now[0])
    assert [cache.ask("job", answers.__next__) for _ in range(3)] == ["a"] * 3
    now[0] += KEEP_SECONDS
    assert cache.ask("job", answers.__next__) == "b"


def test_a_failure_is_kept_too():
    calls = []

    def fail():
        calls.append(1)
        raise SourceError("down")

    cache = OnDemand()
    for _ in range(3):
        with pytest.raises(SourceError, match="down"):
            cache.ask("job", fail)
    assert len(calls) == 1


def test_calls_past_the_rate_are_refused_until_time_passes():
    now = [0]
    cache = OnDemand(lambda: now[0])
    for key in range(BURST):
        cache.ask(key, str)
    with pytest.raises(SourceError, match="Too many"):
        cache.ask("one more", str)
    now[0] += 1
    assert cache.ask("one more", lambda: "yes") == "yes"


def test_a_hung_scheduler_holds_only_some_threads():
    cache, release, inside = OnDemand(), threading.Event(), threading.Semaphore(0)
    cache.ask("known", lambda: "kept")

    def hang():
        inside.release()
        return release.wait(60)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        held = [pool.submit(cache.ask, key, hang) for key in range(AT_ONCE)]
        assert all(inside.acquire(timeout=60) for _ in held)
        with pytest.raises(SourceError, match="slow to answer"):
            cache.ask(0, hang)
        assert cache.ask("known", hang) == "kept"
        release.set()
    assert all(future.result() for future in held)
