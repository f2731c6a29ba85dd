"""Work trees, the origin of ghconv's own branches, and the proofs of findings."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("findings", sa.Column("proof", sa.JSON(none_as_null=True)))
    op.create_table(
        "work_trees",
        sa.Column(
            "thread_id", sa.Integer, sa.ForeignKey("threads.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("repo_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("ref", sa.Text, nullable=False),
        sa.Column("pull_head", sa.Text, nullable=False),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("patch", sa.LargeBinary, nullable=False),
        sa.Column("commit_key", sa.Text),
        sa.Column("calls", sa.JSON, nullable=False),
    )
    op.create_table(
        "own_work",
        sa.Column("repo_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("outside", sa.Boolean, nullable=False),
    )
