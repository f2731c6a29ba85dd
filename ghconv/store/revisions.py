"""Brings every copy of a text in line with its edit or its deletion."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import ColumnElement, Connection, bindparam, delete, null, select, update

from ghconv.domain.clock import now
from ghconv.domain.effects import Progress
from ghconv.domain.errors import PostponedError, StoreError
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Kind, Message, State, StoredMessage, comment_at
from ghconv.domain.revisions import Copy, KnownEdit
from ghconv.domain.threads import Thread
from ghconv.rules.removal import outdated, removed_words
from ghconv.rules.secrets import redact
from ghconv.store.arrows import move
from ghconv.store.database import Section, reads, writes
from ghconv.store.erasing import erase_from_turns
from ghconv.store.facts import UNSCRUBBED, get_fact, set_fact
from ghconv.store.readings import readings_of
from ghconv.store.rows import AnyQuery, find_messages, in_pages
from ghconv.store.tables import deliveries, effects, messages, posts, readings, threads

log = structlog.get_logger()

_MOST_RESTARTS = 3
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


class Revisions(Section):
    async def copies(self, thread: Thread) -> list[Copy]:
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
        kept: object
        if news.subject.startswith(Kind.OPENED):
            kept = db.execute(_OPENING, _place(news.thread)).first()
        else:
            written = _WRITTEN.where(messages.c.key == news.subject)
            kept = db.execute(written, _place(news.thread)).first() or _has_payload(db, news.subject)
        return bool(kept or _readings(db, news.thread, news.subject) or _posts(db, news.thread, news.subject))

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

    @writes
    def revise(
        self,
        db: Connection,
        thread: Thread,
        key: str,
        current: Message | None,
        at: datetime,
        turn: int | None,
    ) -> bool:
        """`current` is the text as it stands, or `None` if it was deleted. Returns whether any was removed.

        `at` is by GitHub's clock. `turn` is the message whose turn has noticed it, if one has.
        """
        secrets = self.database.secrets()
        text, body = (redact(current.text, secrets), redact(current.body, secrets)) if current else ("", "")
        title = redact(current.thread.title, secrets) if current else ""
        removed: set[str] = set()

        def lost(old: str) -> bool:
            removed.update(words := removed_words(redact(old, secrets), text))
            return bool(words) or current is None

        read = [row for row in _readings(db, thread, key) if lost(row.text)]
        posted = [row for row in _posts(db, thread, key) if lost(row.body)]
        readers = {row.message_id for row in (*read, *posted)}
        _let_finish(db, readers - {turn})
        db.execute(delete(readings).where(readings.c.id.in_([row.id for row in read])))
        db.execute(update(posts).where(posts.c.id.in_([row.id for row in posted])).values(body=body))

        if key.startswith(Kind.OPENED) and (row := db.execute(_OPENING, _place(thread)).first()):
            lost(f"{row.title}\n\n{row.opening}")
            view = {
                "title": title,
                "opening": body,
                "updated_at": (current.thread if current else thread).updated_at,
            }
            db.execute(update(threads).where(threads.c.id == row.id).values(view))
        for stored in find_messages(db, messages.c.key == key, ~messages.c.forgotten):
            old = stored.message.body
            if current is None or (old.split() != body.split() and stored.state is not State.IGNORED):
                readers |= {stored.id} if lost(old) else set()
                _rewrite(db, stored, body if current else None)
            elif not old and not key.startswith(Kind.OPENED) and _has_payload(db, key):
                readers.add(stored.id)  # Of a comment that was refused, only the delivery holds the text.

        if erased := bool(removed or readers):
            erase_from_turns(db, readers, removed)
            _drop_payloads(db, thread, key, at)
            _restart_preparations(db, thread, turn)
            set_fact(db, UNSCRUBBED, "yes")
        return erased

    @writes
    def reopen(self, db: Connection, stored: StoredMessage, current: Message) -> None:
        """A text that did not address the bot does so now, and gets a new verdict."""
        message = replace(stored.message, body=redact(current.body, self.database.secrets()))
        _decide_again(db, stored, "its author edited it, and it names the bot", message)

    async def scrub(self) -> None:
        """Clears the disk of erased text, if any is left. What fails is tried again by the next call."""
        if await self.database.read(lambda db: get_fact(db, UNSCRUBBED)):
            try:
                await self.database.scrub(may_block=False)
            except StoreError as error:
                log.warning("erased text is still in the store's log", error=str(error))
            else:
                await self.database.write(lambda db: set_fact(db, UNSCRUBBED, None))

    @reads
    def _differing(self, db: Connection, listed: Sequence[Message]) -> list[Message]:
        comments = select(messages.c.key, messages.c.body).where(
            messages.c.key.in_([text.key for text in listed if text.kind is not Kind.OPENED]),
            messages.c.body != "",
        )
        copies = [Copy(row.key, row.body, True) for row in db.execute(comments)]
        openings = select(threads.c.repo_id, threads.c.number, threads.c.title, threads.c.opening).where(
            threads.c.repo_id.in_({text.thread.repo.id for text in listed}),
            threads.c.number.in_({text.thread.number for text in listed if text.kind is Kind.OPENED}),
            ~threads.c.blank,
        )
        for repo_id, number, title, body in db.execute(openings):
            copies.append(Copy(f"{Kind.OPENED}:{repo_id}/{number}", f"{title}\n\n{body}", True))
        keys = outdated(copies, {text.key: text.text for text in listed}, self.database.secrets())
        return [text for text in listed if text.key in keys]


def _place(thread: Thread) -> dict[str, int]:
    return {"repo": thread.repo.id, "number": thread.number}


def _key_at(url: str) -> str | None:
    comment = comment_at(url)
    return f"{comment[0]}:{comment[1]}" if comment else None


def _readings(db: Connection, thread: Thread, key: str) -> list[Any]:
    return list(db.execute(select(readings).where(readings_of(thread), readings.c.key == key)))


def _posts(db: Connection, thread: Thread, key: str) -> list[Any]:
    ending = posts.c.url.endswith(key.partition(":")[2])
    return [row for row in db.execute(_POSTED.where(ending), _place(thread)) if _key_at(row.url) == key]


def _has_payload(db: Connection, key: str) -> bool:
    kept = (
        select(deliveries.c.id).join(messages).where(messages.c.key == key, deliveries.c.payload.is_not(None))
    )
    return db.scalar(kept) is not None


def _let_finish(db: Connection, readers: set[int | None]) -> None:
    """Otherwise the author of an issue could keep a member's turn from ever ending, and spend its budget."""
    running = (messages.c.state == State.RUNNING, messages.c.error.is_(None))
    if db.scalar(
        select(messages.c.id).where(
            messages.c.id.in_(readers), *running, messages.c.attempts >= _MOST_RESTARTS
        )
    ):
        raise PostponedError(
            "a turn that has begun again too often must end first", now() + timedelta(seconds=2)
        )


def _rewrite(db: Connection, stored: StoredMessage, body: str | None) -> None:
    """With no `body`, it was deleted."""
    changes = {"body": body} if body is not None else {"body": "", "hunk": null()}
    db.execute(update(messages).where(messages.c.id == stored.id).values(changes))
    if body is None:
        if stored.due_at or stored.state is State.FAILED:
            verdict = stored.verdict and replace(stored.verdict, commands=())
            move(db, stored, State.STOPPED, "it was deleted", verdict=verdict, error=None)
            waiting = (effects.c.message_id == stored.id, effects.c.state == Progress.WAITING)
            db.execute(update(effects).where(*waiting).values(state=Progress.DENIED))
        db.execute(update(messages).where(messages.c.id == stored.id).values(commands=null()))
    elif stored.state in (State.STORED, State.WAITING) or _has_yet_to_act(db, stored, body):
        _decide_again(db, stored, "it was edited before it was answered", stored.message)
    elif not stored.due_at:
        db.execute(update(messages).where(messages.c.id == stored.id).values(commands=null()))


def _has_yet_to_act(db: Connection, stored: StoredMessage, body: str) -> bool:
    """Commands that have begun must end. So may a turn whose request has only grown."""
    if stored.state not in (State.DECIDED, State.RUNNING, State.DEFERRED):
        return False
    if stored.report and not stored.commands and stored.stage is Stage.ANSWER:  # Its commands have run.
        return False
    if stored.commands:
        return not (
            stored.attempts or db.scalar(select(effects.c.id).where(effects.c.decided_in == stored.id))
        )
    return stored.state is not State.RUNNING or bool(removed_words(stored.message.body, body))


def _decide_again(db: Connection, stored: StoredMessage, why: str, message: Message) -> None:
    move(db, stored, State.STORED, why, stage=Stage.DECIDE, verdict=None, error=None, message=message)


def _is(thread: Thread) -> ColumnElement[bool]:
    return (threads.c.repo_id == thread.repo.id) & (threads.c.number == thread.number)


def _in(thread: Thread) -> ColumnElement[bool]:
    return messages.c.thread_id.in_(select(threads.c.id).where(_is(thread)))


def _drop_payloads(db: Connection, thread: Thread, key: str, at: datetime) -> None:
    """Every payload in a thread holds its opening."""
    holding = select(messages.c.id).where(
        _in(thread) if key.startswith(Kind.OPENED) else messages.c.key == key
    )
    kept = (deliveries.c.message_id.in_(holding), deliveries.c.payload.is_not(None))
    db.execute(update(deliveries).where(*kept).values(payload=None))
    db.execute(update(threads).where(_is(thread)).values(removed_at=at))


def _restart_preparations(db: Connection, thread: Thread, turn: int | None) -> None:
    """A turn that is about to begin may have read the thread a moment before the text was removed."""
    next_up = (messages.c.stage == Stage.ANSWER, messages.c.state == State.DECIDED, messages.c.id != turn)
    db.execute(update(messages).where(_in(thread), *next_up).values(version=messages.c.version + 1))
