"""Polls one source, in a thread of its own so that no source can stall another."""

import threading
import time
from collections.abc import Callable

from jobglass.collect.health import SourceHealth, describe, log_change, log_rejected
from jobglass.model import Rejected
from jobglass.schedulers.calls import calls_for


class Poller:
    def __init__(
        self,
        cluster: str,
        source: str,
        read: Callable[[], list[Rejected]],
        interval: float,
        retry: float,
        clock: Callable[[], float],
    ) -> None:
        """`read` stores what it finds and returns the records that it could not read."""
        self.health = SourceHealth()
        self.tried = threading.Event()
        self._name = f"{cluster}/{source}"
        self._source, self._read, self._clock = source, read, clock
        self._interval, self._retry = interval, retry
        self._rejected: list[Rejected] = []
        self._wake = threading.Event()
        self._stopped = False

    def poll(self) -> None:
        before, began = self.health, time.monotonic()
        try:
            with calls_for(self._source):
                rejected = self._read()
        except Exception as error:
            if not self._stopped:
                log_change(self._name, before, error)
            self.health = before.failed(describe(error), time.monotonic() - began)
        else:
            log_change(self._name, before, None)
            if rejected != self._rejected:
                log_rejected(self._name, rejected)
            self._rejected = rejected
            self.health = before.succeeded(self._clock(), time.monotonic() - began, len(rejected))
        self.tried.set()

    def start(self) -> None:
        threading.Thread(target=self._run, name=self._name, daemon=True).start()

    def wake(self) -> None:
        """Polls ahead of time."""
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _run(self) -> None:
        while not self._stopped:
            self.poll()
            interval = self._interval if self.health.up else self._retry
            # A scheduler that is slower than the interval still gets a rest between calls.
            self._wake.wait(max(interval - (self.health.duration_seconds or 0), interval / 4))
            self._wake.clear()
