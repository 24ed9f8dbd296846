"""Checks all that can be checked, with clear errors, and then serves."""

import ctypes
import fcntl
import gc
import logging
import socket
import ssl
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from jobglass.errors import JobglassError
from jobglass.server.worker import Serving, serve
from jobglass.settings import Settings
from jobglass.settings.loader import data_dir, local_url
from jobglass.settings.secrets import grafana_token, read_secret
from jobglass.settings.values import split_address

if TYPE_CHECKING:
    from jobglass.collect.site import Site

log = logging.getLogger(__name__)

# A request gives up the interpreter lock at every socket or database call, and then waits this
# long to get it back from a thread that is parsing.
SWITCH_SECONDS = 0.0005
GC_AFTER_OBJECTS = 200_000  # a refresh makes many short-lived tuples, and no cycles
M_ARENA_MAX = -8
LOCK_PATIENCE_SECONDS = 2  # for a server that is just going down


def run(
    settings: Settings,
    *,
    prepare: Callable[["Site"], None] | None = None,
    started: Callable[["Site"], None] | None = None,
    extra_metrics: Callable[["Site"], bytes] | None = None,
) -> None:
    """Serves until a signal ends it.

    The hooks run in the serving process: `prepare` before the pollers start, `started` after
    that but before the first request is answered.
    """
    folder = data_dir(settings)
    with _lock(folder):
        token = grafana_token(settings, folder, create=True)
        _check_files(settings)

        def start() -> Serving:
            # Imported here, so that the supervising process stays small.
            from jobglass.api.app import create_app
            from jobglass.collect.site import Site
            from jobglass.metrics.exposition import Exposition

            sys.setswitchinterval(SWITCH_SECONDS)
            _share_one_heap()
            gc.set_threshold(GC_AFTER_OBJECTS)
            site = Site(settings, folder)
            metrics = Exposition(site, extra_metrics)
            app = create_app(site, token, metrics)
            gc.freeze()
            if prepare:
                prepare(site)
            site.start()
            if started:
                started(site)
            metrics.start()
            log.info("serving %s on %s", ", ".join(site.clusters), local_url(settings))
            return Serving(app, site.stop)

        serve(_listen(settings.listen), settings.tls, start)


def _share_one_heap() -> None:
    """glibc gives each thread a heap, and one thread cannot reuse what another has freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


def _lock(folder: Path) -> TextIO:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("a")
    except OSError as error:
        raise JobglassError(f"cannot use the data folder {folder}: {error.strerror}") from None
    deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.1)
        else:
            return lock
    lock.close()
    raise JobglassError(f"another jobglass server is using {folder}; give each its own data_dir")


def _check_files(settings: Settings) -> None:
    if settings.metrics.token_file:
        read_secret(settings.metrics.token_file)
    if tls := settings.tls:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")
        except OSError as error:
            raise JobglassError(
                f"tls: cannot use {tls.cert_file} with {tls.key_file}: {error.strerror}"
            ) from None


def _listen(address: str) -> socket.socket:
    host, port = split_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise JobglassError(f"cannot listen on {address}: {cause}") from None
