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
    Double,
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


def _index_where(condition: str, name: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


metadata = MetaData()

facts = Table("facts", metadata, Column("name", Text, primary_key=True), _required("value", Text))

logins = Table("logins", metadata, Column("login", Text, primary_key=True), _required("user_id", BigInteger))

repos = Table(
    "repos",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    _required("name", Text),
    _required("lower_name", Text, index=True),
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
    Column("read_at", Moment),
    _required("checked_at", Moment),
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
    _required("active_at", Moment, index=True),
    Column("asked_at", Moment, index=True),
    Column("outside", Text),
    _required("confidential", Boolean, default=False),
    Column("summary", Text),
    _required("summary_to", Integer, default=0),  # The position of the last turn that it stands for.
    Column("forgotten_at", Moment),
    _required("blank", Boolean, default=False),  # Its title and opening were erased, and not read since.
    Column("removed_at", Moment),  # When a person last removed text from it.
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
    _required("stored_at", Moment, index=True),
    _required("state", Text),
    Column("action", Text),
    Column("reason", Text),
    Column("role", Text),
    Column("commands", JSON(none_as_null=True)),
    _required("stage", Text),
    _required("version", Integer, default=0),
    _required("attempts", Integer, default=0),
    _required("failures", Integer, default=0),
    _required("crashes", Integer, default=0),
    _required("forgotten", Boolean, default=False),
    Column("error", Text),
    Column("due_at", Moment),
    Column("revision", JSON(none_as_null=True)),
    Column("question", Boolean),  # If it is not set, a message is a question unless it has commands.
    Column("report", Text),
    UniqueConstraint("key", name="one_message_per_key"),
    _index_where("due_at IS NOT NULL", "due_messages", "stage", "due_at"),
    _index_where("due_at IS NOT NULL", "unsettled_messages", "thread_id", "stage", "due_at"),
    _index_where("state = 'failed'", "failed_messages", "state"),
    _index_where("revision IS NOT NULL", "edits_and_deletions", "thread_id", "github_id"),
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

# Each text from GitHub that a turn was given, so that the turn can be found when a person removes the text.
readings = Table(
    "readings",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("message_id", Integer, ForeignKey("messages.id"), index=True),
    _required("repo_id", BigInteger),
    _required("number", Integer),
    _required("key", Text),
    _required("text", Text),
    _required("title_only", Boolean),
    Index("readings_of_a_thread", "repo_id", "number"),
)

posts = Table(
    "posts",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("key", Text),
    _required("message_id", Integer, ForeignKey("messages.id"), index=True),
    _required("purpose", Text),
    _required("body", Text),
    _required("state", Text),
    Column("sent_at", Moment, index=True),
    Column("until", Moment),
    Column("url", Text),
    Column("retell", Boolean),  # Its turn has left the session, so the agent is told of it as of a comment.
    UniqueConstraint("key", name="one_post_per_key"),
)

effects = Table(
    "effects",
    metadata,
    Column("position", Integer, primary_key=True),
    _required("id", Text),
    _required("key", Text),
    Column("message_id", Integer, ForeignKey("messages.id"), index=True),
    Column("thread_id", Integer, ForeignKey("threads.id"), index=True),
    Column("thread", Text),
    _required("asker", Text),
    _required("tool", Text),
    _required("kind", Text),
    _required("arguments", JSON),
    _required("at_home", Boolean),
    _required("admins_only", Boolean),
    Column("waits_because", Text),
    _required("shown", Boolean, default=False),
    _required("state", Text, index=True),
    _required("version", Integer, default=0),
    _required("sends", Integer, default=0),
    _required("created_at", Moment),
    _required("queued", Boolean),  # The scheduler performs it. Otherwise the turn that asked does.
    Column("due_at", Moment),
    Column("decided_by", Text),
    Column("decided_in", Integer, ForeignKey("messages.id")),
    Column("outcome", Text),
    UniqueConstraint("id", name="one_effect_per_id"),
    UniqueConstraint("key", name="one_effect_per_key"),
)

reviews = Table(
    "reviews",
    metadata,
    Column("message_id", Integer, ForeignKey("messages.id"), primary_key=True, autoincrement=False),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    _required("sha", Text),
    _required("parts", JSON),
    _required("unread", JSON),
    _required("parts_done", Integer),
    Column("transcript", Text),
    Column("finished_at", Moment),
)

findings = Table(
    "findings",
    metadata,
    Column("thread_id", Integer, ForeignKey("threads.id"), primary_key=True, autoincrement=False),
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("message_id", Integer, ForeignKey("reviews.message_id"), index=True),
    _required("key", Text),
    _required("sha", Text),
    _required("path", Text),
    _required("anchor", JSON),
    _required("severity", Text),
    _required("body", Text),
    Column("suggestion", Text),
    _required("state", Text, index=True),
    Column("decided_by", Text),
    Column("decided_at", Moment),
    Column("url", Text),
    Column("repeats", Integer),
    Column("body_digest", Text),
)

spend = Table(
    "spend",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("at", Moment),
    _required("day", Text, index=True),
    _required("turn", Text, index=True),
    _required("person", Text),
    Column("repo", Text),
    Column("thread", Text),
    _required("model", Text),
    _required("tokens", Integer),
    Column("usd", Double),
    _required("settled", Boolean, default=False),
)

pace = Table("pace", metadata, _required("at", Moment, index=True))

# Deliveries that came in a burst, one plain row each, until there is time to file them.
spool = Table(
    "spool",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, index=True),
    _required("arrival", LargeBinary),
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
    Column("message_id", Integer, ForeignKey("messages.id"), index=True),
    Column("payload", LargeBinary),
)
