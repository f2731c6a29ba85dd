"""Threads that are discussions, and how far the sweep has read each repository's."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("threads", sa.Column("category", sa.Text))
    where = sa.text("category IS NOT NULL")
    op.create_index("discussions", "threads", ["asked_at"], sqlite_where=where, postgresql_where=where)
    op.create_table(
        "discussion_cursors",
        sa.Column("repo_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("availability", sa.Text, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("checked_at", sa.DateTime, nullable=False),
        sa.Column("tried_at", sa.DateTime),
        sa.Column("unread", sa.JSON(none_as_null=True)),
    )
