"""A simulated cluster at any moment: the plan, with what job control has changed laid over it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from jobglass.model import Job, State
from jobglass.schedulers.simulated.edits import Edits
from jobglass.schedulers.simulated.layout import Lane, Layout
from jobglass.schedulers.simulated.plan import Plan
from jobglass.schedulers.simulated.records import RANGE_MARK, range_key, range_record, record
from jobglass.schedulers.simulated.run import NEVER, Run
from jobglass.schedulers.simulated.setup import Setup
from jobglass.schedulers.simulated.usage import Curves

LINGER_SECONDS = 120  # an ended job stays listed this long
_SLOW_USAGE_SECONDS = 300  # between new usage figures, in lanes that are not brisk


@dataclass(slots=True)
class Started:
    """A running or suspended job."""

    run: Run
    lane: Lane
    curves: Curves
    job: Job


@dataclass(slots=True)
class _Listing:
    """The records of one lane, or of the lanes of one array, while nothing happens there."""

    lanes: Sequence[Lane]
    since: int = 0  # the last start here, which is when the waiting jobs' priorities are set
    built: int = 0
    until: int = 0
    started: list[Started] = field(default_factory=list)
    others: list[tuple[Run, Job]] = field(default_factory=list)


class World:
    def __init__(self, cluster: str, setup: Setup, data_dir: Path) -> None:
        self.layout = Layout(cluster, setup)
        self.plan = Plan(self.layout)
        # Edits name runs of one plan, so each plan has a folder of its own.
        name = f"{cluster}-{setup.kind}-{setup.seed}-{setup.jobs}-{setup.shared_lanes}"
        self.folder = data_dir.absolute() / "simulated" / name
        self.edits = Edits(self.folder / "edits.json")
        self.lock = threading.RLock()
        self._listings = {
            lane.index: _Listing(lane.array or (lane,))
            for lane in self.layout.lanes
            if not lane.array or lane.array[0] is lane
        }
        self._edited: dict[str, Run] = {}
        self._edited_by_lane: dict[int, list[Run]] = {}

    def jobs(self, now: int) -> list[Job]:
        jobs: list[Job] = []
        with self.lock:
            for listing in self._current(now):
                for started in listing.started:
                    _measure(started, now)
                    jobs.append(started.job)
                jobs += [job for _, job in listing.others]
        return jobs

    def started(self, now: int) -> list[Started]:
        with self.lock:
            return [started for listing in self._current(now) for started in listing.started]

    def active(self, now: int) -> list[tuple[Run, Job, int]]:
        """Each active record, with its run and the time at which its priority was set."""
        with self.lock:
            return [
                (run, job, listing.since)
                for listing in self._current(now)
                for run, job in (*((s.run, s.job) for s in listing.started), *listing.others)
                if not job.ended
            ]

    def ended(self, since: int, until: int) -> list[Run]:
        """Runs with since < end <= until."""
        with self.lock:
            edited = self.edits.read()
        runs = [run for run in edited.values() if since < run.end <= until]
        for lane in self.layout.lanes:
            runs += [run for run in self.plan.ended(lane, since, until) if run.key not in edited]
        return runs

    def between(self, since: int, now: int, lanes: Iterable[Lane]) -> list[Run]:
        """The runs of these lanes that were in the queue at some time since then, and all edits."""
        with self.lock:
            edited = self.edits.read()
        planned = (run for lane in lanes for run in self.plan.present(lane, since, now))
        changed = (run for run in edited.values() if run.submit <= now and run.end > since)
        return [*(run for run in planned if run.key not in edited), *changed]

    def describe(self, run: Run, now: int) -> Job:
        """The run's record, with its usage."""
        job, lane = record(self.plan, run, now), self.layout.lanes[run.lane]
        if job.ended or not job.elapsed_seconds:
            return job
        return replace(job, usage=Curves(run, lane).usage(job.elapsed_seconds, live=True))

    def find(self, attempt: str, now: int) -> list[Run]:
        """The run of a record, or those of a pending range; none if it is not from this world."""
        with self.lock:
            if RANGE_MARK not in attempt:
                run = self.edits.read().get(attempt) or self.plan.find(attempt)
                return [run] if run else []
            self._read_edits()
            return [
                run
                for lane in self.layout.lanes
                if lane.array
                for run in self._present(lane, now)
                if _waits_in_range(run, now) and range_key(run) == attempt
            ]

    def _read_edits(self) -> None:
        edited = self.edits.read()
        if edited is self._edited:
            return
        by_lane = defaultdict(list)
        for key, run in edited.items():
            by_lane[run.lane].append(run)
            if self._edited.get(key) != run:
                lane = self.layout.lanes[run.lane]
                self._listings[(lane.array[0] if lane.array else lane).index].until = 0
        self._edited, self._edited_by_lane = edited, dict(by_lane)

    def _current(self, now: int) -> Iterator[_Listing]:
        self._read_edits()
        for listing in self._listings.values():
            if not listing.built <= now < listing.until:
                self._rebuild(listing, now)
            yield listing

    def _present(self, lane: Lane, now: int) -> list[Run]:
        since = now - LINGER_SECONDS
        runs = [run for run in self.plan.present(lane, since, now) if run.key not in self._edited]
        edited = self._edited_by_lane.get(lane.index, ())
        return runs + [run for run in edited if run.submit <= now and run.end > since]

    def _rebuild(self, listing: _Listing, now: int) -> None:
        runs: list[Run] = []
        listing.since, listing.built, listing.until = 0, now, NEVER
        for lane in listing.lanes:
            number = lane.timeline.number_at(now)
            listing.since = max(listing.since, lane.timeline.start(number))
            listing.until = min(listing.until, lane.timeline.start(number + 1))
            runs += self._present(lane, now)
        for run in runs:
            if run.pauses or run.end <= now or run.key in self._edited:
                later = [time for time in (*run.moments(), run.end + LINGER_SECONDS) if time > now]
                listing.until = min(listing.until, *later)

        known = {job.attempt: job for _, job in listing.others}
        listing.started, listing.others = [], []
        ranges: dict[str, list[Run]] = defaultdict(list)
        for run in runs:
            state = run.state(now)
            if _waits_in_range(run, now):
                ranges[range_key(run)].append(run)
            elif state is State.PENDING:
                is_next = run.start <= listing.until
                job = record(self.plan, run, max(listing.since, run.submit), is_next=is_next)
                listing.others.append((run, job))
            elif state is None:
                listing.others.append((run, record(self.plan, run, now)))
            else:
                lane = self.layout.lanes[run.lane]
                job = record(self.plan, run, now)
                listing.started.append(Started(run, lane, Curves(run, lane), job))
        for tasks in ranges.values():
            listing.others.append((tasks[0], range_record(self.plan, tasks, listing.since)))
        for position, (run, job) in enumerate(listing.others):
            if known.get(job.attempt) == job:
                listing.others[position] = run, known[job.attempt]


def _waits_in_range(run: Run, now: int) -> bool:
    return run.array_id is not None and not run.restarts and run.state(now) is State.PENDING


def _measure(started: Started, now: int) -> None:
    seconds = measured = started.run.elapsed(now)
    step = 10 if started.lane.brisk else _SLOW_USAGE_SECONDS
    if seconds >= step:
        measured -= seconds % step
    usage = started.job.usage
    if (usage.measured_seconds if usage else 0) != measured:
        usage = started.curves.usage(measured, live=True) if measured else None
        if usage and started.job.state is State.SUSPENDED:
            usage = replace(usage, recent_cpus=0.0)
        started.job = replace(started.job, usage=usage)
    started.job.elapsed_seconds = seconds
