"""What every scheduler package offers."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO, ClassVar, Protocol

from jobglass.errors import NotOffered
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
from jobglass.schedulers.calls import Calls
from jobglass.schedulers.runner import AsUser, Runner
from jobglass.settings import ClusterSettings


class Ability(StrEnum):
    """Each value reads as a noun in "… not offered by Slurm"."""

    NODES = "nodes"
    QUEUES = "queues"
    ACCOUNTING = "accounting"
    IMPORT = "import of accounting files"
    ENDED_USAGE = "usage of ended jobs"
    LIVE_USAGE = "usage of running jobs without agents"
    POLLED_USAGE = "usage of running jobs, polled job by job"
    AGENTS = "node agents"
    PRIORITIES = "priority factors"
    SHARES = "fair share"
    LICENCES = "licences"
    DETAILS = "job details"
    TASKS = "tasks"
    TASK_DETAILS = "task details"
    SCRIPT = "scripts"
    FILES = "log and result files"
    REMOTE_LOGS = "logs kept by the scheduler"
    DIRECTIVES = "directives to paste"


@dataclass(frozen=True)
class Context:
    """All that a scheduler package is given."""

    cluster: ClusterSettings
    data_dir: Path
    calls: Calls = field(default_factory=Calls)
    as_user: AsUser | None = None
    clock: Callable[[], float] = time.time


# Takes a node and a path below its agent's task folder; gives the file, or None if it is absent.
ReadTaskFile = Callable[[str, str], bytes | None]


class Scheduler(Protocol):
    """Subclass this and override what `abilities` declares; the rest raises NotOffered.

    Methods raise SourceError when the answer is missing or cut short, and never return part of
    a listing as if it were whole. Different methods run in different threads at once, and
    `accounting` and `lookup` run on another instance, in another process.
    """

    title: ClassVar[str]
    tested: ClassVar[str]  # against a real cluster, recordings, or documents only
    abilities: ClassVar[frozenset[Ability]]
    actions: ClassVar[frozenset[Action]] = frozenset()
    # The only commands that the helper will run as a user: a program, and a pattern that its
    # arguments, joined by spaces, must match in full.
    user_commands: ClassVar[Mapping[str, str]] = {}

    runner: Runner | None = None  # None for a scheduler that is reached over HTTP

    def __init__(self, context: Context) -> None:
        """Does no I/O, so that a scheduler that is down or missing cannot stop the server."""

    @classmethod
    def detect(cls) -> bool:
        """Whether this scheduler's commands are on PATH."""
        return False

    def not_offered(self, ability: Ability) -> NotOffered:
        return NotOffered(f"{ability.capitalize()}: not offered by {self.title}")

    # Polled.

    def info(self) -> ClusterInfo: ...

    def jobs(self) -> Batch[Job]:
        """Every job that the controller knows, lately ended ones included, each once.

        Hand back the same object for a job that has not changed: later steps skip those.
        """
        ...

    def nodes(self) -> Batch[Node]:
        raise self.not_offered(Ability.NODES)

    def queues(self) -> Batch[Queue]:
        raise self.not_offered(Ability.QUEUES)

    def priorities(self) -> Batch[Priority]:
        raise self.not_offered(Ability.PRIORITIES)

    def shares(self) -> Batch[Share]:
        raise self.not_offered(Ability.SHARES)

    def licences(self) -> Batch[Licence]:
        raise self.not_offered(Ability.LICENCES)

    def poll_usage(self, jobs: Sequence[Job]) -> dict[str, Usage]:
        """The usage of these running jobs, by attempt. It is costly, so the caller rations it."""
        raise self.not_offered(Ability.POLLED_USAGE)

    # History.

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        """The page after `cursor`, or with none, the first page of jobs that ended from `since`."""
        raise self.not_offered(Ability.ACCOUNTING)

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        """Accounting records for jobs that left the queue, where pages could miss a late one."""
        return Batch()

    def read_accounting_file(self, file: BinaryIO) -> Iterator[Job | Rejected]:
        raise self.not_offered(Ability.IMPORT)

    # One job, on demand.

    def details(self, job: Job) -> list[Detail]:
        raise self.not_offered(Ability.DETAILS)

    def tasks(self, job: Job) -> list[Task]:
        """The parts of one job. An array's tasks are jobs, and are not listed here."""
        raise self.not_offered(Ability.TASKS)

    def task_details(self, job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
        raise self.not_offered(Ability.TASK_DETAILS)

    def script(self, job: Job) -> bytes | None:
        """The script as submitted, or None if the scheduler no longer has it."""
        raise self.not_offered(Ability.SCRIPT)

    def files(self, job: Job) -> JobFiles:
        raise self.not_offered(Ability.FILES)

    def remote_logs(
        self, job: Job, stream: str, node: str | None = None
    ) -> Mapping[str, bytes | JobFiles]:
        """`stdout` or `stderr` by "node/task": its end, or the file that holds it, as `stdout`."""
        raise self.not_offered(Ability.REMOTE_LOGS)

    def log_pattern(self, job: Job) -> str:
        """A regular expression that finds this job's lines in a daemon's log."""
        return rf"(?<![\w.:]){re.escape(job.run_id)}(?![\w:])"

    # Words.

    def explain(self, native_state: str) -> str | None:
        """A native state code in plain words."""
        return None

    def directives(self, job: Job, request: Request) -> list[str]:
        """Lines for the job's script that make this request."""
        raise self.not_offered(Ability.DIRECTIVES)

    # Control.

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        """What the job's state allows its owner, or an admin, to do."""
        return frozenset()

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        """Acts as `user`, confirms the effect and describes it, or raises SourceError."""
        raise NotOffered(f"Job control: not offered by {self.title}")
