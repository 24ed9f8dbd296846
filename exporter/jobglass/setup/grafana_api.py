"""Grafana's HTTP API, as far as installing and checking need it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import requests

from jobglass.collect.prometheus import bearer, describe_failure
from jobglass.errors import JobglassError, SourceError
from jobglass_dashboards.kit.formats import Json
from jobglass_dashboards.kit.queries import INFINITY

TOKEN_VARIABLE = "GRAFANA_SERVICE_ACCOUNT_TOKEN"
OLDEST_GRAFANA = (11, 6)
OLDEST_INFINITY = (3, 0)  # the first to put the viewer's login into a data source's settings
GET_INFINITY = (
    f"In Grafana, install it under Administration > Plugins, or run `grafana cli plugins install "
    f"{INFINITY}` and restart Grafana."
)


class NoAnswer(SourceError):
    """Grafana itself is out of reach, so the next request would fare no better."""


class Refused(SourceError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Grafana:
    """Raises SourceError. No message holds a token, and no redirect gets one."""

    def __init__(
        self, url: str, token: str, *, ca_file: str | None = None, timeout: float = 30
    ) -> None:
        self.url = url.rstrip("/")
        self.secrets = [token]  # kept out of messages, should a reply repeat one
        self._token, self._verify, self._timeout = token, ca_file or True, timeout

    def get(self, path: str, kind: Any = Json) -> Any:
        return self._decode(self._request("GET", path), kind)

    def find(self, path: str) -> Json | None:
        response = self._request("GET", path)
        return None if response.status_code == 404 else self._decode(response, Json)

    def send(
        self, method: str, path: str, body: Json, headers: Mapping[str, str] | None = None
    ) -> None:
        self._decode(self._request(method, path, body, headers), Json)

    def health(self) -> tuple[str | None, bool]:
        """Its version, unless it hides that, and whether its pages may be framed."""
        response = self._request("GET", "/api/health")
        if response.status_code == 404 or "database" not in (reply := self._decode(response, Json)):
            raise self._not_grafana(response)
        return reply.get("version"), "X-Frame-Options" not in response.headers

    def infinity_version(self) -> str | None:
        """None if it is not installed."""
        plugin = self.find(f"/api/plugins/{INFINITY}/settings")
        return None if plugin is None else str(plugin.get("info", {}).get("version", ""))

    def query(self, queries: Sequence[Json], start: int, end: int) -> list[Json]:
        """Runs queries as a panel does. Gives the first one's frames, or raises the first error."""
        body = {"queries": queries, "from": str(start * 1000), "to": str(end * 1000)}
        response = self._request("POST", "/api/ds/query", body)
        # A query that fails makes the status 400, with the cause among the results.
        failed = response.status_code == 400 and b'"results"' in response.content
        results: dict[str, _Result] = self._decode(response, _Results, check=not failed).results
        for result in results.values():
            if result.error:
                raise SourceError(self._safe(result.error))
        return results.get(queries[0]["refId"], _Result()).frames

    def _request(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> requests.Response:
        try:
            return requests.request(
                method,
                self.url + path,
                json=body,
                headers=headers,
                auth=self._authorise,  # as a header, ~/.netrc would replace it
                verify=self._verify,
                timeout=self._timeout,
                allow_redirects=False,
            )
        except (OSError, ValueError) as error:
            why = self._safe(describe_failure(error))
            if isinstance(error, requests.exceptions.SSLError):
                why += "; for a private certificate authority, give --ca-file"
            raise NoAnswer(f"Grafana at {self.url} {why}") from None

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = bearer(self._token)
        return request

    def _decode(self, response: requests.Response, kind: Any, *, check: bool = True) -> Any:
        status = response.status_code
        if response.is_redirect:
            target = self._safe(response.headers["Location"].partition("?")[0])
            raise SourceError(
                f"{self.url} redirects to {target}. Give Grafana's own address, with its sub-path."
            )
        if check and status >= 400:
            raise Refused(status, self._refusal(response))
        try:
            return msgspec.json.decode(response.content, type=kind)
        except (msgspec.DecodeError, UnicodeError):
            raise self._not_grafana(response) from None

    def _refusal(self, response: requests.Response) -> str:
        if response.status_code == 401:
            return (
                "Grafana refused the token. Make one under Administration > Users and access > "
                "Service accounts."
            )
        try:
            said = msgspec.json.decode(response.content, type=Json).get("message")
        except (msgspec.DecodeError, UnicodeError):
            said = None
        asked = f"{response.request.method} {response.request.path_url}"
        text = f"Grafana answered {response.status_code} to {asked}: {said or response.reason}"
        advice = ". Give the service account the Admin role." * (response.status_code == 403)
        return self._safe(text) + advice

    def _not_grafana(self, response: requests.Response) -> SourceError:
        return SourceError(
            f"{self.url} answered {response.status_code}, but not as Grafana's API does. "
            "Give Grafana's own address, with its sub-path."
        )

    def _safe(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[token]")
        return "".join(c if c.isprintable() else " " for c in text[:400])


class _Result(msgspec.Struct):
    frames: list[Json] = []
    error: str = ""


class _Results(msgspec.Struct):
    results: dict[str, _Result]


def column(frames: Sequence[Json], name: str) -> list[Any]:
    """One field's values. A frame with no rows has no fields either."""
    return [
        value
        for frame in frames
        for field, values in zip(
            frame["schema"].get("fields") or [],
            frame.get("data", {}).get("values") or [],
            strict=False,
        )
        if field.get("name") == name
        for value in values
    ]


def require_grafana(version: str | None) -> None:
    if _older(version, OLDEST_GRAFANA):
        oldest = ".".join(map(str, OLDEST_GRAFANA))
        raise JobglassError(f"Grafana {version} is too old. Upgrade it to {oldest} or later.")


def require_infinity(version: str | None) -> None:
    if version is None:
        raise JobglassError(f"The Infinity plugin is missing. {GET_INFINITY}")
    if _older(version, OLDEST_INFINITY):
        oldest = ".".join(map(str, OLDEST_INFINITY))
        raise JobglassError(f"Infinity {version} is too old: {oldest} is needed. {GET_INFINITY}")


def _older(version: str | None, oldest: tuple[int, int]) -> bool:
    match = re.match(r"v?(\d+)\.(\d+)", version or "")
    return match is not None and (int(match[1]), int(match[2])) < oldest
