"""The files in a job's working directory."""

import posixpath
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from jobglass.api.endpoint import Call, Explained, JobQuery, Offset, Page, endpoint, moment
from jobglass.api.joblogs import owner_files
from jobglass.api.links import Kind, Links
from jobglass.files.owner import clean_path, printable
from jobglass.files.reader import MAX_ENTRIES

Folder = Annotated[str, Meta(max_length=2000, description="Below the working directory.")]

# The kinds of link behind `view_url` and `download_url`.
_LINKS = {"file": (Kind.VIEW, Kind.DOWNLOAD), "folder": (Kind.PICK, Kind.RESULTS_ZIP)}


class FilesQuery(JobQuery, frozen=True, kw_only=True):
    path: Folder = ""
    q: Annotated[str, Meta(max_length=500, description="Text in the name.")] = ""
    hidden: Annotated[bool, Meta(description="Include names that start with a dot.")] = False
    sort: Literal["name", "-name", "size", "-size", "modified", "-modified"] = "name"
    limit: Annotated[int, Meta(ge=0, le=1000, description="The most rows to return.")] = 200
    offset: Offset = 0
    page: Annotated[int, Meta(ge=1, le=1_000_000, description="Skips pages of `limit` rows.")] = 1


class FileRow(Struct):
    name: str
    type: str | None = None  # file, folder, link or other
    size_bytes: int | None = None
    modified: datetime | None = None
    owner: str | None = None
    folder: str = ""  # the `path` that opening this row leads to
    view_url: str | None = None
    download_url: str | None = None


@endpoint("/job/files", explain=FileRow)
def files(call: Call, query: FilesQuery) -> Page[FileRow]:
    """One folder of the job's results, sub-folders first, with signed links. Private."""
    job = call.job(query, private=True)
    path, offset = clean_path(query.path), query.offset + (query.page - 1) * query.limit
    hidden = call.viewer.shows_hidden(job, query.hidden, path)
    listing = owner_files(call.site, job).listing(
        path, search=query.q, hidden=hidden, sort=query.sort, limit=query.limit, offset=offset
    )
    if not listing.total and not path:
        raise Explained("No file's name holds that text." if query.q else "There are no files.")
    links = Links(call.site)
    rows = [FileRow("..", "folder", folder=_typed(posixpath.dirname(path)))] if path else []
    for entry in listing.entries:
        target = posixpath.join(path, entry.name)
        row = FileRow(printable(entry.name), entry.type, None, moment(entry.modified), entry.owner)
        row.size_bytes = entry.size if entry.type == "file" else None
        # A folder whose name is not UTF-8 cannot be put in a variable. Its View link opens it.
        row.folder = _typed(target if entry.type == "folder" and row.name == entry.name else path)
        if kinds := _LINKS.get(entry.type):
            row.view_url, row.download_url = (links.url(call, k, job, target=target) for k in kinds)
        rows.append(row)
    warning = None if listing.complete else f"Only {MAX_ENTRIES:,} of its names were looked at."
    return Page(rows, listing.total, warning=warning)


def _typed(path: str) -> str:
    """In a form that survives being a parameter, whose outer spaces are dropped."""
    return path if path == path.strip() else f"./{path}/"
