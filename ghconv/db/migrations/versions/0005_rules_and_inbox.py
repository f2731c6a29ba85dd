"""Rules and their firings, the heads of pull requests, the review inbox, and reviews of what has changed."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("cursors", sa.Column("knows_heads", sa.Boolean))
    op.add_column("reviews", sa.Column("since", sa.Text))
    op.add_column("reviews", sa.Column("digests", sa.JSON(none_as_null=True)))
    op.add_column("reviews", sa.Column("read_before", sa.JSON(none_as_null=True)))
    op.create_index("ix_effects_sent_at", "effects", ["sent_at"])
    op.create_table(
        "rule_starts",
        sa.Column("rule", sa.Text, primary_key=True),
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("since", sa.DateTime, nullable=False),
        sa.Column("last_due", sa.DateTime),
    )
    op.create_table(
        "firings",
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("day", sa.Text, nullable=False),
        sa.Column("actor_id", sa.BigInteger, nullable=False),
        sa.Column("by_bot", sa.Boolean, nullable=False),
    )
    op.create_index("firings_of_a_day", "firings", ["day", "rule"])
    op.create_table(
        "heads",
        sa.Column("repo_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("sha", sa.Text, nullable=False),
    )
    op.create_table(
        "inbox_issues",
        sa.Column(
            "thread_id", sa.Integer, sa.ForeignKey("threads.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("repo_id", sa.BigInteger),
        sa.Column("number", sa.Integer),
        sa.Column("digest", sa.Text),
    )
