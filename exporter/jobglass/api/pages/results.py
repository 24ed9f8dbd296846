"""A job's results: one file, a zip, and the page on which to pick several."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated, Literal
from urllib.parse import quote, unquote, urlencode

from flask import Response, request
from msgspec import Meta, Struct
from werkzeug.exceptions import BadRequest

from jobglass.api.endpoint import Call, moment, parse_query
from jobglass.api.joblogs import owner_files
from jobglass.api.links import Link, dashboard_url
from jobglass.api.pages.render import render
from jobglass.api.pages.send import TEXT, ZIP, file_name, linked_job, send, unsized
from jobglass.files.archive import MAX_ZIP_BYTES, MAX_ZIP_FILES
from jobglass.files.owner import Download, clean_path, printable
from jobglass.insight.words import size
from jobglass.model import Job

MAX_VIEW_BYTES = 16 << 20  # a browser's tab stalls on much more
PAGE_FILES = 500


class PickQuery(Struct, frozen=True, kw_only=True):
    path: str = ""  # below the link's folder, and quoted once more: a name need not be UTF-8
    do: Literal["list", "view", "download", "zip"] = "list"
    q: str = ""
    hidden: bool = False
    all: bool = False  # tick every row
    page: Annotated[int, Meta(ge=1, le=1_000_000)] = 1


def view(call: Call, link: Link) -> Response:
    return _file(call, linked_job(call, link), link.target, show=True)


def download(call: Call, link: Link) -> Response:
    return _file(call, linked_job(call, link), link.target, show=False)


def zip_folder(call: Call, link: Link) -> Response:
    return _zip(call, linked_job(call, link), [link.target], hidden=False)


def pick(call: Call, link: Link) -> Response:
    job, query = linked_job(call, link), parse_query(request.args, PickQuery)

    def inside(quoted: str) -> str:
        return clean_path(posixpath.join(link.target, clean_path(_unquoted(quoted))))

    if request.method == "POST":
        paths = [inside(path) for path in request.form.getlist("path")]
        if not 0 < len(paths) <= PAGE_FILES:
            raise BadRequest(f"Go back, and tick from 1 to {PAGE_FILES} files or folders.")
        return _zip(call, job, paths, hidden=query.hidden)
    if query.do == "zip":
        return _zip(call, job, [inside(query.path)], hidden=query.hidden)
    if query.do != "list":
        return _file(call, job, inside(query.path), show=query.do == "view")
    return _listing(call, link, job, inside(query.path), query)


def _listing(call: Call, link: Link, job: Job, folder: str, query: PickQuery) -> Response:
    listing = owner_files(call.site, job).listing(
        folder,
        search=query.q,
        hidden=call.viewer.shows_hidden(job, query.hidden, folder),
        limit=PAGE_FILES,
        offset=(query.page - 1) * PAGE_FILES,
    )
    here = _quoted(clean_path(_unquoted(query.path)))

    def address(path: str = here, **more: object) -> str:
        return "?" + urlencode({"path": path, **({"hidden": 1} if query.hidden else {}), **more})

    rows = [
        {
            "name": printable(entry.name),
            "type": entry.type,
            "size": size(entry.size) if entry.type == "file" else "",
            "modified": f"{when:%Y-%m-%d %H:%M}" if (when := moment(entry.modified)) else "",
            "owner": entry.owner,
            "path": posixpath.join(here, _quoted(entry.name)),
        }
        for entry in listing.entries
    ]
    return render(
        "pick.html",
        job=job,
        login=link.login,
        back=dashboard_url(call.site, link),
        folder=printable(folder),
        here=here,
        parent=posixpath.dirname(here),
        query=query,
        rows=rows,
        listing=listing,
        pages=max(1, -(-listing.total // PAGE_FILES)),
        address=address,
        may_see_hidden=call.viewer.may_read_hidden(job),
        limits=f"{MAX_ZIP_BYTES >> 30} GiB and {MAX_ZIP_FILES:,} files",
    )


def _file(call: Call, job: Job, path: str, *, show: bool) -> Response:
    def start() -> Download:
        hidden = call.viewer.may_read_hidden(job)
        found = owner_files(call.site, job).download(path, hidden=hidden)
        return unsized(_beginning(found)) if show and (found.size or 0) > MAX_VIEW_BYTES else found

    name = posixpath.basename(path)
    return send(call, name, start, TEXT, show=True) if show else send(call, name, start)


def _beginning(file: Download) -> Iterator[bytes]:
    left = MAX_VIEW_BYTES
    with closing(file.chunks):
        while left > 0 and (chunk := next(file.chunks, b"")):
            yield chunk[:left]
            left -= len(chunk)
    yield f"\n\n[These are the first {MAX_VIEW_BYTES >> 20} MiB. Download it for all.]\n".encode()


def _zip(call: Call, job: Job, paths: list[str], *, hidden: bool) -> Response:
    hidden = call.viewer.shows_hidden(job, hidden, *paths)
    files = owner_files(call.site, job)
    return send(call, file_name(job, "-results.zip"), lambda: files.zip(paths, hidden=hidden), ZIP)


def _quoted(path: str) -> str:
    return quote(os.fsencode(path))


def _unquoted(path: str) -> str:
    return unquote(path, errors="surrogateescape")
