"""Finds a job's script, logs and files, wherever they are. Callers check the viewer's rights."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from jobglass.api.endpoint import Explained
from jobglass.collect.cluster import Cluster
from jobglass.collect.site import Site
from jobglass.errors import JobglassError, NotOffered
from jobglass.files.logs import LONGEST_LINE_BYTES, MAX_PAGE_LINES, PAGE_LINES, LogPage, read_page
from jobglass.files.owner import FileRefused, OwnerFiles, daemon_files
from jobglass.model import Job, Node, State
from jobglass.model.hosts import expand_hosts
from jobglass.schedulers.protocol import Ability

MAX_NODES = 16  # asked for one page of a job's lines


@dataclass(frozen=True, kw_only=True)
class LogRequest:
    """The options of `read_page`."""

    limit: int = PAGE_LINES
    page: int = 1
    search: str = ""
    pattern: str | None = None


class LogLine(NamedTuple):
    node: str | None
    offset: int
    text: str


@dataclass
class LogText:
    lines: list[LogLine] = field(default_factory=list)
    older: bool = False
    warnings: list[str] = field(default_factory=list)

    def add(self, page: LogPage, node: str | None = None, label: str | None = None) -> None:
        """`label` starts each line, where those of several sources share a panel."""
        prefix = f"{label}: " if label else ""
        self.lines += [LogLine(node, line.offset, prefix + line.text) for line in page.lines]
        if page.cut_short:
            done = page.size - (page.older or 0)
            self.warnings.append(
                f"{prefix}The search was cut short by its time limit, after the last "
                f"{done >> 20:,} of {page.size >> 20:,} MiB. Download the log to search all of it."
            )
        elif page.older is not None:
            self.older |= bool(page.lines)
            if not page.lines:
                self.warnings.append(
                    f"{prefix}Pages do not go back past a line of over "
                    f"{LONGEST_LINE_BYTES >> 20} MiB. Search the log, or download it."
                )


def owner_files(site: Site, job: Job) -> OwnerFiles:
    cluster = site.clusters[job.cluster]
    files = cluster.ask("files", (job.attempt, job.state), lambda: cluster.scheduler.files(job))
    return OwnerFiles(site.settings, site.data_dir, files)


def read_script(site: Site, job: Job) -> bytes:
    cluster = site.clusters[job.cluster]
    script = cluster.ask("script", job.attempt, lambda: cluster.scheduler.script(job))
    if not script:
        gone = " It may have dropped it when the job ended. Look among the results." * job.ended
        raise Explained(f"{cluster.scheduler.title} holds no script for this job.{gone}")
    return script


def has_agents(site: Site, cluster: Cluster) -> bool:
    return Ability.AGENTS in cluster.scheduler.abilities and bool(site.settings.agents.token_file)


def has_remote_logs(site: Site, job: Job) -> bool:
    return Ability.REMOTE_LOGS in site.clusters[job.cluster].scheduler.abilities


def remote_logs(
    site: Site, job: Job, stream: str, node: str | None
) -> dict[str, bytes | OwnerFiles]:
    """Each task's text, or the file that it went to, as `stdout`."""
    cluster = site.clusters[job.cluster]
    key = (job.attempt, stream, node)
    logs = cluster.ask("logs", key, lambda: cluster.scheduler.remote_logs(job, stream, node))
    return {
        name: log if isinstance(log, bytes) else OwnerFiles(site.settings, site.data_dir, log)
        for name, log in logs.items()
    }


def read_log(
    site: Site, job: Job, stream: str, request: LogRequest, node: str | None = None
) -> LogText:
    """`stream` is stdout, stderr, head or node."""
    cluster, text = site.clusters[job.cluster], LogText()
    if stream in ("head", "node"):
        request = replace(request, pattern=cluster.scheduler.log_pattern(job))
    if stream == "head":
        return read_manager_log(site, cluster, request)
    if job.state is State.PENDING:
        raise Explained("The job has not started, so it has no log yet.")
    if stream == "node":
        return read_node_logs(site, cluster, job_nodes(job, node), request)
    if has_remote_logs(site, job):
        logs = remote_logs(site, job, stream, node)
        share = asdict(replace(request, limit=request.limit // max(1, len(logs))))
        for name, content in logs.items():
            try:
                if isinstance(content, bytes):
                    page = read_page(io.BytesIO(content), **share)
                else:
                    page = content.log("stdout", **share)
            except JobglassError as error:
                text.warnings.append(f"{name}: {error}")
                continue
            text.add(page, name.partition("/")[0], name if len(logs) > 1 else None)
        return text
    try:
        text.add(owner_files(site, job).log(stream, **asdict(request)))
    except FileRefused as refusal:
        if refusal.kind != "missing":
            raise
        cause = "was never written, was moved or deleted" if job.ended else "is not written yet"
        hint = f"The log {cause}, or is on a disk that the server lacks."
        if job.ended and job.stdout_path is None:
            hint += " No path is recorded for this job, so only the default one was tried."
        raise Explained(f"{refusal} {hint}") from None
    return text


def manager_files(site: Site, cluster: Cluster) -> OwnerFiles:
    path = manager_log(cluster)
    if path is None:
        raise NotOffered("The manager's log is not known here. The site can set manager_log.")
    return daemon_files(site.settings, site.data_dir, path)


def manager_log(cluster: Cluster) -> str | None:
    return cluster.settings.manager_log or cluster.snapshot.info.manager_log


def read_manager_log(site: Site, cluster: Cluster, request: LogRequest) -> LogText:
    text = LogText()
    try:
        page = manager_files(site, cluster).log("stdout", **asdict(request))
    except FileRefused as refusal:
        if refusal.kind == "busy":
            raise
        raise Explained(
            f"{refusal} The site can let the server read it: see manager_log."
        ) from None
    text.add(page, cluster.snapshot.info.manager_host)
    return text


def job_nodes(job: Job, node: str | None) -> Sequence[str]:
    nodes = expand_hosts(job.nodes)
    if not nodes:
        raise Explained("No node is recorded for this job.")
    if node is not None and node not in nodes:
        raise Explained("The job did not run on that node.")
    return nodes if node is None else [node]


def agent_node(cluster: Cluster, name: str) -> Node:
    """Only a node that the scheduler lists, so that no viewer can choose where the token goes."""
    if Ability.AGENTS not in cluster.scheduler.abilities:
        raise NotOffered(f"Node daemon logs: not offered by {cluster.scheduler.title}")
    if name not in cluster.snapshot.node_by_name:
        raise Explained(f"{cluster.name} lists no node {name}.")
    return cluster.snapshot.node_by_name[name]


def read_node_logs(
    site: Site, cluster: Cluster, names: Sequence[str], request: LogRequest
) -> LogText:
    asked, text = names[:MAX_NODES], LogText()
    limit = max(1, request.limit // len(asked))
    if limit * request.page > MAX_PAGE_LINES:
        raise Explained(f"Pages of a node's log go back {MAX_PAGE_LINES:,} lines. Download it.")

    def ask(name: str) -> LogPage | JobglassError:
        try:
            page = site.agents.log(
                agent_node(cluster, name),
                limit=limit * request.page,
                search=request.search,
                pattern=request.pattern,
            )
        except JobglassError as error:
            return error
        return page._replace(lines=page.lines[: -limit * (request.page - 1) or None])

    with ThreadPoolExecutor(len(asked)) as pool:
        pages = list(pool.map(ask, asked))
    errors = list(dict.fromkeys(str(page) for page in pages if isinstance(page, JobglassError)))
    if not any(isinstance(page, LogPage) for page in pages):
        raise Explained(errors[0])
    for name, page in zip(asked, pages, strict=True):
        if isinstance(page, LogPage):
            text.add(page, name, name if len(names) > 1 else None)
    text.warnings += errors
    if len(names) > len(asked):
        text.warnings.append(f"These are the first {MAX_NODES} of {len(names)} nodes. Choose one.")
    return text
