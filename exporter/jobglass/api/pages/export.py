"""A filtered list of jobs, as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec
from flask import Response

from jobglass.api.endpoint import Call
from jobglass.api.filters import FilterQuery, job_filter, job_sort
from jobglass.api.links import Link
from jobglass.api.pages.send import send, unsized
from jobglass.api.rows import JobRow, job_row
from jobglass.errors import SourceError
from jobglass.files.owner import Download
from jobglass.model import Job

_FOR_DASHBOARDS = ("from_ms", "to_ms", "zoom_to", "why", "state_seconds")
COLUMNS = [name for name in JobRow.__struct_fields__ if name not in _FOR_DASHBOARDS]

# Where a spreadsheet may start a cell: some split at semicolons or tabs, and then ignore quotes.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[ "]{0,64}[=+\-@＝＋－＠])|^(?=\s)""")


def job_list(call: Call, link: Link) -> Response:
    query = msgspec.convert(link.filters or {}, FilterQuery)

    def start() -> Download:
        selection = call.site.select(job_filter(call, query))
        selection.page(None, 1, 0)  # a history that is down gives a page now, not half a file
        if selection.warning:
            raise SourceError(f"The list would lack its ended jobs: {selection.warning}")
        return unsized(_encoded(call, selection.stream(job_sort(query))))

    return send(call, "jobs.csv", start, "text/csv; charset=utf-8")


def cell(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA.sub("'", value)
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%dT%H:%M:%SZ}"
    return str(value).lower() if isinstance(value, bool) else value


def _encoded(call: Call, jobs: Iterable[Job]) -> Iterator[bytes]:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel does not take the file for UTF-8
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for job in jobs:
        row = job_row(call, job)
        writer.writerow([cell(getattr(row, name)) for name in COLUMNS])
        if text.tell() > 1 << 16:
            yield text.getvalue().encode(errors="replace")
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode(errors="replace")
