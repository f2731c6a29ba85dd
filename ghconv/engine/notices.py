"""Tells a thread of what ghconv has dropped there. The notice is stored in the same transaction."""

from sqlalchemy import Connection, select

from ghconv.db.rows import effect_row, find_thread, has_row
from ghconv.db.tables import effects, tasks
from ghconv.domain.effects import NewEffect
from ghconv.engine.posts import Reply
from ghconv.text.marker import digest


def tell_thread(db: Connection, thread_id: int, text: str, *, cause: object) -> None:
    """Queues a comment, whose words must all be ghconv's own.

    `cause` tells it from an earlier one with the same words. A restored store finds the same cause, and
    so does not post the comment again.
    """
    thread = find_thread(db, thread_id)
    key = f"dropped:{thread.key}:{digest(f'{cause} {text}')}"
    if has_row(db, effects, effects.c.key == key):
        return
    latest_lane = select(tasks.c.lane).where(tasks.c.thread_id == thread_id).order_by(tasks.c.id.desc())
    reply = Reply(
        repo=thread.repo.name,
        number=thread.number,
        lane=db.scalar(latest_lane.limit(1)) if thread.is_discussion else None,
        body=text,
        in_discussion=thread.is_discussion,
    )
    notice = NewEffect(key=key, thread=str(thread.ref), asker="ghconv", tool="dropped", operation=reply)
    # No turn has written it, so the agent must be told of it too.
    db.execute(effects.insert(), effect_row(notice, thread_id, None, queued=True) | {"retell": True})
