"""What the workload routes share: one cluster's jobs, split into the chosen users' and the rest.

Whatever concerns everyone is worked out once and narrowed for each viewer afterwards.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from jobglass.api.endpoint import Call
from jobglass.api.filters import ScopeQuery, job_filter
from jobglass.api.memo import shared
from jobglass.collect.cluster import Cluster
from jobglass.collect.listing import Group
from jobglass.collect.matching import matching
from jobglass.history.results import Totals
from jobglass.insight import forecast
from jobglass.insight.position import Lines
from jobglass.model import NO_NAME, Job, JobFilter

TICK_SECONDS = 15  # windows end on one of these, so that viewers share them
_OWNER = ("user", "project", "queue")


def window_ms(since: int, until: int) -> tuple[str, str]:
    """`from` and `to` for a link to the jobs with since <= end_time < until."""
    return str(since * 1000), str(until * 1000 - 1)


def sees_others(wanted: JobFilter) -> bool:
    """Whether there is anyone besides the chosen users, whose jobs the viewer may list."""
    return wanted.users is not None and (wanted.visible_to is None or bool(wanted.visible_to[1]))


class Workload:
    def __init__(self, call: Call, cluster: Cluster, wanted: JobFilter) -> None:
        self.site, self.cluster, self.name = call.site, cluster, cluster.name
        self.wanted = replace(wanted, clusters=None, since=None, until=None)
        self.listing = cluster.snapshot.listing
        now = int(call.site.clock())
        self.now = now - now % TICK_SECONDS
        self.minute = now - now % 60 + 60  # its end; longer windows are read once a minute

    @property
    def sees_others(self) -> bool:
        return sees_others(self.wanted)

    def is_chosen(self, owner: Group | Totals) -> bool:
        wanted = self.wanted
        return (
            (wanted.users is None or owner.user in wanted.users)
            and (wanted.projects is None or (owner.project or NO_NAME) in wanted.projects)
            and (wanted.queues is None or (owner.queue or NO_NAME) in wanted.queues)
            and wanted.is_visible(owner.user, owner.project)
        )

    def is_others(self, owner: Group | Totals) -> bool:
        users = self.wanted.users
        visible = self.wanted.is_visible(owner.user, owner.project)
        return users is not None and owner.user not in users and visible

    def counts(self) -> Iterator[tuple[Group, int]]:
        """The chosen active jobs, with array tasks counted."""
        return ((group, n) for group, n in self.listing.counts.items() if self.is_chosen(group))

    def active(self, wanted: JobFilter | None = None) -> Sequence[Job]:
        """The chosen active jobs, or those of another filter, in no order."""
        wanted = wanted or self.wanted
        if wanted.users is None:
            return matching(self.listing.active, wanted)
        by_user = shared(self.listing, "by user", self._by_user)
        return matching([job for user in wanted.users for job in by_user.get(user, ())], wanted)

    def lines(self, queue: str | None, users: frozenset[str] | None = None) -> Lines:
        """Of these users' jobs or of everyone's, as far as the viewer may list them."""
        wanted = JobFilter(users=users, visible_to=self.wanted.visible_to)
        lines = shared(self.listing, ("lines", wanted), lambda: Lines(self.active(wanted)))
        shared(self.listing, ("sorted", wanted, queue), lambda: lines.length(queue))
        return lines

    def everyone_ended(self, since: int, until: int, *by: str) -> list[Totals]:
        """By user, project and queue, and not narrowed: pass it through an `is_` method."""
        wanted = JobFilter(clusters=frozenset({self.name}), since=since, until=until)
        read = self.site.history.totals
        key = "ended", wanted, by, self.minute
        return shared(self.site, key, lambda: read(wanted, (*_OWNER, *by)))

    def ended(self, since: int, until: int, *by: str) -> list[Totals]:
        return list(filter(self.is_chosen, self.everyone_ended(since, until, *by)))

    def pace(self, queue: str | None, project: str | None) -> forecast.Pace:
        """The chosen users' own run times, or everyone's if they have too few."""
        usual = self._run_times(self.wanted.users).get((queue, project))
        if usual is None:
            usual = self._run_times(None).get((queue, project))
        runs = [self._runs_ended(window).get(queue, 0) for window in forecast.RATE_WINDOWS]
        return forecast.Pace(usual, forecast.throughput(runs))

    def _runs_ended(self, window: int) -> dict[str | None, int]:
        def read() -> dict[str | None, int]:
            return {
                each.queue: each.started for each in self.site.history.totals(wanted, ["queue"])
            }

        wanted = self._ended_within(window, self.minute - 60, None)
        return shared(self.site, ("runs", wanted), read)

    def _run_times(self, users: frozenset[str] | None) -> dict[tuple[str | None, ...], float]:
        def read() -> dict[tuple[str | None, ...], float]:
            by, points = ("queue", "project"), [forecast.RUN_PERCENTILE]
            found = self.site.history.percentiles(wanted, "run", by, points)
            return {k: v.values[0] for k, v in found.items() if v.jobs >= forecast.MIN_RUNS}

        wanted = self._ended_within(forecast.RUN_HISTORY_SECONDS, self.minute, users)
        return shared(self.site, ("run times", wanted), read)

    def _ended_within(self, seconds: int, until: int, users: frozenset[str] | None) -> JobFilter:
        return JobFilter(
            clusters=frozenset({self.name}),
            users=users,
            since=until - seconds,
            until=until,
            visible_to=self.wanted.visible_to,
        )

    def _by_user(self) -> dict[str, list[Job]]:
        found = defaultdict(list)
        for job in self.listing.by_attempt.values():
            if job.end_time is None:
                found[job.user].append(job)
        return dict(found)


def workloads(call: Call, query: ScopeQuery) -> list[Workload]:
    wanted = job_filter(call, query)
    return [Workload(call, cluster, wanted) for cluster in call.site.among(wanted.clusters)]
