"""Brings every copy of a text in line with its edit or its deletion."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain

import structlog
from sqlalchemy import ColumnElement, Connection, delete, null, select, update

from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import PostponedError, StoreError
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Action, Kind, Message, State, StoredMessage
from ghconv.domain.threads import Thread
from ghconv.edits.removal import removed_pieces, telling
from ghconv.offloading import off_loop
from ghconv.redaction import redact
from ghconv.store.arrows import move
from ghconv.store.copies import has_payload, holders_of
from ghconv.store.database import Section, reads, writes
from ghconv.store.erasing import Sources, erase_from_turns, sources_of
from ghconv.store.facts import UNSCRUBBED, get_fact, set_fact
from ghconv.store.inbox import without_secrets
from ghconv.store.rows import find_messages
from ghconv.store.tables import deliveries, effects, messages, posts, readings, threads

log = structlog.get_logger()

_MOST_ATTEMPTS = 3


class Revisions(Section):
    async def revise(
        self, thread: Thread, key: str, current: Message | None, at: datetime, turn: int | None
    ) -> bool:
        """`current` is the text as it stands, or `None` if it was deleted. Returns whether any was removed.

        `at` is by GitHub's clock. `turn` is the message whose turn has noticed it, if one has. The texts are
        compared first and in a thread, so that the transaction is short.
        """
        secrets = self.database.secrets()
        current = await off_loop(without_secrets, current, secrets) if current else None
        holders = await self.database.read(lambda db: holders_of(db, thread, key))
        new, olds = current.text if current else "", {holder.text for holder in holders}
        lost = await off_loop(lambda: {old: removed_pieces(redact(old, secrets), new) for old in olds})
        pieces = await off_loop(telling, chain(*lost.values()))
        sources = await self._sources({holder.message_id for holder in holders if lost[holder.text]}, key)
        by_session = {reader: await off_loop(each.without, pieces) for reader, each in sources.items()}
        intact = {old for old in olds if current and not lost[old]} | ({new} if current else set())
        return await self._revise(
            thread, key, current, intact, defaultdict(lambda: pieces, by_session), at, turn
        )

    @reads
    def _sources(self, db: Connection, readers: Collection[int | None], key: str) -> dict[int, Sources]:
        sessions = db.scalars(select(messages.c.thread_id).where(messages.c.id.in_(readers)).distinct()).all()
        return {thread_id: sources_of(db, thread_id, key) for thread_id in sessions}

    @writes
    def _revise(
        self,
        db: Connection,
        thread: Thread,
        key: str,
        current: Message | None,
        intact: set[str],
        to_mask: dict[int, set[str]],
        at: datetime,
        turn: int | None,
    ) -> bool:
        """`intact` are the earlier versions of the text that have lost nothing."""
        holders = holders_of(db, thread, key)
        stale = [holder for holder in holders if holder.text not in intact]
        readers = {holder.message_id for holder in stale if holder.message_id}
        _let_finish(db, {reader for reader in readers if reader != turn})
        for holder in stale:
            if holder.table is readings:
                db.execute(delete(readings).where(readings.c.id == holder.id))
            elif holder.table is posts:
                db.execute(
                    update(posts).where(posts.c.id == holder.id).values(body=current.body if current else "")
                )
        if key.startswith(Kind.OPENED):
            view = current.thread if current else replace(thread, title="", body="")
            texts = {"title": view.title, "opening": view.body, "updated_at": view.updated_at}
            db.execute(update(threads).where(_is(thread), ~threads.c.blank).values(texts))
        for stored in find_messages(db, messages.c.key == key, ~messages.c.forgotten):
            _follow(db, stored, current, has_only_grown=stored.message.body in intact)
        # Of a comment that was refused, only the delivery holds the text, so what it lost is not known.
        if erased := bool(stale) or (not holders and has_payload(db, key)):
            erase_from_turns(db, readers, to_mask.__getitem__)
            _drop_payloads(db, thread, key, at)
            _restart_preparations(db, thread, turn)
            set_fact(db, UNSCRUBBED, "yes")
        return erased

    @writes
    def reopen(self, db: Connection, stored: StoredMessage, current: Message) -> None:
        """A text that did not address the bot does so now, and gets a new verdict."""
        message = replace(stored.message, body=redact(current.body, self.database.secrets()))
        db.execute(update(messages).where(messages.c.id == stored.id).values(forgotten=False))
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


def _let_finish(db: Connection, readers: set[int]) -> None:
    """Otherwise the author of an issue could keep a member's turn from ever ending, and spend its budget."""
    running = (messages.c.state == State.RUNNING, messages.c.error.is_(None))
    if db.scalar(
        select(messages.c.id).where(
            messages.c.id.in_(readers), *running, messages.c.attempts >= _MOST_ATTEMPTS
        )
    ):
        raise PostponedError(
            "a turn that has begun again too often must end first", now() + timedelta(seconds=2)
        )


def _follow(db: Connection, stored: StoredMessage, current: Message | None, *, has_only_grown: bool) -> None:
    """Gives the text's own message its new body, and stops it or has it decided anew if it is unanswered."""
    row, old = update(messages).where(messages.c.id == stored.id), stored.message.body
    if current is None:
        if stored.due_at or stored.state is State.FAILED:
            move(db, stored, State.STOPPED, "it was deleted", error=None)
            waiting = (effects.c.message_id == stored.id, effects.c.state == EffectState.WAITING)
            db.execute(update(effects).where(*waiting).values(state=EffectState.DENIED))
        db.execute(row.values(body="", hunk=null(), commands=null()))
        return
    is_kept = stored.verdict is None or stored.verdict.action not in (Action.IGNORE, Action.REFUSE)
    if not is_kept or old.split() == current.body.split():
        return
    db.execute(row.values(body=current.body))
    if stored.state is State.FAILED:  # A retry must go by the new text.
        db.execute(row.values(action=None, commands=null(), stage=Stage.DECIDE))
    elif not stored.due_at:
        db.execute(row.values(commands=null()))  # The words after a command are a copy too.
    elif not _must_end_as_it_began(db, stored, has_only_grown):
        _decide_again(db, stored, "it was edited before it was answered", stored.message)


def _must_end_as_it_began(db: Connection, stored: StoredMessage, has_only_grown: bool) -> bool:
    if stored.state in (State.READY, State.SENDING):
        return True
    if stored.commands:
        has_written = db.scalar(select(effects.c.id).where(effects.c.decided_in == stored.id))
        return bool(has_written or stored.attempts)  # Attempts are those of a review.
    commands_have_run = bool(stored.report) and stored.stage is Stage.ANSWER
    return commands_have_run or (stored.state is State.RUNNING and has_only_grown)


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
