"""Connections to either database, and its failures in plain words."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from jobglass.errors import SourceError
from jobglass.history.migrations import upgrade
from jobglass.history.schema import REVISION
from jobglass.settings import Settings

Query: TypeAlias = "sa.Select[*tuple[Any, ...]]"

LOCK_WAIT_SECONDS = 10
SLOW_SECONDS = 1  # a failure to connect that took longer is repeated at once, for as long again

_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = NORMAL",  # a power cut may lose the last commits, their cursor with them
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 8000",
)
_POSTGRESQL_OPTIONS = {
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "10",
    "application_name": "jobglass",
    "client_encoding": "utf8",
}
_CORRUPT = "is corrupt; move it aside, with its -wal and -shm files, and a new one is started"
_SQLITE_CAUSES = {
    sqlite3.SQLITE_BUSY: "is locked by another program",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_IOERR: "cannot be read or written: the disk is full or failing",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: check its owner, and its folder's",
    sqlite3.SQLITE_READONLY: "is read-only: check its owner, and its folder's",
    sqlite3.SQLITE_CORRUPT: _CORRUPT,
    sqlite3.SQLITE_NOTADB: _CORRUPT,
}


def sqlite_url(path: Path) -> str:
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


def database_url(settings: Settings, data_dir: Path) -> str:
    return settings.database_url or sqlite_url(data_dir / "history.db")


def _parse(text: str) -> sa.URL:
    expected = "database_url must be postgresql+psycopg://USER@HOST/NAME or sqlite:///PATH"
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise SourceError(expected) from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise SourceError(expected)
    # The rest of such a password would be taken for the host or the name, and so be shown.
    if url.password and "@" in f"{url.host}{url.database}":
        raise SourceError("database_url: write an @ in the password as %40")
    return url.set(drivername="postgresql+psycopg")


def _prepare_sqlite(connection: Any, _: object) -> None:
    # SQLite does not wait its turn to change a new file's journal mode.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    for pragma in _SQLITE_PRAGMAS:
        while True:
            try:
                connection.execute(f"PRAGMA {pragma}")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.05)


def _prepare_postgresql(connection: Any, _: object) -> None:
    # Compiling a query with this many sums takes longer than running it.
    connection.execute(f"SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET jit = off")
    connection.commit()


class _WithHints(SQLiteCompiler):
    """Writes `with_hint` into the SQL, which SQLAlchemy leaves out for SQLite."""

    def get_from_hint_text(self, table: sa.FromClause, text: str | None) -> str | None:
        return text


def _make_engine(url: sa.URL) -> sa.Engine:
    if url.drivername == "sqlite":
        options: dict[str, Any] = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
        engine = sa.create_engine(url, connect_args=options, max_overflow=-1, pool_use_lifo=True)
        engine.dialect.statement_compiler = _WithHints
        sa.event.listen(engine, "connect", _prepare_sqlite)
        return engine
    options = {name: value for name, value in _POSTGRESQL_OPTIONS.items() if name not in url.query}
    options["prepare_threshold"] = None  # the best plan depends on the values
    try:
        engine = sa.create_engine(url, connect_args=options, pool_pre_ping=True, pool_timeout=5)
    except ImportError:
        raise SourceError("PostgreSQL needs its driver: install jobglass[postgresql]") from None
    sa.event.listen(engine, "connect", _prepare_postgresql)
    return engine


class Database:
    """Connects and migrates on first use, and again after any failure."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._engine: sa.Engine | None = None
        self._file: Path | None = None
        self._inode: int | None = None
        self._name = "the history database"
        self._failure = (0.0, "")  # until when, and what
        self._opening = threading.Lock()
        self._sqlite_writer = threading.Lock()

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.dispose()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A transaction that sees one moment."""
        with self._explained(), self._open().connect() as connection:
            if is_sqlite(connection):
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextlib.contextmanager
    def writing(self, cluster: str) -> Iterator[sa.Connection]:
        """A transaction during which nobody else changes this cluster's rows."""
        with self._explained():
            engine = self._open()
            # Threads take turns here, since SQLite's own way of waiting can starve one.
            turn = self._sqlite_writer if self._file else contextlib.nullcontext()
            with turn, engine.begin() as connection:
                _lock(connection, f"cluster {cluster}")
                yield connection

    def _open(self) -> sa.Engine:
        with self._opening:
            if self._file and _inode(self._file) != self._inode:
                self.close()  # it was moved aside, or replaced by a backup
            engine = self._engine
            if engine is None:
                if time.monotonic() < self._failure[0]:
                    raise SourceError(self._failure[1])
                engine = self._engine = self._connect()
            return engine

    def _connect(self) -> sa.Engine:
        url = _parse(self._url)
        if url.drivername == "sqlite":
            self._file = Path(url.database or "")
            self._name = f"the history database {self._file}"
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never opens one that exists: closing it would drop this process's locks on it.
            with contextlib.suppress(FileExistsError):
                self._file.touch(mode=0o600, exist_ok=False)
            self._inode = _inode(self._file)
        else:
            self._name = f"the history database {url.database} on {url.host or 'this host'}"
        engine, began = _make_engine(url), time.monotonic()
        try:
            with engine.begin() as connection:
                if _revision(connection) != REVISION:
                    _lock(connection, "schema")
                    upgrade(connection, _revision(connection), self._name)
        except BaseException as error:
            engine.dispose()
            if isinstance(error, DBAPIError) and (took := time.monotonic() - began) > SLOW_SECONDS:
                self._failure = (time.monotonic() + took, self._explain(error))
            raise
        return engine

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, OSError, msgspec.DecodeError) as error:
            self.close()
            raise SourceError(self._explain(error)) from None

    def _explain(self, error: Exception) -> str:
        if isinstance(error, OSError):
            return f"{self._name} cannot be opened: {error.strerror}"
        if isinstance(error, msgspec.DecodeError):
            return f"{self._name} holds a corrupt record: {error}"
        cause = getattr(error, "orig", None) or error
        if known := _SQLITE_CAUSES.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF):
            return f"{self._name} {known}"
        # Later lines can quote a row.
        return f"{self._name} failed: {str(cause).partition(os.linesep)[0]}"


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _revision(connection: sa.Connection) -> str | None:
    # A query, not PostgreSQL's catalogue cache, so that it sees what another has just made.
    if "alembic_version" not in sa.inspect(connection).get_table_names():
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _lock(connection: sa.Connection, name: str) -> None:
    if is_sqlite(connection):
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        number = sa.func.hashtext(f"jobglass {name}")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(number)))


def is_sqlite(connection: sa.Connection) -> bool:
    return connection.dialect.name == "sqlite"


def upsert(dialect: str, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def fetch(connection: sa.Connection, query: Query) -> Sequence[Any]:
    """The rows of a query, in one step.

    Python's SQLite driver gives up the interpreter lock for every row, and beside a busy thread
    waits 5 ms to have it back. So the rows are packed into one.
    """
    if not is_sqlite(connection):
        return connection.execute(query).all()
    rows = sa.func.json_group_array(sa.func.json_array(*query.subquery().c))
    packed: list[Any] = msgspec.json.decode(connection.execute(sa.select(rows)).scalar_one())
    return packed


def insert_many(
    connection: sa.Connection,
    table: sa.Table,
    columns: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    on_conflict: str = "",
) -> None:
    """Hands plain tuples to the driver, which takes half the time of naming each value."""
    if rows:
        names = ", ".join(f'"{name}"' for name in columns)
        marks = ", ".join(["?" if is_sqlite(connection) else "%s"] * len(columns))
        statement = f"INSERT INTO {table.name} ({names}) VALUES ({marks}) {on_conflict}"
        connection.exec_driver_sql(statement, rows)
