"""Threads and repositories that have moved, and what ghconv could not do."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("readings", sa.Column("read_at", sa.DateTime))
    op.execute(
        "UPDATE effects SET state = 'replaced' "
        "WHERE state = 'failed' AND outcome = 'a later one took its place, and holds its changes too'"
    )
    op.add_column("work_trees", sa.Column("trail", sa.JSON(none_as_null=True)))
    op.add_column("work_trees", sa.Column("additions", sa.JSON(none_as_null=True)))
    op.add_column("spend", sa.Column("broken_off", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("threads", sa.Column("opened_at", sa.DateTime))
    op.add_column("threads", sa.Column("moved_to", sa.Integer))
    op.add_column("threads", sa.Column("traced", sa.Boolean))
    op.create_index("ix_threads_opener_id", "threads", ["opener_id"])
    op.create_table(
        "repo_names",
        sa.Column("repo_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("lower_name", sa.Text, primary_key=True),
        sa.Column("seen_at", sa.DateTime),
    )
    op.execute("INSERT INTO repo_names (repo_id, lower_name) SELECT id, lower_name FROM repos")
    op.create_table(
        "problems",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("until", sa.DateTime),
    )
