"""The head node's lists: their paging, and the properties that this release has."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Raw

from jobglass.errors import SourceError
from jobglass.schedulers.hpcpack.times import DEFAULT_PATTERN, TimeFormat
from jobglass.schedulers.hpcpack.values import Row
from jobglass.schedulers.http import Client, Query
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.replies import HttpError, Reply

log = logging.getLogger(__name__)

TITLE = "HPC Pack"
PAGE_ROWS = 1000
MAX_ROWS = 1_000_000
MAX_PAGES = 10_000
MAX_COUNTED = 20_000  # rows, where a release does not say how many a list has
CONTINUATION = "x-ms-continuation-queryId"
ROW_COUNT = "x-ms-row-count"
UNDOCUMENTED = "PendingReason"  # so there is no telling with which status it is refused

Enough = Callable[[list[Raw]], bool]


@dataclass(frozen=True)
class Properties:
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()  # those that a release may lack


class Rows(NamedTuple):
    rows: list[Raw]
    whole: bool


class _Lost(SourceError):
    """The server has forgotten where a listing had got to."""


class Api:
    def __init__(self, context: Context) -> None:
        self.client = Client(context.cluster, context.calls, TITLE, "/hpc")
        self._lacks: dict[Properties, frozenset[str]] = {}
        self._times: TimeFormat | None = None

    def optional(self, path: str, kind: Any, query: Query | None = None) -> Any:
        """None from a release that has no such route."""
        try:
            return self.client.get(path, query).json(kind)
        except HttpError as error:
            if error.status == 404:
                return None
            raise

    def times(self, *, afresh: bool = False) -> TimeFormat:
        if self._times is None or afresh:
            pattern = self.optional("/cluster/info/dateTimeFormat", str)
            self._times = TimeFormat(pattern or DEFAULT_PATTERN)
        return self._times

    def changed_since(self, time: int) -> Query:
        return {"$filter": f"ChangeTimeFrom eq {self.times().write(time)}"}

    def item(self, path: str, properties: Properties | None = None) -> Row:
        reply = self._get(path, properties, {}) if properties else self.client.get(path)
        try:
            return Row.parse(reply.json(Raw))
        except ValueError as error:
            raise SourceError(f"{reply.sender} sent JSON of another shape: {error}") from None

    def first(
        self, path: str, properties: Properties, query: Query, rows: int
    ) -> tuple[list[Raw], int]:
        """The first rows of a list, and the length of all of it."""
        reply = self._get(path, properties, {**query, "startRow": 0, "rowsPerRead": rows})
        found: list[Raw] = reply.json(list[Raw])
        if CONTINUATION in reply.headers and ROW_COUNT not in reply.headers:  # no row numbers
            found = self.rows(path, properties, query, lambda all_: len(all_) >= MAX_COUNTED).rows
            return found[:rows], len(found)
        return found, _row_count(reply) or len(found)

    def rows(
        self, path: str, properties: Properties, query: Query, enough: Enough = lambda rows: False
    ) -> Rows:
        """A lost continuation starts the list again, and a second falls back on row numbers."""
        for _ in range(2):
            try:
                return self._pages(path, properties, query, enough, numbered=False)
            except _Lost as lost:
                log.info("%s lost its place in %s: %s", TITLE, path, lost)
        return self._pages(path, properties, query, enough, numbered=True)

    def _pages(
        self, path: str, properties: Properties, query: Query, enough: Enough, *, numbered: bool
    ) -> Rows:
        rows: list[Raw] = []
        place: Query = {"startRow": 0} if numbered else {}
        for _ in range(MAX_PAGES):
            try:
                reply = self._get(path, properties, {**query, "rowsPerRead": PAGE_ROWS, **place})
            except HttpError as error:
                if "queryId" in place and error.status not in (401, 403):
                    raise _Lost(str(error)) from None
                raise
            page: list[Raw] = reply.json(list[Raw])
            rows += page
            if numbered:
                total = _row_count(reply)
                more = bool(page) and (total is None or len(rows) < total)
                place = {"startRow": len(rows)}
            else:
                more = bool(reply.headers.get(CONTINUATION))
                place = {"queryId": reply.headers.get(CONTINUATION, "")}
            if not more or enough(rows):
                return Rows(rows, whole=not more)
            if len(rows) > MAX_ROWS:
                break
        raise SourceError(f"{TITLE} lists over {MAX_ROWS:,} rows or {MAX_PAGES:,} pages in {path}")

    def _get(self, path: str, properties: Properties, query: Query) -> Reply:
        """One unknown property fails a request whole, so a refusal is probed for which it was."""

        def ask(optional: Sequence[str], query: Query) -> Reply:
            names = ",".join([*properties.required, *optional])
            return self.client.get(path, {"properties": names, **query})

        def refuses(name: str) -> bool:
            try:
                ask([name], one_row)
            except HttpError as error:
                if (
                    error.status not in (400, 422)
                    and name != UNDOCUMENTED
                    and name not in str(error)
                ):
                    raise
                return True
            return False

        lacks = self._lacks.get(properties, frozenset())
        hoped = [name for name in properties.optional if name not in lacks]
        try:
            return ask(hoped, query)
        except HttpError as error:
            if not hoped or "queryId" in query or error.status in (401, 403):
                raise
        one_row = {**query, "rowsPerRead": 1} if query else query
        ask([], one_row)  # if this fails too, the fault is another
        if refused := set(filter(refuses, hoped)):
            log.info("%s does not offer %s", TITLE, ", ".join(sorted(refused)))
            self._lacks[properties] = lacks | refused
        return ask([name for name in hoped if name not in refused], query)


def _row_count(reply: Reply) -> int | None:
    text = reply.headers.get(ROW_COUNT, "")
    return int(text) if text.isdecimal() and len(text) < 10 else None
