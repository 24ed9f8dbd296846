"""The YARN scheduler."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Raw, Struct

from jobglass.errors import NotOffered, SourceError
from jobglass.model import AccountingPage, Action, Batch, ClusterInfo, Detail, Job, Node, Task
from jobglass.schedulers.confirm import confirm
from jobglass.schedulers.http import origin
from jobglass.schedulers.protocol import Ability, Context, ReadTaskFile, Scheduler
from jobglass.schedulers.replies import HttpError, read_each
from jobglass.schedulers.windows import next_window
from jobglass.schedulers.yarn import apps, containers, nodes, states
from jobglass.schedulers.yarn.api import TITLE, Api
from jobglass.schedulers.yarn.listing import NO_REQUESTS, Listing
from jobglass.schedulers.yarn.logs import read_logs
from jobglass.schedulers.yarn.values import items

SAMPLED_APPS = 50  # to see whether any are hidden


class _Info(Struct, rename="camel"):
    resource_manager_version: str | None = None


class _InfoReply(Struct, rename="camel"):
    cluster_info: _Info


class Yarn(Scheduler):
    title = TITLE
    tested = "recordings from Hadoop 2 and 3 (none from DataFlow), and Hadoop's source"
    abilities = frozenset(
        {
            *(Ability.NODES, Ability.ACCOUNTING, Ability.DETAILS, Ability.TASKS),
            *(Ability.TASK_DETAILS, Ability.REMOTE_LOGS),
        }
    )
    actions = frozenset({Action.CANCEL})  # YARN's kill, which is the only way it has to stop one

    def __init__(self, context: Context) -> None:
        self._context = context
        self._api = Api(context)
        self._listing = Listing(context, self._api)
        self._managers: Batch[nodes.Manager] | None = None

    def _job(self, raw: Raw) -> Job:
        return apps.make_job(apps.parse_app(raw), self._context.cluster.name)

    def _ended(self, start: int, end: int | None = None) -> Batch[Job]:
        until = {} if end is None else {"finishedTimeEnd": end * 1000 + 999}
        rows = self._api.apps(states.ENDED, finishedTimeBegin=max(0, start) * 1000, **until)
        batch = read_each(rows, self._job, "application", apps.id_in)
        return Batch([job for job in batch.records if job.ended], batch.rejected)

    def info(self) -> ClusterInfo:
        # First, because a standby answers /info itself, and passes only other requests on.
        some = self._api.apps(states.ACTIVE, limit=SAMPLED_APPS, deSelects=NO_REQUESTS)
        found = read_each(some, apps.parse_app, "application").records
        hidden = any(app.started_time <= 0 for app in found)
        info = _Info()
        with suppress(HttpError):  # a gateway need not pass it on, and it adds only the version
            info = self._api.get("/info").json(_InfoReply).cluster_info
        address = urlsplit(origin(self._api.client.active))
        return ClusterInfo(
            version=info.resource_manager_version,
            manager_host=address.hostname,
            manager_port=address.port,
            narrowed_view=f"Some applications are left out. {apps.HIDDEN}." if hidden else None,
        )

    def jobs(self) -> Batch[Job]:
        return self._listing.read()

    def _read_managers(self) -> Batch[nodes.Manager]:
        self._managers = nodes.parse_managers(items(self._api.get("/nodes"), "nodes", "node"))
        return self._managers

    def nodes(self) -> Batch[Node]:
        return nodes.make_nodes(self._read_managers())

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        return next_window(self._ended, since, cursor, self._context.clock())

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        if not jobs:
            return Batch()
        wanted = {job.attempt for job in jobs}
        ended = self._ended(min(job.submit_time for job in jobs)).records
        return Batch([job for job in ended if job.attempt in wanted])

    def details(self, job: Job) -> list[Detail]:
        try:
            return apps.app_details(self._api.app(job.job_id))
        except ValueError as error:
            raise _unreadable(job, error) from None

    def tasks(self, job: Job) -> list[Task]:
        return list(map(containers.as_task, containers.containers_of(self._api, job)))

    def task_details(self, job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
        """With no id, the newest ApplicationMaster's."""
        found = containers.containers_of(self._api, job)
        chosen = [c for c in found if (c.container_id == task_id if task_id else c.is_master)]
        return containers.container_details(chosen[-1]) if chosen else []

    def remote_logs(self, job: Job, stream: str, node: str | None = None) -> dict[str, bytes]:
        found = containers.containers_of(self._api, job)
        scheme = urlsplit(self._api.client.active).scheme
        managers = nodes.addresses(self._managers or self._read_managers(), scheme)
        return read_logs(self._api, [c for c in found if node in (None, c.host)], stream, managers)

    def log_pattern(self, job: Job) -> str:
        """Its attempts' and containers' ids hold the same two numbers as its own."""
        return rf"_{job.job_id.removeprefix('application_')}(?![0-9])"

    def explain(self, native_state: str) -> str | None:
        return states.WORDS.get(native_state)

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        return frozenset() if job.ended else self.actions

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        if action not in self.actions:
            raise NotOffered(f"{action.replace('_', ' ').capitalize()}: not offered by {TITLE}")

        def read() -> Job:
            try:
                return self._job(self._api.app(job.job_id))
            except ValueError as error:
                raise _unreadable(job, error) from None

        if (now := read()).ended:
            raise SourceError(f"{job.job_id} has already ended, as {now.native_state}.")
        self._api.kill(job.job_id, user)
        after = confirm(read, lambda after: after.ended, TITLE)
        return f"{job.job_id} is now {after.native_state}."


def _unreadable(job: Job, error: ValueError) -> SourceError:
    return SourceError(f"{TITLE}'s record of {job.job_id} is unreadable: {error}")
