"""The agent's HTTP server and its sampling threads. A web framework would double its memory."""

import logging
import socket
import socketserver
import ssl
import sys
import threading
import zlib
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from jobglass.errors import JobglassError
from jobglass.node.routes import Reply, Routes, say

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
IDLE_SECONDS = 10


class _Handler(BaseHTTPRequestHandler):
    """One request to a connection."""

    server: "Server"
    timeout = IDLE_SECONDS
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        authorization = self.headers.get("Authorization", "").encode("latin-1", errors="replace")
        try:
            reply = self.server.routes.answer(path, dict(parse_qsl(query)), authorization)
        except Exception:
            log.exception("could not answer %r", path)
            reply = say(500, "the agent failed; see its log")
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        status, content_type, body = reply
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Connection", "close")
        if isinstance(body, bytes):
            if len(body) > 4096 and "gzip" in self.headers.get("Accept-Encoding", ""):
                body = zlib.compress(body, level=1, wbits=31)
                self.send_header("Content-Encoding", "gzip")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        # In chunks, so that the reader can tell a whole download from one that broke off.
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def version_string(self) -> str:
        return "jobglass"

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each scrape on each node would drown a site's logs."""


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, routes: Routes, tls: ssl.SSLContext | None) -> None:
        self.routes = routes
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._tls = tls
        self._slots = threading.BoundedSemaphore(MAX_CONNECTIONS)
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise JobglassError(f"cannot listen on {host}:{port}: {error.strerror}") from None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Runs in the connection's own thread, where a stalled handshake stops nobody else."""
        try:
            request.settimeout(IDLE_SECONDS)
            with self._tls.wrap_socket(request, server_side=True) if self._tls else request as link:
                super().finish_request(link, client_address)
        finally:
            self._slots.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a caller that hung up, or spoke no TLS
            log.exception("could not serve %s", client_address[0])


def tls_context(cert_file: str, key_file: str) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert_file, key_file, password="")
    except OSError as error:
        raise JobglassError(
            f"{cert_file} and {key_file} must be a PEM certificate and its key,"
            f" with no passphrase: {error.strerror}"
        ) from None
    return context


def repeat(work: Callable[[], None], interval: float, stop: threading.Event) -> None:
    """Runs `work` in a thread of its own until `stop` is set."""

    def loop() -> None:
        failing = False
        while not stop.is_set():
            try:
                work()
                failing = False
            except Exception:
                if not failing:
                    log.exception("a sample failed")
                failing = True
            stop.wait(interval)

    threading.Thread(target=loop, daemon=True).start()
