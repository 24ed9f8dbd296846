"""The cache and the rate limit between viewers and a scheduler."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

from jobglass.errors import SourceError

T = TypeVar("T")

KEEP_SECONDS = 20
CALLS_PER_SECOND = 5
BURST = 60
AT_ONCE = 8  # so that a hung scheduler holds only some of the server's threads


class OnDemand:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._answers: dict[Hashable, tuple[float, Future[Any]]] = {}
        self._allowance, self._counted_at = float(BURST), clock()
        self._waiting = 0

    def ask(self, key: Hashable, fetch: Callable[[], T]) -> T:
        """Viewers who ask the same at once share one call. A failure is kept like an answer."""
        with self._lock:
            answer, first = self._admit(key)
            waits = not answer.done()
            self._waiting += waits
        try:
            if first:
                try:
                    answer.set_result(fetch())
                except Exception as error:
                    answer.set_exception(error)
            return cast(T, answer.result())
        finally:
            with self._lock:
                self._waiting -= waits

    def forget(self) -> None:
        with self._lock:
            self._answers = {}

    def _admit(self, key: Hashable) -> tuple[Future[Any], bool]:
        now = self._clock()
        self._answers = {k: v for k, v in self._answers.items() if now - v[0] < KEEP_SECONDS}
        known = self._answers.get(key)
        if known and known[1].done():
            return known[1], False
        if self._waiting >= AT_ONCE:
            raise SourceError("The scheduler is slow to answer. Try again in a moment.")
        if known:
            return known[1], False
        self._allowance = min(BURST, self._allowance + (now - self._counted_at) * CALLS_PER_SECOND)
        self._counted_at = now
        if self._allowance < 1:
            raise SourceError("Too many jobs are being opened at once. Try again in a moment.")
        self._allowance -= 1
        self._answers[key] = (now, Future())
        return self._answers[key][1], True
