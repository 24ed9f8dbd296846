"""The workload over time, rebuilt from history and the live list, so it is full from the start."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from jobglass.api.endpoint import Call, Page, endpoint
from jobglass.api.filters import ScopeQuery, job_filter, on_this_site
from jobglass.api.memo import shared
from jobglass.api.workload import Workload, sees_others
from jobglass.errors import SourceError
from jobglass.insight.occupancy import Life, Occupancy, QueueKey, occupancy, step_for
from jobglass.model import NO_NAME, JobFilter, State
from jobglass.model.times import HOUR

SAMPLE_SIZE = 50_000  # ended jobs; past it, the graphs of levels are drawn from a sample
MAX_BARS = 60
MAX_QUEUES = 7  # past this, Grafana's colours start to look alike
OTHER_QUEUES = "other queues"
_FINE_UP_TO = 6 * HOUR + 120  # longer ranges are read from the hourly roll-ups

Series = dict[QueueKey, list[float]]


class Frame(NamedTuple):
    """The jobs and the time that a graph covers."""

    call: Call
    wanted: JobFilter  # its range is in whole minutes, so that viewers share the work
    since: int
    until: int
    minute: int  # the present one, which ages what is shared

    def everyone(self) -> "Frame":
        return self._replace(wanted=replace(self.wanted, users=None))


def frame_of(call: Call, query: ScopeQuery) -> Frame:
    wanted, now = job_filter(call, query), int(call.site.clock())
    until = min(wanted.until or now, now)
    since, until = (time - time % 60 for time in (min(wanted.since or 0, until), until))
    wanted = replace(on_this_site(call.site, wanted), since=since, until=until)
    return Frame(call, wanted, since, until, now // 60)


def buckets_of(frame: Frame) -> tuple[range, JobFilter]:
    """The starts of the buckets, and the filter that covers them."""
    length = frame.until - frame.since
    step = step_for(length, MAX_BARS, 300 if length <= _FINE_UP_TO else HOUR)
    # A bucket that has hardly begun would give a wild rate.
    starts = range(frame.since - frame.since % step, frame.until - step // 4 + 1, step)
    return starts, replace(frame.wanted, since=starts.start)


def at(time: int) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _moments(frame: Frame) -> range:
    """Back from the range's end, and no further than history reaches."""
    step = step_for(frame.until - frame.since)
    oldest = frame.call.site.history.oldest_end()
    since = frame.since if oldest is None else max(frame.since, min(oldest, frame.until - HOUR))
    return range(frame.until, since - 1, -step)[::-1]


def _live(frame: Frame) -> Iterator[Life]:
    for cluster in frame.call.site.among(frame.wanted.clusters):
        for job in Workload(frame.call, cluster, frame.wanted).active():
            start = None if job.state is State.PENDING else job.start_time or job.submit_time
            yield (
                job.cluster,
                job.queue,
                job.submit_time,
                start,
                None,
                job.task_count,
                job.memory_bytes,
            )


def _levels(frame: Frame, moments: range) -> Occupancy:
    def work() -> Occupancy:
        wanted = replace(frame.wanted, since=moments.start, until=frame.until + 1)
        return occupancy([*site.history.spans(wanted, SAMPLE_SIZE), *_live(frame)], moments)

    site = frame.call.site
    return shared(site, ("levels", frame.wanted, moments, frame.minute), work)


def _rates(frame: Frame) -> tuple[dict[int, int], Series]:
    """The end of each bucket by its start, and each queue's ends per hour in them."""

    def work() -> tuple[dict[int, int], Series]:
        starts, wanted = buckets_of(frame)
        oldest = history.oldest_end() or frame.until
        ends = {
            start: min(start + starts.step, frame.until)
            for start in starts
            if start + starts.step > oldest
        }
        counts: defaultdict[QueueKey, Counter[int | None]] = defaultdict(Counter)
        for each in history.totals(wanted, ("cluster", "queue"), starts.step):
            counts[each.cluster or "", each.queue][each.time] += each.jobs
        return ends, {
            queue: [count[start] * HOUR / (end - start) for start, end in ends.items()]
            for queue, count in counts.items()
        }

    history = frame.call.site.history
    return shared(frame.call.site, ("rates", frame.wanted, frame.minute), work)


class LevelRow(Struct):
    time: datetime
    pending: float
    running: float  # suspended jobs too
    everyone_pending: float | None  # null where there is no one else to show
    everyone_running: float | None


@endpoint("/workload/levels")
def levels(call: Call, query: ScopeQuery) -> Page[LevelRow]:
    """Pending and running jobs over time. Past 50,000 ended jobs it is drawn from a sample."""
    frame = frame_of(call, query)
    try:
        moments = _moments(frame)
        mine = _levels(frame, moments)
        everyone = _levels(frame.everyone(), moments) if sees_others(frame.wanted) else None
    except SourceError as error:
        return Page([], warning=str(error))
    return Page(
        [
            LevelRow(
                at(time),
                mine.pending[n],
                mine.running[n],
                everyone.pending[n] if everyone else None,
                everyone.running[n] if everyone else None,
            )
            for n, time in enumerate(moments)
        ]
    )


class RateRow(Struct):
    time: datetime  # the end of the period
    per_hour: float
    everyone_per_hour: float | None


@endpoint("/workload/throughput")
def throughput(call: Call, query: ScopeQuery) -> Page[RateRow]:
    """Attempts that ended, per hour, over time."""
    frame = frame_of(call, query)
    try:
        ends, mine = _rates(frame)
        their_ends, everyone = _rates(frame.everyone()) if sees_others(frame.wanted) else ({}, {})
    except SourceError as error:
        return Page([], warning=str(error))

    def sums(ends: dict[int, int], series: Series) -> dict[int, float]:
        times = enumerate(ends.values())
        return {time: sum(each[n] for each in series.values()) for n, time in times}

    theirs = sums(their_ends, everyone)
    return Page([RateRow(at(t), rate, theirs.get(t)) for t, rate in sums(ends, mine).items()])


class QueueValueRow(Struct):
    time: datetime
    queue: str  # after its cluster, if there are several
    value: float


def queue_name(frame: Frame, cluster: str | None, queue: str | None) -> str:
    several = len(frame.wanted.clusters or ()) > 1
    return f"{cluster} / {queue or NO_NAME}" if several else queue or NO_NAME


def _by_queue(frame: Frame, times: list[int], series: Series) -> list[QueueValueRow]:
    largest = sorted(series, key=lambda key: (-sum(series[key]), str(key)))
    kept = largest if len(largest) <= MAX_QUEUES else largest[: MAX_QUEUES - 1]
    named = {queue_name(frame, *key): series[key] for key in kept}
    if rest := [series[key] for key in largest[len(kept) :]]:
        named[OTHER_QUEUES] = list(map(sum, zip(*rest, strict=True)))
    return [
        QueueValueRow(at(time), name, values[n])
        for n, time in enumerate(times)
        for name, values in named.items()
    ]


@endpoint("/workload/memory")
def memory(call: Call, query: ScopeQuery) -> Page[QueueValueRow]:
    """Bytes allocated to running jobs over time, for the largest queues."""
    frame = frame_of(call, query)
    try:
        moments = _moments(frame)
        return Page(_by_queue(frame, list(moments), _levels(frame, moments).memory_bytes))
    except SourceError as error:
        return Page([], warning=str(error))


@endpoint("/workload/throughput/queues")
def throughput_by_queue(call: Call, query: ScopeQuery) -> Page[QueueValueRow]:
    """Attempts that ended, per hour, in the period from each time, for the busiest queues."""
    frame = frame_of(call, query)
    try:
        starts, series = _rates(frame)
        return Page(_by_queue(frame, list(starts), series))
    except SourceError as error:
        return Page([], warning=str(error))
