"""Asks a node's agent for what only that node knows: processes, its daemon log and task files."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import TypeVar

import msgspec
import requests

from jobglass.collect.prometheus import bearer, describe_failure
from jobglass.errors import JobglassError, NotOffered, SourceError
from jobglass.files.logs import LogPage
from jobglass.model import Node
from jobglass.node.replies import MAX_LOG_BYTES, Process
from jobglass.settings import AgentSettings
from jobglass.settings.secrets import read_secret

CONNECT_SECONDS = 3
REPLY_SECONDS = 15
DOWNLOAD_SECONDS = 300

T = TypeVar("T")
Query = Mapping[str, str | int | None]


class Agents:
    """Methods raise SourceError, or NotOffered where the site has not set that part up."""

    def __init__(self, settings: AgentSettings) -> None:
        self._settings = settings

    def address(self, node: Node) -> str:
        """HOST:PORT of the node's agent."""
        host = node.address or node.name
        default = f"[{host}]" if ":" in host else host
        return self._settings.addresses.get(node.name, f"{default}:{self._settings.port}")

    def processes(self, node: Node, run_id: str) -> list[Process]:
        """The job's processes there; none if it does not run there."""
        return self._decode(node, "/processes", {"run_id": run_id}, list[Process])

    def log(
        self,
        node: Node,
        *,
        before: int | None = None,
        limit: int = 1000,
        search: str = "",
        pattern: str | None = None,
    ) -> LogPage:
        """A page of the node's daemon log, narrowed to the lines that `pattern` finds."""
        query: Query = {"before": before, "limit": limit, "search": search, "pattern": pattern}
        return self._decode(node, "/log", query, LogPage)

    def log_bytes(self, node: Node) -> Iterator[bytes]:
        """The end of that log as it is. A refusal is raised at once, before the first chunk."""
        return self._chunks(node, self._get(node, "/log/raw", {}), DOWNLOAD_SECONDS)

    def task_file(self, node: Node, path: str) -> bytes | None:
        """A file below the agent's task folder, or None if it is absent."""
        response = self._get(node, "/task-file", {"path": path})
        content = b"".join(self._chunks(node, response, REPLY_SECONDS))
        return None if response.status_code == 204 else content

    def _decode(self, node: Node, route: str, query: Query, kind: type[T]) -> T:
        body = b"".join(self._chunks(node, self._get(node, route, query), REPLY_SECONDS))
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError):
            raise self._error(node, "sent a reply that is not an agent's") from None

    def _get(self, node: Node, route: str, query: Query) -> requests.Response:
        settings, address = self._settings, self.address(node)
        if not settings.token_file:
            raise NotOffered("Set agents.token_file to ask node agents for processes and logs")
        # The name comes from the scheduler, and the token goes wherever it points.
        if not re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}", address, re.ASCII):
            raise self._error(node, "has no valid address")
        try:
            token = read_secret(settings.token_file)
            with requests.Session() as session:
                session.trust_env = False  # a site's web proxy must not see the token
                response = session.get(
                    f"{settings.scheme}://{address}{route}",
                    params=query,
                    headers={"Authorization": bearer(token)},
                    verify=settings.ca_file or True,
                    timeout=(CONNECT_SECONDS, REPLY_SECONDS),
                    allow_redirects=False,
                    stream=True,
                )
        except JobglassError as error:
            raise SourceError(str(error)) from None
        except (OSError, ValueError) as error:
            raise self._error(node, describe_failure(error)) from None
        if response.status_code in (200, 204):
            return response
        with response:
            why = next(self._chunks(node, response, REPLY_SECONDS), b"")
        text = why[:300].decode(errors="replace").strip()
        if response.status_code == 501:
            raise NotOffered(f"The agent on {node.name} {text}")
        raise self._error(node, f"answered {response.status_code}: {text}")

    def _chunks(self, node: Node, response: requests.Response, seconds: float) -> Iterator[bytes]:
        deadline, size = time.monotonic() + seconds, 0
        with response:
            try:
                for chunk in response.iter_content(2**16):
                    size += len(chunk)
                    if size > MAX_LOG_BYTES or time.monotonic() > deadline:
                        raise self._error(node, "sent too much, or too slowly")
                    yield chunk
            except OSError:
                raise self._error(node, "broke off its reply") from None

    def _error(self, node: Node, what: str) -> SourceError:
        return SourceError(f"The agent on {node.name} ({self.address(node)}) {what}")
