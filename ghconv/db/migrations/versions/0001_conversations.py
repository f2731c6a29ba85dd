"""Threads, their messages, and what came of each."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, *details, nullable=False, **options)


def upgrade() -> None:
    op.create_table(
        "facts", _required("name", sa.Text), _required("value", sa.Text), sa.PrimaryKeyConstraint("name")
    )
    op.create_table(
        "logins",
        _required("login", sa.Text),
        _required("user_id", sa.BigInteger),
        sa.PrimaryKeyConstraint("login"),
    )
    op.create_table("pace", _required("at", sa.DateTime))
    op.create_index("ix_pace_at", "pace", ["at"])
    op.create_table(
        "repos",
        _required("id", sa.BigInteger, autoincrement=False),
        _required("name", sa.Text),
        _required("lower_name", sa.Text),
        _required("private", sa.Boolean),
        _required("named_at", sa.DateTime),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_repos_lower_name", "repos", ["lower_name"])
    op.create_table(
        "spend",
        _required("id", sa.Integer),
        _required("at", sa.DateTime),
        _required("day", sa.Text),
        _required("turn", sa.Text),
        _required("person", sa.Text),
        sa.Column("repo", sa.Text),
        sa.Column("thread", sa.Text),
        _required("model", sa.Text),
        _required("tokens", sa.Integer),
        sa.Column("usd", sa.Double),
        _required("settled", sa.Boolean),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_spend_day", "spend", ["day"])
    op.create_index("ix_spend_turn", "spend", ["turn"])
    op.create_table(
        "spool",
        _required("id", sa.Integer),
        sa.Column("key", sa.Text),
        _required("arrival", sa.LargeBinary),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_spool_key", "spool", ["key"])
    op.create_table(
        "cursors",
        _required("repo_id", sa.BigInteger, autoincrement=False),
        _required("started_at", sa.DateTime),
        _required("rechecked_at", sa.DateTime),
        _required("positions", sa.JSON),
        sa.Column("read_at", sa.DateTime),
        _required("checked_at", sa.DateTime),
        sa.ForeignKeyConstraint(
            ["repo_id"],
            ["repos.id"],
        ),
        sa.PrimaryKeyConstraint("repo_id"),
    )
    op.create_table(
        "threads",
        _required("id", sa.Integer),
        _required("repo_id", sa.BigInteger),
        _required("number", sa.Integer),
        _required("is_pull", sa.Boolean),
        _required("title", sa.Text),
        _required("opening", sa.Text),
        _required("opener_login", sa.Text),
        _required("opener_id", sa.BigInteger),
        _required("opener_is_bot", sa.Boolean),
        _required("updated_at", sa.DateTime),
        _required("active_at", sa.DateTime),
        sa.Column("asked_at", sa.DateTime),
        sa.Column("outside", sa.Text),
        _required("confidential", sa.Boolean),
        sa.Column("summary", sa.Text),
        _required("summary_to", sa.Integer),
        sa.Column("forgotten_at", sa.DateTime),
        _required("blank", sa.Boolean),
        sa.ForeignKeyConstraint(
            ["repo_id"],
            ["repos.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("repo_id", "number", name="one_thread_per_number"),
    )
    op.create_index("ix_threads_active_at", "threads", ["active_at"])
    op.create_index("ix_threads_asked_at", "threads", ["asked_at"])
    op.create_table(
        "messages",
        _required("id", sa.Integer),
        _required("key", sa.Text),
        _required("thread_id", sa.Integer),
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
        sa.Column("commands", sa.JSON(none_as_null=True)),
        _required("stage", sa.Text),
        _required("version", sa.Integer),
        _required("attempts", sa.Integer),
        _required("failures", sa.Integer),
        _required("crashes", sa.Integer),
        _required("forgotten", sa.Boolean),
        sa.Column("error", sa.Text),
        sa.Column("due_at", sa.DateTime),
        sa.ForeignKeyConstraint(
            ["thread_id"],
            ["threads.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key", name="one_message_per_key"),
    )
    op.create_index(
        "due_messages",
        "messages",
        ["stage", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "failed_messages",
        "messages",
        ["state"],
        sqlite_where=sa.text("state = 'failed'"),
        postgresql_where=sa.text("state = 'failed'"),
    )
    op.create_index("ix_messages_stored_at", "messages", ["stored_at"])
    op.create_index("ix_messages_thread_id", "messages", ["thread_id"])
    op.create_index(
        "unsettled_messages",
        "messages",
        ["thread_id", "stage", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_table(
        "deliveries",
        _required("id", sa.Text),
        _required("event", sa.Text),
        sa.Column("action", sa.Text),
        sa.Column("repo", sa.Text),
        _required("received_at", sa.DateTime),
        sa.Column("dropped", sa.Text),
        sa.Column("message_id", sa.Integer),
        sa.Column("payload", sa.LargeBinary),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["messages.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_deliveries_message_id", "deliveries", ["message_id"])
    op.create_index("ix_deliveries_received_at", "deliveries", ["received_at"])
    op.create_table(
        "effects",
        _required("position", sa.Integer),
        _required("id", sa.Text),
        _required("key", sa.Text),
        sa.Column("message_id", sa.Integer),
        sa.Column("thread_id", sa.Integer),
        sa.Column("thread", sa.Text),
        _required("asker", sa.Text),
        _required("tool", sa.Text),
        _required("kind", sa.Text),
        _required("arguments", sa.JSON),
        _required("at_home", sa.Boolean),
        _required("admins_only", sa.Boolean),
        sa.Column("waits_because", sa.Text),
        _required("shown", sa.Boolean),
        _required("state", sa.Text),
        _required("version", sa.Integer),
        _required("sends", sa.Integer),
        _required("created_at", sa.DateTime),
        _required("queued", sa.Boolean),
        sa.Column("due_at", sa.DateTime),
        sa.Column("decided_by", sa.Text),
        sa.Column("decided_in", sa.Integer),
        sa.Column("outcome", sa.Text),
        sa.ForeignKeyConstraint(
            ["decided_in"],
            ["messages.id"],
        ),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["messages.id"],
        ),
        sa.ForeignKeyConstraint(
            ["thread_id"],
            ["threads.id"],
        ),
        sa.PrimaryKeyConstraint("position"),
        sa.UniqueConstraint("id", name="one_effect_per_id"),
        sa.UniqueConstraint("key", name="one_effect_per_key"),
    )
    op.create_index("ix_effects_message_id", "effects", ["message_id"])
    op.create_index("ix_effects_state", "effects", ["state"])
    op.create_index("ix_effects_thread_id", "effects", ["thread_id"])
    op.create_table(
        "posts",
        _required("id", sa.Integer),
        _required("key", sa.Text),
        _required("message_id", sa.Integer),
        _required("purpose", sa.Text),
        _required("body", sa.Text),
        _required("state", sa.Text),
        sa.Column("sent_at", sa.DateTime),
        sa.Column("until", sa.DateTime),
        sa.Column("url", sa.Text),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["messages.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key", name="one_post_per_key"),
    )
    op.create_index("ix_posts_message_id", "posts", ["message_id"])
    op.create_index("ix_posts_sent_at", "posts", ["sent_at"])
    op.create_table(
        "reviews",
        _required("message_id", sa.Integer, autoincrement=False),
        _required("thread_id", sa.Integer),
        _required("sha", sa.Text),
        _required("parts", sa.JSON),
        _required("unread", sa.JSON),
        _required("parts_done", sa.Integer),
        sa.Column("transcript", sa.Text),
        sa.Column("finished_at", sa.DateTime),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["messages.id"],
        ),
        sa.ForeignKeyConstraint(
            ["thread_id"],
            ["threads.id"],
        ),
        sa.PrimaryKeyConstraint("message_id"),
    )
    op.create_index("ix_reviews_thread_id", "reviews", ["thread_id"])
    op.create_table(
        "steps",
        _required("id", sa.Integer),
        _required("message_id", sa.Integer),
        _required("at", sa.DateTime),
        _required("state", sa.Text),
        _required("detail", sa.Text),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["messages.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_steps_message_id", "steps", ["message_id"])
    op.create_table(
        "turns",
        _required("message_id", sa.Integer, autoincrement=False),
        _required("thread_id", sa.Integer),
        sa.Column("position", sa.Integer),
        _required("transcript", sa.Text),
        _required("heard", sa.JSON),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["messages.id"],
        ),
        sa.ForeignKeyConstraint(
            ["thread_id"],
            ["threads.id"],
        ),
        sa.PrimaryKeyConstraint("message_id"),
    )
    op.create_index("ix_turns_thread_id", "turns", ["thread_id"])
    op.create_table(
        "findings",
        _required("thread_id", sa.Integer, autoincrement=False),
        _required("id", sa.Integer, autoincrement=False),
        _required("message_id", sa.Integer),
        _required("key", sa.Text),
        _required("sha", sa.Text),
        _required("path", sa.Text),
        _required("anchor", sa.JSON),
        _required("severity", sa.Text),
        _required("body", sa.Text),
        sa.Column("suggestion", sa.Text),
        _required("state", sa.Text),
        sa.Column("decided_by", sa.Text),
        sa.Column("decided_at", sa.DateTime),
        sa.Column("url", sa.Text),
        sa.ForeignKeyConstraint(
            ["message_id"],
            ["reviews.message_id"],
        ),
        sa.ForeignKeyConstraint(
            ["thread_id"],
            ["threads.id"],
        ),
        sa.PrimaryKeyConstraint("thread_id", "id"),
    )
    op.create_index("ix_findings_message_id", "findings", ["message_id"])
    op.create_index("ix_findings_state", "findings", ["state"])
