"""The simulated cluster, behind the same Protocol as the real ones."""

import threading
from pathlib import Path

from jobglass import __version__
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
    Request,
    Share,
    Task,
)
from jobglass.schedulers.protocol import Ability, Context, ReadTaskFile, Scheduler
from jobglass.schedulers.simulated import control, details, inventory, output, priority
from jobglass.schedulers.simulated.daemons import DaemonLogs
from jobglass.schedulers.simulated.edits import write_whole
from jobglass.schedulers.simulated.folders import job_files
from jobglass.schedulers.simulated.profile import Habit
from jobglass.schedulers.simulated.records import record
from jobglass.schedulers.simulated.run import Run
from jobglass.schedulers.simulated.setup import Setup
from jobglass.schedulers.simulated.words import EXPLANATIONS
from jobglass.schedulers.simulated.world import World
from jobglass.schedulers.windows import next_window


class Simulated(Scheduler):
    title = "Simulated"
    tested = "simulated"
    abilities = frozenset(Ability) - {Ability.IMPORT, Ability.POLLED_USAGE, Ability.REMOTE_LOGS}
    actions = frozenset(Action)

    def __init__(self, context: Context) -> None:
        self._context = context
        self._making, self._writing = threading.Lock(), threading.Lock()
        self._logs: DaemonLogs | None = None

    @property
    def logs(self) -> DaemonLogs:
        """Made on first use, once, though all the pollers start together."""
        with self._making:
            if self._logs is None:
                cluster = self._context.cluster
                world = World(cluster.name, Setup.from_env(cluster.env), self._context.data_dir)
                self._logs = DaemonLogs(world)
            return self._logs

    @property
    def world(self) -> World:
        return self.logs.world

    def _ask(self) -> int:
        """Counts a call, as a real scheduler would see one, and tells the time."""
        self._context.calls.count()
        return int(self._context.clock())

    def info(self) -> ClusterInfo:
        return ClusterInfo(
            version=f"{__version__} (simulated)",
            manager_host=f"{self._context.cluster.name}.example",
            manager_port=6800,
            manager_log=str(self._write_manager_log(self._ask())),
        )

    def _write_manager_log(self, now: int) -> Path:
        path, content = self.world.folder / "manager.log", self.logs.manager(now)
        with self._writing:
            write_whole(path, content)
        return path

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

    def _look_up(self, job: Job, now: int) -> tuple[Run, Job, Habit]:
        """The job as it stands now. A pending range is answered for by one of its tasks."""
        runs = self.world.find(job.attempt, now)
        if not runs:
            raise SourceError(f"The simulation no longer knows job {job.job_id}")
        return runs[0], self.world.describe(runs[0], now), self.world.plan.habit(runs[0])

    def details(self, job: Job) -> list[Detail]:
        return details.details(*self._look_up(job, self._ask()))

    def tasks(self, job: Job) -> list[Task]:
        _, job, habit = self._look_up(job, self._ask())
        return details.steps(job, habit)

    def task_details(self, job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
        _, job, habit = self._look_up(job, self._ask())
        task = next((step for step in details.steps(job, habit) if step.task_id == task_id), None)
        return details.task_details(job, task, read)

    def script(self, job: Job) -> bytes | None:
        _, job, habit = self._look_up(job, self._ask())
        return output.script(job, habit).encode()

    def files(self, job: Job) -> JobFiles:
        now = self._ask()
        found = self._look_up(job, now)
        with self._writing:
            return job_files(self.world.folder / "jobs", *found, now)

    def log_pattern(self, job: Job) -> str:
        """The logs are about to be searched, so this is when the job's lines are put in them."""
        self.logs.remember(job.attempt)
        self._write_manager_log(int(self._context.clock()))
        return super().log_pattern(job)

    def directives(self, job: Job, request: Request) -> list[str]:
        return output.directives(request)

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        return control.allowed(job.state, job.reason, admin=admin)

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        return control.control(self.world, job, action, argument, self._ask())

    def explain(self, native_state: str) -> str | None:
        return EXPLANATIONS.get(native_state)
