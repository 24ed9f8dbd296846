"""The active and lately ended applications."""

import time
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Raw
from msgspec.structs import replace

from jobglass.errors import SourceError
from jobglass.model import Batch, Job, State
from jobglass.model.hosts import join_hosts
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.replies import HttpError, read_each
from jobglass.schedulers.yarn import containers, states
from jobglass.schedulers.yarn.api import Api
from jobglass.schedulers.yarn.apps import App, id_in, make_job, master_host, parse_app

RECENT_SECONDS = 600  # how long an ended application stays listed
LOCATED_APPS = 20  # in one poll
LOCATING_SECONDS = 5
NO_REQUESTS = "resourceRequests"  # a running application's can run to megabytes


@dataclass(slots=True)
class _Entry:
    parsed: Job
    shown: Job
    hosts: tuple[str, ...] = ()  # where its containers last were
    located: int = 0  # in which poll


class Listing:
    def __init__(self, context: Context, api: Api) -> None:
        self._context, self._api = context, api
        self._entries: dict[str, _Entry] = {}
        self._polls = 0

    def read(self) -> Batch[Job]:
        """Ended ones are asked for last, so one that ends meanwhile is seen twice and not never."""
        api, now = self._api, int(self._context.clock())
        rows = api.apps(states.ACTIVE, deSelects=NO_REQUESTS)
        if any(b'"ACCEPTED"' in bytes(raw) for raw in rows):
            rows += api.apps(["ACCEPTED"])
        rows += api.apps(states.ENDED, finishedTimeBegin=(now - RECENT_SECONDS) * 1000)
        newest = {id_in(raw) or number: raw for number, raw in enumerate(rows)}
        batch = read_each(newest.values(), self._parse, "application", id_in)

        before, self._entries = self._entries, {}
        for _, job in batch.records:
            entry = self._entries[job.job_id] = before.get(job.job_id) or _Entry(job, replace(job))
            if entry.parsed != job:
                entry.parsed, entry.shown = job, replace(job)
        self._locate([app for app, job in batch.records if job.state is State.RUNNING])
        return Batch([self._show(app, now) for app, _ in batch.records], batch.rejected)

    def _parse(self, raw: Raw) -> tuple[App, Job]:
        app = parse_app(raw)
        return app, make_job(app, self._context.cluster.name)

    def _locate(self, running: list[App]) -> None:
        """An application's nodes are a request of their own, so applications take turns."""
        self._polls += 1
        deadline = time.monotonic() + LOCATING_SECONDS
        running.sort(key=lambda app: self._entries[app.id].located)
        with suppress(SourceError):  # the applications themselves were read whole
            for app in running[:LOCATED_APPS]:
                if time.monotonic() > deadline:
                    break
                entry = self._entries[app.id]
                entry.located = self._polls
                if attempt := app.newest_attempt:
                    with suppress(HttpError):
                        found = containers.running(self._api, app.id, attempt[0])
                        entry.hosts = tuple(sorted({each.host for each in found if each.host}))

    def _show(self, app: App, now: int) -> Job:
        entry = self._entries[app.id]
        master = master_host(app)
        nodes = join_hosts([master, *entry.hosts]) if master else None
        count = nodes.count(",") + 1 if nodes and entry.hosts else None
        if (entry.shown.nodes, entry.shown.node_count) != (nodes, count):
            entry.shown = replace(entry.parsed, nodes=nodes, node_count=count)
        job = entry.shown
        if job.start_time and not job.ended:
            job.elapsed_seconds = max(0, now - job.start_time)
        return job
