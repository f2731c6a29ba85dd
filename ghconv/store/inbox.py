"""The first arrow: a message is stored under its unique key, or is a duplicate."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, delete, select, update

from ghconv.domain.clock import now
from ghconv.domain.deliveries import Delivery
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Message, Source, State
from ghconv.domain.threads import Repo
from ghconv.redaction import redact
from ghconv.store.database import Section, reads
from ghconv.store.deliveries import ADDRESSED, save_deliveries
from ghconv.store.rows import from_message, from_thread
from ghconv.store.tables import messages, repos, spool, threads
from ghconv.store.upsert import upsert

SEEN_BEFORE = "seen before"

_KNOWN = select(messages.c.key, messages.c.id, messages.c.action).where(
    messages.c.key.in_(bindparam("keys", expanding=True))
)
_THREADS = select(
    threads.c.id,
    threads.c.repo_id,
    threads.c.number,
    threads.c.updated_at,
    threads.c.blank,
    threads.c.removed_at,
).where(
    threads.c.repo_id.in_(bindparam("repos", expanding=True)),
    threads.c.number.in_(bindparam("numbers", expanding=True)),
)
_CHANGE_THREAD = update(threads).where(threads.c.id == bindparam("thread"))
_ANY_SPOOLED = select(spool.c.id).limit(1)
_BURST = 8
_AT_ONCE = 50
_FRESH = {"state": State.STORED, "stage": Stage.DECIDE}


class Arrival(NamedTuple):
    message: Message
    source: Source
    delivery: Delivery | None = None


class Inbox(Section):
    async def admit(self, message: Message, source: Source, delivery: Delivery | None = None) -> bool:
        """Whether it was new."""
        clean = without_secrets(message, self.database.secrets())
        if delivery and clean is not message:
            delivery = replace(delivery, payload=None)
        return await self.database.write_with(_take, Arrival(clean, source, delivery))

    async def admit_many(self, found: Sequence[Message], source: Source) -> int:
        """A few at a time, so that other work goes on between them. Returns how many were new."""
        stored, secrets = 0, self.database.secrets()
        for start in range(0, len(found), _AT_ONCE):
            arrivals = [Arrival(without_secrets(m, secrets), source) for m in found[start : start + _AT_ONCE]]
            stored += sum(await self.database.write(partial(admit_all, arrivals=arrivals)))
        return stored

    async def unspool(self) -> bool:
        """Files some of what came in a burst. Returns whether there was any."""
        if found := await self.database.read(lambda db: db.scalar(_ANY_SPOOLED) is not None):
            await self.database.write(_unspool)
        return found

    async def unspool_all(self) -> None:
        while await self.unspool():
            pass

    @reads
    def watermark(self, db: Connection) -> str | None:
        """Names the newest message. An earlier copy of the store, or another store, lacks it."""
        row = db.execute(
            select(messages.c.id, messages.c.stored_at).order_by(messages.c.id.desc()).limit(1)
        ).first()
        return f"{row.id} {row.stored_at.isoformat()}" if row else None

    @reads
    def has_reached(self, db: Connection, watermark: str) -> bool:
        message_id, _, stored_at = watermark.partition(" ")
        found = db.scalar(select(messages.c.stored_at).where(messages.c.id == int(message_id)))
        return found is not None and found.isoformat() == stored_at


def without_secrets(message: Message, secrets: Collection[str]) -> Message:
    """Returns the very same message if it holds none."""
    thread, hunk = message.thread, message.hunk
    texts = (message.body, thread.title, thread.body, hunk.diff if hunk else "")
    body, title, opening, diff = clean = tuple(redact(text, secrets) for text in texts)
    if clean == texts:
        return message
    thread, hunk = replace(thread, title=title, body=opening), hunk and replace(hunk, diff=diff)
    return replace(message, body=body, thread=thread, hunk=hunk)


def _take(db: Connection, arrivals: list[Arrival]) -> list[bool]:
    """In a burst, each gets one plain row for now, which is a quarter of the work and just as safe."""
    keys = [arrival.message.key for arrival in arrivals]
    marks = ", ".join("?" * len(keys))
    asking = " UNION ALL ".join(
        f"SELECT key FROM {name} WHERE key IN ({marks})" for name in ("messages", "spool")
    )
    seen, are_new = set(db.exec_driver_sql(_as_driver_wants(asking, db), (*keys, *keys)).scalars()), []
    for key in keys:
        are_new.append(key not in seen)
        seen.add(key)
    if all(a.delivery for a in arrivals) and (len(arrivals) >= _BURST or db.scalar(_ANY_SPOOLED)):
        rows = [(key, msgspec.msgpack.encode(a)) for key, a in zip(keys, arrivals, strict=True)]
        db.exec_driver_sql(_as_driver_wants("INSERT INTO spool (key, arrival) VALUES (?, ?)", db), rows)
    else:
        admit_all(db, arrivals)
    return are_new


def _as_driver_wants(sql: str, db: Connection) -> str:
    """The webhook's two statements go past SQLAlchemy, whose handling of values costs it a fifth."""
    return sql if db.dialect.paramstyle == "qmark" else sql.replace("?", "%s")


def _unspool(db: Connection) -> None:
    if rows := db.execute(select(spool.c.id, spool.c.arrival).order_by(spool.c.id).limit(100)).all():
        admit_all(db, [msgspec.msgpack.decode(row.arrival, type=Arrival) for row in rows])
        db.execute(delete(spool).where(spool.c.id <= rows[-1].id))


def admit_all(db: Connection, arrivals: list[Arrival]) -> list[bool]:
    """With a few statements for all of them. Returns whether each was new."""
    keys, at = [arrival.message.key for arrival in arrivals], now()
    known = {row.key: row for row in db.execute(_KNOWN, {"keys": keys})}
    new: dict[str, Arrival] = {}
    are_new = [
        key not in known and new.setdefault(key, arrival) is arrival
        for key, arrival in zip(keys, arrivals, strict=True)
    ]
    places = _save_threads(db, [a.message for a in arrivals], {a.message.thread.key for a in new.values()})
    ids = {key: row.id for key, row in known.items()}
    if new:
        rows = [
            from_message(message)
            | _FRESH
            | {"thread_id": places[message.thread.key].id, "source": source, "stored_at": at, "due_at": at}
            for message, source, _ in new.values()
        ]
        db.execute(messages.insert(), rows)
        ids |= {row.key: row.id for row in db.execute(_KNOWN, {"keys": list(new)})}

    saved = []
    for key, (message, _, delivery), is_new in zip(keys, arrivals, are_new, strict=True):
        if delivery:
            # A payload holds the title and body, so none is kept that may have text which was erased since.
            place = places[message.thread.key]
            erased = place.blank or (place.removed_at and message.thread.updated_at <= place.removed_at)
            unwanted = erased or (key in known and known[key].action not in (None, *ADDRESSED))
            changes = {"message_id": ids[key], "dropped": None if is_new else SEEN_BEFORE}
            saved.append(vars(delivery) | changes | ({"payload": None} if unwanted else {}))
    save_deliveries(db, saved)
    return are_new


def name_repos(db: Connection, named: Collection[Repo]) -> None:
    rows = [
        {"id": r.id, "name": r.name, "lower_name": r.name.lower(), "private": r.private, "named_at": now()}
        for r in named
    ]
    if rows:
        db.execute(upsert(db, repos, "name", "lower_name", "private", "named_at"), rows)


def _save_threads(db: Connection, arrived: Sequence[Message], active: Collection[str]) -> dict[str, Any]:
    """Events come out of order, so an older view of a thread never replaces a newer one.

    Nor does the news of an edit: the worker needs the old text, to tell what was removed.
    """
    views, seen = [m.thread for m in arrived], {m.thread.key for m in arrived if not m.revision}
    latest = {thread.key: thread for thread in sorted(views, key=lambda thread: thread.updated_at)}
    asked = {"repos": list({t.repo.id for t in views}), "numbers": list({t.number for t in views})}

    def stored() -> dict[str, Any]:
        return {f"{row.repo_id}/{row.number}": row for row in db.execute(_THREADS, asked)}

    known, at = stored(), now()
    fresh = [latest[key] for key in active if key not in known]
    newer = [
        latest[key]
        for key in active
        if key in known and key in seen and known[key].updated_at <= latest[key].updated_at
    ]
    name_repos(db, {thread.repo for thread in (*fresh, *newer)})
    changed = {
        t.key: from_thread(t) | {"thread": known[t.key].id, "active_at": at}
        for t in newer
        if not known[t.key].blank
    }
    touched = [
        {"thread": known[key].id, "active_at": at} for key in active if key in known and key not in changed
    ]
    for rows in filter(None, (list(changed.values()), touched)):
        db.execute(_CHANGE_THREAD, rows)
    if not fresh:
        return known
    db.execute(threads.insert(), [from_thread(thread) | {"active_at": at} for thread in fresh])
    return stored()
