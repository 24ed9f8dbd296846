"""Instant queries to Prometheus, or anything that speaks its HTTP API."""

import msgspec
import requests

from jobglass.errors import JobglassError, SourceError
from jobglass.settings import PrometheusSettings
from jobglass.settings.secrets import read_secret

TIMEOUT_SECONDS = 20


class _Labels(msgspec.Struct, gc=False):
    node: str = ""
    run_id: str = ""


class _Sample(msgspec.Struct, gc=False):
    metric: _Labels
    value: tuple[float, float]


class _Data(msgspec.Struct):
    result: list[_Sample]


class _Reply(msgspec.Struct):
    status: str
    data: _Data | None = None
    error: str = ""


# Not strict, because values arrive as strings.
_DECODER = msgspec.json.Decoder(_Reply, strict=False)

Values = dict[tuple[str, str], float]  # by run_id and node


class Prometheus:
    def __init__(
        self, url: str, settings: PrometheusSettings, timeout: float | None = None
    ) -> None:
        self._timeout = timeout
        self._url = url.rstrip("/")
        self._settings = settings
        self._session = requests.Session()
        if settings.tenant:
            self._session.headers[settings.tenant_header] = settings.tenant

    def query(self, expression: str, at: float) -> Values:
        response = self._post({"query": expression, "time": f"{at:.3f}"})
        status = f"{response.status_code} {response.reason}"
        if response.status_code in (401, 403):
            raise self._error(f"refused the login ({status}); check the `prometheus` settings")
        try:
            reply = _DECODER.decode(response.content)
        except (msgspec.DecodeError, UnicodeError):
            raise self._error(f"answered {status}, which is not a query result") from None
        if reply.status != "success" or reply.data is None:
            raise self._error(f"failed the query: {reply.error[:200] or status}")
        return {
            (sample.metric.run_id, sample.metric.node): sample.value[1]
            for sample in reply.data.result
            if 0 <= sample.value[1] < 1e30  # not NaN or infinite
        }

    def _post(self, form: dict[str, str]) -> requests.Response:
        try:
            return self._session.post(
                f"{self._url}/api/v1/query",
                data=form,
                auth=self._authorise,
                verify=self._settings.ca_file or True,
                timeout=self._timeout or TIMEOUT_SECONDS,
                allow_redirects=False,
            )
        except JobglassError as error:
            raise SourceError(str(error)) from None
        except OSError as error:
            raise self._error(describe_failure(error)) from None

    def _authorise(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Secrets are read each time, so that they can be rotated without a restart."""
        settings = self._settings
        if settings.token_file:
            request.headers["Authorization"] = bearer(read_secret(settings.token_file))
        elif settings.username:
            password = read_secret(settings.password_file) if settings.password_file else ""
            requests.auth.HTTPBasicAuth(settings.username.encode(), password.encode())(request)
        return request

    def _error(self, what: str) -> SourceError:
        return SourceError(f"Prometheus at {self._url} {what}")


def bearer(token: str) -> str:
    """The header's value. HTTP libraries send Latin-1, so this makes them send UTF-8."""
    return f"Bearer {token}".encode().decode("latin-1")


def describe_failure(error: Exception) -> str:
    """Why a request got no answer, without the library's chain of object names."""
    if isinstance(error, requests.Timeout):
        return "did not answer in time"
    cause: BaseException = error
    while inner := cause.__cause__ or cause.__context__:
        cause = inner
    return f"cannot be reached: {getattr(cause, 'strerror', None) or cause}"
