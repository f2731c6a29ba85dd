"""The discussions that a sweep has yet to read, and a plainer name for whether it can."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("discussion_cursors", sa.Column("unread", sa.JSON(none_as_null=True)))
    op.alter_column("discussion_cursors", "reach", new_column_name="availability")
