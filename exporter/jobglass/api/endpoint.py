"""The one door of the API. Every route declared here gets its token checked and its viewer."""

import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar, get_args, get_type_hints

import msgspec
from flask import Request, current_app
from msgspec import Meta, Struct
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import BadRequest, Unauthorized

from jobglass.api.access import Access, Viewer
from jobglass.collect.cluster import Cluster
from jobglass.collect.site import Site
from jobglass.errors import JobglassError
from jobglass.model import Job

PREFIX = "/api/v1"
PRIVATE = "Only the job's owner, its project's leads and support staff see this."

Row = TypeVar("Row")
Query = TypeVar("Query", bound=Struct)
View = TypeVar("View", bound=Callable[..., Any])

Limit = Annotated[int, Meta(ge=0, le=10_000, description="The most rows to return.")]
Offset = Annotated[int, Meta(ge=0, le=100_000_000, description="Rows to skip.")]
Millis = Annotated[int, Meta(ge=0, le=253_402_300_799_000, description="Epoch milliseconds.")]
Names = Annotated[str, Meta(description="A comma list, or `*` for all.")]


class Page(Struct, Generic[Row], omit_defaults=True):
    """Every reply. Left unset, `total` is the number of rows and `as_of` the oldest listing's."""

    rows: list[Row]
    total: int | None = None
    as_of: datetime | None = None
    warning: str | None = None  # what is missing from the rows, and why


class NoQuery(Struct, frozen=True):
    pass


class ClusterQuery(Struct, frozen=True, kw_only=True):
    cluster: Names = "*"


class JobQuery(Struct, frozen=True, kw_only=True):
    """Names one attempt. Subclass it to add parameters."""

    cluster: Annotated[str, Meta(description="Needed when several clusters have this id.")] = "*"
    job_id: Annotated[str, Meta(description="As the user types it.")] = ""
    attempt: Annotated[str, Meta(description="From a job's row. Unset, the newest.")] = "*"


class Explained(JobglassError):
    """An expected state, such as no job chosen yet. The text is for the viewer."""

    status = 404


class Denied(Explained):
    status = 403


@dataclass(frozen=True)
class Call:
    site: Site
    viewer: Viewer

    def job(self, query: JobQuery, *, private: bool = False) -> Job:
        """The job that the query names, if the viewer may list it or, with `private`, read it."""
        if not query.job_id:
            raise Explained("Enter a job id, or open a job from the queue.")
        if not re.fullmatch(r"\w[\w.,:%+\[\]-]{0,1023}", query.job_id):
            raise Explained("That is not a job id. Enter one, or open a job from the queue.")
        attempt = None if query.attempt == "*" else query.attempt
        clusters = self.site.among(names(query.cluster))
        found = (self.site.find(cluster.name, query.job_id, attempt) for cluster in clusters)
        jobs = [job for job in found if job and self.viewer.may_list(job)]
        if not jobs:
            what = f"job {query.job_id}" if attempt is None else f"such run of job {query.job_id}"
            where = clusters[0].name if len(clusters) == 1 else "the chosen clusters"
            raise Explained(f"There is no {what} on {where}.")
        if len(jobs) > 1:
            where = " and ".join(job.cluster for job in jobs)
            raise Explained(f"There is a job {query.job_id} on {where}. Choose one cluster.")
        if private and not self.viewer.may_read(jobs[0]):
            raise Denied(PRIVATE)
        return jobs[0]

    def daemons_of(self, cluster: str) -> Cluster:
        """The one cluster that the text names, if the viewer may read its daemons' logs."""
        if not self.viewer.admin:
            raise Denied("Only admins see the daemons' logs.")
        clusters = self.site.among(names(cluster))
        if len(clusters) != 1:
            raise Explained("Choose one cluster.")
        return clusters[0]

    def cluster_of(self, job: Job) -> Cluster:
        return self.site.clusters[job.cluster]


@dataclass(frozen=True)
class Endpoint:
    path: str
    view: Callable[[Call, Any], Page[Any]]
    query: type[Struct]
    row: type[Struct]
    explain: Callable[[str], Any] | None


ENDPOINTS: dict[str, Endpoint] = {}


def endpoint(path: str, *, explain: Callable[[str], Any] | None = None) -> Callable[[View], View]:
    """Declares `view(call: Call, query: Q) -> Page[R]` as a GET route below /api/v1.

    Infinity discards the body of an error. So with `explain`, any JobglassError becomes a 200
    with the one row that `explain` makes of its text.
    """

    def register(view: View) -> View:
        hints = get_type_hints(view)
        (row,) = get_args(hints["return"])
        ENDPOINTS[path] = Endpoint(path, view, hints["query"], row, explain)
        return view

    return register


def current_site() -> Site:
    site: Site = current_app.extensions["site"]
    return site


def current_access() -> Access:
    access: Access = current_app.extensions["access"]
    return access


def require_token(request: Request, token: str) -> None:
    sent = request.headers.get("Authorization", "")
    if not hmac.compare_digest(sent.encode("latin-1", "replace"), f"Bearer {token}".encode()):
        raise Unauthorized("Send the token as `Authorization: Bearer TOKEN`.")


def require_scrape_token(request: Request) -> None:
    """Guards what Prometheus reads, if the site has set a token for that."""
    if token := current_app.extensions["scrape_token"]:
        require_token(request, token)


def answer(route: Endpoint, request: Request, token: str) -> Page[Any]:
    require_token(request, token)
    logins = request.args.getlist("viewer")
    if len(logins) > 1:
        raise BadRequest("viewer: given more than once")
    call = Call(current_site(), current_access().viewer(logins[0] if logins else ""))
    query = parse_query(request.args, route.query)
    try:
        page = route.view(call, query)
    except JobglassError as error:
        if route.explain is None:
            raise
        page = Page([route.explain(str(error))])
    if page.total is None:
        page.total = len(page.rows)
    if page.as_of is None:
        as_of = call.site.as_of(names(getattr(query, "cluster", "*")))
        page.as_of = moment(as_of or call.site.clock())
    return page


def parse_query(args: MultiDict[str, str], kind: type[Query]) -> Query:
    """An empty value counts as absent, since that is how Grafana sends an empty variable."""
    given = {}
    for name in kind.__struct_encode_fields__:
        values = args.getlist(name)
        if len(values) > 1:
            raise BadRequest(f"{name}: given more than once")
        if values and (text := values[0].strip()):
            if "\0" in text:
                raise BadRequest(f"{name}: holds a NUL character")
            given[name] = "*" if text == ".*" and name != "q" else text
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at `$.")
        raise BadRequest(f"{where.rstrip('`')}: {what}" if where else what) from None


def names(text: str) -> frozenset[str] | None:
    """A comma list; None for all. `.*` lets one variable feed both PromQL and the API."""
    found = frozenset(name.strip() for name in text.split(",")) - {""}
    return None if found & {"*", ".*"} or not found else found


def moment(seconds: float | None) -> datetime | None:
    """A time for a row, which is encoded as RFC 3339. One beyond the calendar is unknown."""
    if seconds is None or not 0 < seconds < 253_402_300_800:
        return None
    return datetime.fromtimestamp(int(seconds), UTC)
