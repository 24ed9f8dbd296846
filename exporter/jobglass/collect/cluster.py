"""One cluster: its scheduler, the pollers that read it, and the snapshot that they keep."""

import dataclasses
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from jobglass.collect.carry import carry_over
from jobglass.collect.health import SourceHealth
from jobglass.collect.listing import Listing
from jobglass.collect.live_usage import LiveUsage
from jobglass.collect.on_demand import OnDemand
from jobglass.collect.poller import Poller
from jobglass.collect.recorder import Recorder
from jobglass.collect.snapshot import Snapshot
from jobglass.errors import SourceError
from jobglass.insight.flags import flags_of, long_key
from jobglass.model import Batch, Job, Rejected, State
from jobglass.schedulers.calls import calls_for
from jobglass.schedulers.flexnet import LicenceServers
from jobglass.schedulers.protocol import Ability, Context, Scheduler
from jobglass.settings import Settings

T = TypeVar("T")

Read = Callable[[], list[Rejected]]


class Cluster:
    def __init__(
        self,
        settings: Settings,
        context: Context,
        scheduler: Scheduler,
        recorder: Recorder,
        on_change: Callable[[], None],
    ) -> None:
        self.settings = context.cluster
        self.name = context.cluster.name
        self.scheduler = scheduler
        self.snapshot = Snapshot(cluster=self.name)
        self.usage = LiveUsage(settings, self.settings, scheduler)
        self._context, self._recorder, self._on_change = context, recorder, on_change
        self._flag_settings = settings.flags
        self._on_demand = OnDemand()
        # As the scheduler gave them: every job by its identity, and those that no longer wait.
        self._listed: dict[int, Job] = {}
        self._started: dict[str, Job] = {}
        self._lock = threading.RLock()
        self.pollers = {
            source: Poller(self.name, source, read, every, self.settings.interval, context.clock)
            for source, read, every in self._sources()
        }

    def health(self) -> dict[str, SourceHealth]:
        polled = {source: poller.health for source, poller in self.pollers.items()}
        return polled | dict(self._recorder.report(self.name).health)

    def calls(self) -> dict[str, int]:
        """Scheduler calls so far, by source."""
        counts = dict.fromkeys(self.pollers, 0) | self._context.calls.totals()
        return counts | dict(self._recorder.report(self.name).calls)

    def ask(self, source: str, key: Hashable, fetch: Callable[[], T]) -> T:
        """Calls the scheduler about one job, through a cache and a rate limit.

        Viewers share the cache, so check their rights outside `fetch`.
        """
        with calls_for(source):
            return self._on_demand.ask((source, key), fetch)

    def refresh(self) -> None:
        """Reads the queue ahead of time, after a job was acted on."""
        self._on_demand.forget()
        self.pollers["queue"].wake()

    def _sources(self) -> Iterator[tuple[str, Read, float]]:
        scheduler, often, seldom = (
            self.scheduler,
            self.settings.interval,
            self.settings.slow_interval,
        )
        yield "queue", self._read_queue, often
        yield "info", self._read_info, seldom
        for ability, source, part, read, every in (
            (Ability.NODES, "nodes", "nodes", scheduler.nodes, often),
            (Ability.QUEUES, "queues", "queues", scheduler.queues, seldom),
            (Ability.PRIORITIES, "priorities", "priorities", scheduler.priorities, seldom),
            (Ability.SHARES, "shares", "shares", scheduler.shares, seldom),
            (Ability.LICENCES, "licences", "scheduler_licences", scheduler.licences, seldom),
        ):
            if ability in scheduler.abilities:
                yield source, self._storing(part, read), every
        if self.settings.lmstat:
            servers = LicenceServers(self._context)
            yield "lmstat", self._storing("server_licences", servers.licences), seldom
        for source in self.usage.sources:
            yield source, self._reading_usage(source), often

    def _storing(self, part: str, read: Callable[[], Batch[Any]]) -> Read:
        def store() -> list[Rejected]:
            batch = read()
            self._publish(**{part: tuple(batch.records)})
            return batch.rejected

        return store

    def _read_info(self) -> list[Rejected]:
        self._publish(info=self.scheduler.info())
        return []

    def _read_queue(self) -> list[Rejected]:
        now = self._context.clock()
        batch = self.scheduler.jobs()
        if not batch.records and any(record.run_id is None for record in batch.rejected):
            # This is no empty queue, and would have every job taken as gone.
            raise SourceError(f"no record of the queue is readable: {batch.rejected[0].why}")
        unreadable = frozenset(record.run_id for record in batch.rejected if record.run_id)
        with self._lock:
            first = self.snapshot.as_of is None
            waiting, left = self._compare(batch.records)
            listing = self._next_listing(waiting, left, now, now)
            touched = [*(job.attempt for job in waiting), *self._started, *left]
            self._recorder.observe(self.name, listing.by_attempt, unreadable, now, touched)
            self._publish(listing=listing)
        if first:
            for source in self.usage.sources:
                self.pollers[source].wake()
        return batch.rejected

    def _compare(self, jobs: list[Job]) -> tuple[list[Job], set[str]]:
        """The pending jobs that are new or changed, and the attempts that have left.

        Going by identity reads no field of an unchanged job, and those are nearly all.
        """
        before = self._listed
        self._listed = dict(zip(map(id, jobs), jobs, strict=True))
        new = [job for key, job in self._listed.items() if not before.pop(key, None)]
        left = {job.attempt: job for job in before.values()}
        for attempt in left:
            self._started.pop(attempt, None)
        waiting = []
        for job in new:
            if old := left.pop(job.attempt, None):
                carry_over(old, job, int(self.snapshot.as_of or 0))
            if job.state is State.PENDING:
                # Not on a copy, which would miss the drift of its priority.
                job.flags = flags_of(job, self._flag_settings, None)
                waiting.append(job)
            else:
                self._started[job.attempt] = job
        return waiting, set(left)

    def _reading_usage(self, source: str) -> Read:
        def read() -> list[Rejected]:
            now = self._context.clock()
            with self._lock:
                jobs = [job for job in self._started.values() if job.start_time and not job.ended]
            if self.usage.read(source, jobs, now):
                with self._lock:
                    self._publish(listing=self._next_listing([], set(), now, self.snapshot.as_of))
            return []

        return read

    def _next_listing(
        self, changed: list[Job], left: set[str], now: float, as_of: float | None
    ) -> Listing:
        long_after = self._recorder.report(self.name).long_after
        started = list(self._started.values())
        usage_of = self.usage.current(started, now)
        for index, job in enumerate(started):
            if usage := usage_of.get(job.attempt):
                job = started[index] = replace(job, usage=usage)
            flags = flags_of(job, self._flag_settings, long_after.get(long_key(job)))
            if flags != job.flags:
                started[index] = replace(job, flags=flags)
        return self.snapshot.listing.after(changed + started, left, as_of)

    def _publish(self, **parts: Any) -> None:
        with self._lock:
            self.snapshot = dataclasses.replace(self.snapshot, **parts)
        self._on_change()
