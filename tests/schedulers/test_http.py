import base64
import gzip
import sys
import time
from types import SimpleNamespace

import pytest
import spnego

from jobglass.errors import JobglassError, SourceError
from jobglass.schedulers import http
from jobglass.schedulers.calls import Calls, calls_for
from jobglass.schedulers.login import Login
from jobglass.settings import ClusterSettings
from jobglass.settings.loader import load_settings
from tests.schedulers.loopback import Answer, Loopback
from tests.support import free_port

PASSWORD = "hunter-2-ünique"
LOGIN = {"username": "HPC\\monitor", "password_env": "TEST_PASSWORD"}


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD)


@pytest.fixture
def server():
    with Loopback() as server:
        yield server


@pytest.fixture
def other():
    with Loopback() as server:
        yield server


def cluster(url, **settings):
    return ClusterSettings(name="c", scheduler="yarn", url=url, **settings)


def client(url, calls=None, **settings):
    return http.Client(cluster(url, **settings), calls or Calls(), "It", "/api")


def test_a_missing_url_is_a_settings_error(tmp_path):
    (tmp_path / "s.yaml").write_text("clusters:\n  - {name: c, scheduler: hpcpack}\n")
    with pytest.raises(JobglassError, match=r"line 2: clusters\[0\]: url is missing"):
        load_settings(tmp_path / "s.yaml")


@pytest.mark.parametrize("end", ["", "/", "/api", "/api/"])
def test_calls_are_counted_and_tapped(server, end):
    calls, tapped = Calls(), []
    calls.tap = lambda *exchange: tapped.append(exchange)
    with calls_for("queue"):
        assert client(server.url + end, calls).get("/jobs", {"$f": "a b&c"}).json(str) == "ok"
    assert (calls.totals(), tapped) == ({"queue": 1}, [("GET /api/jobs?$f=a%20b%26c", b'"ok"')])


def raw(content):
    return lambda file: file.write(content)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(b"", 401), "rejected the login"),
        (Answer({"Message": "No property Foo."}, 400), "answered 400: No property Foo."),
        (Answer(b"<html><title>Runtime Error</title>", 500), "answered 500: Runtime Error"),
        (Answer(b"<!DOCTYPE html><p>Please log in"), "a web page or XML in place of JSON"),
        (Answer(b'[{"a": 1}, {"a'), "cut short"),
        (Answer(b""), "cut short"),
        (Answer(b"Hello"), "not JSON"),
        (Answer({"a": 1}), "another shape"),
        (Answer(b"[]", 200, {"Content-Encoding": "gzip"}), "damaged"),
        (Answer(b"This is standby RM.", 200, {"Refresh": "3; url=x"}), "on standby"),
        (Answer(b"", 307, {"Location": "/api/x"}), "redirects more than"),
        (Answer(b"", 307, {"Location": "http://["}), "unreadable address"),
        (raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n[]"), "cut short"),
        (raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n"), "cut short"),
        (raw(b""), "cannot be reached"),
    ],
)
def test_a_fault_is_named(server, answer, cause):
    server.fault = lambda request: answer
    with pytest.raises(SourceError, match=cause):
        client(server.url, **LOGIN).get("/x").json(list)


def test_a_page_that_quotes_the_login_does_not_pass_it_on(server):
    server.fault = lambda r: Answer({"Message": f"{r.headers['Authorization']} {PASSWORD}"}, 401)
    with pytest.raises(SourceError, match=r"401: Basic \*+ \*+\)"):
        client(server.url, **LOGIN).get("/x")


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n["])
def test_the_time_limit_is_for_the_whole_request(server, start):
    def drip(file):
        file.write(start)
        for _ in range(40):
            file.write(b" ")
            time.sleep(0.05)

    server.fault = lambda request: drip
    with pytest.raises(SourceError, match="did not answer in time"):
        client(server.url, timeout=0.3).get("/x")


@pytest.mark.parametrize("status", [200, 307])
def test_the_size_limit_counts_what_is_unpacked(server, status):
    body = gzip.compress(b" " * (3 << 20))
    headers = {"Content-Encoding": "gzip", "Location": "/api/y"}
    server.fault = lambda request: Answer(body, status, headers)
    with pytest.raises(SourceError, match="sent over 1 MiB"):
        client(server.url)._ask(server.url, "/x", None, http._Request(limit=1 << 20))


def test_tls_is_verified(tmp_path):
    with Loopback(tmp_path) as server:
        with pytest.raises(SourceError, match="failed the TLS check"):
            client(server.url, **LOGIN).get("/x")
        with pytest.raises(SourceError, match=r"missing\.pem"):
            client(server.url, ca_file=str(tmp_path / "missing.pem")).get("/x")
        assert server.requests == []
        assert client(server.url, ca_file=server.ca_file).get("/x").status == 200


@pytest.mark.parametrize(
    ("url", "settings", "cause"),
    [
        ("http://head.invalid", LOGIN, "only over TLS"),
        ("https://head.invalid", {"password_env": "TEST_PASSWORD"}, "needs a username"),
        ("https://head.invalid", LOGIN | {"password_env": "s3cret"}, "^the variable .* not set$"),
        ("https://head.invalid", LOGIN | {"password_file": "/absent"}, "cannot read /absent"),
        ("https://head.invalid", {"auth": "ntlm", "username": "u"}, "needs password_file"),
        ("https://head.invalid", {"auth": "kerberos"}, r"jobglass\[kerberos\]"),
    ],
)
def test_a_login_that_cannot_work_says_why(monkeypatch, url, settings, cause):
    monkeypatch.setitem(sys.modules, "requests_gssapi", None)
    with pytest.raises(SourceError, match=cause):
        Login(cluster(url, **settings)).auth(url, configured=True)


def test_kerberos_is_left_to_its_library(server, monkeypatch):
    def negotiate(request):
        request.headers["Authorization"] = "Negotiate ticket"
        return request

    library = SimpleNamespace(HTTPSPNEGOAuth=lambda: negotiate)
    monkeypatch.setitem(sys.modules, "requests_gssapi", library)
    client(server.url, auth="kerberos").get("/x")
    assert server.requests[0].headers["Authorization"] == "Negotiate ticket"


def test_ntlm_logs_in(server, tmp_path, monkeypatch):
    (tmp_path / "users").write_text(f"HPC:monitor:{PASSWORD}\n")
    monkeypatch.setenv("NTLM_USER_FILE", str(tmp_path / "users"))
    context = spnego.server(protocol="ntlm", options=spnego.NegotiateOptions.use_ntlm)

    def handshake(request):
        token = request.headers.get("Authorization", "")[5:]
        challenge = context.step(base64.b64decode(token)) if token else b""
        words = f"NTLM {base64.b64encode(challenge or b'').decode()}".strip()
        return not context.complete and Answer(b"", 401, {"WWW-Authenticate": words})

    server.fault = handshake
    assert client(server.url, auth="ntlm", **LOGIN).get("/x").json(str) == "ok"
    assert context.client_principal == "HPC\\monitor"


def test_failover_stays_with_the_one_that_answers(server, other):
    server.fault = lambda request: Answer(b"", 503)
    dead = f"http://127.0.0.1:{free_port()}"
    ours = client(dead, standby_urls=(server.url, other.url))
    ours.get("/x")
    ours.get("/x")
    assert (len(server.requests), len(other.requests)) == (1, 2)
    other.fault = server.fault
    with pytest.raises(SourceError, match=r"unavailable.*cannot be reached.*unavailable"):
        ours.get("/x")


def test_an_action_is_never_sent_to_a_second_address(server, other):
    server.fault = lambda request: raw(b"")
    with pytest.raises(SourceError):
        client(server.url, standby_urls=(other.url,)).send("POST", "/x")
    assert other.requests == []


def test_a_redirect_is_followed_only_to_an_address_in_the_settings(server, other):
    server.fault = lambda request: Answer(b"", 307, {"Location": other.url + request.path})
    with pytest.raises(SourceError, match=f"redirects to {other.url}, not in the settings"):
        client(server.url, **LOGIN).get("/x")
    assert other.requests == []
    client(server.url, standby_urls=(other.url,)).send("PUT", "/x", {"a": 1})
    assert (other.requests[0].method, other.requests[0].body) == ("PUT", {"a": 1})


def test_another_host_gets_no_password_and_no_cookie(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    server.fault = lambda request: Answer("ok", 200, {"Set-Cookie": "who=monitor"})
    ours = client(server.url, **LOGIN)
    ours.get("/x")
    with pytest.raises(SourceError, match="not one of the cluster's hosts"):
        ours.get_from(f"{other.url}/log", {}, [server.url])
    ours.get_from(f"{other.url}/log", {}, [other.url])
    (request,) = other.requests
    assert not {"Authorization", "Cookie"} & set(request.headers)


@pytest.mark.parametrize("url", ["ftp://a", "http://a@b", "http://a\\@b", "http://a:x", "//a", ""])
def test_an_odd_address_has_no_origin(url):
    assert http.origin(url) == ""
