import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from jobglass.errors import SourceError
from jobglass.history import History, database, database_url
from jobglass.history.schema import REVISION, metadata
from jobglass.model import JobFilter
from jobglass.settings import Settings
from tests.support import free_port, make_job
from tests.support.databases import all_jobs
from tests.support.postgresql import PASSWORD

JOB = make_job("1", "completed")


@pytest.fixture
def local(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    with closing(History(database_url(Settings(), tmp_path))) as history:
        yield history


def test_the_migrations_make_the_schema(history):
    with history.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_a_database_of_a_newer_release_is_refused(history):
    with history.database.writing("lab") as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    history.close()
    with pytest.raises(SourceError, match=r"newer release of jobglass \(schema 9999\)"):
        history.store([JOB])


def test_several_servers_start_at_once_on_one_database(history_url):
    def serve(cluster):
        with closing(History(history_url)) as history:
            for first in range(0, 60, 20):
                ids = map(str, range(first, first + 30))
                history.store(make_job(n, "failed", cluster=cluster) for n in ids)

    with ThreadPoolExecutor(3) as servers:
        list(servers.map(serve, ["north", "south", "south"]))
    with closing(History(history_url)) as history:
        assert len(all_jobs(history)) == 2 * 70


def test_the_files_are_private_wherever_they_are(tmp_path):
    folder = tmp_path / "odd ?#%20 name"
    with closing(History(database_url(Settings(), folder))) as history:
        history.store([JOB])
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert modes == {"history.db": 0o600, "history.db-wal": 0o600, "history.db-shm": 0o600}


def test_a_locked_file_can_still_be_read(local, tmp_path):
    local.store([JOB])
    with closing(sqlite3.connect(tmp_path / "history.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(SourceError, match=r"history\.db is locked by another program"):
            local.store([make_job("2", "failed")])
        assert all_jobs(local) == [JOB]
    assert local.store([make_job("2", "failed")]).loaded == 1


def test_callers_do_not_queue_up_to_wait_for_a_database_that_is_slow_to_fail(
    local, tmp_path, monkeypatch
):
    monkeypatch.setattr(database, "SLOW_SECONDS", 0)
    with closing(sqlite3.connect(tmp_path / "history.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(SourceError, match="locked"):
            local.page(JobFilter())
        failed_at = time.monotonic()
    with monkeypatch.context() as stopped, pytest.raises(SourceError, match="locked"):
        stopped.setattr(time, "monotonic", lambda: 0)
        local.page(JobFilter())
    monkeypatch.setattr(time, "monotonic", lambda: failed_at + 3600)
    assert local.page(JobFilter()) == ([], 0)


@pytest.mark.parametrize("start", [0, 8192])
def test_a_corrupt_file_is_named_kept_and_can_be_moved_aside(local, tmp_path, start):
    local.store([JOB])
    local.close()
    file = tmp_path / "history.db"
    damaged = file.read_bytes()[:start].ljust(file.stat().st_size, b"\xa5")
    file.write_bytes(damaged)
    with pytest.raises(SourceError, match=r"history\.db is corrupt; move it aside"):
        local.page(JobFilter())
    assert file.read_bytes() == damaged
    file.rename(tmp_path / "aside")
    assert local.store([JOB]).loaded == 1


def test_a_file_that_is_moved_while_open_is_let_go(local, tmp_path):
    local.store([JOB])
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(f"old-{path.name}"))
    assert local.page(JobFilter()) == ([], 0)


def test_a_server_that_restarts_is_reached_again(postgresql):
    with closing(History(postgresql.new_database())) as history:
        history.store([JOB])
        postgresql.stop()
        try:
            with pytest.raises(SourceError, match=r"on 127\.0\.0\.1 failed: .*refused"):
                history.page(JobFilter())
        finally:
            postgresql.start()
        assert all_jobs(history) == [JOB]


def test_a_bad_address_is_explained_without_its_password(postgresql, tmp_path):
    (tmp_path / "file").touch()
    for url, cause in {
        postgresql.url("absent"): '"absent" does not exist',
        postgresql.url("postgres").replace("@", "x@"): "password authentication failed",
        f"postgresql://u:{PASSWORD}@127.0.0.1:{free_port()}/db": "refused",
        f"postgresql://u:a@{PASSWORD}@127.0.0.1/db": "%40",
        f"postgresql://u:{PASSWORD}/db": "database_url must be",
        f"mysql://u:{PASSWORD}@127.0.0.1/db": "database_url must be",
        f"host=127.0.0.1 password={PASSWORD}": "database_url must be",
        f"sqlite:///{tmp_path}/file/history.db": "cannot be opened",
    }.items():
        history = History(url)  # which never fails
        with pytest.raises(SourceError, match=cause) as raised:
            history.page(JobFilter())
        assert PASSWORD not in str(raised.value)
