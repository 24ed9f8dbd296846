"""Remembers which withdrawn attempts have been counted."""

import sqlalchemy as sa
from alembic.operations import Operations

revision = "0002"
down_revision = "0001"

WORD = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade(op: Operations) -> None:
    op.create_table(
        "withdrawn",
        sa.Column("cluster", WORD, primary_key=True),
        sa.Column("attempt", WORD, primary_key=True),
    )
