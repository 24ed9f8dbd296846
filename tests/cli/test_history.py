import gzip
import random
from contextlib import closing

import pytest

from jobglass.history import History, database_url
from jobglass.history.database import sqlite_url
from jobglass.settings import Settings
from tests.collect.recording.rig import Rig
from tests.support import make_job
from tests.support.databases import all_jobs
from tests.support.imports import Importer, sacct_lines

THREE = sacct_lines([1, 2, 3])


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def stored(importer):
    with closing(History(database_url(Settings(), importer.folder))) as history:
        return all_jobs(history)


def test_importing_twice_stores_once(tmp_path, history_url, history):
    importer = Importer(tmp_path, database_url=history_url)
    result = importer.run(importer.write("plain", THREE + b"4|nonsense\n"))
    assert (result.exit_code, result.stdout) == (0, "3 loaded, 0 already present, 1 rejected\n")
    assert "plain: rejected: " in result.stderr
    result = importer.run(importer.write("packed", gzip.compress(sacct_lines([2, 3, 4]))))
    assert result.stdout == "1 loaded, 2 already present, 0 rejected\n"
    assert sorted(job.job_id for job in all_jobs(history)) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    "content",
    [b"\xef\xbb\xbf" + THREE, THREE.replace(b"\n", b"\r\n"), THREE.replace(b"\n", b"\n\n")],
    ids=["byte-order mark", "CRLF", "blank lines"],
)
def test_a_file_as_users_save_it_gives_the_same(importer, tmp_path_factory, content):
    clean = Importer(tmp_path_factory.mktemp("clean"))
    expected = clean.run(clean.write("jobs", THREE))
    assert importer.run(importer.write("jobs.gz", gzip.compress(content))).stdout == expected.stdout
    assert stored(importer) == stored(clean)


def test_a_cut_gzip_file_gives_what_it_has_and_says_so(importer):
    packed = gzip.compress(sacct_lines(range(1, 3000)))
    result = importer.run(importer.write("cut.gz", packed[: len(packed) // 2]))
    assert result.exit_code == 1
    assert "cut.gz is cut short" in result.stderr
    assert 0 < len(stored(importer)) < 2000


@pytest.mark.parametrize(
    "content",
    [
        b"Dear all,\nthe cluster is down.\n",
        random.Random(1).randbytes(9999),
        b"\x1f\x8bnot gzip!!!",
    ],
    ids=["prose", "binary", "damaged gzip"],
)
def test_a_wrong_file_is_named_and_does_not_stop_the_others(importer, content):
    result = importer.run(importer.write("wrong", content), importer.write("right", THREE))
    assert result.exit_code == 1
    assert f"Error: {importer.folder}/wrong" in result.stderr
    assert len(stored(importer)) == 3


def test_mistakes_are_explained(importer):
    file = importer.write("jobs", THREE)
    assert "must be one of: lab, spark" in importer.run(file, cluster="lap").stderr
    assert "not offered by" in importer.run(file, cluster="spark").stderr
    assert "does not exist" in importer.run("absent").stderr
    assert "first set database_url" in importer.command("move").stderr
    importer.write("history.db", b"\xa5" * 999)
    result = importer.run(file)
    assert (result.exit_code, result.stdout) == (1, "0 loaded, 0 already present, 0 rejected\n")
    assert "is corrupt" in result.stderr


def test_a_server_carries_on_in_postgresql_where_it_stopped_in_sqlite(tmp_path, postgresql):
    url = postgresql.new_database()
    importer = Importer(tmp_path, database_url=url)
    assert "there is no history at" in importer.command("move").stderr
    with closing(History(sqlite_url(tmp_path / "history.db"))) as old, closing(History(url)) as new:
        new.store([theirs := make_job("1", "failed", cluster="another server's", end_time=5)])
        rig = Rig(old)
        rig.see(running := make_job("2", command="sbatch fit.sh"), gone := make_job("3"))
        rig.see(running)
        rig.ends(make_job("1"))
        rig.catch_up()

        assert importer.command("move").stdout.startswith("2 loaded, 0 already present")
        assert importer.command("move").stdout.startswith("0 loaded, 2 already present")
        assert all_jobs(new) == [*all_jobs(old), theirs]

        rig.history = new
        rig.restart()
        rig.ends(running)
        rig.ends(gone, "failed")
        rig.see()
        rig.catch_up()
        assert rig.finished == {"completed": 2, "failed": 1}
        assert new.attempts("lab", "2")[0].command == "sbatch fit.sh"
