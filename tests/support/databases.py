"""Fixtures that run a test on both databases, and a check of the roll-ups."""

from contextlib import closing

import pytest

from jobglass.history import History
from jobglass.history.database import sqlite_url
from jobglass.history.rollups import ROLLUPS
from jobglass.history.schema import totals
from jobglass.model import JobFilter
from tests.support.postgresql import PostgreSql


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSql() as server:
        yield server


def new_url(request, folder):
    """For a fixture whose parameter names the database."""
    if request.param == "sqlite":
        return sqlite_url(folder / "history.db")
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def history_url(request, tmp_path):
    return new_url(request, tmp_path)


@pytest.fixture
def history(history_url):
    with closing(History(history_url)) as opened:
        yield opened


def all_jobs(history):
    """Every stored job, having checked that each roll-up agrees with them."""
    jobs = list(history.stream(JobFilter()))
    with history.database.reading() as connection:
        rows = connection.execute(totals.select()).all()
    for rollup in ROLLUPS:
        ours = [row for row in rows if row.rollup == rollup.number]
        assert all(row.records > 0 for row in ours)
        assert sum(row.records for row in ours) == len(jobs)
        assert sum(row.failed for row in ours) == sum(
            job.task_count for job in jobs if job.state == "failed"
        )
        assert sum(row.cpu_allocated for row in ours) == sum(
            (job.cpus or 0) * (job.elapsed_seconds or 0) for job in jobs
        )
    return jobs
