"""Columns for what could only be told from the wording of a text."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("effects", sa.Column("in_doubt", sa.Boolean, nullable=False, server_default=sa.false()))
    effects = sa.table("effects", sa.column("outcome", sa.Text), sa.column("in_doubt", sa.Boolean))
    said_so = effects.c.outcome.endswith("It may have been written all the same.")
    op.execute(effects.update().where(said_so).values(in_doubt=True))
