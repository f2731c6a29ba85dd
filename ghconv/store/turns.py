"""The arrows of a turn, and the history that it leaves."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, delete, func, select, update

from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.posts import Post
from ghconv.domain.sessions import Memory
from ghconv.store.arrows import add_post, check_held, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.tables import effects, threads, turns
from ghconv.store.upsert import upsert


class Turns(Section):
    @reads
    def memory(self, db: Connection, thread_id: int) -> Memory:
        finished = select(turns).where(turns.c.thread_id == thread_id, turns.c.position.is_not(None))
        rows = db.execute(finished.order_by(turns.c.position)).all()
        thread = db.execute(select(threads).where(threads.c.id == thread_id)).first()
        if thread is None:
            return Memory()
        heard = frozenset(key for row in rows for key in row.heard)
        return Memory(
            tuple(row.transcript for row in rows),
            heard,
            thread.outside,
            thread.confidential,
            thread.forgotten_at,
        )

    @writes
    def mark_outside(self, db: Connection, thread_id: int, why: str) -> None:
        db.execute(
            update(threads).where(threads.c.id == thread_id, threads.c.outside.is_(None)).values(outside=why)
        )

    @writes
    def mark_confidential(self, db: Connection, thread_id: int) -> None:
        db.execute(update(threads).where(threads.c.id == thread_id).values(confidential=True))

    @writes
    def start_over(self, db: Connection, thread_id: int) -> None:
        clear_history(db, thread_id)

    @reads
    def unfinished(self, db: Connection, stored: StoredMessage) -> str | None:
        """The transcript of an attempt that was cut short."""
        transcript: str | None = db.scalar(select(turns.c.transcript).where(turns.c.message_id == stored.id))
        return transcript

    @writes
    def begin(self, db: Connection, stored: StoredMessage) -> StoredMessage:
        """The attempt is counted before it runs, so that one which kills the process counts too."""
        attempts, crashes = stored.attempts + 1, stored.crashes + stored.was_cut_short
        return move(
            db, stored, State.RUNNING, f"attempt {attempts}", attempts=attempts, crashes=crashes, error=None
        )

    @writes
    def checkpoint(
        self, db: Connection, stored: StoredMessage, transcript: str, heard: Collection[str]
    ) -> None:
        check_held(db, stored)
        _save(db, stored, transcript, heard, None)

    @writes
    def finish(
        self,
        db: Connection,
        stored: StoredMessage,
        transcript: str,
        heard: Collection[str],
        reply: Post,
        shown: Collection[str],
    ) -> StoredMessage:
        """After this, the model never runs for this message again. `shown` are the approvals in the reply."""
        last = db.scalar(select(func.max(turns.c.position)).where(turns.c.thread_id == stored.thread_id))
        _save(db, stored, transcript, heard, (last or 0) + 1)
        add_post(db, stored, reply)
        if shown:
            db.execute(update(effects).where(effects.c.id.in_(shown)).values(shown=True))
        return move(db, stored, State.READY, f"a reply of {len(reply.body)} characters")

    @writes
    def stumble(self, db: Connection, stored: StoredMessage, error: str, due_at: datetime) -> StoredMessage:
        return move(db, stored, stored.state, error, due_at=due_at, failures=stored.failures + 1, error=error)

    @writes
    def give_up(self, db: Connection, stored: StoredMessage, error: str, notice: Post) -> StoredMessage:
        """It is `failed` once the notice is out. A retry that fails again adds no second notice."""
        db.execute(delete(turns).where(turns.c.message_id == stored.id))
        return move(
            db, stored, State.READY if add_post(db, stored, notice) else State.FAILED, error, error=error
        )


def clear_history(db: Connection, thread_id: int) -> None:
    db.execute(delete(turns).where(turns.c.thread_id == thread_id))
    db.execute(update(threads).where(threads.c.id == thread_id).values(outside=None, confidential=False))


def _save(
    db: Connection, stored: StoredMessage, transcript: str, heard: Collection[str], position: int | None
) -> None:
    """A resumed turn has heard what its first attempt was told, so `heard` is written only once."""
    values = {"transcript": transcript, "position": position}
    row = {"message_id": stored.id, "thread_id": stored.thread_id, "heard": sorted(heard), **values}
    db.execute(upsert(turns, row, *values))
