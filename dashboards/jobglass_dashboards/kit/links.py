"""Links between the dashboards."""

from collections.abc import Collection
from dataclasses import dataclass

from jobglass_dashboards.kit.formats import Json

# Each uid is "jobglass-" and one of these names.
BOARDS = {
    "queue": "Queue",
    "job": "Job",
    "task": "Task",
    "workload": "My workload",
    "efficiency": "Efficiency",
    "scheduling": "Scheduling",
    "cluster": "Cluster",
    "noc": "NOC",
}


@dataclass(frozen=True)
class Link:
    title: str
    url: str
    new_tab: bool = False

    def to_json_data(self) -> Json:
        return {"title": self.title, "url": self.url, "targetBlank": self.new_tab}


def cell(field: str) -> str:
    """A field of the clicked row. The panel fetches it, even when no column shows it."""
    return f"${{__data.fields.{field}:percentencode}}"


def to_board(name: str, title: str, *keep: str, time: str = "", **variables: str) -> Link:
    """Opens a dashboard, keeping the named variables as they are here and setting others.

    `time` is "from=…&to=…", or SAME_TIME. Without it the dashboard opens on its default range.
    """
    parts = [f"${{{variable}:queryparam}}" for variable in keep]
    parts += [f"var-{variable}={value}" for variable, value in variables.items()]
    query = "&".join(filter(None, [*parts, time]))
    return Link(title, f"/d/jobglass-{name}?{query}".removesuffix("?"))


def to_queue(*keep: str, title: str = "List these jobs", time: str = "", **filters: str) -> Link:
    """A filtered job list: `to_queue("cluster", "user", state="pending", queue=cell("queue"))`.

    Filters: cluster user project queue state flag reason exit_reason node q sort.
    """
    return to_board("queue", title, *keep, time=time or SAME_TIME, **filters)


def to_url(title: str, field: str) -> Link:
    """A whole URL that the API built, such as a signed download."""
    return Link(title, f"${{__data.fields.{field}:raw}}", new_tab=True)


SAME_TIME = "${__url_time_range}"
RUN_TIME = f"from={cell('from_ms')}&to={cell('to_ms')}"
RUN = {field: cell(field) for field in ("cluster", "job_id", "attempt")}

# For rows that hold cluster, job_id, attempt, from_ms and to_ms; a task's also hold task_id.
TO_JOB = to_board("job", "Open this job", time=RUN_TIME, **RUN)
# For rows of /jobs, which also hold zoom_to: while the job is active, its graphs keep moving.
TO_LIVE_JOB = Link(TO_JOB.title, TO_JOB.url.replace(cell("to_ms"), cell("zoom_to")))
TO_TASK = to_board("task", "Open this task", time=RUN_TIME, **RUN, task_id=cell("task_id"))


def navigation(here: str, variables: Collection[str]) -> list[Json]:
    """A button for every other dashboard. The chosen cluster, and job, go along."""
    taken = {"noc": (), "job": tuple(RUN), "task": tuple(RUN)}
    links = [
        to_board(name, title, *(v for v in taken.get(name, ("cluster",)) if v in variables))
        for name, title in BOARDS.items()
        if name != here
    ]
    unused = {"asDropdown": False, "includeVars": False, "keepTime": False, "tags": []}
    return [
        {"type": "link", "icon": "dashboard", "tooltip": "", **unused, **link.to_json_data()}
        for link in links
    ]
