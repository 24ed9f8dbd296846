"""A site whose every private fact holds a string that starts with PLANTED."""

import getpass
import html
import io
import re
import zipfile

from msgspec.structs import replace

from jobglass.collect.agents import Agents
from jobglass.errors import SourceError
from jobglass.files.logs import read_page
from jobglass.model import (
    PRIVATE_FIELDS,
    Action,
    ClusterInfo,
    Detail,
    ExitReason,
    JobFiles,
    Node,
    NodeState,
    Queue,
    State,
    Task,
)
from jobglass.node.replies import Process
from jobglass.schedulers.protocol import Ability
from jobglass.settings import AccessSettings, AgentSettings, LoginSettings
from tests.support import NOW, FakeScheduler, make_job, make_site

MARKUP = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"
ACCESS = AccessSettings(
    admins=("admin",),
    support=("helpdesk",),
    project_leads={"physics": ("lead",), "biology": ("bob",)},
    logins=LoginSettings(domains=("example.org",)),
    control=True,
)
PLANTS = {name: f"PLANTED-{name}" for name in PRIVATE_FIELDS}


class PrivateScheduler(FakeScheduler):
    abilities = FakeScheduler.abilities | {
        Ability.AGENTS,
        Ability.DETAILS,
        Ability.FILES,
        Ability.SCRIPT,
        Ability.TASKS,
        Ability.TASK_DETAILS,
    }
    actions = frozenset(Action)

    def __init__(self, folder, jobs):
        nodes = [Node(name=n, state=NodeState.MIXED, native_state="mix") for n in ("n1", "n2")]
        queues = [Queue(name=name, open=True, native_state="up") for name in ("batch", "short")]
        super().__init__(jobs, nodes, queues)
        self.folder, self.done, self.refusal = folder, [], None

    def info(self):
        return ClusterInfo(manager_host="head", manager_log=str(self.folder / "manager.log"))

    def script(self, job):
        return b"#!/bin/sh\r\nif true; then\r\n\t  echo PLANTED-script\r\n\r\nfi\r\n"

    def files(self, job):
        work = self.folder / "work"
        paths = {"directory": work, "stdout": work / "out.log", "stderr": work / "err.log"}
        return JobFiles(owner=getpass.getuser(), **{k: str(v) for k, v in paths.items()})

    def details(self, job):
        return [Detail("general", "Comment", "PLANTED-detail")]

    def tasks(self, job):
        private = {"command": "PLANTED-step", "message": "PLANTED-failure"}
        return [Task(task_id="0", kind="step", state=job.state, native_state="R", **private)]

    def task_details(self, job, task_id, read):
        return [Detail("environment", "INPUT", "PLANTED-environment")]

    def allowed_actions(self, job, *, admin):
        if job.state is State.PENDING:
            return frozenset({Action.CANCEL, Action.HOLD, Action.SWITCH_QUEUE})
        if job.ended:
            return frozenset({Action.REQUEUE})
        return frozenset({Action.CANCEL, Action.SIGNAL, Action.KILL})

    def control(self, job, action, argument, user):
        if self.refusal:
            raise self.refusal
        self.done.append((job.job_id, action, argument, user))
        return f"Job {job.job_id} obeyed. PLANTED-outcome"


class FakeAgents(Agents):
    """Only n1 answers."""

    def processes(self, node, run_id):
        figures = dict.fromkeys(Process.__struct_fields__[4:], 1)
        return [Process(pid=812, parent_pid=1, name="PLANTED-process", state="R", **figures)]

    def task_file(self, node, path):
        return b"PLANTED-task-file"

    def log(self, node, **options):
        return read_page(io.BytesIO(b"".join(self.log_bytes(node))), **options)

    def log_bytes(self, node):
        if node.name != "n1":
            raise SourceError(f"The agent on {node.name} refused the connection")
        return iter([b"job 1 PLANTED-node\njob 11 of another\njob 1 done\n"])


def planted_jobs():
    return [
        make_job("1", name=MARKUP, nodes="n[1-2]", **PLANTS),
        make_job("2", "pending", **PLANTS),
        make_job("3", "failed", exit_code=1, exit_reason=ExitReason.ERROR, **PLANTS),
        make_job("4_1", "failed", array_id="4", array_index="1", exit_code=1, **PLANTS),
        make_job("4_2", array_id="4", array_index="2", **PLANTS),
        make_job("4_3", "pending", array_id="4", array_index="3", **PLANTS),
    ]


def private_site(folder, jobs=None, *, kind=PrivateScheduler, access=None, **settings):
    """Also sets `.scheduler`, `.work` (the jobs' folder) and `.now` (its clock, in a list)."""
    work = folder / "work"
    (work / "sub").mkdir(parents=True, exist_ok=True)
    (folder / "data").mkdir(exist_ok=True)
    (folder / "manager.log").write_text("job 1 PLANTED-manager\njob 11 of another\n")
    (work / "out.log").write_text("start\nPLANTED-stdout\nend\n")
    (work / "err.log").write_text("Error: PLANTED-stderr\n")
    (work / "sub/PLANTED-name.html").write_text(f"{MARKUP} PLANTED-result")
    (work / ".env").write_text("PLANTED-hidden")
    scheduler, now = kind(folder, planted_jobs() if jobs is None else jobs), [NOW]
    local = make_site(
        folder / "data",
        scheduler,
        ended=[job for job in scheduler.listed if job.ended],
        clock=lambda: now[0],
        access=replace(ACCESS, **access or {}),
        agents=AgentSettings(token_file="unused"),
        **{"grafana_url": "https://grafana.example.org/g"} | settings,
    )
    local.site.agents = FakeAgents(local.site.settings.agents)
    local.scheduler, local.work, local.now = scheduler, work, now
    return local


def link(local, kind, viewer="ada", route="/job/links", **params):
    if route == "/job/links":
        params.setdefault("job_id", "1")
    (row,) = (row for row in local.rows(route, viewer, **params) if row["kind"] == kind)
    return row["url"]


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def job_keys(page):
    """The confirmation page's form values, by job id."""
    values = map(html.unescape, re.findall(r'name="job" value="([^"]*)"', page))
    return {value.split('"')[3]: value for value in values}
