"""Streams a file to the browser, so that nothing in it can run there."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from urllib.parse import quote

from flask import Response, request

from jobglass.api.endpoint import Call, JobQuery
from jobglass.api.links import Link
from jobglass.api.pages.render import HEADERS
from jobglass.files.helper import STALL_SECONDS
from jobglass.files.owner import Download, Slots, printable
from jobglass.model import Job

MAX_DOWNLOADS = 16  # each holds one of the server's threads
MAX_DOWNLOADS_PER_USER = 4

BINARY = "application/octet-stream"
TEXT = "text/plain; charset=utf-8"
ZIP = "application/zip"

_downloads = Slots(
    MAX_DOWNLOADS, MAX_DOWNLOADS_PER_USER, "Too many downloads are running; try again shortly."
)


def linked_job(call: Call, link: Link) -> Job:
    """The link's attempt, if its viewer may still read it."""
    query = JobQuery(cluster=link.cluster, job_id=link.job_id, attempt=link.attempt)
    return call.job(query, private=True)


def file_name(job: Job, ending: str) -> str:
    return re.sub(r"[^\w.-]+", "_", f"{job.cluster}-{job.job_id}")[:100] + ending


def unsized(chunks: Iterable[bytes]) -> Download:
    def passing() -> Generator[bytes, None, None]:
        yield from chunks

    return Download(None, passing())


def send(
    call: Call, name: str, start: Callable[[], Download], kind: str = BINARY, *, show: bool = False
) -> Response:
    """A refusal from `start` becomes a page. A failure after it breaks off the reply."""
    if connection := request.environ.get("gunicorn.socket"):
        connection.settimeout(STALL_SECONDS)  # or a paused download would keep its place for ever
    with ExitStack() as stack:
        stack.enter_context(_downloads.hold(call.viewer.user))
        download = start()
        stack.enter_context(closing(download.chunks))
        held = stack.pop_all()

    def body() -> Iterator[bytes]:
        with held:
            yield from download.chunks

    response = Response(body(), headers=HEADERS, content_type=kind)
    response.call_on_close(held.close)
    if download.size is not None:
        response.content_length = download.size
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name)
    response.headers["Content-Disposition"] = (
        f'{"inline" if show else "attachment"}; filename="{plain}"; '
        f"filename*=UTF-8''{quote(printable(name), safe='')}"
    )
    return response
