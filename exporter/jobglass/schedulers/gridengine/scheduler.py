"""Grid Engine behind the scheduler Protocol."""

import re
import shutil
import socket
from collections.abc import Iterator, Sequence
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
    Task,
)
from jobglass.schedulers.gridengine import (
    control,
    details,
    ids,
    instances,
    paths,
    resources,
    spool,
    states,
)
from jobglass.schedulers.gridengine.accounting import Accounting
from jobglass.schedulers.gridengine.cell import Cell
from jobglass.schedulers.gridengine.directives import directives
from jobglass.schedulers.gridengine.listing import Listing
from jobglass.schedulers.gridengine.rows import parse_priorities
from jobglass.schedulers.gridengine.shares import parse_licences, parse_shares
from jobglass.schedulers.protocol import Ability, Context, ReadTaskFile, Scheduler


class GridEngine(Scheduler):
    title = "Grid Engine"
    tested = "against a real cell of Son of Grid Engine 8.1.9"
    abilities = frozenset(Ability) - {Ability.POLLED_USAGE, Ability.REMOTE_LOGS}
    actions = control.ACTIONS
    user_commands = control.USER_COMMANDS

    def __init__(self, context: Context) -> None:
        self._cell = Cell(context)
        self._listing = Listing(self._cell)
        self._accounting = Accounting(self._cell)
        self.runner = self._cell.runner

    @classmethod
    def detect(cls) -> bool:
        # PBS, and Slurm's wrappers for it, have a qstat too.
        return all(shutil.which(program) for program in ("qstat", "qconf"))

    def info(self) -> ClusterInfo:
        cell = self._cell
        version = re.match(r"[A-Za-z/]+ \d+\.\S+", cell.text("qconf", "-help"))
        port = cell.runner.env.get("SGE_QMASTER_PORT", "")
        with suppress(OSError):
            port = port or str(socket.getservbyname("sge_qmaster"))
        master_spool = cell.master_spool()
        return ClusterInfo(
            version=version[0] if version else None,
            manager_host=cell.read_common("act_qmaster") or None,
            manager_port=int(port) if port.isdecimal() else None,
            manager_log=str(master_spool / "messages") if master_spool else None,
        )

    def jobs(self) -> Batch[Job]:
        return self._listing.poll()

    def _instances(self) -> Batch[instances.Instance]:
        gpu = resources.gpu_name(self._cell.complexes())
        reply = self._cell.instances(*instances.RESOURCES, *([gpu] if gpu else []))
        return instances.parse_instances(reply)

    def nodes(self) -> Batch[Node]:
        found = self._instances()
        return Batch(instances.to_nodes(found.records, self._listing.runs), found.rejected)

    def queues(self) -> Batch[Queue]:
        found = self._instances()
        return Batch(instances.to_queues(found.records), found.rejected)

    def priorities(self) -> Batch[Priority]:
        return parse_priorities(self._cell.listing())

    def shares(self) -> Batch[Share]:
        tree = self._cell.runner.run(["qconf", "-sstree"], check=False)
        if "no sharetree" in tree.stderr:
            return Batch()
        if tree.code:
            raise SourceError(f"qconf exited with {tree.code}: {tree.stderr[:500]}")
        return parse_shares(self._cell.text(self._cell.utility("sge_share_mon"), "-c", "1", "-n"))

    def licences(self) -> Batch[Licence]:
        totals = self._cell.complexes().licences
        if not totals:
            return Batch()
        reply = self._cell.stream(b"<host ", "qhost", "-xml", "-F", ",".join(totals))
        return parse_licences(reply, totals)

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        return self._accounting.page(since, cursor)

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        return self._accounting.lookup(jobs)

    def read_accounting_file(self, file: BinaryIO) -> Iterator[Job | Rejected]:
        return self._accounting.read_file(file)

    def details(self, job: Job) -> list[Detail]:
        return details.job_details(self._cell, job)

    def tasks(self, job: Job) -> list[Task]:
        return details.job_tasks(self._cell, job)

    def task_details(self, job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
        return spool.task_details(job, task_id, read)

    def script(self, job: Job) -> bytes | None:
        return spool.read_script(self._cell, job)

    def files(self, job: Job) -> JobFiles:
        return paths.job_files(job)

    def log_pattern(self, job: Job) -> str:
        number, task = ids.number_of(job), ids.task_of(job) or r"\d+"
        return (
            rf"(?:\b[Jj]ob |\btask |active_jobs/){number}(?:\.{task})?(?!\.?\d)"
            rf'|\bjid: {number} jatask: {task}\b|"{number}" in [Jj]ob list'
        )

    def explain(self, native_state: str) -> str | None:
        return states.explain(native_state)

    def directives(self, job: Job, request: Request) -> list[str]:
        return directives(job, request, self._cell.notebook.read().complexes)

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        return control.allowed_actions(job, admin=admin)

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        return control.control(self._cell, job, action, argument, user)
