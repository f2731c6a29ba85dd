"""Erases a session's text. The keys stay, so that nothing old is answered again."""

from dataclasses import asdict, replace

from sqlalchemy import Connection, delete, null, select, update

from ghconv.domain.clock import now
from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.threads import Thread
from ghconv.edits.removal import pieces_of, telling
from ghconv.redaction import redact
from ghconv.reviews.anchors import blinded
from ghconv.reviews.findings import Anchor, FindingState
from ghconv.reviews.repeats import wording_digest
from ghconv.store.arrows import check_held, move
from ghconv.store.database import Section, writes
from ghconv.store.erasing import erase_from_turns, sources_of
from ghconv.store.facts import UNSCRUBBED, set_fact
from ghconv.store.inbox import Inbox
from ghconv.store.readings import readings_of
from ghconv.store.rows import find_messages, from_thread, to_value
from ghconv.store.tables import (
    deliveries,
    effects,
    findings,
    messages,
    posts,
    readings,
    reviews,
    steps,
    threads,
)
from ghconv.store.turns import clear_history


class Forgetting(Section):
    async def forget(self, thread_id: int, thread: Thread, command: StoredMessage | None = None) -> None:
        """All of it, or all that came before a `/forget`."""
        await self.erase(thread_id, thread, command)
        await self.database.scrub(may_block=True)

    async def erase(self, thread_id: int, thread: Thread, command: StoredMessage | None) -> None:
        await Inbox(self.database).unspool_all()
        await self._erase(thread_id, thread, command)

    @writes
    def recall_opening(self, db: Connection, thread_id: int, thread: Thread) -> None:
        """A new request needs the title and body again."""
        secrets = self.database.secrets()
        thread = replace(thread, title=redact(thread.title, secrets), body=redact(thread.body, secrets))
        blank = (threads.c.id == thread_id, threads.c.blank)
        db.execute(update(threads).where(*blank).values(**from_thread(thread), blank=False))

    @writes
    def _erase(self, db: Connection, thread_id: int, thread: Thread, command: StoredMessage | None) -> None:
        old = [messages.c.thread_id == thread_id]
        if command:
            check_held(db, command)
            later = (messages.c.id > command.id) & (messages.c.created_at >= command.message.created_at)
            old += [messages.c.id != command.id, ~later]
        for stored in find_messages(
            db, *old, messages.c.due_at.is_not(None) | (messages.c.state == State.FAILED)
        ):
            move(db, stored, State.STOPPED, "forgotten")
        ids = select(messages.c.id).where(*old)
        db.execute(update(posts).where(posts.c.message_id.in_(ids)).values(body=""))
        db.execute(delete(steps).where(steps.c.message_id.in_(ids)))  # An error can quote a prompt.
        in_thread = select(messages.c.id).where(messages.c.thread_id == thread_id)
        db.execute(update(deliveries).where(deliveries.c.message_id.in_(in_thread)).values(payload=None))
        db.execute(
            update(messages)
            .where(*old)
            .values(body="", hunk=null(), commands=null(), report=None, error=None, forgotten=True)
        )
        db.execute(
            delete(effects).where((effects.c.thread_id == thread_id) | (effects.c.thread == str(thread.ref)))
        )
        _erase_elsewhere(db, thread_id, thread)
        _blind_ledger(db, thread_id)
        set_fact(db, UNSCRUBBED, "yes")
        clear_history(db, thread_id)
        at = command.message.created_at if command else now()
        db.execute(
            update(threads)
            .where(threads.c.id == thread_id)
            .values(title="", opening="", blank=True, forgotten_at=at)
        )


def _erase_elsewhere(db: Connection, thread_id: int, thread: Thread) -> None:
    """Other sessions can have read the thread with their tools."""
    own = readings.c.message_id.in_(select(messages.c.id).where(messages.c.thread_id == thread_id))
    db.execute(delete(readings).where(own))
    rows = db.execute(select(readings.c.message_id, readings.c.text).where(readings_of(thread))).all()
    db.execute(delete(readings).where(readings_of(thread)))
    pieces = telling(pieces_of(" ".join(row.text for row in rows)))
    erase_from_turns(
        db, {row.message_id for row in rows}, lambda reader: sources_of(db, reader).without(pieces)
    )


def _blind_ledger(db: Connection, thread_id: int) -> None:
    """What was dismissed or published must stay gone, so hashes of its code and of its wording are kept."""
    here = findings.c.thread_id == thread_id
    db.execute(
        delete(findings).where(
            here, findings.c.state.not_in([FindingState.DISMISSED, FindingState.PUBLISHED])
        )
    )
    for row in db.execute(select(findings).where(here)).all():
        anchor = asdict(blinded(to_value(Anchor, row.anchor)))
        db.execute(
            update(findings)
            .where(here, findings.c.id == row.id)
            .values(
                anchor=anchor,
                body="",
                suggestion=None,
                body_digest=row.body_digest or wording_digest(row.body),
            )
        )
    db.execute(
        update(reviews).where(reviews.c.thread_id == thread_id).values(parts=[], unread=[], transcript=None)
    )
