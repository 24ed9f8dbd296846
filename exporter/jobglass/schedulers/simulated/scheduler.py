"""The simulated cluster, behind the same Protocol as the real ones."""

from functools import cached_property

from jobglass import __version__
from jobglass.model import (
    AccountingPage,
    Batch,
    ClusterInfo,
    Job,
    Licence,
    Node,
    Priority,
    Queue,
    Share,
)
from jobglass.schedulers.protocol import Ability, Context, Scheduler
from jobglass.schedulers.simulated import inventory, priority
from jobglass.schedulers.simulated.records import record
from jobglass.schedulers.simulated.setup import Setup
from jobglass.schedulers.simulated.words import EXPLANATIONS
from jobglass.schedulers.simulated.world import World
from jobglass.schedulers.windows import next_window


class Simulated(Scheduler):
    title = "Simulated"
    tested = "simulated"
    abilities = frozenset(Ability) - {Ability.IMPORT, Ability.POLLED_USAGE, Ability.REMOTE_LOGS}

    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def world(self) -> World:
        cluster = self._context.cluster
        return World(cluster.name, Setup.from_env(cluster.env), self._context.data_dir)

    def _ask(self) -> int:
        """Counts a call, as a real scheduler would see one, and tells the time."""
        self._context.calls.count()
        return int(self._context.clock())

    def info(self) -> ClusterInfo:
        return ClusterInfo(version=f"{__version__} (simulated)", manager_port=6800)

    def jobs(self) -> Batch[Job]:
        return Batch(self.world.jobs(self._ask()))

    def nodes(self) -> Batch[Node]:
        now = self._ask()
        return Batch(inventory.nodes(self.world.layout, self.world.started(now), now))

    def queues(self) -> Batch[Queue]:
        self._ask()
        return Batch(inventory.queues(self.world.layout))

    def priorities(self) -> Batch[Priority]:
        plan, active = self.world.plan, self.world.active(self._ask())
        return Batch([priority.parts(plan, run, job, since) for run, job, since in active])

    def shares(self) -> Batch[Share]:
        return Batch(inventory.shares(self.world.layout, self.world.started(self._ask())))

    def licences(self) -> Batch[Licence]:
        return Batch(inventory.licences(self.world.layout, self.world.started(self._ask())))

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        def read(start: int, end: int) -> Batch[Job]:
            runs = self.world.ended(max(start, since - 1), end)
            return Batch([record(self.world.plan, run, end) for run in runs])

        return next_window(read, since, cursor, self._ask())

    def explain(self, native_state: str) -> str | None:
        return EXPLANATIONS.get(native_state)
