"""Times history's queries over a large made-up history.

    python -m tests.benchmarks.history [--jobs 5000000] [--days 30] [--url URL]

Six days of jobs go in through the product's own writer, and SQL copies those, with their roll-ups,
back through time. Give the same --url again to skip the loading.
"""

import random
import statistics
import tempfile
import time
from itertools import accumulate
from pathlib import Path

import click
from msgspec.structs import replace

from jobglass.history import History
from jobglass.history.database import sqlite_url
from jobglass.history.records import COLUMNS
from jobglass.history.rollups import DAY, SIX_DAYS
from jobglass.history.schema import node_totals, totals
from jobglass.model import ExitReason, Flag, Job, JobFilter, Sort, State, Usage, UsageSource

NOW = 1_790_000_000  # on no hour's edge
CLUSTERS = ("north", "south", "west")
QUEUES = ("batch", "short", "long", "gpu", "himem", "debug")
USERS, PROJECTS, NODES = 1000, 100, 1000  # the nodes are each cluster's
ENDS = {
    (State.COMPLETED, None): 85,
    (State.FAILED, ExitReason.ERROR): 7,
    (State.FAILED, ExitReason.TIMEOUT): 2,
    (State.FAILED, ExitReason.OUT_OF_MEMORY): 1,
    (State.CANCELLED, None): 4.8,
    (State.REQUEUED, ExitReason.NODE_FAILURE): 0.2,
}


def made_up_jobs(count, days=6):
    """In order of their end. A few users run most jobs, each mostly in one queue of one cluster."""
    rng = random.Random(1)
    users = rng.choices(range(USERS), [1 / (rank + 1) for rank in range(USERS)], k=count)
    ends = rng.choices(list(ENDS), cum_weights=list(accumulate(ENDS.values())), k=count)
    for number, (user, (state, exit_reason)) in enumerate(zip(users, ends, strict=True)):
        end = NOW - days * DAY + number * days * DAY // count
        elapsed, cpus = 1 + int(rng.expovariate(1 / 3000)), 1 << user % 6
        queue = QUEUES[(user // 3 + (rng.random() < 0.2)) % len(QUEUES)]
        busy, full, node = rng.random(), rng.random(), rng.randrange(NODES - 4)
        wide = number % 20 == 0
        yield Job(
            cluster=CLUSTERS[user % len(CLUSTERS)],
            job_id=str(number),
            run_id=str(number),
            attempt=f"{number}.{end - elapsed}",
            user=f"user{user}",
            project=f"project{user % PROJECTS}",
            queue=queue,
            name=f"analysis-{user}-{number % 7}",
            state=state,
            native_state=state.upper(),
            exit_reason=exit_reason,
            exit_code=int(state is State.FAILED),
            submit_time=end - elapsed - int(rng.expovariate(1 / 900)),
            start_time=end - elapsed,
            end_time=end,
            elapsed_seconds=elapsed,
            time_limit_seconds=4 * 3600,
            cpus=cpus,
            memory_bytes=cpus << 31,
            gpus=int(queue == "gpu"),
            node_count=4 if wide else 1,
            nodes=f"n[{node}-{node + 3}]" if wide else f"n{node}",
            work_dir=f"/home/user{user}/runs/{number % 97}",
            command=f"sbatch analysis-{number % 7}.sh",
            flags=(Flag.IDLE,) * (busy < 0.01) + (Flag.MEMORY_UNDER,) * (full < 0.3),
            usage=Usage(
                cpu_seconds=round(elapsed * cpus * busy, 2),
                cpu_source=UsageSource.ACCOUNTING,
                peak_memory_bytes=int((cpus << 31) * full),
                memory_source=UsageSource.ACCOUNTING,
            ),
        )


def load(history, count, days):
    """Returns how many jobs were made and written in a second of CPU."""
    periods = max(1, round(days / 6))
    began = time.process_time()
    history.store(made_up_jobs(count // periods))
    rate = count // periods / (time.process_time() - began)
    with history.database.writing(CLUSTERS[0]) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size = -1000000")
        for table in (totals, node_totals):
            connection.exec_driver_sql(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table}")
        for back in range(SIX_DAYS, periods * SIX_DAYS, SIX_DAYS):
            # A copy's `record` keeps the original's times, which no query reads.
            copied = {name: f'"{name}"' for name in COLUMNS}
            copied |= {
                name: f"{name} - {back}" for name in ("submit_time", "start_time", "end_time")
            }
            copied |= {name: f"'{back}-' || {name}" for name in ("attempt", "job_id")}
            names, values = ", ".join(f'"{name}"' for name in copied), ", ".join(copied.values())
            connection.exec_driver_sql(
                f"INSERT INTO jobs ({names}) SELECT {values} FROM jobs "
                f"WHERE id <= {count // periods} ORDER BY id"
            )
            for table in (totals, node_totals):
                keys = [f'"{column.name}"' for column in table.primary_key]
                sums = [column.name for column in table.c if not column.primary_key]
                values = ", ".join(keys + sums).replace('"start"', f"start - {back}")
                added = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in sums)
                connection.exec_driver_sql(
                    f"INSERT INTO {table} SELECT {values} FROM first_{table} WHERE true "
                    f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {added}"
                )
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now
    return rate


def queries(history):
    """By name, each with its target in milliseconds."""
    month = JobFilter(clusters=frozenset(CLUSTERS), since=NOW - 30 * DAY + 777, until=NOW)

    def only(**parts):
        return replace(month, **{name: frozenset([value]) for name, value in parts.items()})

    pages = {
        "all": month,
        "the busiest user": only(users="user0"),
        "a rare user": only(users="user999"),
        "a project": only(projects="project7"),
        "a queue of a cluster": only(clusters="west", queues="gpu"),
        "failed": only(states=State.FAILED),
        "three queues": replace(month, queues=frozenset(QUEUES[:3])),
        "one user's failed": only(users="user5", states=State.FAILED),
        "an exit reason": only(exit_reasons=ExitReason.NODE_FAILURE),
        "a flag": only(flags=Flag.IDLE),
        "what a project lead may list": replace(month, visible_to=("user9", {"project7"})),
        "a text search": replace(month, text="analysis-77-"),
        "a node": replace(only(clusters="north"), node="n17"),
    }
    for name, wanted in pages.items():
        yield f"page: {name}", 50, lambda wanted=wanted: history.page(wanted, None, 500, 0)
    yield "page: the 20th", 50, lambda: history.page(month, None, 500, 9500)
    yield "page: longest first", 50, lambda: history.page(month, Sort("elapsed_seconds", True))
    yield "one job's attempts", 50, lambda: history.attempts("north", "1234")
    newest = history.page(only(users="user0"), None, 1)[0][0]
    yield "earlier runs", 50, lambda: history.earlier_runs(newest, 20)
    for by in ((), ("cluster", "queue"), ("user", "cluster", "queue"), ("project",), ("flag",)):
        yield (
            f"totals by {', '.join(by) or 'nothing'}",
            300,
            lambda by=by: history.totals(month, by),
        )
    past = replace(month, until=NOW - 40_000)
    yield "totals by user, not up to now", 300, lambda: history.totals(past, ["user"])
    exits = ("queue", "project", "exit_reason")
    yield "exit analysis", 300, lambda: history.totals(only(states=State.FAILED), exits)
    yield "totals by the hour", 300, lambda: history.totals(month, bucket=3600)
    yield "a user's, by the hour", 300, lambda: history.totals(only(users="user0"), bucket=3600)
    for name, wanted in (("all", month), ("the busiest user", only(users="user0"))):
        yield f"most wasteful: {name}", 300, lambda w=wanted: history.most_wasteful(w, 50)
        yield f"spread: {name}", 300, lambda w=wanted: history.spread(w, "cpu")
        yield f"waits: {name}", 300, lambda w=wanted: history.percentiles(w, "wait", ["queue"])
    yield "node outcomes", 300, lambda: history.node_outcomes("north", month.since)


def milliseconds(ask, repeats):
    """The medians of the time on the clock and of this process's CPU time."""
    ask()
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        ask()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return [1000 * statistics.median(column) for column in zip(*times, strict=True)]


@click.command(help=__doc__)
@click.option("--jobs", default=5_000_000)
@click.option("--days", default=30, help="How long the history is. Queries cover the last 30.")
@click.option("--url", help="The database. Default: a temporary SQLite file.")
@click.option("--repeats", default=5)
def main(jobs, days, url, repeats):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "history.db"
        history = History(url or sqlite_url(file))
        if not history.totals(JobFilter()):
            wall, cpu = time.perf_counter(), time.process_time()
            made = load(history, jobs, days)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"Loaded in {wall:.0f} s ({cpu:.0f} s of CPU); {made:,.0f} jobs a CPU second")
            history.close()
            if not url:
                print(f"{file.stat().st_size / jobs:.0f} bytes a job")
        print(f"{history.totals(JobFilter())[0].records:,} jobs\n")
        print("| Query | ms | CPU ms | Target |\n|---|---|---|---|")
        for name, target, ask in queries(history):
            wall, cpu = milliseconds(ask, repeats)
            missed = " (missed)" * (wall > target)
            print(f"| {name} | {wall:.1f} | {cpu:.1f} | {target}{missed} |", flush=True)
        history.close()


if __name__ == "__main__":
    main()
