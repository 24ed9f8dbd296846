"""Clicks every count of the workload and scheduling dashboards, and counts the list that opens."""

import random
import re
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from jobglass.model import ExitReason, Flag, Reason, State, Usage
from jobglass.settings import AccessSettings
from jobglass_dashboards import boards, replay
from jobglass_dashboards.kit import Sources
from tests.support import NOW, FakeScheduler, make_job, make_site

DASHBOARDS = {each["uid"]: each for each in boards.dashboards(Sources())}
QUEUE = DASHBOARDS["jobglass-queue"]
JOB_LIST = next(panel for panel in replay.panels(QUEUE) if panel["id"] == 4)
REASONS = (Reason.PRIORITY,) * 3 + (Reason.HELD, Reason.DEPENDENCY, Reason.DEPENDENCY_NEVER)


def random_jobs(cluster, count):
    rng = random.Random(cluster)
    for number in range(count):
        state = rng.choice([*State][:-1] + [State.PENDING] * 2)
        fields = {
            "user": rng.choice(("ada", "ada", "bob", "cy")),
            "project": rng.choice(("r&d", None)),
            "queue": rng.choice(("batch", "batch", None)),
            "priority": rng.randrange(9),
        }
        if state is State.PENDING:
            fields |= {"reason": rng.choice(REASONS), "task_count": rng.choice((1, 5))}
        elif state in (State.RUNNING, State.SUSPENDED):
            fields["usage"] = Usage(cpu_seconds=rng.choice((0, 9000)), peak_memory_bytes=1)
        else:
            fields["end_time"] = NOW - rng.randrange(rng.choice((400, 4000, 200_000)))
            fields["flags"] = tuple(flag for flag in Flag if rng.random() < 0.2)
            fields["exit_reason"] = rng.choice((None, *ExitReason))
        yield make_job(str(number), state, cluster=cluster, **fields)


def fetch(local, target, values):
    filled = replay.fill(target, values)
    params = {each["key"]: each["value"] for each in filled["url_options"]["params"]}
    return local.rows(filled["url"], "ada", **params)


def opened(dashboard, chosen):
    span = replay.default_span(dashboard, NOW)
    return replay.resolve(dashboard, span, lambda _: ["a", "@me"], chosen, "ada")


def counts(panel):
    """(field, URL) for each figure that links to the queue."""
    for override in panel["fieldConfig"]["overrides"]:
        for each in override["properties"]:
            if each["id"] == "links" and "/d/jobglass-queue" in each["value"][0]["url"]:
                yield override["matcher"]["options"], each["value"][0]["url"]


def listed(local, url, row, values):
    url = url.replace("${__url_time_range}", "")
    url = re.sub(r"\$\{__data\.fields\.(\w+?)(_raw)?:\w+\}", lambda m: quote(row[m[1]], ""), url)
    url = re.sub(r"\$\{(\w+):queryparam\}", lambda m: f"var-{m[1]}={quote(values[m[1]])}", url)
    url = re.sub(r"\$\{(\w+):csv\}", lambda m: values[m[1]], url).replace("$__all", ".*")
    given = {key.removeprefix("var-"): value for key, value in parse_qsl(urlsplit(url).query)}
    times = {f"__time{end.capitalize()}": given.pop(end) for end in ("from", "to") if end in given}
    there = opened(QUEUE, given | {"limit": "1000"}) | times
    return sum(job["task_count"] for job in fetch(local, JOB_LIST["targets"][0], there))


@pytest.mark.parametrize(
    ("uid", "chosen", "access"),
    [
        ("jobglass-workload", {}, {}),
        ("jobglass-workload", {"user": "bob,cy", "cluster": "b", "project": "r&d"}, {}),
        ("jobglass-workload", {"user": ".*", "cluster": "a"}, {"own_jobs_only": True}),
        ("jobglass-scheduling", {"user": "bob"}, {}),
    ],
)
def test_each_count_opens_exactly_its_jobs(tmp_path, uid, chosen, access):
    jobs = {cluster: list(random_jobs(cluster, 150)) for cluster in "ab"}
    live = {name: FakeScheduler(j for j in some if not j.ended) for name, some in jobs.items()}
    ended = [job for some in jobs.values() for job in some if job.ended]
    local = make_site(tmp_path, live, ended, access=AccessSettings(**access))
    values, found = opened(DASHBOARDS[uid], chosen), []
    for panel in replay.panels(DASHBOARDS[uid]):
        for row in fetch(local, panel["targets"][0], values)[:3]:
            for field, url in counts(panel):
                if row[field] is not None:
                    assert listed(local, url, row, values) == row[field], (panel["title"], field)
                    found.append(row[field])
    assert len(set(found)) >= 3
