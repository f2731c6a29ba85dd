"""Copies one session into another store, where a replay can change it freely."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, select

from ghconv.domain.messages import Message
from ghconv.store.database import Database
from ghconv.store.tables import logins, messages, posts, readings, repos, threads, turns

_Rows = list[tuple[Table, list[dict[str, Any]]]]


async def copy_session(source: Database, target: Database, before: Message) -> None:
    """Only what was settled when the message arrived, so that it is answered as it was then."""
    rows = await source.read(lambda db: _select(db, before))
    await target.write(lambda db: [db.execute(table.insert(), found) for table, found in rows if found])


def _select(db: Connection, message: Message) -> _Rows:
    thread = message.thread
    is_thread = (threads.c.repo_id == thread.repo.id) & (threads.c.number == thread.number)
    earlier = messages.c.thread_id.in_(select(threads.c.id).where(is_thread)) & messages.c.due_at.is_(None)
    if own_id := db.scalar(select(messages.c.id).where(messages.c.key == message.key)):
        earlier &= messages.c.id < own_id
    earlier_ids = select(messages.c.id).where(earlier)
    wanted: list[tuple[Table, ColumnElement[bool]]] = [
        (logins, logins.c.login.is_not(None)),
        (repos, repos.c.id == thread.repo.id),
        (threads, is_thread),
        (messages, earlier),
        (turns, turns.c.message_id.in_(earlier_ids)),
        (readings, readings.c.message_id.in_(earlier_ids)),
        (posts, posts.c.message_id.in_(earlier_ids)),
    ]
    return [
        (table, [dict(row) for row in db.execute(select(table).where(condition)).mappings()])
        for table, condition in wanted
    ]
