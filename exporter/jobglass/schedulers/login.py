"""How the server's account logs in to a REST scheduler."""

import ipaddress
import os
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import urlsplit

from requests.auth import AuthBase, HTTPBasicAuth

from jobglass.errors import JobglassError, SourceError
from jobglass.settings import ClusterSettings
from jobglass.settings.secrets import read_secret


class Login:
    def __init__(self, cluster: ClusterSettings) -> None:
        self._cluster = cluster
        has_password = bool(cluster.password_file or cluster.password_env)
        self.proves_identity = has_password or cluster.auth != "basic"

    def _password(self) -> str:
        """Read each time, so that it can be changed without a restart."""
        cluster = self._cluster
        if cluster.password_file:
            try:
                return read_secret(cluster.password_file)
            except JobglassError as error:
                raise SourceError(f"password_file: {error}") from None
        # The name is not repeated: it is where a password gets typed by mistake.
        if password := os.environ.get(cluster.password_env or "", "").strip():
            return password
        if cluster.password_env:
            raise SourceError("the variable that password_env names is not set")
        raise SourceError(f"auth: {cluster.auth} needs password_file or password_env")

    def auth(self, url: str, *, configured: bool) -> AuthBase | None:
        """A password goes only to an address in the settings, never to one from a reply."""
        cluster = self._cluster
        try:
            if cluster.auth == "kerberos":
                from requests_gssapi import HTTPSPNEGOAuth

                return HTTPSPNEGOAuth()  # type: ignore[no-any-return]
            if not (configured and self.proves_identity):
                return None
            if not cluster.username:
                raise SourceError("a password needs a username beside it")
            if not _is_private(url):
                raise SourceError("a password is sent only over TLS; use an https address")
            if cluster.auth == "ntlm":
                from requests_ntlm import HttpNtlmAuth

                ntlm: AuthBase = HttpNtlmAuth(cluster.username, self._password())
                return ntlm
        except ImportError:
            raise SourceError(
                f"auth: {cluster.auth} needs its extra: pip install 'jobglass[{cluster.auth}]'"
            ) from None
        return HTTPBasicAuth(cluster.username.encode(), os.fsencode(self._password()))

    def secrets(self) -> tuple[str, ...]:
        """The password, in each form that an error page might quote from the request."""
        try:
            password = self._password()
        except SourceError:  # then none was sent
            return ()
        return b64encode(os.fsencode(f"{self._cluster.username}:{password}")).decode(), password


def hide(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "********")
    return text


def _is_private(url: str) -> bool:
    parts = urlsplit(url)
    if parts.scheme == "https" or parts.hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
