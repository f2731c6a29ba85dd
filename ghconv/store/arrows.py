"""The one way in which a stored message changes."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from ghconv.domain.clock import now
from ghconv.domain.effects import Effect
from ghconv.domain.errors import SupersededError
from ghconv.domain.messages import State, StoredMessage
from ghconv.store.tables import effects, messages, steps

SETTLED = (State.DONE, State.NOTED, State.IGNORED, State.FAILED)


def move(
    db: Connection,
    stored: StoredMessage,
    state: State,
    detail: str,
    *,
    due_at: datetime | None = None,
    **changes: Any,
) -> StoredMessage:
    """Only if it is still as its holder saw it. Unless it is settled, it is due now or at `due_at`."""
    moved = replace(stored, state=state, due_at=None if state in SETTLED else due_at or now(), **changes)
    unchanged = (messages.c.state == stored.state, messages.c.attempts == stored.attempts)
    result = db.execute(
        update(messages)
        .where(messages.c.id == stored.id, *unchanged)
        .values(
            state=moved.state,
            action=moved.verdict and moved.verdict.action,
            reason=moved.verdict and moved.verdict.reason,
            role=moved.role,
            body=moved.message.body,
            attempts=moved.attempts,
            failures=moved.failures,
            error=moved.error,
            due_at=moved.due_at,
        )
    )
    if result.rowcount != 1:
        raise SupersededError(f"{stored.message.key} is no longer {stored.state}.")
    latest = select(steps.c.state, steps.c.detail).where(steps.c.message_id == stored.id)
    if db.execute(latest.order_by(steps.c.id.desc()).limit(1)).first() != (state, detail):
        db.execute(steps.insert().values(message_id=stored.id, at=now(), state=state, detail=detail))
    return moved


def add_effect(db: Connection, stored: StoredMessage, effect: Effect) -> bool:
    """Whether its key was new."""
    if db.scalar(select(effects.c.id).where(effects.c.key == effect.key)):
        return False
    db.execute(effects.insert().values(message_id=stored.id, **vars(effect)))
    return True
