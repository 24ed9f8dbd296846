"""The tables. A change here needs a migration, and a test fails without one."""

from enum import IntEnum

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)

REVISION = "0002"  # the newest migration

Word = Text().with_variant(Text(collation="C"), "postgresql")  # compares by code point
RowId = BigInteger().with_variant(Integer(), "sqlite")


class Origin(IntEnum):
    """Where the record of an end came from. The higher one is believed."""

    VANISHED = 1  # the job left the listing without a word
    CONTROLLER = 2
    ACCOUNTING = 3


# What totals can be split by. Each is "" where the job has none; `flags` is a comma list.
DIMENSIONS = ("cluster", "user", "project", "queue", "state", "exit_reason", "flags")

# What totals add up. Memory is in GiB, and every resource is multiplied by seconds.
SUMS = (
    *("records", "jobs", "completed", "failed", "cancelled", "requeued", "unknown"),
    *("turnaround_seconds", "started", "wait_seconds", "run_seconds"),
    *("measured", "cpu_used", "cpu_measured", "gpu_used", "gpu_measured"),
    *("memory_used", "memory_measured", "memory_upper_bounds", "limit_used", "limit_asked"),
    *("cpu_allocated", "memory_allocated", "gpu_allocated", "node_allocated"),
    *("cpu_unused", "memory_unused", "gpu_unused"),
)

_UNUSED = ("cpu_unused", "memory_unused", "gpu_unused")

metadata = MetaData()


def _sparse(name: str, condition: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


# No index starts with the cluster: SQLite would prefer it, though it narrows nothing.
# Columns after `end_time` let a long search pass over a job without reading its row.
jobs = Table(
    "jobs",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("attempt", Word, nullable=False),
    Column("end_time", BigInteger, nullable=False),
    *(Column(name, Word, nullable=False) for name in DIMENSIONS),
    Column("job_id", Word, nullable=False),
    Column("array_id", Word),
    Column("name", Word, nullable=False),
    Column("reason", Word),
    Column("submit_time", BigInteger, nullable=False),
    Column("start_time", BigInteger),
    # Doubles, so that no product or sum can overflow.
    Column("task_count", Double, nullable=False),
    Column("wait_seconds", Double),
    Column("elapsed_seconds", Double),
    Column("time_limit_seconds", Double),
    Column("priority", Double),
    Column("cpus", Double),
    Column("memory_gib", Double),
    Column("gpus", Double),
    Column("node_count", Double),
    Column("cpu_used", Double),
    Column("cpu_measured", Double),
    Column("gpu_used", Double),
    Column("gpu_measured", Double),
    Column("peak_gib", Double),
    Column("cpu_unused", Double),
    Column("memory_unused", Double),
    Column("gpu_unused", Double),
    Column("peak_is_upper_bound", Boolean, nullable=False),
    Column("lot", SmallInteger, nullable=False),  # one job in 2**n has a lot of n or more
    Column("origin", SmallInteger, nullable=False),
    Column("awaited", Boolean),  # true while accounting is still asked for it, else null
    Column("counted", Boolean, nullable=False),  # it has moved a `finished` counter
    Column("imported_at", BigInteger),
    Column("search", Word, nullable=False),  # what a text search reads, case-folded
    Column("hosts", Word),  # ",n1,n2,"
    Column("record", Text, nullable=False),  # the whole job: see records.py
    Index("jobs_attempt", "attempt", "cluster", unique=True),
    Index("jobs_job_id", "job_id"),
    Index("jobs_end", "end_time", "cluster", "search"),
    Index("jobs_user", "user", "end_time", "cluster", "lot", "name", *_UNUSED),
    Index("jobs_project", "project", "end_time", "cluster", "lot", *_UNUSED),
    Index("jobs_queue", "queue", "end_time", "cluster"),
    _sparse("jobs_state", "state <> 'completed'", "state", "end_time"),
    _sparse("jobs_exit_reason", "exit_reason <> ''", "exit_reason", "end_time"),
    _sparse("jobs_flags", "flags <> ''", "end_time", "flags"),
    _sparse("jobs_array", "array_id IS NOT NULL", "array_id", "end_time"),
    _sparse("jobs_lot", "lot > 1", "queue", "lot", "end_time"),
    *(_sparse(f"jobs_{n}", f"{n} > 0", n, "end_time", "cluster", "queue") for n in _UNUSED),
    _sparse("jobs_awaited", "awaited IS NOT NULL", "awaited"),
    sqlite_autoincrement=True,  # an id is never used again, so a reader may hold on to one
)

totals = Table(
    "totals",
    metadata,
    Column("rollup", SmallInteger, primary_key=True),  # see rollups.py
    Column("start", BigInteger, primary_key=True),
    *(Column(name, Word, primary_key=True) for name in DIMENSIONS),
    *(Column(name, Double, nullable=False) for name in SUMS),
    sqlite_with_rowid=False,
)

node_totals = Table(
    "node_totals",
    metadata,
    Column("cluster", Word, primary_key=True),
    Column("span", Integer, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("node", Word, primary_key=True),
    Column("jobs", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("node_failures", Integer, nullable=False),
    sqlite_with_rowid=False,
)

clusters = Table(
    "clusters",
    metadata,
    Column("cluster", Word, primary_key=True),
    Column("first_start", BigInteger, nullable=False),  # what ended before it is backfill
    Column("scheduler", Word, nullable=False),  # whose cursor it is
    Column("cursor", Text),
)

finished = Table(
    "finished",
    metadata,
    Column("cluster", Word, primary_key=True),
    Column("queue", Word, primary_key=True),
    Column("state", Word, primary_key=True),
    Column("jobs", BigInteger, nullable=False),
)

# Attempts that were counted as gone and then listed again. Their real end moves no counter.
withdrawn = Table(
    "withdrawn",
    metadata,
    Column("cluster", Word, primary_key=True),
    Column("attempt", Word, primary_key=True),
)

# Runs that have started and not ended, as last seen.
open_runs = Table(
    "open_runs",
    metadata,
    Column("cluster", Word, primary_key=True),
    Column("attempt", Word, primary_key=True),
    Column("record", Text, nullable=False),
)
