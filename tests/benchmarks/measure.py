"""Clocks and gauges that the benchmarks share."""

import http.client
import statistics
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import psutil

from tests.support import TOKEN


class Client:
    """One kept-alive connection that asks for gzip, as Prometheus does, and does not unpack it."""

    def __init__(self, url):
        self._connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=600)

    def milliseconds(self, path):
        headers = {"Accept-Encoding": "gzip", "Authorization": f"Bearer {TOKEN}"}
        began = time.perf_counter()
        self._connection.request("GET", path, headers=headers)
        reply = self._connection.getresponse()
        self.body = reply.read()
        assert reply.status == 200, (path, reply.status, self.body[:200])
        return (time.perf_counter() - began) * 1000


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def median(values):
    return statistics.median(values)


def own_processes(pid):
    """The exporter's long-lived processes, without the scheduler commands that they run."""
    root = psutil.Process(pid)
    found = [root]
    for child in root.children(recursive=True):
        try:
            if any("jobglass" in part.split(".")[:1] for part in child.cmdline()):
                found.append(child)
        except psutil.Error:
            continue
    return found


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def peak_megabytes(processes):
    """The sum of each process's highest resident size, so shared pages count more than once."""
    total = 0
    for process in processes:
        with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
            total += next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return total * 1024 / 1e6


@contextmanager
def viewers(url, paths, every):
    """One viewer for each path, asking `every` so many seconds. Gives a list of (time, ms)."""
    timings, done = [], threading.Event()

    def view(path, delay):
        client = Client(url)
        while not done.wait(delay):
            timings.append((time.time(), took := client.milliseconds(path)))
            delay = max(0.001, every - took / 1000)

    threads = [
        threading.Thread(target=view, args=(path, every * n / len(paths)))
        for n, path in enumerate(paths)
    ]
    for thread in threads:
        thread.start()
    try:
        yield timings
    finally:
        done.set()
        for thread in threads:
            thread.join()


def print_table(columns):
    """Takes {column title: {row title: figure}}."""
    rows = list(dict.fromkeys(row for figures in columns.values() for row in figures))
    print(f"\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for row in rows:
        cells = (figure(figures.get(row)) for figures in columns.values())
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


def figure(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
