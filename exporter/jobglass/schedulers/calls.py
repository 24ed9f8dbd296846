"""Counts the calls made to a scheduler, under the name of the source that made them."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_source: ContextVar[str] = ContextVar("source", default="other")


@contextmanager
def calls_for(source: str) -> Iterator[None]:
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


class Calls:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()
        # When set, gets each request (a command line or a URL path) with its whole reply.
        self.tap: Callable[[str, bytes], None] | None = None

    def count(self) -> None:
        with self._lock:
            self._counts[_source.get()] += 1

    def totals(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)
