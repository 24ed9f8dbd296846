"""Latency of `jobglass demo`, whose running jobs all have usage, while it backfills and polls."""

import time

from tests.benchmarks import measure
from tests.benchmarks.exporter import TABLE, series
from tests.benchmarks.measure import median, percentile
from tests.support import Server


def run(folder, jobs, seconds=45):
    began = time.monotonic()
    with Server(folder, command=["demo", "--jobs", str(jobs)]) as server:
        figures = {"Ready after, s": time.monotonic() - began}
        with (
            measure.viewers(server.url, ["/metrics"], 0.1) as scrapes,
            measure.viewers(server.url, [TABLE], 0.25) as tables,
        ):
            time.sleep(seconds)
        for name, timings in (("Scrape", scrapes), ("500-row table", tables)):
            figures[f"{name}, median ms"] = median([ms for _, ms in timings])
            figures[f"{name}, p99 ms"] = percentile([ms for _, ms in timings], 0.99)
        figures["Series"] = series(server.metrics().encode())
    return {f"demo, {jobs:,} jobs": figures}
