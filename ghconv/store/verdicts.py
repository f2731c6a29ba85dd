"""The second arrow: a message gets its verdict."""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, func, or_, select, update

from ghconv.domain.clock import now
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Action, Kind, Message, State, StoredMessage, Verdict
from ghconv.domain.people import Role
from ghconv.domain.posts import Post, Purpose
from ghconv.redaction import redact
from ghconv.store.arrows import add_post, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.deliveries import ADDRESSED
from ghconv.store.tables import deliveries, messages, posts, threads

REFUSALS_AN_HOUR = 20

_DROP_PAYLOAD = (
    update(deliveries)
    .where(deliveries.c.message_id == bindparam("message"), deliveries.c.payload.is_not(None))
    .values(payload=None)
)
_CHANGE_THREAD = update(threads).where(threads.c.id == bindparam("thread"))
_STATES = {
    Action.ANSWER: State.DECIDED,
    Action.NOTE: State.NOTED,
    Action.REFUSE: State.IGNORED,
    Action.IGNORE: State.IGNORED,
}


class Verdicts(Section):
    @writes
    def decide(
        self, db: Connection, stored: StoredMessage, verdict: Verdict, role: Role | None
    ) -> StoredMessage:
        return _record(db, stored, verdict, role, _STATES[verdict.action])

    @writes
    def wait(
        self, db: Connection, stored: StoredMessage, verdict: Verdict, due_at: datetime
    ) -> StoredMessage:
        _mark_asked(db, stored)
        return move(
            db, stored, State.WAITING, verdict.reason, due_at=due_at, verdict=verdict, error=verdict.reason
        )

    @writes
    def refuse(
        self, db: Connection, stored: StoredMessage, verdict: Verdict, role: Role, refusal: Post
    ) -> StoredMessage:
        """Count and store in one transaction, so that a crowd cannot pass the limit together."""
        recent = or_(posts.c.sent_at.is_(None), posts.c.sent_at > now() - timedelta(hours=1))
        counted = (posts.c.purpose == Purpose.REFUSAL, posts.c.state != State.FAILED, recent)
        if db.execute(select(func.count()).where(*counted)).scalar_one() >= REFUSALS_AN_HOUR:
            silence = f"not told, since {REFUSALS_AN_HOUR} refusals went out in the last hour"
        elif not add_post(db, stored, refusal):
            silence = "already told in this thread"
        else:
            return _record(db, stored, verdict, role, State.READY)
        return _record(
            db, stored, replace(verdict, reason=f"{verdict.reason}; {silence}"), role, State.IGNORED
        )

    @writes
    def hand_on(self, db: Connection, stored: StoredMessage, verdict: Verdict) -> StoredMessage:
        """Some of its commands are done. The rest of it waits for the turns before it."""
        return move(
            db,
            stored,
            State.DECIDED,
            "its commands have run",
            verdict=verdict,
            stage=Stage.ANSWER,
            error=None,
        )

    @writes
    def reconsider(self, db: Connection, stored: StoredMessage, message: Message) -> StoredMessage:
        message = replace(message, body=redact(message.body, self.database.secrets()))
        return move(
            db, stored, State.STORED, "replayed", message=message, verdict=None, role=None, error=None
        )

    @reads
    def was_labelled(self, db: Connection, stored: StoredMessage) -> bool:
        fired = (messages.c.kind == Kind.LABELED, messages.c.action == Action.ANSWER)
        return (
            db.scalar(select(messages.c.id).where(messages.c.thread_id == stored.thread_id, *fired))
            is not None
        )

    @reads
    def has_twin(self, db: Connection, stored: StoredMessage) -> bool:
        """Closing has no id in a webhook, and the sweep's time for it can differ by a moment."""
        at, moment = stored.message.created_at, timedelta(seconds=2)
        twin = select(messages.c.id).where(
            messages.c.thread_id == stored.thread_id,
            messages.c.kind == stored.message.kind,
            messages.c.source != stored.source,
            messages.c.state == State.NOTED,
            messages.c.created_at.between(at - moment, at + moment),
        )
        return db.scalar(twin) is not None


def _record(
    db: Connection, stored: StoredMessage, verdict: Verdict, role: Role | None, state: State
) -> StoredMessage:
    # What is refused or ignored never becomes part of a session, so its text is not kept.
    kept = verdict.action in (Action.ANSWER, Action.NOTE)
    message = stored.message if kept else replace(stored.message, body="")
    if verdict.action not in ADDRESSED:
        db.execute(_DROP_PAYLOAD, {"message": stored.id})
    stage = Stage.DECIDE
    if verdict.action is Action.ANSWER:
        _mark_asked(db, stored)
        if verdict.takes_its_turn:
            stage = Stage.ANSWER
    detail = f"{verdict.action}: {verdict.reason}"
    return move(
        db, stored, state, detail, verdict=verdict, role=role, message=message, stage=stage, error=None
    )


def _mark_asked(db: Connection, stored: StoredMessage) -> None:
    db.execute(_CHANGE_THREAD, {"thread": stored.thread_id, "asked_at": now()})
