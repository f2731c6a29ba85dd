"""The discussions that a sweep has found to be changed, and has yet to read."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("discussion_cursors", sa.Column("unread", sa.JSON(none_as_null=True)))
