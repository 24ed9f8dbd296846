"""Asks the running server that these settings describe, from its own machine."""

import http.client
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from jobglass.errors import JobglassError, SourceError
from jobglass.settings import Settings, TlsSettings
from jobglass.settings.loader import data_dir, local_url
from jobglass.settings.secrets import TOKEN_VARIABLE, grafana_token

TIMEOUT_SECONDS = 90
Rows = list[dict[str, Any]]


class _Reply(msgspec.Struct):
    rows: Rows | None = None
    error: str | None = None


class Client:
    """Raises JobglassError with a line for the user. No proxy or redirect ever gets the token."""

    def __init__(
        self, settings: Settings, viewer: str = "", timeout: float = TIMEOUT_SECONDS
    ) -> None:
        self.url, self._viewer, self._timeout = local_url(settings), viewer, timeout
        self._tls = settings.tls and _trusting(settings.tls)
        try:
            self._token = grafana_token(settings, data_dir(settings))
        except JobglassError as error:
            raise JobglassError(
                f"{error}. The server's token is needed: run this as the server's account with "
                f"its --config or --data-dir, or set ${TOKEN_VARIABLE}."
            ) from None

    def rows(self, path: str, **parameters: str) -> Rows:
        """The rows of a route below /api/v1."""
        query = urlencode({"viewer": self._viewer, **parameters}, errors="replace")
        status, body = self._get(f"/api/v1{path}?{query}")
        if status == 401:
            raise SourceError(
                f"the server at {self.url} refused the token. Give its --config or --data-dir, "
                f"and check ${TOKEN_VARIABLE}."
            )
        try:
            reply = msgspec.json.decode(body, type=_Reply)
        except (msgspec.DecodeError, UnicodeError):
            reply = _Reply()
        if reply.rows is None:
            raise SourceError(reply.error or f"{self.url} answered {status}, but not as jobglass")
        return reply.rows

    def _get(self, target: str) -> tuple[int, bytes]:
        address = urlsplit(self.url).netloc
        connection = (
            http.client.HTTPSConnection(address, timeout=self._timeout, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(address, timeout=self._timeout)
        )
        try:
            headers = {"Authorization": f"Bearer {self._token}".encode()}
            connection.request("GET", target, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
        except ssl.SSLCertVerificationError as error:
            raise SourceError(
                f"the server at {self.url} does not show a valid copy of tls.cert_file "
                f"({error.verify_message}). Restart it if the certificate was renewed."
            ) from None
        except (OSError, http.client.HTTPException) as error:
            why = getattr(error, "strerror", None) or error
            raise SourceError(
                f"cannot reach the server at {self.url}: {why}. Is `jobglass serve` running, "
                "with these settings?"
            ) from None
        finally:
            connection.close()


def _trusting(tls: TlsSettings) -> ssl.SSLContext:
    """Trusts the server's own certificate and no other, since it seldom names a local address."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        chain = Path(tls.cert_file).read_text(encoding="ascii", errors="ignore")
        context.load_verify_locations(cadata="".join(chain.partition(ssl.PEM_FOOTER)[:2]))
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise JobglassError(f"cannot read a certificate from {tls.cert_file}: {why}") from None
    return context
