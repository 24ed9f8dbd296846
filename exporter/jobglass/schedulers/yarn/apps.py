"""Turns an application into a Job. Its figures are allocation and not use, so it has no Usage."""

import re
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Raw, Struct, field

from jobglass.model import Detail, Job, State, TaskCounts
from jobglass.schedulers.yarn import states
from jobglass.schedulers.yarn.values import (
    Amount,
    Resource,
    decode,
    each,
    host_of,
    iso_seconds,
    positive,
    seconds,
    size,
    total_gpus,
)

HIDDEN = "YARN hides its times from the server's account, which must be in yarn.admin.acl"

_ID = r"application_[0-9]{1,19}_[0-9]{1,10}"
_MASTER = re.compile(r"container_(?:e[0-9]+_)?([0-9]+_[0-9]+)_([0-9]{1,6})_")
Text = Annotated[str, Meta(min_length=1)]


class App(Struct, rename="camel"):
    id: Annotated[str, Meta(pattern=rf"\A{_ID}\Z")]
    user: Text
    state: Text
    name: str | None = None
    queue: str | None = None
    final_status: str = ""
    diagnostics: str | None = None
    application_type: str | None = None
    application_tags: str | None = None
    priority: Amount | None = None
    started_time: int = 0  # when it was submitted
    launch_time: int | None = None  # not before Hadoop 2.10
    finished_time: int = 0
    elapsed_time: int = 0
    am_container_logs: str | None = None
    am_host_http_address: str | None = None
    allocated_mb: Amount = field(default=-1, name="allocatedMB")
    allocated_v_cores: Amount = -1
    running_containers: Amount = -1
    resource_requests: Any = None
    resource_info: Any = None
    timeouts: Any = None

    @property
    def newest_attempt(self) -> tuple[str, int] | None:
        """Its id and its number, which are both in the name of the master's container."""
        found = _MASTER.search(self.am_container_logs or "")
        return (f"appattempt_{found[1]}_{int(found[2]):06}", int(found[2])) if found else None


class _Request(Struct, rename="camel"):
    capability: Resource
    num_containers: Amount = 0
    resource_name: str = "*"


class Asked(NamedTuple):
    containers: int
    cpus: int
    megabytes: int
    gpus: int


def parse_app(raw: Raw) -> App:
    return decode(raw, App)


def id_in(raw: Raw) -> str | None:
    """From a record that may be otherwise unreadable."""
    found = re.search(rf'"id"\s*:\s*"({_ID})"'.encode(), bytes(raw))
    return found[1].decode() if found else None


def outstanding(app: App) -> Asked:
    """A container is asked for once for each node and rack that would do, and once for "*"."""
    with suppress(ValueError):  # their shape varies by release, and the job is listed without them
        requests = msgspec.convert(each(app.resource_requests), list[_Request], strict=False)
        wanted = [(r.num_containers, r.capability) for r in requests if r.resource_name == "*"]
        return Asked(
            sum(count for count, _ in wanted),
            sum(count * (one.v_cores or one.virtual_cores) for count, one in wanted),
            sum(count * one.memory for count, one in wanted),
            sum(count * (one.gpus or 0) for count, one in wanted),
        )
    return Asked(0, 0, 0, 0)


def _gpus(app: App) -> int | None:
    used = each(app.resource_info, "resourceUsagesByPartition", "used")
    with suppress(ValueError):
        return total_gpus(msgspec.convert(used, list[Resource], strict=False))
    return None


def _start(app: App, submitted: int) -> int | None:
    """Without a launch time, the submission is the nearest that YARN knows."""
    ran = app.state == "RUNNING" or app.state == "FINISHED" or app.am_container_logs
    return seconds(app.launch_time) or (submitted if ran else None)


def make_job(app: App, cluster: str) -> Job:
    submitted = seconds(app.started_time)
    if submitted is None:
        raise ValueError(HIDDEN)
    diagnostics = (app.diagnostics or "").strip()
    state = states.state_of(app.state, app.final_status)
    state, exit_reason, exit_code = states.outcome(state, diagnostics)
    pending, running = state is State.PENDING, state is State.RUNNING
    reason, words = states.wait_reason(app.state, diagnostics) if pending else (None, None)

    start, end = None if pending else _start(app, submitted), None
    if app.state in states.ENDED:  # which it is a moment before its end time is set
        ended = app.finished_time if app.finished_time > 0 else app.started_time + app.elapsed_time
        end = max(seconds(ended) or submitted, start or 0)
    expiry = next(map(iso_seconds, each(app.timeouts, "timeout", "expiryTime")), None)
    asked = outstanding(app) if pending else Asked(0, 0, 0, 0)
    attempt = app.newest_attempt
    return Job(
        cluster=cluster,
        job_id=app.id,
        run_id=app.id,
        attempt=app.id,  # which holds the time when its ResourceManager started
        user=app.user,
        state=state,
        native_state=app.state,
        submit_time=submitted,
        name=app.name or "",
        queue=(app.queue or "").replace(",", ";") or None,
        application=app.application_type or None,
        tasks=TaskCounts(running=max(0, app.running_containers)) if running else None,
        reason=reason,
        native_reason=words,
        exit_reason=exit_reason,
        exit_code=exit_code,
        restarts=max(0, attempt[1] - 1) if attempt else None,
        start_time=start,
        end_time=end,
        time_limit_seconds=positive(expiry - (start or submitted)) if expiry else None,
        elapsed_seconds=end - start if start and end else None,
        priority=None if app.priority is None else float(app.priority),
        cpus=positive(asked.cpus) or positive(app.allocated_v_cores),
        memory_bytes=size(asked.megabytes) or size(app.allocated_mb),
        gpus=_gpus(app) if running else positive(asked.gpus),
        requested_cpus=positive(asked.cpus),
        requested_memory_bytes=size(asked.megabytes),
        message=diagnostics or None,
        tags=app.application_tags or None,
    )


def master_host(app: App) -> str | None:
    return None if app.state in states.WAITING else host_of(app.am_host_http_address)


_FACTS = {
    "general": {
        "applicationType": "Application type",
        "finalStatus": "Final status",
        "progress": "Progress (%)",
        "amHostHttpAddress": "ApplicationMaster's node",
        "trackingUrl": "Tracking page",
        "logAggregationStatus": "Log aggregation",
    },
    "usage": {
        "runningContainers": "Running containers",
        "allocatedVCores": "Allocated vcores",
        "allocatedMB": "Allocated memory (MiB)",
        "vcoreSeconds": "Allocated vcore-seconds",
        "memorySeconds": "Allocated MiB-seconds",
        "queueUsagePercentage": "Share of its queue (%)",
        "clusterUsagePercentage": "Share of the cluster (%)",
    },
    "scheduling": {
        "reservedVCores": "Reserved vcores",
        "reservedMB": "Reserved memory (MiB)",
        "numAMContainerPreempted": "ApplicationMasters preempted",
        "numNonAMContainerPreempted": "Other containers preempted",
        "preemptedResourceVCores": "Preempted vcores",
        "preemptedResourceMB": "Preempted memory (MiB)",
        "appNodeLabelExpression": "Node label",
        "amNodeLabelExpression": "ApplicationMaster's node label",
    },
}


def app_details(raw: Raw) -> list[Detail]:
    values = decode(raw, dict[str, Any])
    details = [
        Detail(section, label, str(values[key]), private=key == "trackingUrl")
        for section, labels in _FACTS.items()
        for key, label in labels.items()
        if values.get(key) not in (None, "", -1, "UNDEFINED")
    ]
    if (asked := outstanding(parse_app(raw))).containers > 0:
        text = f"{asked.containers:,} containers: {asked.cpus:,} vcores, {asked.megabytes:,} MiB"
        details.append(Detail("scheduling", "Still asking for", text, private=False))
    return details
