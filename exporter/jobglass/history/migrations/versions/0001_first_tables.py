"""The first tables."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0001"
down_revision = None

WORD = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
DIMENSIONS = "cluster user project queue state exit_reason flags"
MEASURES = """wait_seconds elapsed_seconds time_limit_seconds priority cpus memory_gib gpus
    node_count cpu_used cpu_measured gpu_used gpu_measured peak_gib cpu_unused memory_unused
    gpu_unused"""
SUMS = """records jobs completed failed cancelled requeued unknown turnaround_seconds started
    wait_seconds run_seconds measured cpu_used cpu_measured gpu_used gpu_measured memory_used
    memory_measured memory_upper_bounds limit_used limit_asked cpu_allocated memory_allocated
    gpu_allocated node_allocated cpu_unused memory_unused gpu_unused"""
INDEXES = (
    ("jobs_job_id", "job_id", None),
    ("jobs_end", "end_time cluster search", None),
    ("jobs_user", "user end_time cluster lot name cpu_unused memory_unused gpu_unused", None),
    ("jobs_project", "project end_time cluster lot cpu_unused memory_unused gpu_unused", None),
    ("jobs_queue", "queue end_time cluster", None),
    ("jobs_state", "state end_time", "state <> 'completed'"),
    ("jobs_exit_reason", "exit_reason end_time", "exit_reason <> ''"),
    ("jobs_flags", "end_time flags", "flags <> ''"),
    ("jobs_array", "array_id end_time", "array_id IS NOT NULL"),
    ("jobs_lot", "queue lot end_time", "lot > 1"),
    ("jobs_cpu_unused", "cpu_unused end_time cluster queue", "cpu_unused > 0"),
    ("jobs_memory_unused", "memory_unused end_time cluster queue", "memory_unused > 0"),
    ("jobs_gpu_unused", "gpu_unused end_time cluster queue", "gpu_unused > 0"),
    ("jobs_awaited", "awaited", "awaited IS NOT NULL"),
)


def upgrade(op: Operations) -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("attempt", WORD, nullable=False),
        sa.Column("end_time", sa.BigInteger, nullable=False),
        *(sa.Column(name, WORD, nullable=False) for name in DIMENSIONS.split()),
        sa.Column("job_id", WORD, nullable=False),
        sa.Column("array_id", WORD),
        sa.Column("name", WORD, nullable=False),
        sa.Column("reason", WORD),
        sa.Column("submit_time", sa.BigInteger, nullable=False),
        sa.Column("start_time", sa.BigInteger),
        sa.Column("task_count", sa.Double, nullable=False),
        *(sa.Column(name, sa.Double) for name in MEASURES.split()),
        sa.Column("peak_is_upper_bound", sa.Boolean, nullable=False),
        sa.Column("lot", sa.SmallInteger, nullable=False),
        sa.Column("origin", sa.SmallInteger, nullable=False),
        sa.Column("awaited", sa.Boolean),
        sa.Column("counted", sa.Boolean, nullable=False),
        sa.Column("imported_at", sa.BigInteger),
        sa.Column("search", WORD, nullable=False),
        sa.Column("hosts", WORD),
        sa.Column("record", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_attempt", "jobs", ["attempt", "cluster"], unique=True)
    for name, columns, condition in INDEXES:
        where = sa.text(condition) if condition else None
        op.create_index(name, "jobs", columns.split(), sqlite_where=where, postgresql_where=where)
    op.create_table(
        "totals",
        sa.Column("rollup", sa.SmallInteger, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        *(sa.Column(name, WORD, primary_key=True) for name in DIMENSIONS.split()),
        *(sa.Column(name, sa.Double, nullable=False) for name in SUMS.split()),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "node_totals",
        sa.Column("cluster", WORD, primary_key=True),
        sa.Column("span", sa.Integer, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("node", WORD, primary_key=True),
        sa.Column("jobs", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("node_failures", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "clusters",
        sa.Column("cluster", WORD, primary_key=True),
        sa.Column("first_start", sa.BigInteger, nullable=False),
        sa.Column("scheduler", WORD, nullable=False),
        sa.Column("cursor", sa.Text),
    )
    op.create_table(
        "finished",
        sa.Column("cluster", WORD, primary_key=True),
        sa.Column("queue", WORD, primary_key=True),
        sa.Column("state", WORD, primary_key=True),
        sa.Column("jobs", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "open_runs",
        sa.Column("cluster", WORD, primary_key=True),
        sa.Column("attempt", WORD, primary_key=True),
        sa.Column("record", sa.Text, nullable=False),
    )
