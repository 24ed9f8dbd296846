"""The real `jobglass serve` over stand-in Slurm commands, and any other exporter beside it."""

import gzip
import os
import shlex
import subprocess
import time
from contextlib import ExitStack, contextmanager

import psutil
import requests

from tests.benchmarks import measure
from tests.benchmarks.measure import Client, cpu_seconds, median, percentile
from tests.benchmarks.slurm_commands import Commands
from tests.support import Server, wait_for

TABLE = "/api/v1/jobs?viewer=admin&limit=500"
FILTERS = ("", "&state=running", "&user=user{n}", "&project=project{n}", "&queue=gpu")
HARD_FILTERS = ("&sort=-priority", "&q=simulation-{n}1")


def tables(count, filters=FILTERS + HARD_FILTERS):
    return [TABLE + filters[n % len(filters)].format(n=n % 50) for n in range(count)]


def serve(folder, commands, interval):
    cluster = {"name": "bench", "scheduler": "slurm", "bin_dir": str(commands.bin_dir)}
    cluster |= {"interval": f"{interval}s", "slow_interval": "1h", "timeout": "10m"}
    return Server(folder, {"history": {"backfill": "1h"}, "clusters": [cluster]})


def settle(server):
    """Waits until every source has answered and the server has gone quiet."""
    wait_for(lambda: all(row["up"] for row in server.rows("/health")), 900, "every source")
    processes, before = measure.own_processes(server.process.pid), -1
    while (now := cpu_seconds(processes)) - before > 0.02:
        before = now
        time.sleep(0.5)
    return processes


def cold(folder, commands):
    with serve(folder, commands, 3600) as server:
        return cpu_by_part(settle(server))


def cpu_by_part(processes):
    """Of the supervisor and the worker, and of the recorder, whose work no peer does."""
    return cpu_seconds(processes[:2]), cpu_seconds(processes[2:])


def add_cpu(figures, name, after, before, rounds=1):
    live, history = ((a - b) / rounds for a, b in zip(after, before, strict=True))
    figures[f"{name} refresh, CPU s"] = live + history
    figures[f"{name} refresh without history, CPU s"] = live


class Steps:
    """Moves the cluster on after each poll."""

    def __init__(self, commands):
        self._commands, self._step = commands, 0
        self.times = []  # when each poll began

    def next_poll(self):
        """Returns just as a poll has begun, which is the one moment that is the same each time."""
        self._step += 1
        self._commands.go_to(self._step)
        polls = self._commands.calls().count("squeue")
        while self._commands.calls().count("squeue") == polls:
            time.sleep(0.01)
        self.times.append(time.time())
        time.sleep(0.08)  # for the commands to read the step


def jobglass(folder, commands, jobs, rounds):
    interval = max(2, jobs // 25_000)
    empty = Commands(folder / "empty", 5, int(time.time()) - 3600)
    for size in (empty, commands):
        cold(folder / f"first-{size.folder.name}", size)  # shows what to prepare
    commands.prepare(4 * rounds + 2)
    start_up = cold(folder / "start-up", empty)
    figures = {"Start-up with no jobs, CPU s": sum(start_up)}
    add_cpu(figures, "Cold", cold(folder / "cold", commands), start_up)
    with serve(folder / "steady", commands, interval) as server:
        processes, steps = settle(server), Steps(commands)
        assert server.get("/jobs", state="active", limit=1).json()["total"] == jobs
        steps.next_poll()

        def polls():
            before = len(commands.calls())
            for _ in range(rounds):
                steps.next_poll()
            return (len(commands.calls()) - before) / rounds

        before = cpu_by_part(processes)
        figures["Commands per refresh"] = polls()
        add_cpu(figures, "Steady", cpu_by_part(processes), before, rounds)
        with measure.viewers(server.url, ["/metrics"], 0.02) as scrapes:
            polls()
        figures["Scrape, median ms"] = median([ms for _, ms in scrapes])
        busy = interval / 4  # about how long a refresh takes
        refreshing = [ms for at, ms in scrapes if any(0 <= at - t <= busy for t in steps.times)]
        figures["Scrape while refreshing, p99 ms"] = percentile(refreshing, 0.99)
        with measure.viewers(server.url, tables(7), 1.4) as alone:
            polls()
        figures["500-row table, p95 ms"] = percentile([ms for _, ms in alone], 0.95)
        with measure.viewers(server.url, tables(20), 5) as crowd:
            polls()
        figures["500-row table with 20 viewers, p95 ms"] = percentile([ms for _, ms in crowd], 0.95)
        figures["Peak memory, MB"] = measure.peak_megabytes(processes)
        figures["Peak memory of the worker, MB"] = measure.peak_megabytes(processes[1:2])
        figures["Series"] = series(server.metrics().encode())
        assert not any(row["rejected"] or not row["up"] for row in server.rows("/health"))
    return figures


def series(body):
    return sum(not line.startswith(b"#") for line in body.splitlines())


@contextmanager
def started(command, url, commands):
    env = os.environ | {"PATH": f"{commands.bin_dir}:{os.environ['PATH']}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(shlex.split(command), env=env, **quiet)

    def listening():
        try:
            return requests.get(url.rpartition("/")[0], timeout=600).status_code
        except requests.ConnectionError:
            assert process.poll() is None, f"{command} exited"
            return False

    try:
        wait_for(listening)
        yield [psutil.Process(process.pid)]
    finally:
        process.kill()
        process.wait()


def peers(others, commands, rounds, cache_seconds):
    """A peer refreshes in a scrape, once its cache has run out. The next scrapes are repeats."""
    commands.go_to(0)
    for _, command, url in others:
        with started(command, url, commands):
            Client(url).milliseconds(url)
    commands.prepare(rounds)
    found = {name: {"cpu": [], "repeat": []} for name, _, _ in others}
    with ExitStack() as stack:
        running = {n: stack.enter_context(started(c, url, commands)) for n, c, url in others}
        for step in range(rounds):
            time.sleep(cache_seconds if step and others else 0)
            commands.go_to(step)
            for name, _, url in others:
                client, mine = Client(url), found[name]
                cpu, calls = cpu_seconds(running[name]), len(commands.calls())
                client.milliseconds(url)
                mine["cpu"].append(cpu_seconds(running[name]) - cpu)
                mine["calls"] = len(commands.calls()) - calls
                mine["repeat"] += [client.milliseconds(url) for _ in range(3)]
                mine["body"] = client.body
        return {
            name: {
                "Cold refresh, CPU s": mine["cpu"][0],
                "Commands per refresh": mine["calls"],
                "Steady refresh, CPU s": median(mine["cpu"][1:]),
                "Scrape, median ms": median(mine["repeat"]),
                "Peak memory, MB": measure.peak_megabytes(running[name]),
                "Series": series(unpacked(mine["body"])),
            }
            for name, mine in found.items()
        }


def unpacked(body):
    return gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body


def run(folder, jobs, rounds, others, cache_seconds):
    commands = Commands(folder / "slurm", jobs, int(time.time()) - 3600)
    ours = jobglass(folder, commands, jobs, rounds)
    return {f"jobglass, {jobs:,} jobs": ours, **peers(others, commands, rounds, cache_seconds)}
