"""The cost of logs, folders and zips: `python -m tests.benchmarks.files`.

It needs GNU time, and 300 MB of disk.
"""

import os
import tempfile
import time
from pathlib import Path

from jobglass.files import owner
from tests.api.private import link, private_site
from tests.benchmarks.measure import median, print_table

LINES = b"".join(b"step %7d  residual 6.895e-03  elapsed 12.5 s\n" % n for n in range(21_845))


def measure(work, rounds=5):
    """Medians. CPU time is that of the server and the reader together."""
    wall, cpu = [], []
    for _ in range(rounds):
        began, used = time.perf_counter(), sum(os.times()[:4])
        work()
        wall.append(1000 * (time.perf_counter() - began))
        cpu.append(1000 * (sum(os.times()[:4]) - used))
    return {"Time (ms)": median(wall), "CPU (ms)": median(cpu), "Reader (MB)": reader_memory(work)}


def reader_memory(work):
    """Its own peak. A child's rusage would count the memory of the process that started it."""
    command = owner.local_helper
    with tempfile.NamedTemporaryFile() as report:
        owner.local_helper = lambda user: [
            "/usr/bin/time",
            "-f%M",
            "-o",
            report.name,
            *command(user),
        ]
        try:
            work()
        finally:
            owner.local_helper = command
        return int(report.read()) * 1024 / 1e6


def write(path, parts, hole=0):
    with path.open("wb") as file:
        file.seek(hole)
        file.writelines(parts)


def run(folder):
    local, results = private_site(folder), {}
    log = local.work / "out.log"

    def page(**params):
        return lambda: local.rows("/job/log", "ada", job_id="1", **params)

    write(log, [LINES[:100_000]])
    results["Last page of a 100 kB log"] = measure(page())
    write(log, [LINES], hole=10 << 30)
    results["Last page of a 10 GiB log (sparse)"] = measure(page())
    write(log, [b"x" * 1_000_000] * 100)
    results["A line of 100 MB"] = measure(page())
    write(log, [LINES] * 256)
    results["Search of 256 MiB, no match"] = measure(page(q="nan"), 3)
    assert page(q="nan")()[0]["body"] == "No line holds that text."
    url = link(local, "results_zip")
    results["Zip of 256 MiB"] = measure(lambda: sum(map(len, local.client.get(url).response)), 3)
    for number in range(100_000):
        (local.work / f"sub/{number}").touch()
    results["A page of 100,000 files"] = measure(
        lambda: local.rows("/job/files", "ada", job_id="1", path="sub", page=250)
    )
    titles = next(iter(results.values()))
    print_table({title: {row: found[title] for row, found in results.items()} for title in titles})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        run(Path(name))
