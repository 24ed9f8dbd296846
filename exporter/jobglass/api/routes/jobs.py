"""The job list."""

from jobglass.api.endpoint import Call, Page, endpoint
from jobglass.api.filters import JobsQuery, job_filter, job_sort
from jobglass.api.rows import JobRow, job_row


@endpoint("/jobs")
def jobs(call: Call, query: JobsQuery) -> Page[JobRow]:
    """Every attempt that matches: active jobs, newest first, and then ended jobs by end time.

    `from` and `to` filter ended jobs, by default to the last two days. Active jobs always pass.
    """
    selection = call.site.select(job_filter(call, query))
    offset = query.offset + (query.page - 1) * query.limit
    found, total = selection.page(job_sort(query), query.limit, offset)
    return Page([job_row(call, job) for job in found], total, warning=selection.warning)
