"""Replays the finish estimates over the demo's simulated past, against two simpler rules.

    python -m tests.benchmarks.backtest [--seed N] [--days N]

Every few hours it takes the job list and the history as they stood, asks the real route when each
user's jobs in each queue and project will be done, and compares that with when they were.
"""

import heapq
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click

from jobglass.demo.clusters import demo_settings
from jobglass.insight.forecast import RUN_HISTORY_SECONDS, is_stuck
from jobglass.insight.position import in_line, turn
from jobglass.model import State
from jobglass.schedulers.protocol import Context
from jobglass.schedulers.simulated import Simulated
from jobglass.schedulers.simulated.records import record
from tests.support import NOW, make_site

HOUR = 3600
EVERY = 5 * HOUR  # so that the moments move through the day
RULES = {
    "estimate": "jobglass",
    "limit": "runs to its time limit, starting now",
    "limit_in_turn": "runs to its time limit, as do the jobs ahead",
}


class Case(NamedTuple):
    """Seconds until the last of one user's jobs in one queue and project ends."""

    waiting: bool
    actual: float
    estimate: float | None
    limit: float
    limit_in_turn: float


def limit_left(job):
    return max(0, job.time_limit_seconds - (job.elapsed_seconds or 0))


def ends_in_turn(jobs):
    """Each queue keeps as many jobs going as it has now, and each of them uses its whole limit."""
    ends, slots = {}, defaultdict(list)
    for job in (job for job in jobs if job.state is not State.PENDING):
        ends[job.attempt] = limit_left(job)
        heapq.heappush(slots[job.queue], limit_left(job))
    waiting = (job for job in jobs if job.state is State.PENDING)
    for job in sorted(waiting, key=lambda job: (not in_line(job), turn(job))):
        free = slots[job.queue] = slots[job.queue] or [0]
        for _ in range(job.task_count):
            ends[job.attempt] = free[0] + limit_left(job)
            heapq.heapreplace(free, ends[job.attempt])
    return ends


def cases_at(local, cluster, world, now):
    jobs = [job for job in local.site.clusters[cluster].snapshot.jobs if not is_stuck(job)]
    in_turn, groups = ends_in_turn(jobs), defaultdict(lambda: defaultdict(list))
    for job in jobs:
        groups[job.user][job.queue, job.project].append(job)
    for user, own in groups.items():
        rows = local.rows("/workload/queues", user=user)
        estimates = {(row["queue"], row["project"]): row["finish_seconds"] for row in rows}
        for key, group in own.items():
            yield Case(
                waiting=any(job.state is State.PENDING for job in group),
                actual=max(run.end for job in group for run in world.find(job.attempt, now)) - now,
                estimate=estimates[key],
                limit=max(map(limit_left, group)),
                limit_in_turn=max(in_turn[job.attempt] for job in group),
            )


def replay(folder, cluster, moments, history_seconds=RUN_HISTORY_SECONDS):
    """History is given only what had ended by each moment."""
    clock = [moments[0]]
    scheduler = Simulated(Context(cluster, folder, clock=lambda: clock[0]))
    world, stored_until = scheduler.world, moments[0] - history_seconds
    local = make_site(folder, {cluster.name: scheduler}, clock=lambda: clock[0])
    for now in moments:
        clock[0] = now
        local.site.history.store(record(world.plan, r, now) for r in world.ended(stored_until, now))
        stored_until = now
        local.site.clusters[cluster.name].pollers["queue"].poll()
        yield from cases_at(local, cluster.name, world, now)
    local.site.history.close()


def errors(cases, rule):
    """The median and mean error in hours, and the share that were done by the time given."""
    misses = [(getattr(case, rule) - case.actual) / HOUR for case in cases]
    sizes = list(map(abs, misses))
    in_time = sum(miss >= 0 for miss in misses) / len(misses)
    return statistics.median(sizes), statistics.mean(sizes), in_time


@click.command(help=__doc__)
@click.option("--seed", default=1)
@click.option("--days", default=7, type=click.IntRange(1, 30))
def main(seed, days):
    moments, cases = range(NOW, NOW + days * 24 * HOUR, EVERY), []
    for cluster in demo_settings(seed=seed).clusters:
        with tempfile.TemporaryDirectory(prefix="backtest-") as folder:
            cases += replay(Path(folder), cluster, moments)
    known = [case for case in cases if case.estimate is not None]
    print(f"Simulated, seed {seed}: {len(known):,} of {len(cases):,} cases had an estimate.")
    print(
        f"The median time to finish was {statistics.median(c.actual for c in known) / HOUR:.1f} h."
    )
    print("\n| Jobs | Rule | Median error | Mean error | Done by then |\n|---|---|---|---|---|")
    for name, some in (
        ("All", known),
        ("Some waiting", [case for case in known if case.waiting]),
        ("All started", [case for case in known if not case.waiting]),
    ):
        for rule, words in RULES.items():
            median, mean, in_time = errors(some, rule)
            figures = f"{median:.1f} h | {mean:.1f} h | {in_time:.0%}"
            print(f"| {name} ({len(some):,}) | {words} | {figures} |")


if __name__ == "__main__":
    main()
