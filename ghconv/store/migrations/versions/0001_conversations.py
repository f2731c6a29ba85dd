"""Threads, their messages, and what came of each."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


def upgrade() -> None:
    op.create_table("facts", sa.Column("name", sa.Text, primary_key=True), _required("value", sa.Text))
    op.create_table(
        "logins", sa.Column("login", sa.Text, primary_key=True), _required("user_id", sa.BigInteger)
    )
    op.create_table(
        "repos",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        _required("name", sa.Text),
        _required("private", sa.Boolean),
        _required("named_at", sa.DateTime),
    )
    op.create_table(
        "cursors",
        sa.Column("repo_id", sa.BigInteger, sa.ForeignKey("repos.id"), primary_key=True, autoincrement=False),
        _required("started_at", sa.DateTime),
        _required("rechecked_at", sa.DateTime),
        _required("positions", sa.JSON),
    )
    op.create_table(
        "threads",
        sa.Column("id", sa.Integer, primary_key=True),
        _required("repo_id", sa.BigInteger, sa.ForeignKey("repos.id")),
        _required("number", sa.Integer),
        _required("is_pull", sa.Boolean),
        _required("title", sa.Text),
        _required("opening", sa.Text),
        _required("opener_login", sa.Text),
        _required("opener_id", sa.BigInteger),
        _required("opener_is_bot", sa.Boolean),
        _required("updated_at", sa.DateTime),
        sa.UniqueConstraint("repo_id", "number", name="one_thread_per_number"),
    )
    op.create_table(
        "messages",
        sa.Column("id", sa.Integer, primary_key=True),
        _required("key", sa.Text),
        _required("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        _required("kind", sa.Text),
        _required("github_id", sa.BigInteger),
        _required("node_id", sa.Text),
        _required("url", sa.Text),
        _required("author_login", sa.Text),
        _required("author_id", sa.BigInteger),
        _required("author_is_bot", sa.Boolean),
        _required("body", sa.Text),
        sa.Column("lane", sa.BigInteger),
        sa.Column("hunk", sa.JSON(none_as_null=True)),
        _required("transferred", sa.Boolean),
        _required("created_at", sa.DateTime),
        _required("source", sa.Text),
        _required("stored_at", sa.DateTime),
        _required("state", sa.Text),
        sa.Column("action", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("role", sa.Text),
        _required("attempts", sa.Integer),
        _required("failures", sa.Integer),
        sa.Column("error", sa.Text),
        sa.Column("due_at", sa.DateTime),
        sa.UniqueConstraint("key", name="one_message_per_key"),
        sa.Index(
            "unsettled_messages",
            "due_at",
            sqlite_where=sa.text("due_at IS NOT NULL"),
            postgresql_where=sa.text("due_at IS NOT NULL"),
        ),
    )
    op.create_table(
        "steps",
        sa.Column("id", sa.Integer, primary_key=True),
        _required("message_id", sa.Integer, sa.ForeignKey("messages.id"), index=True),
        _required("at", sa.DateTime),
        _required("state", sa.Text),
        _required("detail", sa.Text),
    )
    op.create_table(
        "turns",
        sa.Column(
            "message_id", sa.Integer, sa.ForeignKey("messages.id"), primary_key=True, autoincrement=False
        ),
        _required("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        sa.Column("position", sa.Integer),
        _required("transcript", sa.Text),
        _required("heard", sa.JSON),
    )
    op.create_table(
        "effects",
        sa.Column("id", sa.Integer, primary_key=True),
        _required("key", sa.Text),
        _required("message_id", sa.Integer, sa.ForeignKey("messages.id"), index=True),
        _required("purpose", sa.Text),
        _required("body", sa.Text),
        _required("state", sa.Text),
        sa.Column("sent_at", sa.DateTime, index=True),
        sa.Column("url", sa.Text),
        sa.UniqueConstraint("key", name="one_effect_per_key"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text, primary_key=True),
        _required("event", sa.Text),
        sa.Column("action", sa.Text),
        sa.Column("repo", sa.Text),
        _required("received_at", sa.DateTime, index=True),
        sa.Column("dropped", sa.Text),
        sa.Column("message_id", sa.Integer, sa.ForeignKey("messages.id")),
        sa.Column("payload", sa.LargeBinary),
    )
