"""Ended jobs, for as long as the head node keeps them."""

from itertools import pairwise

from msgspec import Raw

from jobglass.model import AccountingPage
from jobglass.schedulers.hpcpack.api import Api
from jobglass.schedulers.hpcpack.records import JOB, Reader, Record
from jobglass.schedulers.hpcpack.values import id_in
from jobglass.schedulers.replies import read_each

PAGE_JOBS = 5000
OVERLAP_SECONDS = 120


def next_page(api: Api, reader: Reader, since: int, cursor: str | None, now: int) -> AccountingPage:
    """The filter has no upper bound, so a page is the start of a list in order of change."""
    reached = since if cursor is None else int(cursor)

    def parse(rows: list[Raw]) -> list[Record]:
        return read_each(rows, reader.read, "job").records

    def enough(rows: list[Raw]) -> bool:
        if len(rows) < PAGE_JOBS:
            return False
        changes = [record.changed for record in parse(rows[-PAGE_JOBS:])]
        in_order = all(one <= other for one, other in pairwise(changes))
        return in_order and max(changes, default=0) > reached

    order = {"sortJobsBy": "ChangeTime", "asc": "true"}
    query = {**api.changed_since(reached - OVERLAP_SECONDS), **order}
    rows, whole = api.rows("/jobs", JOB, query, enough)
    batch = read_each(rows, reader.read, "job", id_in)
    reached = max([reached, *(record.changed for record in batch.records)])
    if whole:  # one time in the future must not hide every change until then
        reached = min(reached, now)
    ended = {record.job.attempt: record.job for record in batch.records if record.job.ended}
    return AccountingPage(
        list(ended.values()), batch.rejected, cursor=str(reached), reached=reached, more=not whole
    )
