"""Jobs and their rounds, what tasks wait for, and sessions beside a thread's own."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("turns", sa.Column("session", sa.Text, nullable=False, server_default=""))
    _give_work_trees_a_session()
    # Earlier releases did not note whether an approval had shown every byte, so none counts as such.
    op.execute(
        "INSERT INTO own_work (repo_id, name, outside) "
        "SELECT repo_id, 'unshown:' || name, outside FROM own_work WHERE outside"
    )
    op.create_table(
        "waits",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), primary_key=True, index=True),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("thread_id", sa.Integer, sa.ForeignKey("threads.id"), nullable=False, index=True),
        sa.Column("pull_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), nullable=False, index=True),
        sa.Column("order_id", sa.Integer, sa.ForeignKey("events.id"), nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime, nullable=False),
        sa.Column("branch", sa.Text),
        sa.Column("head", sa.JSON(none_as_null=True)),
        sa.Column("outside", sa.Text),
        sa.Column("private", sa.Integer, nullable=False),
        sa.Column("plan", sa.Text, nullable=False),
    )
    op.create_table(
        "rounds",
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
        sa.Column("job_id", sa.Integer, sa.ForeignKey("jobs.id"), nullable=False, index=True),
        sa.Column("parent_id", sa.Integer, sa.ForeignKey("tasks.id"), nullable=False),
        sa.Column("session", sa.Text, nullable=False),
        sa.Column("cause", sa.JSON, nullable=False),
        sa.Column("told", sa.JSON, nullable=False),
        sa.Column("waits_for_a_word", sa.Boolean, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("broken_off", sa.Text),
    )


def _give_work_trees_a_session() -> None:
    """Adds a column to the primary key, for which SQLite needs a new table."""
    kept: list[sa.Column[Any]] = [
        sa.Column(
            "thread_id", sa.Integer, sa.ForeignKey("threads.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("repo_id", sa.BigInteger, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("folder", "ref", "pull_head", "base")),
        sa.Column("patch", sa.LargeBinary, nullable=False),
        sa.Column("commit_key", sa.Text),
        sa.Column("calls", sa.JSON, nullable=False),
        *(sa.Column(name, sa.JSON) for name in ("trail", "additions", "merge", "brought", "conflicts")),
    ]
    session = sa.Column("session", sa.Text, primary_key=True, server_default="")
    new, names = op.create_table("trees_by_session", *kept, session), [column.name for column in kept]
    op.execute(new.insert().from_select(names, sa.select(sa.table("work_trees", *map(sa.column, names)))))
    op.drop_table("work_trees")
    op.rename_table("trees_by_session", "work_trees")
