"""Sends one cluster's requests to its REST scheduler."""

import threading
import time
from collections import deque
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

import requests
import urllib3

from jobglass.errors import SourceError
from jobglass.schedulers.calls import Calls
from jobglass.schedulers.login import Login, hide
from jobglass.schedulers.replies import HttpError, Reply
from jobglass.settings import ClusterSettings

MAX_REPLY_BYTES = 256 << 20  # after decompression
MAX_REDIRECTS = 3
CONNECT_SECONDS = 10  # so that a dead host does not use up the whole limit before the next is tried
_UNAVAILABLE = (502, 503, 504)

Query = Mapping[str, str | int]


class _Unavailable(SourceError):
    """This address cannot serve now, though another might."""


@dataclass(frozen=True)
class _Request:
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None  # sent as JSON
    limit: int = MAX_REPLY_BYTES
    keep_end: bool = False  # past the limit, drop the start rather than fail


class _Session(requests.Session):
    def __init__(self) -> None:
        super().__init__()
        self.trust_env = False  # no proxy and no .netrc: requests go where the settings say
        # A cookie would carry one request's identity into the next.
        self.cookies.set_policy(DefaultCookiePolicy(allowed_domains=()))

    def get_redirect_target(self, resp: requests.Response) -> None:
        """Keeps requests from following a redirect, and from reading its body with no limit."""


def origin(url: str) -> str:
    """Scheme, host and port, in one spelling. Empty for anything but a plain http(s) address."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except (ValueError, KeyError):
        return ""
    if not parts.hostname or "@" in parts.netloc or "\\" in parts.netloc:
        return ""
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"{parts.scheme}://{host}:{port}"


class Client:
    """`root` is the API's path, which an address in the settings may or may not end with."""

    def __init__(self, cluster: ClusterSettings, calls: Calls, title: str, root: str) -> None:
        self.login = Login(cluster)
        self._cluster, self._calls, self._title, self._root = cluster, calls, title, root
        urls = filter(None, (cluster.url, *cluster.standby_urls))
        self._bases = [url.rstrip("/").removesuffix(root) for url in urls]
        self._origins = {origin(base): base for base in self._bases}
        self.active = self._bases[0]
        # Each serves one request at a time, since NTLM logs in a connection and not a request.
        self._idle: deque[_Session] = deque()

    def get(self, path: str, query: Query | None = None) -> Reply:
        """Asks the address that last answered, and then the others."""
        faults = []
        for base in dict.fromkeys([self.active, *self._bases]):
            try:
                return self._ask(base, path, query, _Request())
            except _Unavailable as fault:
                faults.append(str(fault))
        raise SourceError("; ".join(dict.fromkeys(faults)))

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Never sent to a second address: one that timed out may still have acted on it."""
        return self._ask(self.active, path, query, _Request(method, headers or {}, body))

    def get_from(
        self, url: str, query: Query, known: Collection[str], *, tail: int | None = None
    ) -> Reply:
        """Asks another of the cluster's hosts, whose origins are `known`."""
        if origin(url) not in known:
            raise SourceError(f"{origin(url) or 'that address'} is not one of the cluster's hosts")
        request = _Request(headers={"Accept": "*/*"}, limit=tail, keep_end=True) if tail else None
        return self._follow(url + _encoded(query), request or _Request(), known)[1]

    def _ask(self, base: str, path: str, query: Query | None, request: _Request) -> Reply:
        url = base + self._root + path + _encoded(query)
        answered, reply = self._follow(url, request, self._origins)
        self.active = base if answered == origin(base) else self._origins[answered]
        return reply

    def _follow(self, url: str, request: _Request, known: Collection[str]) -> tuple[str, Reply]:
        deadline = time.monotonic() + self._cluster.timeout
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._exchange(url, request, deadline)
            if "Location" not in reply.headers or not 300 <= reply.status < 400:
                self._check(reply, request)
                if tap := self._calls.tap:
                    tap(f"{request.method} /{url.split('/', 3)[3]}", reply.body)
                return origin(url), reply
            try:
                url = urljoin(url, reply.headers["Location"])
            except ValueError:
                url = ""
            if origin(url) not in known:
                target = origin(url) or "an unreadable address"
                raise _Unavailable(f"{reply.sender} redirects to {target}, not in the settings")
            if not urlsplit(url).path:
                url = origin(url) + "/"
        raise _Unavailable(f"{reply.sender} redirects more than {MAX_REDIRECTS} times")

    def _check(self, reply: Reply, request: _Request) -> None:
        if "Refresh" in reply.headers:  # how a standby answers when it knows of no active peer
            raise _Unavailable(f"{reply.sender} is on standby")
        if 200 <= reply.status < 300:
            return
        words = " ".join(hide(reply.complaint(), self.login.secrets()).split())[:300]
        said = f"{reply.status}: {words}" if words else str(reply.status)
        if reply.status in _UNAVAILABLE:
            raise _Unavailable(f"{reply.sender} is unavailable ({said})")
        if reply.status in (401, 403) and request.method == "GET":
            hint = "check auth, username, the password and the account's rights"
            raise HttpError(f"{reply.sender} rejected the login ({said}); {hint}", reply.status)
        raise HttpError(f"{reply.sender} answered {said}", reply.status)

    def _exchange(self, url: str, request: _Request, deadline: float) -> Reply:
        """In a thread, since requests limits each read and not the whole, nor a name's lookup."""
        sender = f"{self._title} at {origin(url)}"
        auth = self.login.auth(url, configured=origin(url) in self._origins)
        answer: Future[Reply] = Future()

        def work() -> None:
            try:
                answer.set_result(self._transfer(sender, url, request, auth, deadline))
            except Exception as error:
                answer.set_exception(error)

        self._calls.count()
        threading.Thread(target=work, name="request", daemon=True).start()
        try:
            return answer.result(deadline - time.monotonic())
        except (TimeoutError, requests.Timeout, urllib3.exceptions.ReadTimeoutError):
            raise _Unavailable(f"{sender} did not answer in time") from None
        except requests.exceptions.SSLError as error:
            hint = "its certificate must be for that name, and signed by one in ca_file"
            raise _Unavailable(f"{sender} failed the TLS check ({_cause(error)}); {hint}") from None
        except urllib3.exceptions.HTTPError:  # these come bare only while the body is read
            raise _Unavailable(f"{sender} sent a reply that is cut short or damaged") from None
        except (OSError, ValueError) as error:
            cause = hide(_cause(error), self.login.secrets())
            raise _Unavailable(f"{sender} cannot be reached: {cause}") from None

    def _transfer(
        self, sender: str, url: str, request: _Request, auth: Any, deadline: float
    ) -> Reply:
        try:
            session = self._idle.pop()
        except IndexError:
            session = _Session()
        timeout, body = self._cluster.timeout, bytearray()
        try:
            with session.request(
                request.method,
                url,
                headers={"Accept": "application/json", **request.headers},
                json=request.body,
                auth=auth,
                verify=self._cluster.ca_file or True,
                timeout=(min(timeout, CONNECT_SECONDS), timeout),
                stream=True,
            ) as response:
                while chunk := response.raw.read1(1 << 16, decode_content=True):
                    body += chunk
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    if request.keep_end:
                        del body[: -request.limit]
                    elif len(body) > request.limit:
                        raise SourceError(f"{sender} sent over {request.limit >> 20} MiB")
        finally:
            self._idle.append(session)
        return Reply(sender, response.status_code, response.headers, bytes(body))


def _encoded(query: Query | None) -> str:
    return "?" + urlencode(query, safe="$,", quote_via=quote) if query else ""


def _cause(error: BaseException) -> str:
    """The innermost error, without the library's chain of object names."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error)
