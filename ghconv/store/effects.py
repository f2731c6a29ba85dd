"""The life of a tool's write or an approval: waiting → ready → sending → done."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, select, update

from ghconv.domain.clock import now
from ghconv.domain.effects import APPROVALS_LAST, Effect, EffectState, Request
from ghconv.domain.errors import SupersededError
from ghconv.domain.messages import StoredMessage
from ghconv.domain.operations import IssueUpdate
from ghconv.store.arrows import check_held, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import THREAD, effects_where, find_effects, to_effect
from ghconv.store.tables import effects, messages, turns

UNDER_WAY = effects.c.state.in_([EffectState.READY, EffectState.SENDING])
_WAITING = effects.c.state == EffectState.WAITING
_WAITING_HERE = effects_where(effects.c.thread_id == THREAD, _WAITING)
_BROKEN_OFF = select(messages.c.id).where(
    messages.c.thread_id == THREAD, messages.c.state.in_(["failed", "stopped"])
)
_WITH_A_TRANSCRIPT = select(turns.c.message_id).where(turns.c.thread_id == THREAD)
_UNTOLD = effects_where(
    effects.c.thread_id == THREAD,
    effects.c.waits_because.is_not(None)
    | effects.c.message_id.in_(_BROKEN_OFF)
    | (~effects.c.queued & effects.c.message_id.not_in(_WITH_A_TRANSCRIPT)),
)


class Effects(Section):
    @writes
    def ask(self, db: Connection, request: Request, stored: StoredMessage | None) -> Effect:
        """The effect for a tool call. Asking again gives the same one, unless that one failed."""
        if stored:
            check_held(db, stored)
        # Closing, reopening and closing again are three writes, and an update is safe to repeat.
        repeatable = isinstance(request.operation, IssueUpdate) and not request.waits_because
        again = [EffectState.FAILED, EffectState.DONE] if repeatable else [EffectState.FAILED]
        db.execute(delete(effects).where(effects.c.key == request.key, effects.c.state.in_(again)))
        return _add(db, request, stored.thread_id if stored else None, stored, queued=False)

    @writes
    def enqueue(
        self, db: Connection, request: Request, thread_id: int, command: StoredMessage | None
    ) -> Effect:
        """The effect for a person's own command, in a thread or in the terminal."""
        if command:
            check_held(db, command)
        return _add(db, request, thread_id, command, queued=True)

    @reads
    def asked_in(self, db: Connection, command: StoredMessage) -> list[Effect]:
        return find_effects(db, effects.c.message_id == command.id)

    @reads
    def exists(self, db: Connection, key: str) -> bool:
        return db.scalar(select(effects.c.id).where(effects.c.key == key)) is not None

    @reads
    def get(self, db: Connection, effect_id: str) -> Effect | None:
        return next(iter(find_effects(db, effects.c.id == effect_id.strip().lower())), None)

    @reads
    def waiting(self, db: Connection, thread_id: int | None = None) -> list[Effect]:
        found = (
            db.execute(_WAITING_HERE, {"thread": thread_id})
            if thread_id
            else db.execute(effects_where(_WAITING))
        )
        return [effect for effect in map(to_effect, found) if effect.state is EffectState.WAITING]

    @reads
    def unsettled(self, db: Connection, thread_id: int | None) -> list[Effect]:
        """Those of a thread, or with `None` of the chats, that wait or are on their way."""
        found = find_effects(db, effects.c.thread_id == thread_id, _WAITING | UNDER_WAY)
        return [effect for effect in found if not effect.state.settled]

    @reads
    def outcomes(self, db: Connection, thread_id: int) -> list[Effect]:
        """What no turn in the history tells of: approvals that ended, and the writes of other turns."""
        return [e for e in map(to_effect, db.execute(_UNTOLD, {"thread": thread_id})) if e.state.settled]

    @writes
    def decide(
        self, db: Connection, effect: Effect, *, approve: bool, by: str, stored: StoredMessage | None
    ) -> bool:
        """Whether this decided it. Of two people at once, one does."""
        if stored:
            check_held(db, stored)
        decision: dict[str, Any] = {
            "decided_by": by,
            "decided_in": stored and stored.id,
            "version": effects.c.version + 1,
        }
        decision |= (
            {"state": EffectState.READY, "queued": True, "due_at": now()}
            if approve
            else {"state": EffectState.DENIED, "due_at": None}
        )
        still_open = _WAITING & (effects.c.created_at > now() - APPROVALS_LAST)
        if not approve:  # Until it is sent, a denial outranks an approval.
            still_open |= effects.c.state == EffectState.READY
        if db.execute(update(effects).where(effects.c.id == effect.id, still_open).values(decision)).rowcount:
            return True
        ours = select(effects.c.id).where(
            effects.c.id == effect.id,
            effects.c.decided_in == (stored.id if stored else 0),
            (effects.c.state != EffectState.DENIED) if approve else (effects.c.state == EffectState.DENIED),
        )
        return db.scalar(ours) is not None  # The command is run again after a crash.

    @writes
    def await_outcomes(
        self, db: Connection, stored: StoredMessage, ids: Sequence[str]
    ) -> list[Effect] | StoredMessage:
        """The effects if all have ended. Otherwise the message, asleep until one of them wakes it."""
        found = find_effects(db, effects.c.id.in_(ids))
        if all(effect.state.settled for effect in found):
            return found
        return move(db, stored, stored.state, "waits for its writes", due_at=now() + timedelta(minutes=1))

    @reads
    def next_due(self, db: Connection, thread_id: int) -> Effect | None:
        """A thread's approved writes go out in order: a pull request needs the commit before it."""
        in_thread = effects.c.thread_id == (thread_id or None)
        head = next(iter(find_effects(db, UNDER_WAY, effects.c.queued, in_thread)), None)
        return head if head and head.due_at and head.due_at <= now() else None

    @reads
    def check_held(self, db: Connection, effect: Effect) -> None:
        if db.scalar(select(effects.c.version).where(effects.c.id == effect.id)) != effect.version:
            raise SupersededError(f"The write {effect.id} was taken over.")

    @writes
    def begin(self, db: Connection, effect: Effect, check_at: datetime) -> Effect:
        """If nothing more is recorded, the write is looked for at `check_at`."""
        return _change(
            db, effect, state=EffectState.SENDING, sends=effect.sends + 1, due_at=check_at, outcome=None
        )

    @writes
    def postpone(
        self, db: Connection, effect: Effect, state: EffectState, why: str, due_at: datetime
    ) -> Effect:
        return _change(db, effect, state=state, outcome=why, due_at=due_at)

    @writes
    def settle(self, db: Connection, effect: Effect, state: EffectState, outcome: str) -> Effect:
        command = select(effects.c.decided_in).where(effects.c.id == effect.id).scalar_subquery()
        asleep = (messages.c.id == command, messages.c.state == "decided")
        db.execute(update(messages).where(*asleep).values(due_at=now()))
        return _change(db, effect, state=state, outcome=outcome, due_at=None)

    @writes
    def close(self, db: Connection, ids: Collection[str], state: EffectState, by: str, why: str) -> None:
        """Ends approvals that were decided on GitHub without this store knowing of it."""
        ending = {"state": state, "decided_by": by, "outcome": why, "version": effects.c.version + 1}
        db.execute(update(effects).where(effects.c.id.in_(ids), _WAITING).values(ending))

    @writes
    def expire(self, db: Connection) -> None:
        old = effects.c.created_at <= now() - APPROVALS_LAST
        db.execute(update(effects).where(_WAITING, old).values(state=EffectState.EXPIRED))


def _add(
    db: Connection, request: Request, thread_id: int | None, stored: StoredMessage | None, *, queued: bool
) -> Effect:
    if not db.scalar(select(effects.c.id).where(effects.c.key == request.key)):
        row = {
            name: getattr(request, name)
            for name in ("key", "thread", "asker", "tool", "at_home", "admins_only", "waits_because")
        }
        db.execute(
            effects.insert().values(
                **row,
                id=secrets.token_hex(4),  # Nobody can name it before it is shown.
                message_id=stored and stored.id,
                thread_id=thread_id,
                kind=type(request.operation).__name__,
                arguments=asdict(request.operation),
                state=EffectState.WAITING if request.waits_because else EffectState.READY,
                created_at=now(),
                queued=queued,
                due_at=None if request.waits_because else now(),
                decided_in=stored.id if stored and queued else None,
            )
        )
    return find_effects(db, effects.c.key == request.key)[0]


def _change(db: Connection, effect: Effect, **values: Any) -> Effect:
    unchanged = (effects.c.id == effect.id, effects.c.version == effect.version)
    if not db.execute(
        update(effects).where(*unchanged).values(**values, version=effect.version + 1)
    ).rowcount:
        raise SupersededError(f"The write {effect.id} is no longer {effect.state}.")
    return find_effects(db, effects.c.id == effect.id)[0]
