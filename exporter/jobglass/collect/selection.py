"""Joins the live jobs and the history that match a filter into one list, with no job twice."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from msgspec.structs import replace

from jobglass.collect.cluster import Cluster
from jobglass.collect.matching import ended_within, matching, sort_key
from jobglass.collect.recorder import Recorder
from jobglass.errors import SourceError
from jobglass.history import History
from jobglass.model import ACTIVE_STATES, Job, JobFilter, Sort

NEWEST_SUBMITTED = Sort("submit_time", descending=True)
NEWEST_ENDED = Sort("end_time", descending=True)
CLOCK_SKEW_SECONDS = 120


class Selection:
    """With no sort, active jobs come first, newest first, and then ended jobs, latest end first."""

    def __init__(
        self, wanted: JobFilter, clusters: Sequence[Cluster], recorder: Recorder, history: History
    ) -> None:
        self.warning: str | None = None  # why ended jobs are missing
        self._history = history
        self._wanted = replace(wanted, clusters=frozenset(cluster.name for cluster in clusters))
        self._with_ended = wanted.ended is not False and not (
            wanted.states is not None and wanted.states <= ACTIVE_STATES
        )
        self.active: list[Sequence[Job]] = []  # for each cluster, newest first
        self.unrecorded: list[Job] = []
        for cluster in clusters:
            self._add(cluster, recorder)

    def page(self, sort: Sort | None, limit: int, offset: int) -> tuple[list[Job], int]:
        live_count = sum(map(len, self.active)) + len(self.unrecorded)
        # However the two lists interleave, this many stored jobs come before the page.
        skipped = max(0, offset - live_count)
        needed = offset + limit - skipped
        stored: list[Job] = []
        stored_count = 0
        if self._with_ended and not self.warning:
            ahead = 0 if sort else sum(map(len, self.active))
            try:
                stored, stored_count = self._history.page(
                    self._wanted, sort, max(1, needed - ahead), skipped
                )
            except SourceError as error:
                self.warning = str(error)
        jobs = self._merge(iter(stored), sort, needed)
        return list(islice(jobs, offset - skipped, needed)), live_count + stored_count

    def stream(self, sort: Sort | None) -> Iterator[Job]:
        """Raises if history cannot be read, since an export must not be quietly short."""
        stored = self._history.stream(self._wanted, sort) if self._with_ended else ()
        return self._merge(iter(stored), sort, None)

    def _add(self, cluster: Cluster, recorder: Recorder) -> None:
        listing, wanted = cluster.snapshot.listing, self._wanted
        active: Sequence[Job] = ()
        if not wanted.ended:
            timeless = replace(wanted, since=None, until=None, clusters=None, ended=None)
            active = listing.remember(timeless, lambda: matching(listing.active, timeless))
        if self._with_ended:
            ended = matching(ended_within(recorder.ended(cluster.name), wanted), wanted)
            # Accounting may know of an end before the next listing does.
            times = [listing.as_of, *(job.end_time for job in ended)]
            stored = self._stored_since(cluster.name, [time for time in times if time])
            ended = [job for job in ended if job.attempt not in stored]
            self.unrecorded += ended
            over = stored.union(job.attempt for job in ended)
            if any((job := listing.by_attempt.get(key)) and not job.ended for key in over):
                active = [job for job in active if job.attempt not in over]
        self.active.append(active)

    def _stored_since(self, cluster: str, times: Sequence[float]) -> set[str]:
        if times and not self.warning:
            try:
                return self._history.ended_since(cluster, int(min(times)) - CLOCK_SKEW_SECONDS)
            except SourceError as error:
                self.warning = str(error)
        return set()

    def _merge(self, stored: Iterator[Job], sort: Sort | None, needed: int | None) -> Iterator[Job]:
        if sort is None:
            active = heapq.merge(*self.active, key=sort_key(NEWEST_SUBMITTED), reverse=True)
            key = sort_key(NEWEST_ENDED)
            unrecorded = sorted(self.unrecorded, key=key, reverse=True)
            return chain(active, heapq.merge(unrecorded, stored, key=key, reverse=True))
        key, live = sort_key(sort), chain(*self.active, self.unrecorded)
        if needed is None:
            first = sorted(live, key=key, reverse=sort.descending)
        else:
            first = (heapq.nlargest if sort.descending else heapq.nsmallest)(needed, live, key)
        return heapq.merge(first, stored, key=key, reverse=sort.descending)
