"""The HPC Pack scheduler."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from jobglass.errors import NotOffered, SourceError
from jobglass.model import (
    AccountingPage,
    Action,
    Batch,
    ClusterInfo,
    Detail,
    Job,
    JobFiles,
    Node,
    Queue,
    Task,
)
from jobglass.schedulers.hpcpack import accounting, control, details, states, tasks
from jobglass.schedulers.hpcpack.accounts import Accounts
from jobglass.schedulers.hpcpack.api import TITLE, Api
from jobglass.schedulers.hpcpack.listing import Listing
from jobglass.schedulers.hpcpack.nodes import read_nodes
from jobglass.schedulers.hpcpack.records import JOB, Reader, queue_name
from jobglass.schedulers.hpcpack.shares import Shares
from jobglass.schedulers.hpcpack.values import Row
from jobglass.schedulers.http import origin
from jobglass.schedulers.protocol import Ability, Context, ReadTaskFile, Scheduler
from jobglass.schedulers.replies import HttpError

MAX_LOOKUPS = 50  # each is a request; the pages of accounting bring the rest


class HpcPack(Scheduler):
    title = TITLE
    tested = "documents only: Microsoft's API description, and the source of its clients"
    abilities = frozenset(
        {
            *(Ability.NODES, Ability.QUEUES, Ability.ACCOUNTING, Ability.DETAILS, Ability.TASKS),
            *(Ability.TASK_DETAILS, Ability.FILES, Ability.REMOTE_LOGS),
        }
    )
    actions = control.ACTIONS

    def __init__(self, context: Context) -> None:
        self._settings, self._clock = context.cluster, context.clock
        self._api = Api(context)
        self._accounts = Accounts(context.cluster)
        self._listing = Listing(context, self._api, self._accounts)

    def _reader(self) -> Reader:
        return Reader(self._settings.name, self._accounts, self._api.times())

    def _job(self, job_id: str) -> Job:
        try:
            return self._reader().record(self._api.item(f"/jobs/{job_id}", JOB)).job
        except ValueError as error:
            raise SourceError(f"{TITLE}'s record of job {job_id} is unreadable: {error}") from None

    def _same(self, job: Job) -> str:
        """The id, if it still means this run: a requeue overwrites the tasks of the last."""
        try:
            now = self._job(job.job_id) if job.ended else job
        except HttpError as error:
            if error.status not in (400, 404):
                raise
            raise SourceError(f"{TITLE} no longer keeps this job.") from None
        if now.attempt != job.attempt:
            raise SourceError(f"{TITLE} keeps only the newest run of a job.")
        return job.job_id

    def info(self) -> ClusterInfo:
        api, narrowed, roles, head = self._api, None, None, None
        version = api.client.get("/cluster/version").json(str)
        with suppress(HttpError):
            roles = api.client.get("/cluster/userRoles").json(list[str])
        with suppress(HttpError):
            head = api.client.get("/cluster/activeHeadNode").json(str)
        if roles is not None and set(roles) <= {"User"}:
            narrowed = (
                "The server's account is an ordinary user of HPC Pack, so it may not open other "
                "people's jobs. Give it the Job Administrator role."
            )
        address = urlsplit(origin(api.client.active))
        return ClusterInfo(
            version=version,
            manager_host=head or address.hostname,
            manager_port=address.port,
            narrowed_view=narrowed,
        )

    def jobs(self) -> Batch[Job]:
        return self._listing.read()

    def nodes(self) -> Batch[Node]:
        return read_nodes(self._api, self._listing.busy_nodes)

    def queues(self) -> Batch[Queue]:
        """Job templates are the nearest thing."""
        names = map(queue_name, self._api.optional("/jobs/templates", list[str]) or ())
        return Batch(
            [
                Queue(name=name, open=True, native_state="Template", default=name == "Default")
                for name in dict.fromkeys(names)
            ]
        )

    def accounting(self, since: int, cursor: str | None) -> AccountingPage:
        return accounting.next_page(self._api, self._reader(), since, cursor, int(self._clock()))

    def lookup(self, jobs: Sequence[Job]) -> Batch[Job]:
        found: Batch[Job] = Batch()
        for job in jobs[:MAX_LOOKUPS]:
            try:
                now = self._job(job.job_id)
            except HttpError as error:
                if error.status not in (400, 404):
                    raise
            else:
                found.records += [now] if now.ended else []
        return found

    def details(self, job: Job) -> list[Detail]:
        return details.job_details(self._api.item(f"/jobs/{self._same(job)}"))

    def tasks(self, job: Job) -> list[Task]:
        return tasks.list_tasks(self._api, self._same(job))

    def task_details(self, job: Job, task_id: str, read: ReadTaskFile) -> list[Detail]:
        api, job_id = self._api, self._same(job)
        if not task_id:
            return details.environment(api.item(f"/jobs/{job_id}/envVariables"))
        task, instance = tasks.task_paths(job_id, task_id)
        variables = Row()
        for owner in (f"/jobs/{job_id}", task):
            with suppress(HttpError):  # the task's properties are worth showing without them
                variables.update(api.item(f"{owner}/envVariables"))
        return details.task_details(api.item(instance)) + details.environment(variables)

    def files(self, job: Job) -> JobFiles:
        if not (self._settings.shares or self._settings.public_shares):
            raise NotOffered("Results are on Windows shares. The site can map them: see shares.")
        directories = tasks.work_directories(self._api, self._same(job))
        shares = Shares(self._settings, job.user)
        if found := next(filter(None, map(shares.folder, directories)), None):
            return found
        raise NotOffered("No task's working directory is on a share that the server has mounted.")

    def remote_logs(
        self, job: Job, stream: str, node: str | None = None
    ) -> dict[str, bytes | JobFiles]:
        shares = Shares(self._settings, job.user)
        return tasks.outputs(self._api, self._same(job), stream, node, shares)

    def explain(self, native_state: str) -> str | None:
        return states.explain(native_state)

    def allowed_actions(self, job: Job, *, admin: bool) -> frozenset[Action]:
        return control.allowed_actions(job, admin=admin)

    def control(self, job: Job, action: Action, argument: str | None, user: str) -> str:
        account = self._accounts.account(user)
        return control.control(
            self._api.client, lambda: self._job(job.job_id), job, action, account
        )
