"""An HTTP server on loopback, in a thread, for the stand-ins of the REST schedulers."""

import html
import json
import re
import ssl
import sys
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme

from tests.api.private import job_keys, unzip

Request = namedtuple("Request", "method path query headers body")
Answer = namedtuple("Answer", "body status headers", defaults=(200, {}))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts, owner = urlsplit(self.path), self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(parts.query))
        request = Request(self.command, parts.path, query, self.headers, body and json.loads(body))
        owner.requests.append(request)
        answer = owner.fault(request) or owner.answer(request)
        if callable(answer):  # it writes its own bytes
            self.close_connection = True
            answer(self.wfile)
            return
        content = (
            answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        )
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(content), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # clients do hang up
            super().handle_error(request, client_address)


class Loopback:
    """Override `answer`. Set `fault` to a function of the request, to answer in its place."""

    def __init__(self, tls_folder=None):
        self.requests, self.fault = [], lambda request: None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls_folder else 'http'}://{self.address}"
        if tls_folder:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.ca_file = str(tls_folder / "ca.pem")
            authority.cert_pem.write_to_path(self.ca_file)

    def answer(self, request):
        return Answer("ok")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def link(server, kind, viewer, job_id, **params):
    (row,) = server.rows("/job/links", viewer, job_id=job_id, kind=kind, **params)
    return row["url"]


def zipped(server, kind, viewer, job_id, **params):
    return unzip(server.http.get(link(server, kind, viewer, job_id, **params), timeout=30).content)


def act(server, viewer, job_id, action):
    """Confirms an action on a running `jobglass serve`, and gives the words of the outcome."""
    url = link(server, "actions", viewer, job_id)
    key = job_keys(server.http.get(url, timeout=30).text)[job_id]
    page = server.http.post(url, data={"action": action, "job": key}, timeout=30).text
    return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", page))
