"""The tables as they are now. Change one only together with a new file in `migrations/versions`."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    Column,
    Dialect,
    ForeignKey,
    Index,
    MetaData,
    Table,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)
from sqlalchemy.types import JSON, BigInteger, Boolean, DateTime, Double, Integer, LargeBinary, Text


class Moment(TypeDecorator[datetime]):
    """A time, which is stored in UTC since SQLite keeps no time zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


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

# Every name under which a repository has been seen. By these its settings follow a renaming.
repo_names = Table(
    "repo_names",
    metadata,
    Column("repo_id", BigInteger, primary_key=True, autoincrement=False),
    Column("lower_name", Text, primary_key=True),
    Column("seen_at", Moment),  # When it was first seen. Names from earlier store formats have none.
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
    Column("knows_heads", Boolean),
)

discussion_cursors = Table(
    "discussion_cursors",
    metadata,
    Column("repo_id", BigInteger, primary_key=True, autoincrement=False),
    _required("availability", Text),
    _required("started_at", Moment),
    _required("checked_at", Moment),
    Column("tried_at", Moment),
    Column("unread", JSON(none_as_null=True)),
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
    _required("opener_id", BigInteger, index=True),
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
    Column("category", Text),  # Only a discussion has one.
    Column("opened_at", Moment),  # A move does not change it. Rows of earlier store formats have none.
    Column("moved_to", Integer),  # The thread that its session went to, after a transfer or a conversion.
    Column("traced", Boolean),  # It has been looked up whether it came from another thread.
    UniqueConstraint("repo_id", "number", name="one_thread_per_number"),
    _index_where("category IS NOT NULL", "discussions", "asked_at"),
)


def _schedule() -> list[Column[Any]]:
    """Returns the columns by which the runner fences, retries and schedules a row."""
    return [
        _required("state", Text),
        _required("version", Integer, default=0),
        _required("failures", Integer, default=0),
        Column("outage_since", Moment),
        Column("due_at", Moment),  # A row needs work for as long as it has one.
        _required("moved_at", Moment),  # When it last changed. It shows a clock that was set back since.
    ]


# The webhook appends one of these rows and does nothing else, so every index here slows intake.
events = Table(
    "events",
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
    Column("revision", JSON(none_as_null=True)),
    _required("created_at", Moment),
    _required("source", Text),
    _required("stored_at", Moment, index=True),
    Column("action", Text),
    Column("reason", Text),
    Column("ground", Text),
    _required("was_declined", Boolean, server_default=false()),
    Column("role", Text),
    Column("error", Text),
    _required("forgotten", Boolean, default=False),
    *_schedule(),
    Column("delivery_id", Text),
    Column("delivery_event", Text),
    Column("delivery_action", Text),
    Column("payload", LargeBinary),  # It comes late, so that SQLite reads what is before it quickly.
    UniqueConstraint("key", name="one_event_per_key"),
    _index_where("due_at IS NOT NULL", "undecided_events", "thread_id", "due_at"),
    _index_where("state = 'failed'", "failed_events", "state"),
    _index_where("revision IS NOT NULL", "edits_and_deletions", "thread_id", "github_id"),
    _index_where("delivery_id IS NOT NULL", "delivered_events", "stored_at"),
)

# The deliveries that added no event, because they were of no interest or were duplicates.
dropped_deliveries = Table(
    "dropped_deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    _required("event", Text),
    Column("action", Text),
    Column("repo", Text),
    _required("received_at", Moment, index=True),
    _required("dropped", Text),
    Column("event_id", Integer, ForeignKey("events.id")),  # The event of which it is a duplicate.
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("key", Text),
    _required("kind", Text),
    _required("serial", Boolean),
    _required("urgent", Boolean),
    Column("arguments", JSON(none_as_null=True)),
    Column("report", Text),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    Column("lane", BigInteger),
    Column("event_id", Integer, ForeignKey("events.id"), index=True),
    Column("source", Text),
    _required("principal", Text),
    _required("login", Text),
    _required("user_id", BigInteger),
    Column("role", Text),
    # These two order a thread's line. GitHub's times count whole seconds, but its ids rise.
    _required("asked_at", Moment),
    _required("asked_id", BigInteger),
    _required("stored_at", Moment),
    _required("attempts", Integer, default=0),
    _required("crashes", Integer, default=0),
    Column("error", Text),
    Column("reply_key", Text),
    Column("stopped_in", Text),  # The key of the comment whose command has stopped it.
    _required("forgotten", Boolean, default=False),
    *_schedule(),
    UniqueConstraint("key", name="one_task_per_key"),
    _index_where("due_at IS NOT NULL", "open_tasks", "thread_id", "serial", "due_at"),
    _index_where("state = 'failed'", "failed_tasks", "state"),
    _index_where("kind = 'refusal'", "refusals", "moved_at"),
)

# What each waiting task is woken by. See `domain/topics.py`.
waits = Table(
    "waits",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("task_id", Integer, ForeignKey("tasks.id"), primary_key=True, index=True),
)

steps = Table(
    "steps",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("event_id", Integer, ForeignKey("events.id"), index=True),
    Column("task_id", Integer, ForeignKey("tasks.id"), index=True),
    _required("at", Moment),
    _required("state", Text),
    _required("detail", Text),
)

effects = Table(
    "effects",
    metadata,
    Column("position", Integer, primary_key=True),
    _required("id", Text),
    _required("key", Text),
    Column("task_id", Integer, ForeignKey("tasks.id"), index=True),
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
    _required("created_at", Moment),
    Column("sent_at", Moment, index=True),
    _required("queued", Boolean),  # The stage WRITE sends it. Otherwise the task that asked for it does.
    Column("decided_by", Text),
    Column("decided_in", Integer, ForeignKey("tasks.id")),
    Column("outcome", Text),
    _required("retell", Boolean, default=False),  # A reply whose turn has left the session.
    *_schedule(),
    Column("result", Text),  # What its receiver has answered. It is for the model, and is never posted.
    _required("in_doubt", Boolean, server_default=false()),  # It was given up, and may have arrived.
    UniqueConstraint("id", name="one_effect_per_id"),
    UniqueConstraint("key", name="one_effect_per_key"),
    Index("effects_by_state", "state"),
)

turns = Table(
    "turns",
    metadata,
    Column("task_id", Integer, ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    Column("position", Integer),  # Its place in the session, once it is finished.
    _required("transcript", Text),
    _required("heard", JSON),
    _required("session", Text, server_default=""),  # It is empty for the thread's own. A job has others.
)

# Each text from GitHub that a turn was given, so that the turn can be found when a person removes the text.
readings = Table(
    "readings",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("task_id", Integer, ForeignKey("tasks.id"), index=True),
    _required("repo_id", BigInteger),
    _required("number", Integer),
    _required("key", Text),
    _required("text", Text),
    _required("title_only", Boolean),
    Column("read_at", Moment),  # Rows of earlier store formats have none.
    Index("readings_of_a_thread", "repo_id", "number"),
)

reviews = Table(
    "reviews",
    metadata,
    Column("task_id", Integer, ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    _required("sha", Text),
    _required("parts", JSON),
    _required("unread", JSON),
    _required("parts_done", Integer),
    Column("transcript", Text),
    Column("finished_at", Moment),
    Column("since", Text),
    Column("digests", JSON(none_as_null=True)),
    Column("read_before", JSON(none_as_null=True)),
)

findings = Table(
    "findings",
    metadata,
    Column("thread_id", Integer, ForeignKey("threads.id"), primary_key=True, autoincrement=False),
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("task_id", Integer, ForeignKey("reviews.task_id"), index=True),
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
    Column("proof", JSON(none_as_null=True)),
    Column("is_inside_text", Boolean),
)

# Its full-text index differs between the databases, so only migration 0006 describes it.
notes = Table(
    "notes",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("key", Text),
    _required("repo_id", BigInteger, ForeignKey("repos.id"), index=True),
    _required("text", Text),  # It is empty once the note is removed.
    _required("about", Text),
    _required("author", Text),
    _required("source", Text),
    _required("created_at", Moment),
    _required("by_model", Boolean),
    _required("for_reviews", Boolean),
    _required("private", Boolean),
    Column("event_id", Integer, ForeignKey("events.id"), index=True),
    Column("task_id", Integer, ForeignKey("tasks.id"), index=True),
    UniqueConstraint("key", name="one_note_per_key"),
)

# Each note that a turn, a review or a command's reply has shown.
note_readings = Table(
    "note_readings",
    metadata,
    Column("task_id", Integer, ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
    Column("note_id", Integer, ForeignKey("notes.id"), primary_key=True, autoincrement=False, index=True),
)

# A pull request whose held findings are shown in an inbox. It has its row before it has its issue.
inbox_issues = Table(
    "inbox_issues",
    metadata,
    Column("thread_id", Integer, ForeignKey("threads.id"), primary_key=True, autoincrement=False),
    Column("repo_id", BigInteger),
    Column("number", Integer),
    Column("digest", Text),  # Of what the issue shows.
)

# Since when each rule has been in the settings, for each of its `repos`.
rule_starts = Table(
    "rule_starts",
    metadata,
    Column("rule", Text, primary_key=True),
    Column("scope", Text, primary_key=True),
    _required("since", Moment),
    Column("last_due", Moment),  # The latest time of its schedule that has become an event.
)

# Each task of a rule, with who set it off. The limits are counted from these.
firings = Table(
    "firings",
    metadata,
    Column("task_id", Integer, ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
    _required("rule", Text),
    _required("day", Text),
    _required("actor_id", BigInteger),
    _required("by_bot", Boolean),
    Index("firings_of_a_day", "day", "rule"),
)

# Where the head of each open pull request was last seen. No list of GitHub's tells of a push.
heads = Table(
    "heads",
    metadata,
    Column("repo_id", BigInteger, primary_key=True, autoincrement=False),
    Column("number", Integer, primary_key=True, autoincrement=False),
    _required("sha", Text),
)

work_trees = Table(
    "work_trees",
    metadata,
    Column("thread_id", Integer, ForeignKey("threads.id"), primary_key=True, autoincrement=False),
    Column("repo_id", BigInteger, primary_key=True, autoincrement=False),
    _required("folder", Text),
    _required("ref", Text),
    _required("pull_head", Text),
    _required("base", Text),
    _required("patch", LargeBinary),
    Column("commit_key", Text),
    _required("calls", JSON),
    Column("trail", JSON(none_as_null=True)),  # The turn that last changed it, and what was run since.
    Column("additions", JSON(none_as_null=True)),  # Each piece that its patch adds, and since when.
    Column("merge", JSON(none_as_null=True)),
    Column("brought", JSON(none_as_null=True)),  # Why code that was merged or picked is outside text.
    Column("conflicts", JSON(none_as_null=True)),
    Column("session", Text, primary_key=True, server_default=""),  # As in `turns`.
)

# `features/jobs/job.py` describes the columns of these two.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("thread_id", Integer, ForeignKey("threads.id"), index=True),
    Column("pull_id", Integer, ForeignKey("threads.id"), index=True),
    _required("task_id", Integer, ForeignKey("tasks.id"), index=True),
    _required("order_id", Integer, ForeignKey("events.id")),
    _required("state", Text),
    _required("reason", Text),
    _required("since", Moment),
    Column("branch", Text),
    Column("head", JSON(none_as_null=True)),
    Column("outside", Text),
    _required("private", Integer, default=0),
    _required("plan", Text, default=""),
)

rounds = Table(
    "rounds",
    metadata,
    Column("task_id", Integer, ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
    _required("job_id", Integer, ForeignKey("jobs.id"), index=True),
    _required("parent_id", Integer, ForeignKey("tasks.id")),
    _required("session", Text),
    _required("cause", JSON),
    _required("told", JSON, default=[]),
    _required("waits_for_a_word", Boolean, default=False),
    _required("summary", Text, default=""),
    Column("broken_off", Text),
)

# The branches and pull requests that ghconv has made, and whether it had read outside text by then.
own_work = Table(
    "own_work",
    metadata,
    Column("repo_id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, primary_key=True),
    _required("outside", Boolean),
)

# What ghconv could not do, where no failed event, task or effect tells of it. `status` shows these.
problems = Table(
    "problems",
    metadata,
    Column("key", Text, primary_key=True),
    _required("subject", Text),
    _required("detail", Text),  # The cause and the remedy.
    _required("at", Moment),
    Column("until", Moment),  # When it is no longer shown, if nothing clears it before.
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
    _required("broken_off", Boolean, server_default=false()),  # The call failed in a way that may be billed.
)

# When each write of the last hour was made.
pace = Table(
    "pace",
    metadata,
    _required("installation", Text),
    _required("at", Moment),
    Index("writes_of_an_installation", "installation", "at"),
)
