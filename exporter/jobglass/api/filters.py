"""The parameters that choose jobs, shared by every route that lists or sums them."""

from enum import StrEnum
from typing import Annotated, TypeVar

from msgspec import Meta, field
from msgspec.structs import replace
from werkzeug.exceptions import BadRequest

from jobglass.api.endpoint import Call, ClusterQuery, Limit, Millis, Names, Offset, names
from jobglass.collect.site import Site
from jobglass.model import SORT_KEYS, ExitReason, Flag, JobFilter, Reason, Sort, State

E = TypeVar("E", bound=StrEnum)

DEFAULT_SPAN_SECONDS = 2 * 86400
ME = "@me"


class ScopeQuery(ClusterQuery, frozen=True, kw_only=True):
    """Whose jobs, where and when."""

    user: Annotated[str, Meta(description="A comma list, `@me` for the viewer, or `*`.")] = "*"
    project: Annotated[str, Meta(description="A comma list, `(none)` for no project, or `*`.")] = (
        "*"
    )
    queue: Names = "*"
    since: Millis | None = field(default=None, name="from")
    until: Millis | None = field(default=None, name="to")


class RowsQuery(ScopeQuery, frozen=True, kw_only=True):
    limit: Limit = 500


class FilterQuery(ScopeQuery, frozen=True, kw_only=True):
    state: Annotated[str, Meta(description="A comma list of states, `active` or `ended`.")] = "*"
    reason: Names = "*"
    exit_reason: Names = "*"
    flag: Annotated[str, Meta(description="A comma list of flags, or `any`.")] = "*"
    node: Annotated[str, Meta(description="Jobs on this node.")] = "*"
    array_id: Annotated[str, Meta(description="The tasks of this array.")] = "*"
    not_user: Annotated[str, Meta(description="Users to leave out: a comma list, or `@me`.")] = ""
    ahead_of: Annotated[str, Meta(description="Jobs in line before this waiting job.")] = "*"
    q: Annotated[
        str, Meta(max_length=500, description="Text in the id, name, user, project or queue.")
    ] = ""
    sort: Annotated[
        str, Meta(description=f"One of {', '.join(SORT_KEYS)}. A leading `-` reverses it.")
    ] = "*"


class JobsQuery(FilterQuery, frozen=True, kw_only=True):
    limit: Limit = 500
    offset: Offset = 0
    page: Annotated[int, Meta(ge=1, le=10_000, description="Skips whole pages of `limit`.")] = 1


def users_of(call: Call, text: str) -> frozenset[str] | None:
    users = names(text)
    if users and ME in users:
        return users - {ME} | ({call.viewer.user} if call.viewer.user else set())
    return users


def job_filter(call: Call, query: ScopeQuery) -> JobFilter:
    """The filter that the query describes, narrowed to what the viewer may list."""
    until = None if query.until is None else query.until // 1000 + 1
    if query.since is None:
        since = (until or int(call.site.clock())) - DEFAULT_SPAN_SECONDS
    elif query.until is not None and query.since > query.until:
        raise BadRequest("from: later than to")
    else:
        since = -(-query.since // 1000)
    more = query if isinstance(query, FilterQuery) else FilterQuery()
    states, ended = _states(more.state)
    return JobFilter(
        clusters=names(query.cluster),
        users=users_of(call, query.user),
        not_users=users_of(call, more.not_user),
        projects=names(query.project),
        queues=names(query.queue),
        states=states,
        ended=ended,
        reasons=_members("reason", more.reason, Reason),
        exit_reasons=_members("exit_reason", more.exit_reason, ExitReason),
        flags=frozenset(Flag) if more.flag == "any" else _members("flag", more.flag, Flag),
        node=None if more.node == "*" else more.node,
        array_id=None if more.array_id == "*" else more.array_id,
        ahead_of=None if more.ahead_of == "*" else more.ahead_of,
        text=more.q or None,
        since=since,
        until=until,
        visible_to=call.viewer.visible_to,
    )


def on_this_site(site: Site, wanted: JobFilter) -> JobFilter:
    """History may also hold clusters that have left the settings."""
    return replace(wanted, clusters=frozenset(each.name for each in site.among(wanted.clusters)))


def job_sort(query: FilterQuery) -> Sort | None:
    if query.sort == "*":
        return None
    key = query.sort.removeprefix("-")
    if key not in SORT_KEYS:
        raise BadRequest(f"sort: expected one of {', '.join(SORT_KEYS)}, with - to reverse")
    return Sort(key, descending=key != query.sort)


def _states(text: str) -> tuple[frozenset[State] | None, bool | None]:
    if text in ("active", "ended"):
        return None, text == "ended"
    return _members("state", text, State), None


def _members(parameter: str, text: str, kind: type[E]) -> frozenset[E] | None:
    found = names(text.lower())
    try:
        return None if found is None else frozenset(map(kind, found))
    except ValueError:
        raise BadRequest(f"{parameter}: expected a comma list of {', '.join(kind)}") from None
