"""What a verdict is drawn from, and what it says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from enum import StrEnum
from typing import NamedTuple

from jobglass.insight.position import Place
from jobglass.model import Job, Licence, Node, Queue, Request, Task
from jobglass.model.hosts import expand_hosts
from jobglass.settings import FlagSettings, Price


@dataclass(frozen=True, kw_only=True)
class Case:
    """One job and what is known around it. Whatever is in here may be shown to the viewer."""

    job: Job
    now: float
    zone: tzinfo | None = None
    flags: FlagSettings = field(default_factory=FlagSettings)
    prices: Sequence[Price] = ()
    currency: str = "USD"

    explanation: str | None = None  # the scheduler package's words for its pending reason or state
    usage_hint: str | None = None  # how to get usage, where there is none
    place: Place | None = None
    parents: Mapping[str, Job | None] = field(default_factory=dict)  # None: no record of it
    attempts: Sequence[Job] = ()  # the job's other attempts
    earlier: Sequence[Job] = ()  # earlier runs of the same work, newest first
    siblings: Sequence[Job] = ()  # other tasks of its array, which would get the same request
    suspect_node: str | None = None  # where most of its array's failures happened
    running: Sequence[Job] = ()  # the cluster's running jobs
    tasks: Sequence[Task] = ()
    nodes: Sequence[Node] = ()
    queues: Sequence[Queue] = ()
    licences: Sequence[Licence] = ()
    stderr: Sequence[str] = ()  # its last lines

    @property
    def queue(self) -> Queue | None:
        return next((queue for queue in self.queues if queue.name == self.job.queue), None)

    @property
    def queue_nodes(self) -> list[Node]:
        """The nodes that the job could run on. A job that names no queue may use any."""
        if self.job.queue is None:
            return list(self.nodes)
        queues = {self.job.queue, *self.job.other_queues}
        return [node for node in self.nodes if not queues.isdisjoint(node.queues)]

    @property
    def job_nodes(self) -> list[Node]:
        names = set(expand_hosts(self.job.nodes))
        return [node for node in self.nodes if node.name in names]


class Tone(StrEnum):
    GOOD = "good"
    INFO = "info"
    WARNING = "warning"
    BAD = "bad"


class Fact(NamedTuple):
    label: str
    text: str


@dataclass(frozen=True)
class Verdict:
    label: str
    text: str  # one or two sentences
    tone: Tone
    evidence: Sequence[Fact] = ()
    request: Request | None = None  # what to ask for next time


def facts(*pairs: tuple[str, str | None]) -> list[Fact]:
    """Those that have something to say."""
    return [Fact(label, text) for label, text in pairs if text]
