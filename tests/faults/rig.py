"""A real server over stand-in Slurm commands, with a clock that the test can step."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from tests.schedulers.slurm.standin import NOW, StandInSlurm
from tests.support import Server, samples, wait_for

MAX_RECORDS = 10_000
REPLAY = (Path(__file__).parents[1] / "schedulers/slurm/replay.py").read_text()


def _words(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


class Rig:
    def __init__(self, folder, **changes):
        self.slurm = StandInSlurm(folder)
        self._shim = folder / "shim"
        self._shim.mkdir()
        shutil.copy(Path(__file__).with_name("stepped_clock.py"), self._shim / "sitecustomize.py")
        self._offset = NOW - time.time()
        self.step_clock(0)
        cluster = {"name": "lab", "scheduler": "slurm", "bin_dir": self.slurm.bin_dir}
        cluster |= {"interval": "300ms", "timeout": "2s", "max_records": MAX_RECORDS}
        settings = {"history": {"backfill": "1h"}, "access": {"admins": ["admin"]}}
        env = {"PYTHONPATH": str(self._shim)}
        self.server = Server(folder, settings | {"clusters": [cluster | changes]}, env=env)

    def step_clock(self, seconds):
        """Sets how far it is from the right time."""
        (self._shim / "draft").write_text(str(self._offset + seconds))
        (self._shim / "draft").replace(self._shim / "offset")

    def mend(self):
        self.step_clock(0)
        self.slurm.restore("squeue")
        self.slurm.restore("sinfo")
        self.slurm.script("sacct", REPLAY, when="--delimiter")
        for source in ("queue", "nodes", "accounting", "history"):
            wait_for(lambda source=source: self.server.health("lab", source)["up"], what=source)

    def metric(self, name, **labels):
        return sum(sample.value for sample in samples(self.server.metrics(), name, **labels))

    def polls(self, source, count):
        """Waits until that many more calls have been begun and ended."""
        calls = lambda: self.metric("jobglass_scheduler_calls_total", source=source)  # noqa: E731
        before = calls()
        wait_for(lambda: calls() > before + count, what=f"{count} polls of {source}")

    def fails(self, source, words):
        health = lambda: self.server.health("lab", source)  # noqa: E731
        wait_for(lambda: words in (health()["error"] or ""), what=f"{source}: {words}")

    def jobs(self):
        """Every attempt that is listed or in history, and how often a job was counted as ended."""
        rows = self.server.rows("/jobs", **{"from": (NOW - 86400) * 1000})
        states = sorted((row["attempt"], row["state"], row["end_time"] or "") for row in rows)
        return states, self.metric("jobglass_jobs_finished_total"), self.metric("jobglass_jobs")

    def family(self):
        return psutil.Process(self.server.process.pid).children(recursive=True)

    def memory(self):
        return sum(process.memory_info().rss for process in self.lasting)

    def open_files(self):
        return sum(process.num_fds() for process in self.lasting)

    def settled(self):
        """Whether history has the ended jobs, and has finished asking accounting about them."""
        with closing(sqlite3.connect(self.server.data_dir / "history.db")) as history:
            stored, awaited = history.execute(
                "SELECT count(*), count(awaited) FROM jobs"
            ).fetchone()
        return stored and not awaited

    def __enter__(self):
        self.server.start()
        try:
            self.mend()
            wait_for(self.settled)
            (worker,) = psutil.Process(self.server.process.pid).children()
            recorders = [p for p in worker.children() if "jobglass.collect.recording" in _words(p)]
        except BaseException:
            self.server.stop()
            raise
        self.lasting = {worker, *recorders}
        return self

    def __exit__(self, *_):
        self.server.stop()
