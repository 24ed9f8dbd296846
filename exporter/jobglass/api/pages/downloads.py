"""Downloads of a job's script and logs, and of the daemons' logs."""

import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from flask import Response
from zipstream import ZipStream

from jobglass.api import joblogs
from jobglass.api.endpoint import Call
from jobglass.api.links import Link
from jobglass.api.pages.send import ZIP, file_name, linked_job, send, unsized
from jobglass.collect.cluster import Cluster
from jobglass.collect.site import Site
from jobglass.errors import JobglassError
from jobglass.files.archive import LEFT_OUT, MAX_ZIP_BYTES
from jobglass.files.logs import MAX_PAGE_LINES
from jobglass.files.owner import Download, OwnerFiles, printable
from jobglass.model import Job, NodeState
from jobglass.model.hosts import expand_hosts

GATHER_SECONDS = 120  # spent waiting for the sources of one zip to begin
STREAMS = ("stdout", "stderr")

Member = tuple[str, Callable[[], Download]]


def script(call: Call, link: Link) -> Response:
    job = linked_job(call, link)
    content = joblogs.read_script(call.site, job)
    return send(call, file_name(job, "-script.txt"), lambda: unsized([content]))


def log(call: Call, link: Link) -> Response:
    job = linked_job(call, link)
    name = file_name(job, f"-{link.target}.log")
    return send(call, name, partial(_output, call.site, job, link.target))


def logs_zip(call: Call, link: Link) -> Response:
    """Every log of the job or, where the link names a node, that node's."""
    site, job, node = call.site, linked_job(call, link), link.target or None
    cluster = call.cluster_of(job)
    members: list[Member] = []
    if joblogs.has_remote_logs(site, job):
        for stream in STREAMS:
            for task, content in joblogs.remote_logs(site, job, stream, node).items():
                members.append((f"{task}/{stream}.log", partial(_task_log, content)))
    elif node is None:
        files = joblogs.owner_files(site, job)
        for stream in STREAMS[: 1 if files.one_log else 2]:
            members.append((f"{stream}.log", partial(files.download_log, stream)))
    if node is None and joblogs.manager_log(cluster):
        members.append(("head-node.log", partial(_daemon_lines, site, job, "head", None)))
    if joblogs.has_agents(site, cluster):
        for name in joblogs.job_nodes(job, node) if node else expand_hosts(job.nodes):
            members.append((f"{name}/daemon.log", partial(_daemon_lines, site, job, "node", name)))
    return send(call, file_name(job, "-logs.zip"), lambda: unsized(_zipped(members)), ZIP)


def daemon_log(call: Call, link: Link) -> Response:
    cluster = call.daemons_of(link.cluster)
    name = f"{cluster.name}-{link.target or 'manager'}.log"
    return send(call, name, partial(_daemon, call.site, cluster, link.target))


def daemon_zip(call: Call, link: Link) -> Response:
    site, cluster = call.site, call.daemons_of(link.cluster)
    members: list[Member] = [("manager.log", partial(_daemon, site, cluster, ""))]
    if joblogs.has_agents(site, cluster):
        on = [node for node in cluster.snapshot.nodes if node.state is not NodeState.POWERED_DOWN]
        # Those that may not answer come last, so that they cannot use up the others' time.
        for node in sorted(on, key=lambda node: node.state is NodeState.DOWN):
            members.append((f"nodes/{node.name}.log", partial(_daemon, site, cluster, node.name)))
    return send(call, f"{cluster.name}-logs.zip", lambda: unsized(_zipped(members)), ZIP)


def _output(site: Site, job: Job, stream: str) -> Download:
    if not joblogs.has_remote_logs(site, job):
        return joblogs.owner_files(site, job).download_log(stream)
    logs = joblogs.remote_logs(site, job, stream, None)
    return _task_log(*logs.values()) if len(logs) == 1 else unsized(_joined(logs))


def _task_log(log: bytes | OwnerFiles) -> Download:
    return unsized([log]) if isinstance(log, bytes) else log.download_log("stdout")


def _joined(logs: dict[str, bytes | OwnerFiles]) -> Iterator[bytes]:
    for task, log in logs.items():
        yield f"==> {task} <==\n".encode()
        try:
            yield from _task_log(log).chunks
        except JobglassError as error:
            yield f"[Not read: {error}]".encode()
        yield b"\n"


def _daemon(site: Site, cluster: Cluster, node: str) -> Download:
    if node:
        return unsized(site.agents.log_bytes(joblogs.agent_node(cluster, node)))
    return joblogs.manager_files(site, cluster).download_log("stdout")


def _daemon_lines(site: Site, job: Job, stream: str, node: str | None) -> Download:
    text = joblogs.read_log(site, job, stream, joblogs.LogRequest(limit=MAX_PAGE_LINES), node)
    notes = text.warnings + ["Older lines were left out."] * text.older
    lines = [f"[{note}]" for note in notes] + [line.text for line in text.lines]
    return unsized(f"{line}\n".encode() for line in lines)


def _zipped(members: Iterable[Member]) -> Iterator[bytes]:
    """One source that fails costs one member, and the zip says which."""
    archive = ZipStream(compress_type=zipfile.ZIP_DEFLATED, compress_level=1)
    notes: list[str] = []
    room, patience = MAX_ZIP_BYTES, float(GATHER_SECONDS)

    def counted(name: str, download: Download) -> Iterator[bytes]:
        nonlocal room
        try:
            for chunk in download.chunks:
                room -= len(chunk)
                yield chunk
        except JobglassError as error:
            notes.append(f"{name} is cut short: {error}")
        finally:
            download.chunks.close()

    for name, start in members:
        began = time.monotonic()
        try:
            if patience < 0:
                raise JobglassError(f"gathering these logs took over {GATHER_SECONDS} s")
            download = start()
            if (download.size or 0) > room:
                download.chunks.close()
                raise JobglassError(f"a zip may hold {MAX_ZIP_BYTES >> 30} GiB")
        except JobglassError as error:
            notes.append(f"{name}: {error}")
            continue
        finally:
            patience -= time.monotonic() - began
        archive.add(counted(name, download), _member_name(name))
        yield from archive.all_files()
    if notes:
        archive.add("\n".join(notes) + "\n", LEFT_OUT)
    yield from archive.finalize()


def _member_name(name: str) -> str:
    """Parts of it come from the scheduler, and must not lead out of the folder it unpacks to."""
    parts = printable(name).replace("\\", "_").replace("\0", "_").split("/")
    return "/".join(part if part.strip(".") else "_" for part in parts)
