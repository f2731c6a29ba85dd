"""A message becomes an event, a task, or both. A post becomes an effect, and the spool goes.

An event and its task both keep the message's id. Every key stays as it was, so markers on GitHub still match.
"""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_REBUILT = ("findings", "reviews", "readings", "turns", "effects", "steps", "pace")  # Children come first.
_GONE = ("posts", "deliveries", "spool", "messages")
_JSON = sa.JSON(none_as_null=True)
_IN_BATCHES = {"yield_per": 200}
_UNSENT = ("ready", "sending")


def upgrade() -> None:
    db, at = op.get_bind(), datetime.now(UTC).replace(tzinfo=None)
    old, new = sa.MetaData(), sa.MetaData()
    old.reflect(db)
    for row in db.execute(old.tables["spool"].select().order_by("id"), execution_options=_IN_BATCHES):
        _unspool(db, old.tables, row.key, *msgspec.msgpack.decode(row.arrival))
    for name in _REBUILT:  # Their rows wait in plain copies, so that the names of their indexes are free.
        op.execute(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
        op.drop_table(name)
    op.drop_index("edits_and_deletions")
    _define_tables(new)
    new.create_all(db)

    _move_events(db, at)
    _move_tasks(db, old.tables, new.tables, at)
    _move_effects(db, old.tables, new.tables, at)
    _move_the_rest(db)
    for name in (*(f"old_{name}" for name in _REBUILT), *_GONE):
        op.drop_table(name)


def _unspool(db: sa.Connection, old: Any, key: str, message: Any, source: str, delivery: Any) -> None:
    """Files a spooled delivery in the old tables, as the last release would have."""
    messages, deliveries = old["messages"], old["deliveries"]
    at = _in_utc(delivery["received_at"])
    thread_id, has_lost_text = _thread(db, old, message["thread"], at)
    if known := db.scalar(sa.select(messages.c.id).where(messages.c.key == key)):
        delivery["dropped"] = "seen before"
    else:
        same = ("kind", "node_id", "url", "body", "lane", "hunk", "transferred", "revision")
        row = {
            **{name: message[name] for name in same if message.get(name) is not None},
            **{f"author_{name}": value for name, value in message["author"].items()},
            **dict.fromkeys(("version", "attempts", "failures", "crashes"), 0),
            "state": "stored",
            "stage": "decide",
            "forgotten": False,
            "stored_at": at,
            "due_at": at,
            "key": key,
            "thread_id": thread_id,
            "github_id": message["id"],
            "created_at": _in_utc(message["created_at"]),
            "source": source,
        }
        known = db.scalar(messages.insert().returning(messages.c.id), row)
    # A redelivery has the same id. It replaces the first only if that one carried no message.
    same_id = deliveries.c.id == delivery["id"]
    db.execute(deliveries.delete().where(same_id, deliveries.c.message_id.is_(None)))
    if not db.scalar(sa.select(deliveries.c.id).where(same_id)):
        payload = None if has_lost_text else delivery["payload"]
        filed = {"message_id": known, "received_at": at, "payload": payload}
        db.execute(deliveries.insert(), delivery | filed)


def _thread(db: sa.Connection, old: Any, thread: Any, at: datetime) -> tuple[int, bool]:
    """Returns the id of a spooled delivery's thread, and whether text was erased from it."""
    threads, repos, repo = old["threads"], old["repos"], thread["repo"]
    place = (threads.c.repo_id == repo["id"], threads.c.number == thread["number"])
    if known := db.execute(threads.select().where(*place)).first():
        return known.id, bool(known.blank or known.removed_at)
    if not db.scalar(sa.select(repos.c.id).where(repos.c.id == repo["id"])):
        named = {name: repo[name] for name in ("id", "name", "private")}
        db.execute(repos.insert(), named | {"lower_name": repo["name"].lower(), "named_at": at})
    row = {
        **{name: thread[name] for name in ("number", "is_pull", "title")},
        **{f"opener_{name}": value for name, value in thread["author"].items()},
        "repo_id": repo["id"],
        "opening": thread["body"],
        "updated_at": _in_utc(thread["updated_at"]),
        "active_at": at,
    }
    fresh = {"confidential": False, "summary_to": 0, "blank": False}
    return db.execute(threads.insert().returning(threads.c.id), row | fresh).scalar_one(), False


def _move_events(db: sa.Connection, at: datetime) -> None:
    """A review that was requested posed as a message. It becomes a task with no event of its own."""
    same = (
        "key, thread_id, kind, github_id, node_id, url, author_login, author_id, author_is_bot, body, lane,"
        " hunk, transferred, revision, created_at, source, stored_at, reason, role, forgotten, version"
    )
    has_task = (
        "m.action = 'answer' OR (m.action = 'refuse' AND state <> 'ignored'"
        " AND EXISTS (SELECT 1 FROM posts WHERE posts.message_id = m.id))"
    )
    # A payload now ages with its event, so one that came with a late duplicate would never be erased.
    payload = (
        "SELECT payload FROM deliveries WHERE message_id = m.id AND payload IS NOT NULL"
        " AND stored_at > :at AND coalesce(m.action, '') NOT IN ('note', 'ignore') LIMIT 1"
    )
    _execute(
        db,
        f"INSERT INTO events ({same}, id, action, failures, moved_at, state, error, due_at,"
        " delivery_id, delivery_event, delivery_action, payload)"
        f" SELECT {same}, m.id, m.action, 0, stored_at,"
        f" CASE WHEN {has_task} THEN 'decided' ELSE state END,"
        f" CASE WHEN {has_task} THEN NULL ELSE error END,"
        f" CASE WHEN {has_task} THEN NULL ELSE due_at END, d.id, d.event, d.action, ({payload})"
        " FROM messages AS m LEFT JOIN deliveries AS d ON d.message_id = m.id AND dropped IS NULL"
        " WHERE kind <> 'request'",
        at - timedelta(days=7),
    )
    _continue_ids(db, "events", "id")
    same = "id, event, action, repo, received_at, dropped"
    op.execute(
        f"INSERT INTO dropped_deliveries ({same}, event_id)"
        f" SELECT {same}, message_id FROM deliveries WHERE dropped IS NOT NULL"
    )


def _move_tasks(db: sa.Connection, old: Any, new: Any, at: datetime) -> None:
    messages, posts, threads, asker = old["messages"], old["posts"], old["threads"], old["messages"].alias()
    # One that was edited can have lost its verdict, and still own a turn, a review or a write.
    owning = ("old_turns", "old_readings", "old_reviews", "old_effects")
    owners = sa.text(
        "SELECT id FROM messages WHERE action = 'answer' OR kind = 'request'"
        " UNION SELECT message_id FROM posts WHERE purpose <> 'refusal'"
        " UNION SELECT decided_in FROM old_effects"
        + "".join(f" UNION SELECT message_id FROM {table}" for table in owning)
    ).columns(id=sa.Integer)
    post = (posts.c[name].label(f"post_{name}") for name in ("key", "purpose", "state", "sent_at"))
    rows = (
        sa.select(messages, threads.c.is_pull, asker.c.id.label("asked_in"), *post)
        .join_from(messages, threads)
        .outerjoin(asker, (messages.c.kind == "request") & (asker.c.key == messages.c.node_id))
    )
    own = posts.c.message_id == messages.c.id
    asked = rows.outerjoin(posts, own & messages.c.state.in_(_UNSENT) & posts.c.state.in_(_UNSENT))
    _copy(db, asked.where(messages.c.id.in_(owners)), new["tasks"], lambda row: _task(row, at))
    _continue_ids(db, "tasks", "id")
    refused = rows.join(posts, own).where(posts.c.purpose == "refusal")
    _copy(db, refused, new["tasks"], lambda row: _refusal(row, at))


def _task(message: Any, at: datetime) -> dict[str, Any]:
    is_request, state, due_at, reply_key = message.kind == "request", message.state, message.due_at, None
    if state == "ignored" or not (is_request or message.action == "answer"):
        state, due_at = "stopped", None
    elif state in ("stored", "waiting"):
        state = "decided"
    elif state in _UNSENT:
        # A task that has yet to tell of its wait for the budget does so when it next runs into that.
        state, reply_key = "ready", message.post_key
        if message.post_purpose == "delay":
            state, reply_key = "deferred", None
    same = "id key thread_id lane stored_at role report version attempts failures crashes error forgotten"
    return {
        **{name: getattr(message, name) for name in same.split()},
        **_work(message),
        "urgent": False,
        "event_id": message.asked_in if is_request else message.id,
        "source": message.source if is_request else None,
        "principal": "operator" if message.author_id == -2 else "person",
        "login": message.author_login,
        "user_id": message.author_id,
        "asked_at": message.created_at,
        "asked_id": message.github_id,
        "state": state,
        "due_at": due_at,
        "moved_at": at if due_at else message.stored_at,
        "reply_key": reply_key,
    }


def _work(message: Any) -> dict[str, Any]:
    commands = [[command["name"], command["words"]] for command in message.commands or ()]
    question = not commands if message.question is None else message.question
    only_review = {name for name, _ in commands} == {"review"} and not question
    may_review = message.role in ("admin", "member") and message.is_pull
    if message.kind in ("request", "labeled") or (only_review and may_review):
        return {"kind": "review", "serial": True, "arguments": None}
    if question and not commands:
        return {"kind": "turn", "serial": True, "arguments": None}
    arguments = {"commands": commands, "question": question}
    return {"kind": "commands", "serial": message.stage == "answer", "arguments": arguments}


def _refusal(message: Any, at: datetime) -> dict[str, Any]:
    state, due_at = message.post_state, None
    if state in _UNSENT:
        state, due_at = ("ready", message.due_at) if message.state in _UNSENT else ("stopped", None)
    task = {name: value for name, value in _task(message, at).items() if name != "id"}
    return task | {
        "kind": "refusal",
        "serial": False,
        "arguments": None,
        "report": None,
        "key": message.post_key.removeprefix("refusal:"),
        "reply_key": message.post_key,
        "state": state,
        "due_at": due_at,
        "moved_at": message.post_sent_at or message.stored_at,
    }


def _move_effects(db: sa.Connection, old: Any, new: Any, at: datetime) -> None:
    same = ", ".join(c.name for c in old["effects"].c if c.name not in ("message_id", "sends"))
    copy = f"SELECT {same}, message_id, :at, 0, FALSE FROM old_effects"
    _execute(db, f"INSERT INTO effects ({same}, task_id, moved_at, failures, retell) {copy}", at)
    _continue_ids(db, "effects", "position")

    posts, messages, threads, repos = old["posts"], old["messages"], old["threads"], old["repos"]
    tasks = new["tasks"]
    asked = messages.c["thread_id", "lane", "author_login", "stored_at", "due_at", "error"]
    is_refusal = (posts.c.purpose == "refusal") & (tasks.c.key == sa.func.substr(posts.c.key, 9))
    rows = (
        sa.select(posts, *asked, messages.c.url.label("asked_at_url"), threads.c.number, repos.c.name)
        .add_columns(sa.func.coalesce(tasks.c.id, messages.c.id).label("task_id"))
        .select_from(posts.join(messages).join(threads).join(repos).outerjoin(tasks, is_refusal))
    )
    _copy(db, rows.order_by(posts.c.id), new["effects"], lambda row: _reply(row, at))


def _reply(post: Any, at: datetime) -> dict[str, Any]:
    is_unsent = post.state in _UNSENT
    place = {"repo": post.name, "number": post.number, "lane": post.lane}
    return {
        **{name: getattr(post, name) for name in ("key", "task_id", "thread_id", "sent_at")},
        **dict.fromkeys(("admins_only", "shown", "queued"), False),
        **dict.fromkeys(("version", "failures"), 0),
        "at_home": True,
        "id": secrets.token_hex(16),
        "thread": f"{post.name}#{post.number}",
        "asker": post.author_login,
        "tool": post.purpose,
        "kind": "Reply",
        "arguments": place | {"body": post.body, "asked_at_url": post.asked_at_url},
        "state": "failed" if is_unsent and post.due_at is None else post.state,  # Its message was stopped.
        "outcome": post.url or (None if post.purpose == "notice" else post.error),
        "created_at": post.stored_at,
        "due_at": post.due_at if is_unsent else None,
        "moved_at": at,
        "retell": bool(post.retell),
    }


def _move_the_rest(db: sa.Connection) -> None:
    finding = "thread_id, id, key, sha, path, anchor, severity, body, suggestion, state, decided_by, url"
    for table, columns in (
        ("turns", "thread_id, position, transcript, heard"),
        ("readings", "repo_id, number, key, text, title_only"),
        ("reviews", "thread_id, sha, parts, unread, parts_done, transcript, finished_at"),
        ("findings", f"{finding}, decided_at, repeats, body_digest"),
    ):
        op.execute(f"INSERT INTO {table} (task_id, {columns}) SELECT message_id, {columns} FROM old_{table}")
    # From now on, the time at which a reply was sent is kept with the reply.
    op.execute(
        "INSERT INTO steps (event_id, task_id, at, state, detail)"
        " SELECT events.id, tasks.id, old_steps.at, old_steps.state, detail FROM old_steps"
        " LEFT JOIN events ON events.id = message_id"
        " LEFT JOIN tasks ON tasks.id = message_id AND tasks.kind <> 'refusal'"
        " WHERE detail NOT IN ('the reply', 'the refusal', 'the notice', 'the delay')"
        " ORDER BY old_steps.id"
    )
    # It is not known which installation the latest writes were made by, so they count against each.
    owners = {name.partition("/")[0] for name in db.scalars(sa.text("SELECT lower_name FROM repos"))}
    copy = sa.text("INSERT INTO pace (installation, at) SELECT :name, at FROM old_pace")
    for installation in ("", *owners):
        db.execute(copy, {"name": installation})


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def _execute(db: sa.Connection, statement: str, at: datetime) -> None:
    db.execute(sa.text(statement).bindparams(sa.bindparam("at", at, sa.DateTime)))


def _copy(db: sa.Connection, query: Any, table: sa.Table, convert: Callable[[Any], dict[str, Any]]) -> None:
    for rows in db.execute(query, execution_options=_IN_BATCHES).partitions():
        db.execute(table.insert(), [convert(row) for row in rows])


def _continue_ids(db: sa.Connection, table: str, column: str) -> None:
    """PostgreSQL's counter does not notice the rows that came with an id of their own."""
    if db.dialect.name == "postgresql":
        counter = f"pg_get_serial_sequence('{table}', '{column}')"
        op.execute(f"SELECT setval({counter}, max({column})) FROM {table}")


def _define_tables(metadata: sa.MetaData) -> None:
    """Defines the tables of this format. It is a copy, since `tables.py` goes on changing."""

    def required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
        return sa.Column(name, *details, nullable=False, **options)

    def index_where(condition: str, name: str, *columns: str) -> sa.Index:
        return sa.Index(name, *columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))

    sa.Table("threads", metadata, sa.Column("id", sa.Integer, primary_key=True))  # It exists, and stays.
    given_key: dict[str, Any] = {"primary_key": True, "autoincrement": False}

    def schedule() -> list[sa.Column[Any]]:
        return [
            required("state", sa.Text),
            required("version", sa.Integer),
            required("failures", sa.Integer),
            sa.Column("outage_since", sa.DateTime),
            sa.Column("due_at", sa.DateTime),
            required("moved_at", sa.DateTime),
        ]

    sa.Table(
        "events",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        required("key", sa.Text),
        required("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        required("kind", sa.Text),
        required("github_id", sa.BigInteger),
        required("node_id", sa.Text),
        required("url", sa.Text),
        required("author_login", sa.Text),
        required("author_id", sa.BigInteger),
        required("author_is_bot", sa.Boolean),
        required("body", sa.Text),
        sa.Column("lane", sa.BigInteger),
        sa.Column("hunk", _JSON),
        required("transferred", sa.Boolean),
        sa.Column("revision", _JSON),
        required("created_at", sa.DateTime),
        required("source", sa.Text),
        required("stored_at", sa.DateTime, index=True),
        sa.Column("action", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("role", sa.Text),
        sa.Column("error", sa.Text),
        required("forgotten", sa.Boolean),
        *schedule(),
        sa.Column("delivery_id", sa.Text),
        sa.Column("delivery_event", sa.Text),
        sa.Column("delivery_action", sa.Text),
        sa.Column("payload", sa.LargeBinary),
        sa.UniqueConstraint("key", name="one_event_per_key"),
        index_where("due_at IS NOT NULL", "undecided_events", "thread_id", "due_at"),
        index_where("state = 'failed'", "failed_events", "state"),
        index_where("revision IS NOT NULL", "edits_and_deletions", "thread_id", "github_id"),
        index_where("delivery_id IS NOT NULL", "delivered_events", "stored_at"),
    )

    sa.Table(
        "dropped_deliveries",
        metadata,
        sa.Column("id", sa.Text, primary_key=True),
        required("event", sa.Text),
        sa.Column("action", sa.Text),
        sa.Column("repo", sa.Text),
        required("received_at", sa.DateTime, index=True),
        required("dropped", sa.Text),
        sa.Column("event_id", sa.Integer, sa.ForeignKey("events.id")),
    )

    sa.Table(
        "tasks",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        required("key", sa.Text),
        required("kind", sa.Text),
        required("serial", sa.Boolean),
        required("urgent", sa.Boolean),
        sa.Column("arguments", _JSON),
        sa.Column("report", sa.Text),
        required("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        sa.Column("lane", sa.BigInteger),
        sa.Column("event_id", sa.Integer, sa.ForeignKey("events.id"), index=True),
        sa.Column("source", sa.Text),
        required("principal", sa.Text),
        required("login", sa.Text),
        required("user_id", sa.BigInteger),
        sa.Column("role", sa.Text),
        required("asked_at", sa.DateTime),
        required("asked_id", sa.BigInteger),
        required("stored_at", sa.DateTime),
        required("attempts", sa.Integer),
        required("crashes", sa.Integer),
        sa.Column("error", sa.Text),
        sa.Column("reply_key", sa.Text),
        required("forgotten", sa.Boolean),
        *schedule(),
        sa.UniqueConstraint("key", name="one_task_per_key"),
        index_where("due_at IS NOT NULL", "open_tasks", "thread_id", "serial", "due_at"),
        index_where("state = 'failed'", "failed_tasks", "state"),
        index_where("kind = 'refusal'", "refusals", "moved_at"),
    )

    sa.Table(
        "steps",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("event_id", sa.Integer, sa.ForeignKey("events.id"), index=True),
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), index=True),
        required("at", sa.DateTime),
        required("state", sa.Text),
        required("detail", sa.Text),
    )

    sa.Table(
        "effects",
        metadata,
        sa.Column("position", sa.Integer, primary_key=True),
        required("id", sa.Text),
        required("key", sa.Text),
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), index=True),
        sa.Column("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        sa.Column("thread", sa.Text),
        required("asker", sa.Text),
        required("tool", sa.Text),
        required("kind", sa.Text),
        required("arguments", sa.JSON),
        required("at_home", sa.Boolean),
        required("admins_only", sa.Boolean),
        sa.Column("waits_because", sa.Text),
        required("shown", sa.Boolean),
        required("created_at", sa.DateTime),
        sa.Column("sent_at", sa.DateTime),
        required("queued", sa.Boolean),
        sa.Column("decided_by", sa.Text),
        sa.Column("decided_in", sa.Integer, sa.ForeignKey("tasks.id")),
        sa.Column("outcome", sa.Text),
        required("retell", sa.Boolean),
        *schedule(),
        sa.UniqueConstraint("id", name="one_effect_per_id"),
        sa.UniqueConstraint("key", name="one_effect_per_key"),
        sa.Index("effects_by_state", "state"),
    )

    sa.Table(
        "turns",
        metadata,
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), **given_key),
        required("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        sa.Column("position", sa.Integer),
        required("transcript", sa.Text),
        required("heard", sa.JSON),
    )

    sa.Table(
        "readings",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        required("task_id", sa.Integer, sa.ForeignKey("tasks.id"), index=True),
        required("repo_id", sa.BigInteger),
        required("number", sa.Integer),
        required("key", sa.Text),
        required("text", sa.Text),
        required("title_only", sa.Boolean),
        sa.Index("readings_of_a_thread", "repo_id", "number"),
    )

    sa.Table(
        "reviews",
        metadata,
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), **given_key),
        required("thread_id", sa.Integer, sa.ForeignKey("threads.id"), index=True),
        required("sha", sa.Text),
        required("parts", sa.JSON),
        required("unread", sa.JSON),
        required("parts_done", sa.Integer),
        sa.Column("transcript", sa.Text),
        sa.Column("finished_at", sa.DateTime),
    )

    sa.Table(
        "findings",
        metadata,
        sa.Column("thread_id", sa.Integer, sa.ForeignKey("threads.id"), **given_key),
        sa.Column("id", sa.Integer, **given_key),
        required("task_id", sa.Integer, sa.ForeignKey("reviews.task_id"), index=True),
        required("key", sa.Text),
        required("sha", sa.Text),
        required("path", sa.Text),
        required("anchor", sa.JSON),
        required("severity", sa.Text),
        required("body", sa.Text),
        sa.Column("suggestion", sa.Text),
        required("state", sa.Text, index=True),
        sa.Column("decided_by", sa.Text),
        sa.Column("decided_at", sa.DateTime),
        sa.Column("url", sa.Text),
        sa.Column("repeats", sa.Integer),
        sa.Column("body_digest", sa.Text),
    )

    sa.Table(
        "pace",
        metadata,
        required("installation", sa.Text),
        required("at", sa.DateTime),
        sa.Index("writes_of_an_installation", "installation", "at"),
    )
