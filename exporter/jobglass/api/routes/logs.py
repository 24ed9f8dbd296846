"""A job's script and logs, and the daemons' logs, as rows for Grafana's logs panel."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

from jobglass.api import joblogs, onejob
from jobglass.api.endpoint import Call, ClusterQuery, Explained, JobQuery, Page, endpoint
from jobglass.api.endpoint import names as listed
from jobglass.api.joblogs import LogRequest, LogText
from jobglass.files.logs import MAX_PAGE_LINES, PAGE_LINES, display
from jobglass.model import State

MAX_SCRIPT_LINES = 20_000

Search = Annotated[str, Meta(max_length=500, description="Only lines with this text, in any case.")]
Lines = Annotated[int, Meta(ge=1, le=MAX_PAGE_LINES, description="Lines on a page.")]
PageNumber = Annotated[int, Meta(ge=1, le=100_000, description="1 is the newest page.")]
NodeName = Annotated[str, Meta(max_length=255, description="One node.")]


class LineRow(Struct):
    # The panel sorts by time and batch output has none, so this only counts the lines.
    timestamp: datetime
    body: str
    id: str
    node: str | None = None
    severity: str | None = None  # set on the server's own notes, and never on a line of the log


class LogQuery(JobQuery, frozen=True, kw_only=True):
    stream: Literal["stdout", "stderr", "head", "node"] = "stdout"
    node: NodeName = "*"
    q: Search = ""
    limit: Lines = PAGE_LINES
    page: PageNumber = 1


class DaemonQuery(ClusterQuery, frozen=True, kw_only=True):
    node: NodeName = "*"


class DaemonLogQuery(DaemonQuery, frozen=True, kw_only=True):
    q: Search = ""
    limit: Lines = PAGE_LINES
    page: PageNumber = 1


def explain(text: str) -> LineRow:
    return LineRow(datetime.now(UTC).replace(microsecond=0), text, "note", severity="info")


def one_node(text: str) -> str | None:
    return text if listed(text) else None


@endpoint("/job/script", explain=explain)
def script(call: Call, query: JobQuery) -> Page[LineRow]:
    """The script as it was submitted, one row a line. Private."""
    job = call.job(query, private=True)
    lines = joblogs.read_script(call.site, job).removesuffix(b"\n").split(b"\n", MAX_SCRIPT_LINES)
    parts: list[_Part] = [(display(line), None, None) for line in lines[:MAX_SCRIPT_LINES]]
    if len(lines) > MAX_SCRIPT_LINES:
        note = f"These are the first {MAX_SCRIPT_LINES:,} lines. Download the script for the rest."
        parts.append((note, None, "warning"))
    return _rows(job.submit_time, parts)


@endpoint("/job/log", explain=explain)
def log(call: Call, query: LogQuery) -> Page[LineRow]:
    """The newest lines of a job's output, or of the lines about it in the daemons' logs. Private.

    `head` is the manager's log and `node` is that of each node the job ran on.
    """
    job = call.job(query, private=True)
    if query.stream != "head" and onejob.opens_array(query, job):
        raise Explained("Each task has logs of its own. Open one under Tasks to see them.")
    attempts = onejob.optional(lambda: onejob.attempts_of(call, job)) or []
    runs = [run.start_time for run in attempts if run.start_time and run.attempt != job.attempt]
    if runs and job.state is State.PENDING and query.stream != "head":
        raise Explained("It waits to run again. Choose an earlier attempt to see that one's log.")
    request = LogRequest(limit=query.limit, page=query.page, search=query.q)
    text = joblogs.read_log(call.site, job, query.stream, request, one_node(query.node))
    daemon = query.stream in ("head", "node")
    ran_again = job.ended and any(start > (job.start_time or job.submit_time) for start in runs)
    if ran_again and not daemon and not joblogs.has_remote_logs(call.site, job):
        text.warnings.append(
            "The job has run again since this attempt, and may have replaced this log or added "
            "to it."
        )
    empty = "The log has no line about this job." if daemon else "The log is empty."
    return _log_rows(job.start_time or job.submit_time, text, request, empty)


@endpoint("/cluster/log", explain=explain)
def daemon_log(call: Call, query: DaemonLogQuery) -> Page[LineRow]:
    """The newest lines of the manager's log or, with `node`, of that node's daemon. For admins."""
    cluster = call.daemons_of(query.cluster)
    request = LogRequest(limit=query.limit, page=query.page, search=query.q)
    if node := one_node(query.node):
        text = joblogs.read_node_logs(call.site, cluster, [node], request)
    else:
        text = joblogs.read_manager_log(call.site, cluster, request)
    return _log_rows(int(call.site.clock()) - 60, text, request, "The log is empty.")


_Part = tuple[str, str | None, str | None]  # body, node, severity


def _log_rows(start: int, text: LogText, request: LogRequest, empty: str) -> Page[LineRow]:
    parts: list[_Part] = [(warning, None, "warning") for warning in text.warnings]
    if text.older:
        parts.append((f"For older lines, go to page {request.page + 1}.", None, "info"))
    parts += [(line.text, line.node, None) for line in text.lines]
    if not parts:
        if request.page > 1:
            empty = "This page is before the start of the log. Go to page 1."
        elif request.search:
            empty = "No line holds that text."
        parts.append((empty, None, "info"))
    return _rows(start, parts)


def _rows(start: int, parts: Iterable[_Part]) -> Page[LineRow]:
    first = datetime.fromtimestamp(start, UTC)
    return Page(
        [
            LineRow(first + timedelta(milliseconds=number), body, str(number), node, severity)
            for number, (body, node, severity) in enumerate(parts, 1)
        ]
    )
