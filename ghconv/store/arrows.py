"""The one way in which a stored message changes."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from ghconv.domain.clock import now
from ghconv.domain.errors import SupersededError
from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.posts import Post
from ghconv.store.tables import messages, posts, steps

SETTLED = (State.DONE, State.NOTED, State.IGNORED, State.FAILED, State.STOPPED)
UNSETTLED = tuple(state for state in State if state not in SETTLED)

_PLAIN = ("state", "role", "stage", "version", "attempts", "failures", "crashes", "error", "due_at")
_MOVE = update(messages).where(messages.c.id == bindparam("moved"), messages.c.version == bindparam("seen"))
_VERSION = select(messages.c.version).where(messages.c.id == bindparam("id"))
_POST = select(posts.c.id).where(posts.c.key == bindparam("key"))
_ADD_POST, _ADD_STEP = posts.insert(), steps.insert()
_LATEST_STEP = (
    select(steps.c.state, steps.c.detail)
    .where(steps.c.message_id == bindparam("id"))
    .order_by(steps.c.id.desc())
).limit(1)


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
    due_at = None if state in SETTLED else due_at or now()
    moved = replace(stored, state=state, version=stored.version + 1, due_at=due_at, **changes)
    result = db.execute(
        _MOVE,
        {
            "moved": stored.id,
            "seen": stored.version,
            "action": moved.verdict and moved.verdict.action,
            "reason": moved.verdict and moved.verdict.reason,
            "commands": [vars(command) for command in moved.commands] or None,
            "question": moved.verdict and moved.verdict.question,
            "report": moved.report or None,
            # Otherwise a holder who read it before an edit would bring the old text back.
            **({"body": moved.message.body} if moved.message.body != stored.message.body else {}),
            **{name: getattr(moved, name) for name in _PLAIN},
        },
    )
    if result.rowcount != 1:
        raise SupersededError(f"{stored.message.key} is no longer {stored.state}.")
    if state is not stored.state or db.execute(_LATEST_STEP, {"id": stored.id}).first() != (state, detail):
        db.execute(_ADD_STEP, {"message_id": stored.id, "at": now(), "state": state, "detail": detail})
    return moved


def check_held(db: Connection, stored: StoredMessage) -> None:
    if db.scalar(_VERSION, {"id": stored.id}) != stored.version:
        raise SupersededError(f"{stored.message.key} was stopped or taken over.")


def add_post(db: Connection, stored: StoredMessage, post: Post) -> bool:
    """Whether its key was new."""
    if db.scalar(_POST, {"key": post.key}):
        return False
    db.execute(_ADD_POST, {"message_id": stored.id, **vars(post)})
    return True
