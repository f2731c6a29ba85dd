"""A session's history: the transcripts of its finished turns, and the checkpoint of one under way."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, case, delete, func, select, update

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import THREAD
from ghconv.db.tables import effects, threads, turns
from ghconv.db.upsert import upsert
from ghconv.domain.sessions import Memory
from ghconv.domain.tasks import Task
from ghconv.engine.transitions import check_version

_THREAD = select(threads).where(threads.c.id == THREAD)
_FINISHED = (
    select(
        turns.c.heard,
        case((turns.c.position > bindparam("summary_to"), turns.c.transcript)).label("transcript"),
    )
    .where(turns.c.thread_id == THREAD, turns.c.position.is_not(None))
    .order_by(turns.c.position)
)
_TRANSCRIPT = select(turns.c.transcript).where(
    turns.c.task_id == bindparam("task"), turns.c.position.is_(None)
)
_LAST = select(func.coalesce(func.max(turns.c.position), 0)).where(turns.c.thread_id == THREAD)


class History(Queries):
    @reads
    def memory(self, db: Connection, thread_id: int) -> Memory:
        thread = db.execute(_THREAD, {"thread": thread_id}).first()
        if thread is None:
            return Memory()
        rows = db.execute(_FINISHED, {"thread": thread_id, "summary_to": thread.summary_to}).all()
        transcripts = tuple(filter(None, [thread.summary, *(row.transcript for row in rows)]))
        heard = frozenset(key for row in rows for key in row.heard)
        return Memory(transcripts, heard, thread.outside, thread.confidential, thread.forgotten_at)

    @reads
    def unfinished(self, db: Connection, task: Task) -> str | None:
        """Returns the transcript of an attempt that was cut short."""
        transcript: str | None = db.scalar(_TRANSCRIPT, {"task": task.id})
        return transcript

    @writes
    def checkpoint(self, db: Connection, task: Task, transcript: str, heard: Collection[str]) -> None:
        check_version(db, task)
        _save(db, task, transcript, heard, None)

    @writes
    def summarise(self, db: Connection, task: Task, summary: str) -> None:
        """Lets a summary stand for all finished turns from now on. They are kept, for `sessions show`."""
        check_version(db, task)
        summarised = {"summary": summary, "summary_to": db.scalar(_LAST, {"thread": task.thread_id})}
        db.execute(update(threads).where(threads.c.id == task.thread_id).values(summarised))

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


def add_turn(db: Connection, task: Task, transcript: str, heard: Collection[str]) -> None:
    """Makes a finished turn the latest of its session."""
    _save(db, task, transcript, heard, db.execute(_LAST, {"thread": task.thread_id}).scalar_one() + 1)


def clear_history(db: Connection, thread_id: int) -> None:
    db.execute(delete(turns).where(turns.c.thread_id == thread_id))
    db.execute(update(effects).where(effects.c.thread_id == thread_id, effects.c.retell).values(retell=False))
    fresh = {"outside": None, "confidential": False, "summary": None, "summary_to": 0}
    db.execute(update(threads).where(threads.c.id == thread_id).values(fresh))


def _save(db: Connection, task: Task, transcript: str, heard: Collection[str], position: int | None) -> None:
    """A resumed turn has heard what its first attempt was told, so `heard` is written only once."""
    values = {"transcript": transcript, "position": position}
    row = {"task_id": task.id, "thread_id": task.thread_id, "heard": sorted(heard), **values}
    db.execute(upsert(db, turns, *values), row)
