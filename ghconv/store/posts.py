"""The last arrows: an effect is sent, and its message moves with it."""

from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, Purpose
from ghconv.domain.messages import State, StoredMessage
from ghconv.store.arrows import move
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import to_effect
from ghconv.store.tables import effects, messages


class Effects(Section):
    @reads
    def pending(self, db: Connection, stored: StoredMessage) -> Effect:
        unsent = effects.c.state.in_([State.READY, State.SENDING])
        return to_effect(db.execute(select(effects).where(effects.c.message_id == stored.id, unsent)).one())

    @reads
    def keys(self, db: Connection, thread_id: int) -> list[str]:
        return list(db.scalars(select(effects.c.key).join(messages).where(messages.c.thread_id == thread_id)))

    @reads
    def sent_since(self, db: Connection, since: datetime) -> list[datetime]:
        return list(db.scalars(select(effects.c.sent_at).where(effects.c.sent_at > since)))

    @writes
    def begin(
        self, db: Connection, stored: StoredMessage, effect: Effect, check_at: datetime
    ) -> StoredMessage:
        """If nothing more is recorded, the post is looked for at `check_at`."""
        _change(db, effect, state=State.SENDING, sent_at=now())
        error = stored.error if effect.purpose is Purpose.NOTICE else None
        return move(db, stored, State.SENDING, f"the {effect.purpose}", due_at=check_at, error=error)

    @writes
    def postpone(
        self, db: Connection, stored: StoredMessage, effect: Effect, state: State, why: str, due_at: datetime
    ) -> StoredMessage:
        _change(db, effect, state=state)
        # A notice's message keeps the error that the notice is about.
        error = stored.error if effect.purpose is Purpose.NOTICE else why
        return move(db, stored, state, why, due_at=due_at, error=error)

    @writes
    def confirm(self, db: Connection, stored: StoredMessage, effect: Effect, url: str) -> StoredMessage:
        _change(db, effect, state=State.DONE, url=url)
        if effect.purpose is Purpose.NOTICE:
            return move(db, stored, State.FAILED, f"the notice is posted: {url}")
        return move(db, stored, State.DONE, f"the {effect.purpose} is posted: {url}", error=None)

    @writes
    def abandon(self, db: Connection, stored: StoredMessage, effect: Effect, error: str) -> StoredMessage:
        _change(db, effect, state=State.FAILED)
        return move(db, stored, State.FAILED, error, error=error)


def _change(db: Connection, effect: Effect, **values: Any) -> None:
    db.execute(update(effects).where(effects.c.key == effect.key).values(values))
