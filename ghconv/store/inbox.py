"""The first arrow: a message is stored under its unique key, or is a duplicate."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select, update

from ghconv.domain.clock import now
from ghconv.domain.deliveries import Delivery
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Message, Source, State
from ghconv.domain.threads import Repo, Thread
from ghconv.store.database import Section, reads
from ghconv.store.deliveries import ADDRESSED, save_deliveries
from ghconv.store.rows import from_message, from_thread
from ghconv.store.tables import messages, repos, threads
from ghconv.store.upsert import upsert

SEEN_BEFORE = "seen before"

_KNOWN = select(messages.c.key, messages.c.id, messages.c.action).where(
    messages.c.key.in_(bindparam("keys", expanding=True))
)
_THREADS = select(
    threads.c.id, threads.c.repo_id, threads.c.number, threads.c.updated_at, threads.c.blank
).where(
    threads.c.repo_id.in_(bindparam("repos", expanding=True)),
    threads.c.number.in_(bindparam("numbers", expanding=True)),
)
_CHANGE_THREAD = update(threads).where(threads.c.id == bindparam("thread"))
_FRESH = {"state": State.STORED, "stage": Stage.DECIDE}


class Arrival(NamedTuple):
    message: Message
    source: Source
    delivery: Delivery | None = None


class Inbox(Section):
    async def admit(self, message: Message, source: Source, delivery: Delivery | None = None) -> bool:
        """Whether it was new."""
        return await self.database.write_with(admit_all, Arrival(message, source, delivery))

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


def admit_all(db: Connection, arrivals: list[Arrival]) -> list[bool]:
    """With a few statements for all of them, which is what lets the webhook keep up with a burst."""
    keys, at = [arrival.message.key for arrival in arrivals], now()
    known = {row.key: row for row in db.execute(_KNOWN, {"keys": keys})}
    new: dict[str, Arrival] = {}
    are_new = [
        key not in known and new.setdefault(key, arrival) is arrival
        for key, arrival in zip(keys, arrivals, strict=True)
    ]
    places = _save_threads(
        db, [arrival.message.thread for arrival in arrivals], {a.message.thread.key for a in new.values()}
    )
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
            # A payload holds the title and body, so none is kept for a thread that was forgotten.
            unwanted = places[message.thread.key].blank or (
                key in known and known[key].action not in (None, *ADDRESSED)
            )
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


def _save_threads(db: Connection, views: Sequence[Thread], active: Collection[str]) -> dict[str, Any]:
    """Events come out of order, so an older view of a thread never replaces a newer one."""
    latest = {thread.key: thread for thread in sorted(views, key=lambda thread: thread.updated_at)}
    asked = {"repos": list({t.repo.id for t in views}), "numbers": list({t.number for t in views})}

    def stored() -> dict[str, Any]:
        return {f"{row.repo_id}/{row.number}": row for row in db.execute(_THREADS, asked)}

    known, at = stored(), now()
    fresh = [latest[key] for key in active if key not in known]
    newer = [
        latest[key] for key in active if key in known and known[key].updated_at <= latest[key].updated_at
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
