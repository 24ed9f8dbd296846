"""The record of job control."""

from datetime import datetime

from msgspec import Struct

from jobglass.api.audit import Audit, Record
from jobglass.api.endpoint import (
    Call,
    ClusterQuery,
    Denied,
    Limit,
    Offset,
    Page,
    endpoint,
    moment,
    names,
)


class AuditQuery(ClusterQuery, frozen=True, kw_only=True):
    limit: Limit = 200
    offset: Offset = 0


class AuditRow(Struct):
    message: str
    time: datetime | None = None
    login: str | None = None
    user: str | None = None  # who acted
    cluster: str | None = None
    job_id: str | None = None
    attempt: str | None = None
    owner: str | None = None
    action: str | None = None
    argument: str | None = None
    outcome: str | None = None  # done, failed, refused or unknown


@endpoint("/audit", explain=AuditRow)
def audit(call: Call, query: AuditQuery) -> Page[AuditRow]:
    """Actions on jobs, newest first.

    Admins and support see all of them. Others see their own, and those done to their jobs.
    """
    viewer = call.viewer
    if viewer.user is None:
        raise Denied("Sign in to see the record of actions.")
    user = None if viewer.admin or viewer.support else viewer.user
    record = Audit(call.site.data_dir)
    found, total = record.page(names(query.cluster), user, query.limit, query.offset)
    return Page([_row(entry) for entry in found], total)


def _row(record: Record) -> AuditRow:
    fields = record._asdict()
    fields["time"] = moment(record.time)
    return AuditRow(**fields)
