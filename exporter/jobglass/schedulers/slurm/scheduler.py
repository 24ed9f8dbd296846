"""The Slurm scheduler."""

import math
import os
import pwd
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import BinaryIO, ClassVar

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
    Usage,
)
from jobglass.schedulers.protocol import Ability, Context, ReadTaskFile, Scheduler
from jobglass.schedulers.slurm import cluster, control, framing, live_usage, one_job, states
from jobglass.schedulers.slurm.accounting import STEP_FIELDS, Accounting
from jobglass.schedulers.slurm.commands import Commands
from jobglass.schedulers.slurm.config import Config, parse_version
from jobglass.schedulers.slurm.directives import directives
from jobglass.schedulers.slurm.listing import Listing
from jobglass.schedulers.slurm.paths import job_files
from jobglass.schedulers.slurm.saved import read_saved

CONFIG_SECONDS = 600


class Slurm(Scheduler):
    title = "Slurm"
    tested = "a real 22.05 cluster; recordings and the source of releases up to 26.05"
    abilities = frozenset(Ability) - {Ability.LIVE_USAGE, Ability.REMOTE_LOGS}
    actions = control.ACTIONS
    user_commands: ClassVar[Mapping[str, str]] = {
        "sacct": one_job.STORED_COMMAND,
        "scancel": control.SCANCEL_COMMAND,
        "scontrol": f"{one_job.SCRIPT_COMMAND}|{control.SCONTROL_COMMAND}",
        "sstat": live_usage.USER_COMMAND,
    }

    def __init__(self, context: Context) -> None:
        self._context = context
        self._commands = Commands(context)
        self.runner = self._commands.runner
        self._last_config, self._config_asked = Config({}), -math.inf
        self._listing: Listing | None = None
        self._accounting = Accounting(context, self._commands, self._config)
        self._one_job = one_job.OneJob(self._commands, self._config, self._accounting_if_kept)

    @classmethod
    def detect(cls) -> bool:
        return shutil.which("squeue") is not None

    def _read_config(self) -> Config:
        config = Config.parse(self._commands.read(["scontrol", "show", "config"]))
        if not config.version:
            raise SourceError("scontrol show config printed no SLURM_VERSION")
        self._last_config, self._config_asked = config, time.monotonic()
        return config

    def _config(self) -> Config:
        """The last that was read, since accounting must go on while the controller is down."""
        if time.monotonic() - self._config_asked > CONFIG_SECONDS:
            with suppress(SourceError):
                self._read_config()
            self._config_asked = time.monotonic()
        return self._last_config

    def _accounting_if_kept(self) -> Accounting | None:
        config = self._config()
        kept = self._context.cluster.accounting and (config.has_accounting or not config.version)
        return self._accounting if kept else None

    def info(self) -> ClusterInfo:
        config = self._read_config()
        port = re.match(r"[0-9]{1,5}", config.get("SlurmctldPort"))  # it may be a range
        return ClusterInfo(
            version=config.get("SLURM_VERSION"),
            manager_host=config.get("SlurmctldHost[0]").partition("(")[0] or None,
            manager_port=int(port[0]) if port else None,
            manager_log=config.get("SlurmctldLogFile") or None,
            has_accounting=config.has_accounting,
            narrowed_view=self._narrowed_view(config),
        )

    def _narrowed_view(self, config: Config) -> str | None:
        uid = os.geteuid()
        if not config.lists("PrivateData", "jobs") or uid == 0:
            return None
        if config.get("SlurmUser").endswith(f"({uid})"):
            return None
        user = str(uid)
        with suppress(KeyError, SourceError):
            user = pwd.getpwuid(uid).pw_name
            argv = ["sacctmgr", "-n", "-P", "show", "user", user, "format=AdminLevel"]
            if re.search(rb"Operator|Administrator", self._commands.read(argv)):
                return None
        return (
            f"Slurm's PrivateData hides other users' jobs from {user}. To see them all: "
            f"sacctmgr modify user {user} set AdminLevel=Operator"
        )

    def _new_listing(self) -> Listing:
        version: tuple[int, ...] = ()
        with suppress(SourceError):  # it decides one minor field, and does not ask the controller
            output = self._commands.read(["scontrol", "--version"])
            version = parse_version(output.decode(errors="replace"))
        return Listing(self._context.cluster.name, version)

    def jobs(self) -> Batch[Job]:
        self._listing = self._listing or self._new_listing()
        token = framing.new_token()
        # It counts its own records, which spares a pass over the largest reply of all.
        chunks = self._commands.stream(self._listing.command(token), mark=None)
        return self._listing.read(chunks, token, self._context.cluster.max_records)

    def nodes(self) -> Batch[Node]:
        return cluster.nodes(self._commands)

    def queues(self) -> Batch[Queue]:
        return cluster.queues(self._commands)

    def _first_come_first_served(self) -> bool:
        """Under priority/basic, sprio and sshare have nothing to show, and fail."""
        return "basic" in self._config().get("PriorityType")

    def priorities(self) -> Batch[Priority]:
        return Batch() if self._first_come_first_served() else cluster.priorities(self._commands)

    def shares(self) -> Batch[Share]:
        config = self._config()
        if self._first_come_first_served() or (config.version and not config.has_accounting):
            return Batch()
        return cluster.shares(self._commands)

    def licences(self) -> Batch[Licence]:
        return cluster.licences(self._commands)

    def poll_usage(self, jobs: Sequence[Job]) -> dict[str, Usage]:
        accounting = self._accounting_if_kept()
        recorded = accounting.records_of(jobs, STEP_FIELDS) if accounting else {}
        return live_usage.poll(self._commands, self._config(), jobs, recorded)

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        return self._accounting.page(since, cursor)

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        return self._accounting.lookup(jobs)

    def read_accounting_file(self, file: BinaryIO) -> Iterator[Job | Rejected]:
        settings = self._context.cluster
        return read_saved(file, settings.name, settings.zone)

    def details(self, job: Job) -> list[Detail]:
        return self._one_job.details(job)

    def tasks(self, job: Job) -> list[Task]:
        return self._one_job.tasks(job)

    def task_details(self, job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
        return self._one_job.task_details(job, task_id)

    def script(self, job: Job) -> bytes | None:
        return self._one_job.script(job)

    def files(self, job: Job) -> JobFiles:
        return job_files(job, partial(cluster.host_name, self._commands))

    def log_pattern(self, job: Job) -> str:
        # JobId=6, JobId=14_3(30), StepId=6.0, [6.batch], "job 6" and job_6 in a cgroup's path.
        number = re.escape(job.run_id)
        return (
            rf"(?:(?:JobI[dD]|StepId)=|\b[Jj]ob[ _]){number}(?![\w+])"
            rf"|JobId=[0-9]+[_+][0-9*]+\({number}\)|\] \[{number}\.\w+\]"
        )

    def explain(self, native_state: str) -> str | None:
        return states.explain(native_state)

    def directives(self, job: Job, request: Request) -> list[str]:
        return directives(job, request)

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        return control.allowed_actions(job, admin=admin)

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        return control.control(self._commands, job, action, argument, user)
