"""The durable record of job control: who, what, when and the outcome.

It has a SQLite file of its own, so that it does not depend on the history's database.
"""

import contextlib
import logging
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jobglass.errors import SourceError

FILE = "audit.db"

log = logging.getLogger(__name__)

_SCHEMA = """
CREATE TABLE IF NOT EXISTS used_links (link TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS actions (
    id INTEGER PRIMARY KEY, link TEXT NOT NULL, time INTEGER NOT NULL, login TEXT NOT NULL,
    user TEXT, cluster TEXT NOT NULL, job_id TEXT NOT NULL, attempt TEXT NOT NULL, owner TEXT,
    action TEXT NOT NULL, argument TEXT, outcome TEXT NOT NULL, message TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS actions_by_link ON actions (link);
"""


class Record(NamedTuple):
    time: int
    login: str
    user: str | None
    cluster: str
    job_id: str
    attempt: str
    owner: str | None
    action: str
    argument: str | None
    outcome: str = "unknown"  # or done, failed, refused
    message: str = "No outcome was recorded: it is under way, or the server stopped."


_COLUMNS = ", ".join(Record._fields)


class Audit:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / FILE

    def begin(self, link: str, records: Sequence[Record]) -> list[int] | None:
        """Uses up the link and stores what is about to be done. None if it was used before."""
        marks = ", ".join("?" * (len(Record._fields) + 1))
        insert = f"INSERT INTO actions (link, {_COLUMNS}) VALUES ({marks})"
        with self._open() as db:
            if not db.execute("INSERT OR IGNORE INTO used_links VALUES (?)", [link]).rowcount:
                return None
            return [db.execute(insert, [link, *record]).lastrowid or 0 for record in records]

    def finish(self, number: int, record: Record) -> None:
        """The action has happened, so a failure to store its outcome is only logged."""
        log.info("job control: %r", record)
        try:
            with self._open() as db:
                update = "UPDATE actions SET outcome = ?, message = ? WHERE id = ?"
                db.execute(update, [record.outcome, record.message, number])
        except SourceError as error:
            log.error("%s", error)

    def of_link(self, link: str) -> list[Record]:
        with self._open() as db:
            rows = db.execute(f"SELECT {_COLUMNS} FROM actions WHERE link = ? ORDER BY id", [link])
            return [Record(*row) for row in rows]

    def page(
        self, clusters: frozenset[str] | None, user: str | None, limit: int, offset: int
    ) -> tuple[list[Record], int]:
        """Newest first. With `user`, only what that user did, or what was done to their jobs."""
        where, values = "1", []
        if clusters is not None:
            where += f" AND cluster IN ({', '.join('?' * len(clusters))})"
            values += list(clusters)
        if user is not None:
            where += " AND ? IN (user, owner)"
            values.append(user)
        with self._open() as db:
            (total,) = db.execute(f"SELECT count(*) FROM actions WHERE {where}", values).fetchone()
            select = f"SELECT {_COLUMNS} FROM actions WHERE {where} ORDER BY id DESC"
            rows = db.execute(f"{select} LIMIT ? OFFSET ?", [*values, limit, offset])
            return [Record(*row) for row in rows], total

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            # Closing any descriptor of the file would drop the locks of other threads.
            with contextlib.suppress(FileExistsError):
                os.mknod(self._path, 0o600)
            with contextlib.closing(sqlite3.connect(self._path, timeout=10)) as db, db:
                db.executescript(_SCHEMA)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise SourceError(f"The audit record cannot be kept in {FILE}: {error}") from None
