"""Finds the copies that the store holds of what was written on GitHub."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam, func, select

from ghconv.db.database import Queries, reads
from ghconv.db.rows import (
    IS_AT_PLACE,
    IS_REPLY,
    AnyQuery,
    Condition,
    has_row,
    in_pages,
    place_of,
    readings_of,
)
from ghconv.db.tables import effects, events, readings, tasks, threads
from ghconv.domain.effects import EffectState
from ghconv.domain.messages import TEXT_KINDS, Kind, Message, comment_at, comment_with_key, opening_key
from ghconv.domain.threads import Thread
from ghconv.features.forgetting.removal import Copy, outdated

_AT_ONCE = 50

_THREAD_ID = select(threads.c.id).where(IS_AT_PLACE).scalar_subquery()
_OPENING = select(threads.c.id, threads.c.title, threads.c.opening).where(IS_AT_PLACE, ~threads.c.blank)
_IS_TEXT = events.c.kind.in_(TEXT_KINDS)
_WRITTEN = select(events.c.id, events.c.key, events.c.kind, events.c.body).where(
    events.c.thread_id == _THREAD_ID, events.c.body != "", _IS_TEXT
)
# Only a reply that the model had a hand in can repeat what people wrote.
_IS_POSTED = (IS_REPLY, effects.c.state == EffectState.DONE, tasks.c.attempts > 0)
_POSTED = (
    select(
        effects.c.position, effects.c.outcome, effects.c.arguments, effects.c.task_id, effects.c.created_at
    )
    .join(tasks, tasks.c.id == effects.c.task_id)
    .where(effects.c.thread_id == _THREAD_ID, *_IS_POSTED)
)
_READ = select(readings.c.id, readings.c.key, readings.c.text).where(
    readings.c.repo_id == bindparam("repo"), readings.c.number == bindparam("number")
)


class Copies(Queries):
    async def of(self, thread: Thread) -> list[Copy]:
        """Returns all that the store holds of what was written in a thread, by whichever session."""
        place, opening = place_of(thread), opening_key(thread)

        async def rows(query: AnyQuery) -> list[Any]:
            return await in_pages(self.database, query, place)

        return [
            *(Copy(opening, f"{row.title}\n\n{row.opening}", True) for row in await rows(_OPENING)),
            # The event of an opening has no title, so it can never equal the whole text.
            *(Copy(row.key, row.body, row.kind != Kind.OPENED) for row in await rows(_WRITTEN)),
            *(Copy(key, body, False) for key, body in _as_comments(await rows(_POSTED))),
            *(Copy(row.key, row.text, False) for row in await rows(_READ)),
        ]

    @reads
    def holds(self, db: Connection, thread: Thread, key: str) -> bool:
        """Says whether anything is kept of the text that was edited or deleted."""
        return bool(holders_of(db, thread, key)) or has_payload(db, key)

    async def differing(self, listed: Sequence[Message]) -> list[Message]:
        """Returns those of these texts that are stored as they stood before an edit."""
        found: list[Message] = []
        for start in range(0, len(listed), _AT_ONCE):
            found += await self._differing(listed[start : start + _AT_ONCE])
            await asyncio.sleep(0)
        return found

    @reads
    def _differing(self, db: Connection, listed: Sequence[Message]) -> list[Message]:
        wanted = [text.key for text in listed if text.kind is not Kind.OPENED]
        comments = select(events.c.key, events.c.body).where(events.c.key.in_(wanted), events.c.body != "")
        copies = [Copy(row.key, row.body, True) for row in db.execute(comments)]
        repo_ids = {text.thread.repo.id for text in listed}
        opened = {(t.thread.repo.id, t.thread.number): t.key for t in listed if t.kind is Kind.OPENED}
        numbers = {number for _, number in opened}
        openings = select(threads.c.repo_id, threads.c.number, threads.c.title, threads.c.opening).where(
            threads.c.repo_id.in_(repo_ids), threads.c.number.in_(numbers), ~threads.c.blank
        )
        for repo_id, number, title, body in db.execute(openings):
            if key := opened.get((repo_id, number)):
                copies.append(Copy(key, f"{title}\n\n{body}", True))
        titles = select(readings.c.key, readings.c.text).where(
            readings.c.repo_id.in_(repo_ids), readings.c.number.in_(numbers), readings.c.title_only
        )
        copies += [Copy(key, title, False) for key, title in db.execute(titles.distinct())]
        keys = outdated(copies, {text.key: text.text for text in listed}, self.database.secrets())
        return [text for text in listed if text.key in keys]


def _as_comments(replies: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Yields the key and the text of each reply of ours that has kept its text."""
    for reply in replies:
        if key := _key_of(reply):
            yield key, reply.arguments["body"]


def _key_of(reply: Any) -> str | None:
    """Returns the key that a reply of ours has as a comment, unless its text was erased."""
    comment = comment_at(reply.outcome)
    return comment.key if comment and reply.arguments["body"] else None


class Holder(NamedTuple):
    """Names a row that holds a copy of a text."""

    table: Table
    id: int
    text: str
    task_id: int | None
    """The task that has had the text through this row."""
    read_at: datetime | None = None
    """When the model was given this very text, or wrote it."""


def read_by_tasks(db: Connection, *which: Condition) -> list[Holder]:
    """Returns the readings that match, each with its task and its time."""
    # An earlier release did not record the time, but no task reads anything before it is stored.
    at = func.coalesce(readings.c.read_at, tasks.c.stored_at)
    found = select(readings.c.id, readings.c.text, readings.c.task_id, at).join(tasks).where(*which)
    return [Holder(readings, *row) for row in db.execute(found)]


def holders_of(db: Connection, thread: Thread, key: str) -> list[Holder]:
    """Returns every row that holds the text with this key: readings, replies, its event and its thread."""
    place, comment = place_of(thread), comment_with_key(key)
    posted = db.execute(_POSTED.where(effects.c.outcome.endswith(str(comment.id))), place) if comment else ()
    replies = [row for row in posted if _key_of(row) == key]
    with_tasks = _WRITTEN.add_columns(tasks.c.id.label("task_id")).outerjoin(tasks)
    written = db.execute(with_tasks.where(events.c.key == key), place)
    openings = () if comment else db.execute(_OPENING, place)
    return [
        *read_by_tasks(db, readings_of(thread), readings.c.key == key),
        *(Holder(effects, r.position, r.arguments["body"], r.task_id, r.created_at) for r in replies),
        *(Holder(events, row.id, row.body, row.task_id) for row in written),
        *(Holder(threads, row.id, f"{row.title}\n\n{row.opening}", None) for row in openings),
    ]


def has_payload(db: Connection, key: str) -> bool:
    return has_row(db, events, events.c.key == key, events.c.payload.is_not(None))
