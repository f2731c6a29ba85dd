"""The first arrow: a message is stored under its unique key, or is a duplicate."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from ghconv.domain.clock import now
from ghconv.domain.cursors import Cursor
from ghconv.domain.deliveries import Delivery
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Message, Source, State
from ghconv.domain.threads import Repo
from ghconv.store.database import Section, reads, writes
from ghconv.store.deliveries import save_delivery
from ghconv.store.rows import from_message, from_thread
from ghconv.store.tables import cursors, messages, repos, threads
from ghconv.store.upsert import upsert

SEEN_BEFORE = "seen before"


class Inbox(Section):
    @writes
    def admit(
        self, db: Connection, message: Message, source: Source, delivery: Delivery | None = None
    ) -> bool:
        """Whether it was new."""
        message_id, is_new = _admit(db, message, source)
        if delivery:
            save_delivery(db, delivery if is_new else replace(delivery, dropped=SEEN_BEFORE), message_id)
        return is_new

    @writes
    def admit_swept(self, db: Connection, repo: Repo, found: Sequence[Message], cursor: Cursor) -> int:
        """The cursor moves with the messages or not at all. Returns how many were new."""
        _name_repo(db, repo)
        positions = {name: at.isoformat() for name, at in cursor.positions.items()}
        values = {"rechecked_at": cursor.rechecked_at, "positions": positions}
        db.execute(upsert(cursors, {"repo_id": repo.id, "started_at": cursor.started_at, **values}, *values))
        return sum(_admit(db, message, "sweep")[1] for message in found)

    @reads
    def cursor(self, db: Connection, repo: Repo) -> Cursor | None:
        row = db.execute(select(cursors).where(cursors.c.repo_id == repo.id)).first()
        if row is None:
            return None
        positions = {name: datetime.fromisoformat(at) for name, at in row.positions.items()}
        return Cursor(row.started_at, row.rechecked_at, positions)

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


def _admit(db: Connection, message: Message, source: Source) -> tuple[int, bool]:
    if known := db.scalar(select(messages.c.id).where(messages.c.key == message.key)):
        return known, False
    row = from_message(message) | {"thread_id": _save_thread(db, message), "source": source}
    fresh = {"state": State.STORED, "stored_at": now(), "due_at": now(), "stage": Stage.DECIDE}
    return db.execute(messages.insert().values(row | fresh).returning(messages.c.id)).scalar_one(), True


def _save_thread(db: Connection, message: Message) -> int:
    """Events come out of order, so an older view of a thread never replaces a newer one."""
    thread = message.thread
    known = db.execute(
        select(threads.c.id, threads.c.updated_at, threads.c.blank).where(
            threads.c.repo_id == thread.repo.id, threads.c.number == thread.number
        )
    ).first()
    if known is None:
        _name_repo(db, thread.repo)
        created = db.execute(
            threads.insert().values(**from_thread(thread), active_at=now()).returning(threads.c.id)
        )
        return int(created.scalar_one())
    changes: dict[str, Any] = {"active_at": now()}
    if known.updated_at <= thread.updated_at:
        _name_repo(db, thread.repo)
        changes |= {} if known.blank else from_thread(thread)
    db.execute(update(threads).where(threads.c.id == known.id).values(changes))
    return int(known.id)


def _name_repo(db: Connection, repo: Repo) -> None:
    values = {"name": repo.name, "private": repo.private, "named_at": now()}
    db.execute(upsert(repos, {"id": repo.id, **values}, *values))
