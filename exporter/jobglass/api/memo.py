"""Work that is done once, however many viewers ask for it and even if they ask together."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

T = TypeVar("T")

MAX_KEPT = 1024  # for one owner
UNUSED_SECONDS = 120

_lock = threading.Lock()
_kept: WeakKeyDictionary[object, dict[Hashable, tuple[float, Future[Any]]]] = WeakKeyDictionary()


def shared(owner: object, key: Hashable, work: Callable[[], T]) -> T:
    """The answer lives while it is asked for, and no longer than `owner`: a listing, or the site.

    So an answer that ages needs its time in `key`. A failure is not kept.
    """
    with _lock:
        answers, now = _kept.setdefault(owner, {}), time.monotonic()
        known = answers.pop(key, None)
        # The least lately used come first.
        while answers and (
            len(answers) >= MAX_KEPT or next(iter(answers.values()))[0] < now - UNUSED_SECONDS
        ):
            del answers[next(iter(answers))]
        answer: Future[Any] = known[1] if known else Future()
        answers[key] = now, answer
    if not known:
        try:
            answer.set_result(work())
        except Exception as error:
            with _lock:
                answers.pop(key, None)
            answer.set_exception(error)
    return cast(T, answer.result())
