"""Runs gunicorn inside this program, with one worker that lives and dies with it."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from jobglass.errors import JobglassError
from jobglass.settings import TlsSettings

log = logging.getLogger(__name__)

THREADS = 48  # most of them only wait, for a file system or a download


class Serving(NamedTuple):
    app: Callable[..., Any]
    stop: Callable[[], None]


def serve(listener: socket.socket, tls: TlsSettings | None, start: Callable[[], Serving]) -> None:
    """`start` runs in the worker, since threads do not survive the fork."""
    _Supervisor(_Application(listener, tls, start)).run()


class _Supervisor(Arbiter):  # type: ignore[misc]
    def handle_hup(self) -> None:
        """gunicorn would start a second worker, and so a second set of pollers."""
        self.handle_term()

    def ignore(self) -> None:
        pass

    handle_ttin = handle_ttou = handle_usr2 = handle_winch = ignore


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(
        self, listener: socket.socket, tls: TlsSettings | None, start: Callable[[], Serving]
    ) -> None:
        self._start = start
        self._serving: Serving | None = None
        self._lifeline = os.pipe()
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": 1,
            "worker_class": "gthread",
            "threads": THREADS,
            "timeout": 120,
            "graceful_timeout": 4,
            "keepalive": 120,  # longer than a scrape interval
            "limit_request_line": 8190,
            "loglevel": "error",
            "control_socket_disable": True,
            # The heartbeat file must stay writable when a disk is full.
            "worker_tmp_dir": "/dev/shm" if os.access("/dev/shm", os.W_OK) else None,
            "certfile": tls and tls.cert_file,
            "keyfile": tls and tls.key_file,
            "worker_exit": lambda _, worker: self._leave(worker),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., Any]:
        os.close(self._lifeline[1])
        threading.Thread(target=self._end_with_supervisor, daemon=True).start()
        try:
            self._serving = self._start()
        except JobglassError as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            os._exit(Arbiter.WORKER_BOOT_ERROR)
        return self._serving.app

    def _end_with_supervisor(self) -> None:
        os.read(self._lifeline[0], 1)  # returns when the supervisor is gone, even by SIGKILL
        self._stop(1)

    def _leave(self, worker: Any) -> None:
        if worker.pid == os.getpid():
            self._stop(0 if self._serving or not worker.alive else Arbiter.WORKER_BOOT_ERROR)

    def _stop(self, code: int) -> None:
        """Exits without unwinding, which would run the clean-up that belongs to the supervisor."""
        try:
            if self._serving:
                self._serving.stop()
        finally:
            os._exit(code)
