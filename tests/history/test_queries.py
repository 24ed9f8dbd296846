"""Every answer is checked against plain Python over the same jobs."""

import random
import statistics
from collections import Counter, defaultdict
from contextlib import closing

import pytest
from msgspec.structs import replace

from jobglass.collect.matching import ended_within, matching, sort_key
from jobglass.history import History, samples
from jobglass.history import history as history_module
from jobglass.insight.cost import allocated_hours, unused_hours
from jobglass.model import SORT_KEYS, ExitReason, Flag, JobFilter, Reason, Sort, State, Usage
from jobglass.model.efficiency import cpu_ratio, memory_ratio, time_limit_ratio, wait_seconds
from jobglass.model.hosts import expand_hosts
from tests.support import NOW, make_job
from tests.support.databases import new_url

DAY = 86400
USERS = ("ada", "Bob", "émile", "o'hara")
PROJECTS = ("physics", "50%_off", None)
QUEUES = ("batch", "GPU", None)
STATES = (State.COMPLETED, State.COMPLETED, State.FAILED, State.CANCELLED, State.UNKNOWN)
NEWEST = Sort("end_time", descending=True)


def random_job(rng, number):
    # Many ends fall on the very edge of an hour or a day, and so tie.
    end = NOW - rng.randrange(20 * DAY)
    end -= end % rng.choice((1, 1, 3600, DAY))
    state, elapsed = rng.choice(STATES), rng.choice((None, 0, 60, rng.randrange(9000)))
    usage = Usage(
        cpu_seconds=rng.choice((None, rng.randrange(9000))),
        peak_memory_bytes=rng.choice((None, rng.randrange(9 << 30))),
        gpu_seconds=rng.choice((None, 30)),
    )
    return make_job(
        str(number * 7),
        state,
        cluster=rng.choice(("lab", "Zed")),
        user=rng.choice(USERS),
        project=rng.choice(PROJECTS),
        queue=rng.choice(QUEUES),
        name=rng.choice(("Straße", "align", "Zap", "a_b", "")),
        array_id=rng.choice((None, None, "7")),
        task_count=5 if elapsed is None else 1,
        reason=Reason.HELD if elapsed is None else None,
        exit_reason=rng.choice(list(ExitReason)) if state is State.FAILED else None,
        submit_time=end - 9000 - rng.randrange(500),
        start_time=None if elapsed is None else end - elapsed,
        end_time=end,
        elapsed_seconds=elapsed,
        time_limit_seconds=rng.choice((None, 7200)),
        priority=rng.choice((None, -1.5, 2, 10)),
        cpus=rng.choice((None, 1, 4)),
        gpus=rng.choice((None, 0, 2)),
        memory_bytes=rng.choice((None, 1 << 20, 8 << 30)),
        nodes=None if elapsed is None else rng.choice(("n1", "n[1-3]", "n10,gpu7")),
        flags=tuple(flag for flag in Flag if rng.random() < 0.2),
        usage=rng.choice((None, usage, usage)),
    )


_rng = random.Random(1)
JOBS = [random_job(_rng, number) for number in range(600)]


def random_filter(rng):
    def some(values):
        values = [value for value in values if value]
        return frozenset(rng.sample(values, rng.choice((0, 1, 1, 1, 2, 2, len(values)))))

    parts = {
        "clusters": some(("lab", "Zed")),
        "users": some(USERS),
        "not_users": some(USERS),
        "ahead_of": "14",
        "projects": some((*PROJECTS, "(none)")),
        "queues": some((*QUEUES, "(none)")),
        "states": some(State),
        "reasons": frozenset({Reason.HELD}),
        "exit_reasons": some(ExitReason),
        "flags": some(Flag),
        "array_id": "7",
        "node": rng.choice(("n1", "n3", "n1,n2", "")),
        "text": rng.choice(("STRASSE", "É", "%", "_", "o'h", "14", "gpu")),
        "visible_to": (rng.choice((*USERS, "")), some(PROJECTS)),
    }
    edges = sorted(rng.choice(JOBS).end_time + rng.choice((0, 1, 1800)) for _ in range(2))
    return JobFilter(
        since=rng.choice((None, 0, edges[0], edges[0])),
        until=rng.choice((None, NOW, edges[1], edges[1])),
        **{name: parts[name] for name in rng.sample(sorted(parts), rng.choice((0, 1, 1, 2, 3)))},
    )


def selected(wanted):
    ours = [job for job in JOBS if wanted.clusters is None or job.cluster in wanted.clusters]
    return matching(ended_within(ours, wanted), wanted)


def in_order(jobs, sort):
    return sorted(jobs, key=sort_key(sort), reverse=sort.descending)


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def filled(request, tmp_path_factory):
    with closing(History(new_url(request, tmp_path_factory.mktemp("history")))) as history:
        # A third are first stored as something else, so the roll-ups have had to subtract.
        history.store(
            replace(job, user="eve", state=State.FAILED, end_time=job.end_time - 5000)
            for job in JOBS[::3]
        )
        history.store(JOBS)
        yield history


def keys(jobs):
    return [(job.cluster, job.attempt) for job in jobs]


def test_pages_obey_every_filter(filled):
    rng, hits = random.Random(2), 0
    for _ in range(120):
        wanted, offset = random_filter(rng), rng.choice((0, 0, 3, 40))
        expected = in_order(selected(wanted), NEWEST)
        jobs, total = filled.page(wanted, None, 7, offset)
        assert (keys(jobs), total) == (keys(expected[offset : offset + 7]), len(expected)), wanted
        hits += bool(jobs)
    assert hits > 40


def test_every_sort_agrees_with_the_snapshots(filled):
    for sort in (Sort(key, descending) for key in SORT_KEYS for descending in (False, True)):
        expected = keys(in_order(JOBS, sort))
        assert keys(filled.stream(JobFilter(), sort)) == expected, sort
        assert keys(filled.page(JobFilter(), sort, 20, 10)[0]) == expected[10:30], sort


def test_totals_are_exact_over_any_range(filled):
    rng = random.Random(3)
    dimensions = ("cluster", "user", "project", "queue", "state", "exit_reason", "flag")
    for _ in range(25):
        wanted, by = random_filter(rng), rng.sample(dimensions, rng.randrange(3))
        bucket = rng.choice((None, None, 900, 7200, DAY))
        groups = defaultdict(list)
        for job in selected(wanted):
            for flag in (job.flags if "flag" in by else ()) or [None]:
                time = bucket and job.end_time - job.end_time % bucket
                groups[time, *(flag if n == "flag" else getattr(job, n) for n in by)].append(job)
        rows = filled.totals(wanted, by, bucket)
        assert len(rows) == len(groups), (wanted, by, bucket)
        for row in rows:
            check_sums(row, groups[row.time, *(getattr(row, name) for name in by)])


def check_sums(row, jobs):
    def added(tuples):
        return pytest.approx([sum(column) for column in zip(*tuples, strict=True)], abs=1e-6)

    assert row.records == len(jobs)
    for state in set(STATES):
        assert getattr(row, state) == sum(job.task_count for job in jobs if job.state is state)
    assert row.turnaround_seconds == sum((j.end_time - j.submit_time) * j.task_count for j in jobs)
    assert row.wait_seconds == sum(wait_seconds(job, NOW) or 0 for job in jobs)
    assert row.started == sum(job.start_time is not None for job in jobs)
    assert row.allocated_hours == added(map(allocated_hours, jobs))
    assert row.unused_hours == added((unused_hours(job) or (0, 0, 0))[:3] for job in jobs)
    assert (row.cpu_ratio or (0, 0)) == added(cpu_ratio(job) or (0, 0) for job in jobs)
    assert (row.time_limit_ratio or (0, 0)) == added(time_limit_ratio(j) or (0, 0) for j in jobs)
    assert (row.memory_used, row.memory_measured) == added(
        [half / 2**30 * (job.elapsed_seconds or 0) for half in memory_ratio(job) or (0, 0)]
        for job in jobs
    )


@pytest.mark.parametrize("few", [0, 50_000])
def test_the_most_wasteful_by_either_plan(filled, monkeypatch, few):
    monkeypatch.setattr(history_module, "_FEW_ENOUGH_TO_SORT", few)
    wanted = JobFilter(queues=frozenset({"batch"}), since=NOW - 9 * DAY)
    for place, resource in enumerate(("cpu", "memory", "gpu")):
        waste = [hours[place] for job in selected(wanted) if (hours := unused_hours(job))]
        found = [unused_hours(job)[place] for job in filled.most_wasteful(wanted, 3, resource)]
        assert found == sorted(waste, reverse=True)[:3]


def test_spread_and_percentiles_are_exact_for_few_jobs(filled):
    wanted = JobFilter(since=NOW - 15 * DAY)
    for measure, ratio in (("cpu", cpu_ratio), ("time_limit", time_limit_ratio)):
        known = filter(None, map(ratio, selected(wanted)))
        bins = Counter(min(9, int(10 * used // allocated)) for used, allocated in known)
        assert [found.jobs for found in filled.spread(wanted, measure)] == [
            bins[n] for n in range(10)
        ]
    found = filled.percentiles(wanted, "wait", ["queue"], (0.5, 0.95))
    assert set(found) == {(queue,) for queue in QUEUES}
    for queue in QUEUES:
        waits = [
            wait_seconds(j, NOW) for j in selected(wanted) if j.queue == queue and j.start_time
        ]
        cuts = statistics.quantiles(waits, n=20, method="inclusive")
        assert found[queue,] == (len(waits), pytest.approx((cuts[9], cuts[18])))


def test_a_sample_stands_for_many_jobs_and_misses_no_small_queue(history, monkeypatch):
    monkeypatch.setattr(samples, "SAMPLE_SIZE", 1000)
    busy = Usage(cpu_seconds=4 * 3000)
    history.store(
        make_job(
            str(n), "completed", elapsed_seconds=n, usage=busy, queue="big" if n > 3 else "tiny"
        )
        for n in range(1, 3001)
    )
    found = history.percentiles(JobFilter(), "run", ["queue"], [0.5], sample_size=1000)
    assert found["tiny",] == (3, (2,))
    assert found["big",] == (pytest.approx(2997, rel=0.15), pytest.approx((1500,), rel=0.15))
    assert found["big",].jobs % 8 == 0  # one job in eight was read
    for wanted in (JobFilter(), JobFilter(users=frozenset({"ada"}))):
        assert history.spread(wanted, "cpu")[-1].jobs == pytest.approx(3000, rel=0.15)


def test_node_outcomes(filled):
    since = NOW - NOW % 3600 - 5 * DAY
    expected = defaultdict(lambda: [0, 0, 0])
    for job in selected(JobFilter(clusters=frozenset({"lab"}), since=since)):
        for node in expand_hosts(job.nodes):
            expected[node][0] += 1
            expected[node][1] += job.state is State.FAILED
            expected[node][2] += job.exit_reason in ("node_failure", "launch_failure")
    assert {node: list(counts) for node, *counts in filled.node_outcomes("lab", since)} == expected


def test_attempts_earlier_runs_and_recent_ends(history):
    def run(job_id, ago, **fields):
        fields = {"name": "fit", "attempt": f"{job_id}.{ago}"} | fields
        return make_job(job_id, "completed", end_time=NOW - ago, **fields)

    this = run("9_1", 50, array_id="9")
    requeued, older, oldest = run("9_1", 60, array_id="9"), run("5", 70), run("4", 80)
    others = [
        run("9_2", 55, array_id="9"),
        run("6", 65, user="bob"),
        run("7", 66, name="plot"),
        run("10", 10),
        run("9_1", 5, cluster="other"),
    ]
    history.store([oldest, requeued, this, older, *others])
    assert history.attempts("lab", "9_1") == [this, requeued]
    assert history.earlier_runs(this, 5) == [older, oldest]
    assert history.earlier_runs(this, 1) == [older]
    assert history.ended_since("lab", NOW - 50) == {"9_1.50", "10.10"}


def test_an_empty_history_answers_everything(history):
    everything = JobFilter()
    assert history.page(everything) == ([], 0)
    assert list(history.stream(everything)) == history.totals(everything) == []
    assert history.most_wasteful(everything, 5) == history.node_outcomes("lab", 0) == []
    assert history.percentiles(everything, "run") == {}
    assert sum(found.jobs for found in history.spread(everything, "memory")) == 0
