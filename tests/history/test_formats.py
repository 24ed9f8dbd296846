"""Data folders as releases wrote them, dumped to SQL. Add to these files; never change one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from jobglass.history.ledger import Ledger
from jobglass.history.schema import REVISION
from jobglass.model import JobFilter, State
from tests.support import NOW, FakeScheduler, make_site

FORMATS = Path(__file__).with_name("formats")


def restore(dump, path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(dump.read_text(encoding="utf-8"))


def test_the_current_format_has_a_dump():
    assert (FORMATS / f"history-{REVISION}.sql").exists()


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("history-*")), ids=lambda path: path.stem)
def test_a_history_opens_whole(tmp_path, dump):
    restore(dump, tmp_path / "history.db")
    local = make_site(tmp_path, FakeScheduler())
    fields = ("job_id", "name", "user", "state", "exit_code", "cpu_efficiency")
    assert [tuple(map(row.get, fields)) for row in local.rows("/jobs", sort="job_id")] == [
        ("1", "Zürich", "ada", "completed", None, 0.5),
        ("2_1", "job-2_1", "bob", "failed", 3, None),
    ]
    history = local.site.history
    (totals,) = history.totals(JobFilter())
    assert (totals.completed, totals.failed, totals.cpu_ratio.value) == (1, 1, 0.5)
    ledger = Ledger(history.database, "lab", "slurm", NOW)
    assert ledger.place() == (NOW - 1000, str(NOW))
    assert ledger.finished == {("batch", State.COMPLETED): 1, ("batch", State.FAILED): 1}
    ledger.close_unlisted([], frozenset(), NOW)  # the run that was open then
    assert history.attempts("lab", "3")[0].stdout_path == "/home/ada/%j.out"


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("audit-*")), ids=lambda path: path.stem)
def test_an_audit_record_opens_whole(tmp_path, dump):
    restore(dump, tmp_path / "audit.db")
    (row,) = make_site(tmp_path, FakeScheduler()).rows("/audit")
    fields = ("login", "job_id", "action", "outcome", "message")
    assert tuple(map(row.get, fields)) == ("ada@example.org", "3", "hold", "done", "Held.")
