"""Finds the copies that the store holds of what was written on GitHub."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, bindparam, select

from ghconv.domain.messages import Kind, Message, comment_at
from ghconv.domain.revisions import Copy, KnownEdit
from ghconv.domain.threads import Thread
from ghconv.edits.removal import outdated
from ghconv.store.database import Section, reads
from ghconv.store.readings import readings_of
from ghconv.store.rows import AnyQuery, in_pages
from ghconv.store.tables import deliveries, messages, posts, readings, threads

_AT_ONCE = 50

_IS_THREAD = (threads.c.repo_id == bindparam("repo")) & (threads.c.number == bindparam("number"))
_OPENING = select(threads.c.id, threads.c.title, threads.c.opening).where(_IS_THREAD, ~threads.c.blank)
_IN_THREAD = messages.c.thread_id == select(threads.c.id).where(_IS_THREAD).scalar_subquery()
_WRITTEN = select(messages.c.id, messages.c.key, messages.c.kind, messages.c.body).where(
    _IN_THREAD, messages.c.body != "", messages.c.kind.in_([kind for kind in Kind if kind.is_text])
)
_POSTED = (
    select(posts.c.id, posts.c.url, posts.c.body, posts.c.message_id)
    .join(messages)
    .where(_IN_THREAD, posts.c.body != "", posts.c.url.is_not(None), messages.c.attempts > 0)
)
_READ = select(readings.c.id, readings.c.key, readings.c.text).where(
    readings.c.repo_id == bindparam("repo"), readings.c.number == bindparam("number")
)
_NEWS = select(messages.c.github_id, messages.c.revision, messages.c.author_login).where(
    _IN_THREAD, messages.c.revision.is_not(None)
)


class Copies(Section):
    async def of(self, thread: Thread) -> list[Copy]:
        """All that the store holds of what was written in a thread, by whichever session."""
        place, opening = _place(thread), f"{Kind.OPENED}:{thread.key}"

        async def rows(query: AnyQuery) -> list[Any]:
            return await in_pages(self.database, query, place)

        return [
            *(Copy(opening, f"{row.title}\n\n{row.opening}", True) for row in await rows(_OPENING)),
            # The message of an opening has no title, so it can never equal the whole text.
            *(Copy(row.key, row.body, row.kind != Kind.OPENED) for row in await rows(_WRITTEN)),
            *(Copy(key, row.body, False) for row in await rows(_POSTED) if (key := _key_at(row.url))),
            *(Copy(row.key, row.text, False) for row in await rows(_READ)),
        ]

    @reads
    def holds(self, db: Connection, news: Message) -> bool:
        """Whether anything is kept of the text that was edited or deleted."""
        return bool(holders_of(db, news.thread, news.subject)) or has_payload(db, news.subject)

    async def differing(self, listed: Sequence[Message]) -> list[Message]:
        """Those of these texts that are stored as they stood before an edit."""
        found: list[Message] = []
        for start in range(0, len(listed), _AT_ONCE):
            found += await self._differing(listed[start : start + _AT_ONCE])
            await asyncio.sleep(0)
        return found

    @reads
    def edits(self, db: Connection, thread: Thread) -> dict[str, list[KnownEdit]]:
        """The edits and deletions that were heard of, by the key of their text."""
        found = defaultdict(list)
        for row in db.execute(_NEWS, _place(thread)):
            kind = row.revision["kind"]
            key = f"{kind}:{thread.key if kind == Kind.OPENED else row.github_id}"
            found[key].append(KnownEdit(row.author_login, row.revision["digest"]))
        return dict(found)

    @reads
    def _differing(self, db: Connection, listed: Sequence[Message]) -> list[Message]:
        comments = select(messages.c.key, messages.c.body).where(
            messages.c.key.in_([text.key for text in listed if text.kind is not Kind.OPENED]),
            messages.c.body != "",
        )
        copies = [Copy(row.key, row.body, True) for row in db.execute(comments)]
        openings = select(threads.c.repo_id, threads.c.number, threads.c.title, threads.c.opening).where(
            threads.c.repo_id.in_(repo_ids := {text.thread.repo.id for text in listed}),
            threads.c.number.in_(
                numbers := {text.thread.number for text in listed if text.kind is Kind.OPENED}
            ),
            ~threads.c.blank,
        )
        for repo_id, number, title, body in db.execute(openings):
            copies.append(Copy(f"{Kind.OPENED}:{repo_id}/{number}", f"{title}\n\n{body}", True))
        titles = select(readings.c.key, readings.c.text).where(
            readings.c.repo_id.in_(repo_ids), readings.c.number.in_(numbers), readings.c.title_only
        )
        copies += [Copy(key, title, False) for key, title in db.execute(titles.distinct())]
        keys = outdated(copies, {text.key: text.text for text in listed}, self.database.secrets())
        return [text for text in listed if text.key in keys]


def _place(thread: Thread) -> dict[str, int]:
    return {"repo": thread.repo.id, "number": thread.number}


def _key_at(url: str) -> str | None:
    comment = comment_at(url)
    return f"{comment[0]}:{comment[1]}" if comment else None


class Holder(NamedTuple):
    """A row that holds a copy of a text."""

    table: Table
    id: int
    text: str
    message_id: int | None
    """The message whose turn has had the text through this row."""


def holders_of(db: Connection, thread: Thread, key: str) -> list[Holder]:
    place = _place(thread)
    read = db.execute(select(readings).where(readings_of(thread), readings.c.key == key))
    posted = db.execute(_POSTED.where(posts.c.url.endswith(key.partition(":")[2])), place)
    written = db.execute(_WRITTEN.where(messages.c.key == key), place)
    openings = db.execute(_OPENING, place) if key.startswith(Kind.OPENED) else ()
    return [
        *(Holder(readings, row.id, row.text, row.message_id) for row in read),
        *(Holder(posts, row.id, row.body, row.message_id) for row in posted if _key_at(row.url) == key),
        *(Holder(messages, row.id, row.body, row.id) for row in written),
        *(Holder(threads, row.id, f"{row.title}\n\n{row.opening}", None) for row in openings),
    ]


def has_payload(db: Connection, key: str) -> bool:
    kept = (
        select(deliveries.c.id).join(messages).where(messages.c.key == key, deliveries.c.payload.is_not(None))
    )
    return db.scalar(kept) is not None
