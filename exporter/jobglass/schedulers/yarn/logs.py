"""The ends of containers' logs, from the NodeManagers that the ResourceManager lists."""

import re
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from jobglass.errors import SourceError
from jobglass.schedulers.replies import HttpError
from jobglass.schedulers.yarn.api import Api
from jobglass.schedulers.yarn.containers import Container

MAX_CONTAINERS = 64
TAIL_BYTES = 256 << 10  # of each log
FRAME_BYTES = 4096
AT_ONCE = 8
GATHER_SECONDS = 20  # after which no more are begun

_HEAD = re.compile(rb"\AContainer: container_.{0,2000}?\nLogContents:\n", re.DOTALL)
_FOOT = re.compile(rb"\n?End of LogType:\w+[^\n]*\n\*{50,}\n")


def read_logs(
    api: Api, containers: Sequence[Container], stream: str, managers: Mapping[str, str]
) -> dict[str, bytes]:
    """`managers` has each NodeManager's address by its id. No link in a reply is followed."""
    name = "stderr" if stream == "stderr" else "stdout"
    chosen = sorted(containers, key=lambda each: not each.is_master)[:MAX_CONTAINERS]
    deadline = time.monotonic() + GATHER_SECONDS
    known = set(managers.values())

    def read(container: Container) -> bytes | SourceError:
        if time.monotonic() > deadline:
            return SourceError(f"gathering the logs took over {GATHER_SECONDS} s")
        if manager := managers.get(container.assigned_node_id or ""):
            url = f"{manager}/ws/v1/node/containerlogs/{container.container_id}/{name}"
        elif api.timeline:
            path = f"containers/{container.container_id}/logs/{name}"
            url = f"{api.timeline}/ws/v1/applicationhistory/{path}"
        else:
            return SourceError("its NodeManager is not among those that YARN lists as running")
        try:
            reply = api.from_node(url, {"size": -TAIL_BYTES}, known, TAIL_BYTES + FRAME_BYTES)
        except SourceError as error:
            if isinstance(error, HttpError) and error.status == 404:
                return SourceError(f"its node has no {name} for it; `yarn logs` may have a copy")
            return error
        return unframed(reply.body)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        # Each in a copy of this context, so that its calls count under the same source.
        answers = [pool.submit(copy_context().run, read, container) for container in chosen]
    logs = [answer.result() for answer in answers]
    faults = [log for log in logs if isinstance(log, SourceError)]
    if faults and len(faults) == len(logs):
        raise SourceError(f"No container's log could be read: {faults[0]}.")
    found = {
        f"{container.host or 'unknown'}/{container.container_id}": (
            log if isinstance(log, bytes) else f"[Not read: {log}]\n".encode()
        )
        for container, log in zip(chosen, logs, strict=True)
    }
    if left := len(containers) - len(chosen):
        found["others/left-out"] = f"[{left:,} more containers. Choose one node.]\n".encode()
    return found


def unframed(body: bytes) -> bytes:
    """Since Hadoop 2.9, a log comes between a heading and a footer. An empty one has no heading."""
    head = _HEAD.match(body)
    foot = _FOOT.search(body, head.end() if head else 0)
    if not foot or not (head or foot.start() == 0):
        return body
    text = body[head.end() if head else 0 : foot.start()]
    return text + b"\n" if text and not text.endswith(b"\n") else text
