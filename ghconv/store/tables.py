"""The tables as they are now. Change one only together with a new file in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)


class Moment(TypeDecorator[datetime]):
    """SQLite keeps no time zone, so times are stored in UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _required(name: str, *details: Any, **options: Any) -> Column[Any]:
    return Column(name, *details, nullable=False, **options)


metadata = MetaData()

facts = Table("facts", metadata, Column("name", Text, primary_key=True), _required("value", Text))

logins = Table("logins", metadata, Column("login", Text, primary_key=True), _required("user_id", BigInteger))

repos = Table(
    "repos",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    _required("name", Text),
    _required("private", Boolean),
    _required("named_at", Moment),
)

cursors = Table(
    "cursors",
    metadata,
    Column("repo_id", BigInteger, ForeignKey("repos.id"), primary_key=True, autoincrement=False),
    _required("started_at", Moment),
    _required("rechecked_at", Moment),
    _required("positions", JSON),
)

threads = Table(
    "threads",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("repo_id", BigInteger, ForeignKey("repos.id")),
    _required("number", Integer),
    _required("is_pull", Boolean),
    _required("title", Text),
    _required("opening", Text),
    _required("opener_login", Text),
    _required("opener_id", BigInteger),
    _required("opener_is_bot", Boolean),
    _required("updated_at", Moment),
    UniqueConstraint("repo_id", "number", name="one_thread_per_number"),
)

messages = Table(
    "messages",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("key", Text),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    _required("kind", Text),
    _required("github_id", BigInteger),
    _required("node_id", Text),
    _required("url", Text),
    _required("author_login", Text),
    _required("author_id", BigInteger),
    _required("author_is_bot", Boolean),
    _required("body", Text),
    Column("lane", BigInteger),
    Column("hunk", JSON(none_as_null=True)),
    _required("transferred", Boolean),
    _required("created_at", Moment),
    _required("source", Text),
    _required("stored_at", Moment),
    _required("state", Text),
    Column("action", Text),
    Column("reason", Text),
    Column("role", Text),
    _required("attempts", Integer),
    _required("failures", Integer),
    Column("error", Text),
    Column("due_at", Moment),
    UniqueConstraint("key", name="one_message_per_key"),
    Index(
        "unsettled_messages",
        "due_at",
        sqlite_where=text("due_at IS NOT NULL"),
        postgresql_where=text("due_at IS NOT NULL"),
    ),
)

steps = Table(
    "steps",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("message_id", Integer, ForeignKey("messages.id"), index=True),
    _required("at", Moment),
    _required("state", Text),
    _required("detail", Text),
)

turns = Table(
    "turns",
    metadata,
    Column("message_id", Integer, ForeignKey("messages.id"), primary_key=True, autoincrement=False),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    Column("position", Integer),  # Its place in the session, once it is finished.
    _required("transcript", Text),
    _required("heard", JSON),
)

effects = Table(
    "effects",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("key", Text),
    _required("message_id", Integer, ForeignKey("messages.id"), index=True),
    _required("purpose", Text),
    _required("body", Text),
    _required("state", Text),
    Column("sent_at", Moment, index=True),
    Column("url", Text),
    UniqueConstraint("key", name="one_effect_per_key"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    _required("event", Text),
    Column("action", Text),
    Column("repo", Text),
    _required("received_at", Moment, index=True),
    Column("dropped", Text),
    Column("message_id", Integer, ForeignKey("messages.id")),
    Column("payload", LargeBinary),
)
