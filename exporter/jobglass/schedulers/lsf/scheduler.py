"""LSF behind the scheduler Protocol."""

import getpass
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from jobglass.errors import SourceError
from jobglass.model import (
    AccountingPage,
    Action,
    Batch,
    ClusterInfo,
    Detail,
    Job,
    JobFiles,
    Licence,
    Node,
    Priority,
    Queue,
    Rejected,
    Request,
    Share,
)
from jobglass.schedulers.lsf import control, one_job, states
from jobglass.schedulers.lsf.accounting import Accounting
from jobglass.schedulers.lsf.commands import Commands, table
from jobglass.schedulers.lsf.directives import directives
from jobglass.schedulers.lsf.hosts import Hosts, parse_shared
from jobglass.schedulers.lsf.listing import Listing
from jobglass.schedulers.lsf.queues import parse_queues
from jobglass.schedulers.protocol import Ability, Context, Scheduler


class Lsf(Scheduler):
    title = "LSF"
    tested = "recordings and IBM's documents"
    abilities = frozenset(Ability) - {
        Ability.POLLED_USAGE,
        Ability.TASKS,
        Ability.TASK_DETAILS,
        Ability.REMOTE_LOGS,
    }
    actions = frozenset(Action)
    user_commands = control.USER_COMMANDS | one_job.USER_COMMANDS

    def __init__(self, context: Context) -> None:
        self._commands = Commands(context)
        self._listing = Listing(self._commands)
        self._hosts = Hosts(self._commands)
        self._accounting = Accounting(self._commands)
        self._one_job = one_job.OneJob(self._commands, self._listing)
        self.runner = self._commands.runner

    @classmethod
    def detect(cls) -> bool:
        # Slurm's wrappers for LSF have a bjobs and an lsid, but no bqueues.
        return all(shutil.which(program) for program in ("bjobs", "bqueues"))

    def info(self) -> ClusterInfo:
        identity, conf = self._commands.identity(), self._commands.conf()
        port, logs = conf.get("LSB_MBD_PORT", ""), conf.get("LSF_LOGDIR")
        return ClusterInfo(
            version=identity.version,
            manager_host=identity.manager,
            manager_port=int(port) if port.isdecimal() else None,
            manager_log=logs and identity.manager and f"{logs}/mbatchd.log.{identity.manager}",
            narrowed_view=self._narrowed_view(),
        )

    def _narrowed_view(self) -> str | None:
        with suppress(SourceError):
            settings = self._commands.text("bparams", "-a")
            if level := re.search(r"SECURE_JOB_INFO_LEVEL *= *([1-9])", settings):
                clusters = table(self._commands.text("lsclusters", "-w"), "lsclusters", "ADMIN")
                local = next(clusters, {})
                if getpass.getuser() not in ("root", local.get("ADMIN")):
                    return (
                        f"SECURE_JOB_INFO_LEVEL={level[1]} hides other users' jobs or their "
                        "details; run the server as LSF's primary administrator"
                    )
        return None

    def jobs(self) -> Batch[Job]:
        return self._listing.poll()

    def nodes(self) -> Batch[Node]:
        return self._hosts.read()

    def queues(self) -> Batch[Queue]:
        return parse_queues(self._commands.text("bqueues", "-l"))

    def priorities(self) -> Batch[Priority]:
        return self._listing.priorities()

    def shares(self) -> Batch[Share]:
        return self._listing.read_fair_share().shares

    def licences(self) -> Batch[Licence]:
        return parse_shared(self._commands.text("bhosts", "-s", nothing=r".*\bno\b.*resource"))

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        return self._accounting.page(since, cursor)

    def read_accounting_file(self, file: BinaryIO) -> Iterator[Job | Rejected]:
        return self._accounting.read_file(file)

    def details(self, job: Job) -> list[Detail]:
        return self._one_job.details(job)

    def script(self, job: Job) -> bytes | None:
        return self._one_job.script(job)

    def files(self, job: Job) -> JobFiles:
        return one_job.job_files(job, self._commands.conf())

    def log_pattern(self, job: Job) -> str:
        # "Job <12>", "job 12[3]" and "jobId=12". Each line also holds a bare process id.
        index = rf"(?:\[{job.array_index}\])?" if job.array_id else ""
        return rf"\b[Jj]ob(?: ?I[Dd])?[ =:]*<?{job.array_id or job.job_id}{index}(?![\w\[])"

    def explain(self, native_state: str) -> str | None:
        return states.explain(native_state)

    def directives(self, job: Job, request: Request) -> list[str]:
        return directives(job, request, self._commands.settings)

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        return control.allowed_actions(job, admin=admin)

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        return control.control(self._commands, self._listing, job, action, argument or "", user)
