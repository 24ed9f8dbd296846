"""The requests made of the ResourceManager, the NodeManagers and the timeline server."""

from collections.abc import Collection, Sequence

from msgspec import Raw

from jobglass.errors import SourceError
from jobglass.schedulers.http import Client, Query, origin
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.replies import HttpError, Reply
from jobglass.schedulers.yarn.values import items

TITLE = "YARN"
FORGOTTEN = "The ResourceManager no longer keeps this application."


class Api:
    def __init__(self, context: Context) -> None:
        settings = self._settings = context.cluster
        self.client = Client(settings, context.calls, TITLE, "/ws/v1/cluster")
        self.timeline = (settings.timeline_url or "").rstrip("/")
        # A cluster without security takes the caller's word for who it is.
        named = settings.username and not self.client.login.proves_identity
        self._identity: Query = {"user.name": settings.username or ""} if named else {}

    def get(self, path: str, query: Query | None = None) -> Reply:
        return self.client.get(path, {**(query or {}), **self._identity})

    def apps(self, states: Sequence[str], **query: str | int) -> list[Raw]:
        if types := self._settings.application_types:
            query["applicationTypes"] = ",".join(types)
        return items(self.get("/apps", {"states": ",".join(states), **query}), "apps", "app")

    def about(self, app_id: str, path: str = "") -> Reply:
        try:
            return self.get(f"/apps/{app_id}{path}")
        except HttpError as error:
            if error.status == 404:
                raise HttpError(FORGOTTEN, 404) from None
            raise

    def app(self, app_id: str) -> Raw:
        reply = self.about(app_id)
        if found := items(reply, "apps", "app"):
            return found[0]
        raise SourceError(f"{reply.sender} sent no application")

    def from_timeline(self, app_id: str, path: str) -> Reply:
        url = f"{self.timeline}/ws/v1/applicationhistory/apps/{app_id}{path}"
        return self.client.get_from(url, self._identity, [origin(self.timeline)])

    def from_node(self, url: str, query: Query, nodes: Collection[str], tail: int) -> Reply:
        """A NodeManager passes a request for a log that it has handed in to the timeline server."""
        known = {*nodes, origin(self.timeline)} - {""}
        return self.client.get_from(url, {**query, **self._identity}, known, tail=tail)

    def kill(self, app_id: str, user: str) -> None:
        """As `user`: by name where YARN trusts names, and otherwise as that user's proxy."""
        key = "doAs" if self.client.login.proves_identity else "user.name"
        self.client.send("PUT", f"/apps/{app_id}/state", {"state": "KILLED"}, {key: user})
