"""Why a job waits. The scheduler's messages are off by default, so the job's own facts go first."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from jobglass.model import Reason
from jobglass.schedulers.gridengine.rows import Row
from jobglass.schedulers.gridengine.submissions import Messages, Submission

# Messages about another range of the same array, or about queues that the job did not ask for.
_BESIDE_THE_POINT = re.compile(r"hold state|error state|job dependencies|its hard queue list")
_LIMIT = re.compile(r"exceeds limit|user limitations|dynamical limit")
_SHORT_GLOBALLY = re.compile(r"offers only g[clf]:([^=]+)=")
_DROPPED = re.compile(r'queue instance "([^"]+)" dropped because it is (\w+)')

Why = tuple[Reason, str | None]


@dataclass
class Situation:
    """What the rest of the cluster is doing in one poll."""

    now: int
    messages: Messages
    licences: Mapping[str, int]
    licences_held: Counter[str] = field(default_factory=Counter)
    running_tasks: Counter[int] = field(default_factory=Counter)
    _by_queues: dict[tuple[str, ...], Why] = field(default_factory=dict)

    def why(self, row: Row, submission: Submission, licences: Mapping[str, int]) -> Why:
        said = self.messages.by_job.get(row.number, [])
        if "E" in row.letters:
            return Reason.ERROR, "Job is in error state"
        if "h" in row.letters:
            if row.parents and not any("hold state" in text for text in said):
                return Reason.DEPENDENCY, "job dropped because of job dependencies"
            return Reason.HELD, "Job is in hold state"
        if (submission.not_before or 0) > self.now:
            return Reason.BEGIN_TIME, "execution time not reached"
        if 0 < submission.concurrency <= self.running_tasks[row.number]:
            # The scheduler's own message blames max_aj_instances.
            return Reason.LIMIT, f"the array may run {submission.concurrency} tasks at once (-tc)"
        # This is said of any array with more tasks than may run, even while none of them runs.
        throttled = next((text for text in said if "not all array tasks" in text), None)
        said = [text for text in said if text != throttled and not _BESIDE_THE_POINT.search(text)]
        for text in said:
            if _LIMIT.search(text):
                return Reason.LIMIT, text
            if (short := _SHORT_GLOBALLY.search(text)) and short[1] in self.licences:
                return Reason.LICENCE, text
        for name, wanted in licences.items():
            if wanted > (free := max(0, self.licences[name] - self.licences_held[name])):
                return Reason.LICENCE, f"it needs {name}={wanted} and {free} are free"
        if said:
            text = next((text for text in said if "offers" in text), said[0])
            if "advance reservation" in text:
                return Reason.RESERVATION, text
            return Reason.RESOURCES if "cannot run" in text else Reason.OTHER, text
        if row.requested_queues not in self._by_queues:
            self._by_queues[row.requested_queues] = self._queue_trouble(row.requested_queues)
        why = self._by_queues[row.requested_queues]
        if why[0] is Reason.OTHER and throttled and self.running_tasks[row.number]:
            return Reason.LIMIT, throttled
        return why

    def _queue_trouble(self, requested: tuple[str, ...]) -> Why:
        patterns = [queue.partition("@")[0] for queue in requested]
        dropped = [
            match
            for match in self._dropped
            if not patterns
            or any(fnmatchcase(match[1].partition("@")[0], pattern) for pattern in patterns)
        ]
        for match in dropped:
            if match[2] in ("full", "overloaded"):
                return Reason.RESOURCES, match.string
        if dropped and patterns:
            return Reason.UNAVAILABLE, dropped[0].string
        for text in self.messages.general:
            if "All queues dropped" in text:
                return Reason.UNAVAILABLE if dropped else Reason.RESOURCES, text
            if "turned off" in text:
                return Reason.OTHER, "the scheduler gives no reasons while schedd_job_info is false"
        return Reason.OTHER, None

    @cached_property
    def _dropped(self) -> list[re.Match[str]]:
        return [match for text in self.messages.general if (match := _DROPPED.match(text))]
