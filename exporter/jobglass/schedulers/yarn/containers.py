"""An application's containers, as tasks. The ResourceManager lists only those that are running."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from jobglass.errors import SourceError
from jobglass.model import Detail, Job, State, Task
from jobglass.schedulers.replies import HttpError, Reply, read_each
from jobglass.schedulers.yarn.api import Api
from jobglass.schedulers.yarn.states import EXITS
from jobglass.schedulers.yarn.values import Amount, decode, each, host_of, items, positive, size

MAX_ATTEMPTS = 10  # the newest
ContainerId = Annotated[str, Meta(pattern=r"\Acontainer_[e0-9_]{1,80}\Z")]
Milliseconds = Annotated[int, Meta(ge=-1, le=4_102_444_800_000)]
_STATES = {"NEW": State.PENDING, "SCHEDULED": State.PENDING, "RUNNING": State.RUNNING}
_STOPPED = (-100, -105, -106, -107)  # released, or stopped by its master or the ResourceManager


class Container(Struct, rename="camel"):
    container_id: ContainerId
    container_state: str = "UNKNOWN"
    assigned_node_id: str | None = None
    node_http_address: str | None = None
    allocated_mb: Amount = field(default=-1, name="allocatedMB")
    allocated_v_cores: Amount = -1
    allocated_resources: Any = None
    priority: Amount | None = None
    started_time: Milliseconds = 0
    finished_time: Milliseconds = 0
    container_exit_status: Amount | None = None
    diagnostics_info: str | None = None
    log_url: str | None = None

    @property
    def host(self) -> str | None:
        return host_of(self.assigned_node_id or self.node_http_address)

    @property
    def is_master(self) -> bool:
        return self.container_id.endswith("_000001")


class Attempt(Struct, rename="camel"):
    id: Annotated[int, Meta(ge=0, le=999_999)] = 0
    app_attempt_id: str = ""
    container_id: str | None = None
    node_id: str | None = None
    node_http_address: str | None = None
    start_time: Milliseconds = 0
    finished_time: Milliseconds = 0
    logs_link: str | None = None

    def __post_init__(self) -> None:
        self.id = self.id or int(self.app_attempt_id[-6:])


def parse_containers(reply: Reply) -> list[Container]:
    rows = items(reply, "containers", "container")
    return read_each(rows, lambda raw: decode(raw, Container), "a container").records


def parse_attempts(reply: Reply) -> list[Attempt]:
    rows = items(reply, "appAttempts", "appAttempt")
    attempts = read_each(rows, lambda raw: decode(raw, Attempt), "an attempt").records
    return sorted(attempts, key=lambda attempt: attempt.id)[-MAX_ATTEMPTS:]


def running(api: Api, app_id: str, attempt_id: str) -> list[Container]:
    return parse_containers(api.about(app_id, f"/appattempts/{attempt_id}/containers"))


def containers_of(api: Api, job: Job) -> list[Container]:
    """Each attempt's master, what the timeline server remembers, and what is running."""
    try:
        attempts = parse_attempts(api.about(job.job_id, "/appattempts"))
    except HttpError as error:
        if error.status != 404 or not api.timeline:
            raise
        attempts = [Attempt((job.restarts or 0) + 1)]
    found = list(filter(None, map(_master, attempts)))
    for attempt in attempts if api.timeline else ():
        with suppress(SourceError):  # it adds to the ResourceManager's answer
            path = f"/appattempts/{_attempt_id(job, attempt)}/containers"
            found += parse_containers(api.from_timeline(job.job_id, path))
    if attempts and not job.ended:
        try:
            found += running(api, job.job_id, _attempt_id(job, attempts[-1]))
        except HttpError as error:
            if error.status != 404:  # as before Hadoop 2.8, which has no such route
                raise
    by_id = {container.container_id: container for container in found}
    return [by_id[key] for key in sorted(by_id)]


def _attempt_id(job: Job, attempt: Attempt) -> str:
    return f"{job.job_id.replace('application', 'appattempt')}_{attempt.id:06}"


def _master(attempt: Attempt) -> Container | None:
    if not (attempt.container_id or "").replace("_", "").isalnum():
        return None
    return Container(
        container_id=attempt.container_id or "",
        container_state="COMPLETE" if attempt.finished_time > 0 else "UNKNOWN",
        assigned_node_id=attempt.node_id,
        node_http_address=attempt.node_http_address,
        started_time=attempt.start_time,
        finished_time=attempt.finished_time,
        log_url=attempt.logs_link,
    )


def as_task(container: Container) -> Task:
    native = container.container_state
    status = container.container_exit_status if native == "COMPLETE" else None
    if status is None:
        state = _STATES.get(native, State.UNKNOWN)
    else:
        state = State.CANCELLED if status in _STOPPED else State.FAILED
    return Task(
        task_id=container.container_id,
        kind="container",
        state=State.COMPLETED if status == 0 else state,
        native_state=native,
        name="ApplicationMaster" if container.is_master else "Container",
        reason=EXITS[status].value if status in EXITS and status not in _STOPPED else None,
        exit_code=status if status is not None and status >= 0 else None,
        start_time=positive(container.started_time // 1000),
        end_time=positive(container.finished_time // 1000),
        cpus=positive(container.allocated_v_cores),
        memory_bytes=size(container.allocated_mb),
        nodes=container.host,
        message=(container.diagnostics_info or "").strip() or None,
    )


def container_details(container: Container) -> list[Detail]:
    facts = {"NodeManager": container.assigned_node_id, "Priority": container.priority}
    for entry in each(container.allocated_resources, "entry"):
        if isinstance(entry, dict):
            facts[f"Allocated {entry.get('key')}"] = entry.get("value")
    details = [
        Detail("configuration", name, str(value), private=False)
        for name, value in facts.items()
        if value is not None
    ]
    if container.log_url:
        details.append(Detail("summary", "Log page", container.log_url))
    return details
