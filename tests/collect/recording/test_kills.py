"""kill -9 at random moments: afterwards every job is there once, and no counter has jumped."""

import itertools
import os
import random
import signal
import threading
from collections import Counter
from contextlib import closing

import pytest
import sqlalchemy as sa

from jobglass.collect.recording import keeper
from jobglass.history import History, writer
from jobglass.history.schema import finished
from tests.collect.recording.rig import Rig
from tests.support import NOW, make_job
from tests.support.databases import all_jobs
from tests.support.imports import Importer, sacct_lines

# A fork, because starting Python a hundred times would take a minute.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

HOUR = 3600


def killed_during(work, rng, within):
    """Runs `work` in a child that is killed in or near one of its first SQL statements."""
    fatal, delay = rng.randrange(within), rng.choice((0, rng.uniform(0, 0.003)))
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
    statements = itertools.count()

    def count(*_, **__):
        if next(statements) == fatal:
            timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
            timer.start()
            timer.join(0 if delay else None)

    try:
        sa.event.listen(sa.Engine, "before_cursor_execute", count)
        sa.event.listen(sa.Engine, "commit", count)
        work()
    finally:
        os._exit(0)


def counters(history):
    with history.database.reading() as connection:
        return Counter({row.state: row.jobs for row in connection.execute(finished.select())})


@pytest.fixture
def kills(history_url):
    return 25 if history_url.startswith("sqlite") else 3


def test_during_ingest(history_url, kills, monkeypatch):
    monkeypatch.setattr(keeper, "JOIN_JOBS", 1)
    rng = random.Random(1)
    with closing(History(history_url)) as history:
        rig = Rig(history)
        rig.keeper.store(rig.watch.take())  # the first start
        rig.now += 4 * kills * HOUR
        for n in range(kills * 20):
            state = rng.choice(("completed", "failed"))
            ago = rng.randrange((4 * kills + 3) * HOUR)
            rig.ends(make_job(str(n), task_count=1 + n % 2), state, ago=ago)
        records = rig.scheduler.records

        def ingest():
            rig.restart()
            rig.see(*records[::50], after=0)
            rig.catch_up(after=0)

        def counted(jobs):
            new = (job for job in jobs if job.end_time >= NOW)
            return Counter(job.state for job in new for _ in range(job.task_count))

        progress = []
        for _ in range(kills):
            history.close()
            assert killed_during(ingest, rng, within=130)  # starting, and a few pages
            jobs = all_jobs(history)
            assert counters(history) == counted(jobs)
            progress.append(len(jobs))
        assert progress == sorted(progress) and len(set(progress)) > kills // 3
        ingest()
        assert sorted(job.attempt for job in all_jobs(history)) == sorted(
            j.attempt for j in records
        )
        assert counters(history) == counted(records)


def test_during_import(history_url, kills, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "BATCH_SIZE", 10)
    rng, importer = random.Random(2), Importer(tmp_path, database_url=history_url)
    with closing(History(history_url)) as history:
        Rig(history, accounting=False).catch_up()
        for round_ in range(1, kills + 1):
            # Each file overlaps the one before, and is long enough to be killed in.
            file = importer.write("jobs", sacct_lines(range(50 * round_, 50 * round_ + 60)))
            history.close()
            assert killed_during(lambda file=file: importer.run(file), rng, within=60)
            there = len(all_jobs(history))
        monkeypatch.undo()
        count = 50 * kills + 10
        result = importer.run(importer.write("all", sacct_lines(range(50, 50 + count))))
        assert f"{count - there} loaded, {there} already present, 0 rejected" in result.output
        assert 0 < there < len(all_jobs(history)) == count
        assert counters(history) == {}
