"""Feeds history from a child process, so that writing never holds up a scrape or a table."""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from msgspec.structs import replace

from jobglass.collect.health import NOT_POLLED, SourceHealth
from jobglass.collect.recording.messages import Orders, Report
from jobglass.collect.recording.watch import Watch
from jobglass.model import Job
from jobglass.schedulers.protocol import Ability
from jobglass.schedulers.registry import SCHEDULERS, scheduler_class
from jobglass.settings import ClusterSettings, Settings

__all__ = ["Recorder", "Report"]

log = logging.getLogger(__name__)

REPORT_SECONDS = 0.5  # how often the child is asked for its report
RETRY_SECONDS = 1
SILENCE_SECONDS = 60
FLUSH_SECONDS = 3  # how long a shutdown waits for the last changes to be stored
LONGEST_RESTART_SECONDS = 30


def _first_report(cluster: ClusterSettings) -> Report:
    health = {"history": SourceHealth()}
    if cluster.accounting and Ability.ACCOUNTING in scheduler_class(cluster.scheduler).abilities:
        health["accounting"] = SourceHealth()
    return Report(health=health)


class Recorder:
    def __init__(self, settings: Settings, data_dir: Path) -> None:
        self._settings, self._data_dir = settings, data_dir
        self._started = int(time.time())
        self._watches = {cluster.name: Watch(cluster.name) for cluster in settings.clusters}
        self._reports = {cluster.name: _first_report(cluster) for cluster in settings.clusters}
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, name="recorder", daemon=True)
        self._spawning = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def observe(
        self,
        cluster: str,
        jobs: Mapping[str, Job],
        unreadable: frozenset[str],
        now: float,
        touched: Iterable[str] | None = None,
    ) -> None:
        """Takes a whole listing, by attempt, and keeps it: do not change it afterwards.

        `touched` spares a search: no attempt outside it has come, changed or gone.
        """
        self._watches[cluster].observe(jobs, unreadable, now, touched)

    def ended(self, cluster: str) -> tuple[Job, ...]:
        """Jobs that ended or vanished and are not in history yet, or have only just got there."""
        return self._watches[cluster].ended

    def report(self, cluster: str) -> Report:
        return self._reports[cluster]

    def start(self) -> None:
        self._supervisor.start()

    def wait_for_counters(self, deadline: float) -> None:
        """Until the stored counters are read or have failed to be, or that monotonic time."""
        for name in self._reports:
            while self._reports[name].health["history"].error == NOT_POLLED:
                if time.monotonic() > deadline:
                    return
                time.sleep(0.02)

    def stop(self) -> None:
        if not self._supervisor.is_alive():
            return
        deadline = time.monotonic() + FLUSH_SECONDS
        for watch in self._watches.values():
            watch.checkpoint()
            watch.news.set()
        for name, watch in self._watches.items():
            while watch.behind and self._reports[name].health["history"].up:
                if time.monotonic() > deadline:
                    break
                time.sleep(0.02)
        with self._spawning:
            self._stopping.set()
        if child := self._child:
            child.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(2)
            child.kill()
        self._supervisor.join(2)

    def _supervise(self) -> None:
        pause = 0.5
        while True:
            began = time.monotonic()
            try:
                why = f"the recorder process ended with status {self._run_child()}"
            except OSError as error:
                why = f"the recorder process could not start: {error.strerror}"
            if self._stopping.is_set():
                return
            log.warning("%s; starting another", why)
            for name in self._reports:
                self._mark_down(name, why)
            lasted = time.monotonic() - began > LONGEST_RESTART_SECONDS
            pause = 1 if lasted else min(2 * pause, LONGEST_RESTART_SECONDS)
            self._stopping.wait(pause)

    def _run_child(self) -> int | None:
        pipes = {name: Pipe() for name in self._watches}
        sockets = {name: theirs.fileno() for name, (_, theirs) in pipes.items()}
        level = log.getEffectiveLevel()
        orders = Orders(
            self._settings, self._data_dir, self._started, SCHEDULERS, self._reports, sockets, level
        )
        with self._spawning:
            if self._stopping.is_set():
                return None
            child = self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "jobglass.collect.recording"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                pass_fds=list(sockets.values()),
                start_new_session=True,  # Ctrl-C is for the server, which has last words for it
            )
        feeders = []
        for name, (ours, theirs) in pipes.items():
            theirs.close()
            feeders.append(threading.Thread(target=self._feed, args=(name, ours), daemon=True))
            feeders[-1].start()
        assert child.stdin
        with contextlib.suppress(BrokenPipeError), child.stdin:
            pickle.dump(orders, child.stdin)
            child.stdin.flush()
            child.wait()
        for feeder in feeders:
            feeder.join()
        return child.wait()

    def _feed(self, cluster: str, child: Connection) -> None:
        """Until the child ends. What it had not confirmed is then sent to the next."""
        watch, latest = self._watches[cluster], self._reports[cluster]
        with child, contextlib.suppress(EOFError, OSError):
            while True:
                watch.news.clear()
                changes = watch.take()
                child.send(changes)
                if not child.poll(SILENCE_SECONDS):
                    silent = f"the history database has not answered for {SILENCE_SECONDS} s"
                    self._mark_down(cluster, silent)
                receipt = child.recv()
                latest = self._reports[cluster] = receipt.report or latest
                if not receipt.stored:
                    self._stopping.wait(RETRY_SECONDS)
                    continue
                watch.confirm(changes)
                if not watch.behind:
                    watch.news.wait(REPORT_SECONDS)

    def _mark_down(self, cluster: str, why: str) -> None:
        report = self._reports[cluster]
        down = report.health["history"].failed(why)
        self._reports[cluster] = replace(report, health={**report.health, "history": down})
