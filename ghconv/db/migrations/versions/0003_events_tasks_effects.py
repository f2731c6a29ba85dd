"""A message becomes an event, a task, or both. A post becomes an effect, and the spool goes.

An event and its task both keep the message's id. Every key stays as it was, so markers on GitHub still match.
"""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_REBUILT = ("findings", "reviews", "readings", "turns", "effects", "steps", "pace")  # Children come first.
_GONE = ("posts", "deliveries", "spool", "messages")
_JSON = sa.JSON(none_as_null=True)
_BATCH = 500


def upgrade() -> None:
    db, at = op.get_bind(), datetime.now(UTC).replace(tzinfo=None)
    old, new = sa.MetaData(), sa.MetaData()
    old.reflect(db)
    for name in _REBUILT:  # Their rows wait in plain copies, so that the names of their indexes are free.
        op.execute(f"CREATE TABLE old_{name} AS SELECT * FROM {name}")
        sa.Table(f"old_{name}", old, *(sa.Column(c.name, c.type) for c in old.tables[name].c))
        op.drop_table(name)
    op.drop_index("edits_and_deletions")
    _define_tables(new)
    new.create_all(db)

    _move_events(db, old.tables, new.tables)
    _move_tasks(db, old.tables, new.tables, at)
    _move_effects(db, old.tables, new.tables, at)
    _move_the_rest(db)
    _move_spool(db, old.tables, new.tables, at)
    for name in (*(f"old_{name}" for name in _REBUILT), *_GONE):
        op.drop_table(name)


def _move_events(db: sa.Connection, old: Any, new: Any) -> None:
    """A review that was requested posed as a message. It becomes a task with no event of its own."""
    same = (
        "id, key, thread_id, kind, github_id, node_id, url, author_login, author_id, author_is_bot, body,"
        " lane, hunk, transferred, revision, created_at, source, stored_at, action, reason, role, forgotten,"
        " version"
    )
    has_task = "(action = 'answer' OR (action = 'refuse' AND state <> 'ignored'))"
    op.execute(
        f"INSERT INTO events ({same}, failures, moved_at, state, error, due_at) SELECT {same}, 0, stored_at,"
        f" CASE WHEN {has_task} THEN 'decided' ELSE state END,"
        f" CASE WHEN {has_task} THEN NULL ELSE error END,"
        f" CASE WHEN {has_task} THEN NULL ELSE due_at END"
        " FROM messages WHERE kind <> 'request'"
    )
    _continue_ids(db, "events", "id")
    for delivery in _rows(db, old["deliveries"], "id"):
        _add_delivery(db, new, delivery, delivery["message_id"])


def _add_delivery(db: sa.Connection, new: Any, delivery: Any, event_id: int | None) -> None:
    events = new["events"]
    if event_id and delivery["payload"]:
        db.execute(events.update().where(events.c.id == event_id).values(payload=delivery["payload"]))
    if event_id and not delivery["dropped"]:
        facts = {f"delivery_{name}": delivery[name] for name in ("id", "event", "action")}
        db.execute(events.update().where(events.c.id == event_id).values(facts))
        return
    dropped = new["dropped_deliveries"]
    db.execute(dropped.delete().where(dropped.c.id == delivery["id"]))
    facts = {name: delivery[name] for name in ("id", "event", "action", "repo", "received_at")}
    db.execute(dropped.insert(), facts | {"dropped": delivery["dropped"] or "", "event_id": event_id})


def _move_tasks(db: sa.Connection, old: Any, new: Any, at: datetime) -> None:
    messages, posts = old["messages"], old["posts"]
    # One that was edited can have lost its verdict, and still own a turn, a review or a write.
    owners = [old[f"old_{name}"].c.message_id for name in ("turns", "readings", "reviews", "effects")]
    has_rows = [messages.c.id.in_(sa.select(column)) for column in (*owners, old["old_effects"].c.decided_in)]
    has_posts = messages.c.id.in_(sa.select(posts.c.message_id).where(posts.c.purpose != "refusal"))
    ids = sa.select(messages.c.id).where(
        sa.or_(messages.c.action == "answer", messages.c.kind == "request", has_posts, *has_rows)
    )
    for message in _rows(db, messages, "id", db.scalars(ids).all()):
        db.execute(new["tasks"].insert(), _task(db, old, message, at))
    _continue_ids(db, "tasks", "id")

    for post in db.execute(posts.select().where(posts.c.purpose == "refusal")).mappings().all():
        message = db.execute(messages.select().where(messages.c.id == post["message_id"])).mappings().one()
        state = {"sending": "ready"}.get(post["state"], post["state"])
        if state == "ready" and message["due_at"] is None:
            state = "stopped"
        refusal = {
            "key": post["key"].removeprefix("refusal:"),
            "kind": "refusal",
            "in_line": False,
            "arguments": None,
            "report": None,
            "reply_key": post["key"],
            "state": state,
            "due_at": message["due_at"] if state == "ready" else None,
            "moved_at": post["sent_at"] or message["stored_at"],
        }
        row = _task(db, old, message, at) | refusal
        db.execute(new["tasks"].insert(), {name: value for name, value in row.items() if name != "id"})


def _task(db: sa.Connection, old: Any, message: Any, at: datetime) -> dict[str, Any]:
    messages, posts = old["messages"], old["posts"]
    is_request, state, due_at = message["kind"] == "request", message["state"], message["due_at"]
    if not is_request and message["action"] != "answer":
        state, due_at = "stopped", None
    reply_key = None
    if state in ("ready", "sending"):
        unsent = (posts.c.message_id == message["id"], posts.c.state.in_(["ready", "sending"]))
        post = db.execute(posts.select().where(*unsent)).mappings().one()
        # A task that has yet to tell of its wait for the budget does so when it next runs into that.
        state, reply_key = ("deferred", None) if post["purpose"] == "delay" else ("ready", post["key"])
    asked_in = sa.select(messages.c.id).where(
        messages.c.key == message["node_id"], messages.c.kind != "request"
    )
    return {
        **{name: message[name] for name in ("id", "key", "thread_id", "lane", "stored_at", "role", "report")},
        **{
            name: message[name]
            for name in ("version", "attempts", "failures", "crashes", "error", "forgotten")
        },
        **_work(db, old, message),
        "event_id": db.scalar(asked_in) if is_request else message["id"],
        "source": message["source"] if is_request else None,
        "principal": "operator" if message["author_id"] == -2 else "person",
        "login": message["author_login"],
        "user_id": message["author_id"],
        "asked_at": message["created_at"],
        "asked_id": message["github_id"],
        "state": "decided" if state in ("stored", "waiting") else "stopped" if state == "ignored" else state,
        "due_at": due_at,
        "moved_at": at if due_at else message["stored_at"],
        "reply_key": reply_key,
    }


def _work(db: sa.Connection, old: Any, message: Any) -> dict[str, Any]:
    commands = [[command["name"], command["words"]] for command in message["commands"] or ()]
    question = not commands if message["question"] is None else message["question"]
    in_line = message["stage"] == "answer" or message["state"] == "deferred" or bool(message["attempts"])
    threads = old["threads"]
    only_review = {name for name, _ in commands} == {"review"} and not question
    if message["kind"] in ("request", "labeled") or (
        only_review
        and message["role"] in ("admin", "member")
        and db.scalar(sa.select(threads.c.is_pull).where(threads.c.id == message["thread_id"]))
    ):
        return {"kind": "review", "in_line": True, "arguments": None}
    if question and not commands:
        return {"kind": "turn", "in_line": in_line or message["due_at"] is not None, "arguments": None}
    return {"kind": "commands", "in_line": in_line, "arguments": {"commands": commands, "question": question}}


def _move_effects(db: sa.Connection, old: Any, new: Any, at: datetime) -> None:
    effects, tasks = new["effects"], new["tasks"]
    for effect in _rows(
        db,
        old["old_effects"],
        "position",
    ):
        kept = {name: value for name, value in effect.items() if name not in ("message_id", "sends")}
        db.execute(
            effects.insert(),
            kept | {"task_id": effect["message_id"], "moved_at": at, "failures": 0, "retell": False},
        )
    _continue_ids(db, "effects", "position")

    messages, threads, repos = old["messages"], old["threads"], old["repos"]
    asked = sa.select(messages, threads.c.number, repos.c.name).select_from(
        messages.join(threads).join(repos)
    )
    for post in _rows(db, old["posts"], "id"):
        message = db.execute(asked.where(messages.c.id == post["message_id"])).mappings().one()
        refusal = sa.select(tasks.c.id).where(tasks.c.key == post["key"].removeprefix("refusal:"))
        is_unsent = post["state"] in ("ready", "sending")
        is_void = is_unsent and message["due_at"] is None  # Its message was stopped.
        place = {"repo": message["name"], "number": message["number"], "lane": message["lane"]}
        reply = {
            "id": secrets.token_hex(16),
            "key": post["key"],
            "task_id": db.scalar(refusal) if post["purpose"] == "refusal" else message["id"],
            "thread_id": message["thread_id"],
            "thread": f"{message['name']}#{message['number']}",
            "asker": message["author_login"],
            "tool": post["purpose"],
            "kind": "Reply",
            "arguments": place | {"body": post["body"], "asked_at_url": message["url"]},
            "state": "failed" if is_void else post["state"],
            "outcome": post["url"] or (None if post["purpose"] == "notice" else message["error"]),
            "created_at": message["stored_at"],
            "sent_at": post["sent_at"],
            "due_at": message["due_at"] if is_unsent else None,
            "moved_at": at,
            "retell": bool(post["retell"]),
        }
        flags = {"at_home": True, "admins_only": False, "shown": False, "queued": False}
        db.execute(effects.insert(), reply | flags | {"version": 0, "failures": 0})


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
    for installation in ("", *owners):
        db.execute(
            sa.text("INSERT INTO pace (installation, at) SELECT :name, at FROM old_pace"),
            {"name": installation},
        )


def _move_spool(db: sa.Connection, old: Any, new: Any, at: datetime) -> None:
    events = new["events"]
    for row in _rows(db, old["spool"], "id"):
        message, source, delivery = msgspec.msgpack.decode(row["arrival"])
        delivery["received_at"] = _in_utc(delivery["received_at"])
        thread_id, has_lost_text = _thread(db, old, message["thread"], at)
        if event_id := db.scalar(sa.select(events.c.id).where(events.c.key == row["key"])):
            _add_delivery(db, new, delivery | {"dropped": "seen before", "payload": None}, event_id)
            continue
        event = {
            **{
                name: message.get(name)
                for name in ("kind", "node_id", "url", "body", "lane", "hunk", "revision")
            },
            **{f"author_{name}": value for name, value in message["author"].items()},
            **dict.fromkeys(("stored_at", "due_at", "moved_at"), delivery["received_at"]),
            "key": row["key"],
            "thread_id": thread_id,
            "github_id": message["id"],
            "transferred": message["transferred"],
            "created_at": _in_utc(message["created_at"]),
            "source": source,
        }
        fresh = {"state": "stored", "version": 0, "failures": 0, "forgotten": False}
        event_id = db.execute(events.insert().returning(events.c.id), event | fresh).scalar_one()
        _add_delivery(db, new, delivery | ({"payload": None} if has_lost_text else {}), event_id)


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


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)


def _rows(db: sa.Connection, table: sa.Table, key: str, keys: Any = None) -> Iterator[Any]:
    """Reads a table's rows, or those with some keys, in order and a batch at a time."""
    keys = sorted(db.scalars(sa.select(table.c[key])) if keys is None else keys)
    for start in range(0, len(keys), _BATCH):
        batch = table.select().where(table.c[key].in_(keys[start : start + _BATCH])).order_by(table.c[key])
        yield from map(dict, db.execute(batch).mappings().all())


def _continue_ids(db: sa.Connection, table: str, column: str) -> None:
    """PostgreSQL's counter does not notice the rows that came with an id of their own."""
    if db.dialect.name == "postgresql":
        op.execute(
            f"SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}"
        )


def _define_tables(metadata: sa.MetaData) -> None:
    """Defines the tables of this format. It is a copy, since `tables.py` goes on changing."""

    def required(name: str, *details: Any, **options: Any) -> sa.Column[Any]:
        return sa.Column(name, *details, nullable=False, **options)

    def index_where(condition: str, name: str, *columns: str) -> sa.Index:
        return sa.Index(name, *columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))

    sa.Table("threads", metadata, sa.Column("id", sa.Integer, primary_key=True))  # It exists, and stays.

    def schedule() -> list[sa.Column[Any]]:
        return [
            required("state", sa.Text),
            required("version", sa.Integer),
            required("failures", sa.Integer),
            sa.Column("troubled_since", sa.DateTime),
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
        required("in_line", sa.Boolean),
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
        index_where("due_at IS NOT NULL", "open_tasks", "thread_id", "in_line", "due_at"),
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
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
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
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tasks.id"), primary_key=True, autoincrement=False),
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
        sa.Column(
            "thread_id", sa.Integer, sa.ForeignKey("threads.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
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
