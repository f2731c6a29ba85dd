"""What each turn has read, edits and deletions, and comments that hold both commands and a question."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_NEW_COLUMNS: list[tuple[str, str, Any]] = [
    ("threads", "removed_at", sa.DateTime),
    ("messages", "revision", sa.JSON(none_as_null=True)),
    ("messages", "question", sa.Boolean),
    ("messages", "report", sa.Text),
    ("posts", "retell", sa.Boolean),
    ("findings", "repeats", sa.Integer),
    ("findings", "body_digest", sa.Text),
]
_TURNS = sa.text(
    "SELECT message_id, heard, transcript, repo_id, number, lower_name, title, opening FROM turns"
    " JOIN threads ON threads.id = thread_id JOIN repos ON repos.id = repo_id WHERE message_id = :id"
).columns(heard=sa.JSON)
_THREAD = sa.text(
    "SELECT threads.id, repo_id, number, title, opening FROM threads JOIN repos ON repos.id = repo_id"
    " WHERE lower_name = :repo AND number = :number"
)
_COMMENTS = sa.text(
    "SELECT key, body FROM messages WHERE thread_id = :id AND kind IN ('comment', 'review', 'review_comment')"
)


def upgrade() -> None:
    for table, name, kind in _NEW_COLUMNS:
        op.add_column(table, sa.Column(name, kind))
    is_news = sa.text("revision IS NOT NULL")
    op.create_index(
        "edits_and_deletions",
        "messages",
        ["thread_id", "github_id"],
        sqlite_where=is_news,
        postgresql_where=is_news,
    )
    readings = op.create_table(
        "readings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("message_id", sa.Integer, sa.ForeignKey("messages.id"), nullable=False),
        sa.Column("repo_id", sa.BigInteger, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("title_only", sa.Boolean, nullable=False),
    )
    op.create_index("ix_readings_message_id", "readings", ["message_id"])
    op.create_index("readings_of_a_thread", "readings", ["repo_id", "number"])

    db = op.get_bind()
    for message_id in db.scalars(sa.text("SELECT message_id FROM turns")).all():
        rows = [
            {"message_id": message_id, "repo_id": place.repo_id, "number": place.number}
            | {"key": key, "text": text, "title_only": False}
            for place, key, text in _read_in(db, db.execute(_TURNS, {"id": message_id}).one())
        ]
        if rows:
            db.execute(readings.insert(), rows)


def _read_in(db: sa.Connection, turn: Any) -> Iterator[tuple[Any, str, str]]:
    """What a turn has read, as far as the store still tells. A comment that was never stored has no text."""
    yield turn, *_opening(turn)
    for key in turn.heard:
        if key.startswith(("comment:", "review:", "review_comment:")) and key.count(":") == 1:
            yield (
                turn,
                key,
                db.scalar(sa.text("SELECT body FROM messages WHERE key = :key"), {"key": key}) or "",
            )
    for tool, repo, number in set(_threads_named(turn)):
        for thread in db.execute(_THREAD, {"repo": repo, "number": number}).all():
            yield thread, *_opening(thread)
            if tool == "github_get_comments":
                yield from (
                    (thread, key, body) for key, body in db.execute(_COMMENTS, {"id": thread.id}).all()
                )


def _opening(thread: Any) -> tuple[str, str]:
    return f"opened:{thread.repo_id}/{thread.number}", f"{thread.title}\n\n{thread.opening}"


def _threads_named(turn: Any) -> Iterator[tuple[str, str, int]]:
    tools = ("github_get_issue", "github_get_comments", "github_get_pull_request")
    for part in (part for message in json.loads(turn.transcript) for part in message["parts"]):
        if part["part_kind"] == "tool-call" and part["tool_name"] in tools:
            with suppress(ValueError, TypeError, AttributeError):  # The model's arguments can be anything.
                given = json.loads(part["args"]) if isinstance(part["args"], str) else part["args"] or {}
                if 0 < (number := int(given.get("number") or turn.number)) < 2**31:
                    yield part["tool_name"], (given.get("repo") or turn.lower_name).lower(), number
