"""The arrows of a turn, and the history that it leaves."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Connection, bindparam, case, delete, func, select, update

from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Message, State, StoredMessage
from ghconv.domain.posts import Post
from ghconv.domain.sessions import Memory
from ghconv.store.arrows import add_post, check_held, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.readings import add_readings
from ghconv.store.tables import effects, messages, posts, threads, turns
from ghconv.store.upsert import upsert

_THREAD = select(threads).where(threads.c.id == bindparam("id"))
_FINISHED = (
    select(
        turns.c.heard,
        case((turns.c.position > bindparam("summary_to"), turns.c.transcript)).label("transcript"),
    )
    .where(turns.c.thread_id == bindparam("id"), turns.c.position.is_not(None))
    .order_by(turns.c.position)
)
_TRANSCRIPT = select(turns.c.transcript).where(turns.c.message_id == bindparam("id"))
_LAST = select(func.max(turns.c.position)).where(turns.c.thread_id == bindparam("id"))


class Turns(Section):
    @reads
    def memory(self, db: Connection, thread_id: int) -> Memory:
        thread = db.execute(_THREAD, {"id": thread_id}).first()
        if thread is None:
            return Memory()
        rows = db.execute(_FINISHED, {"id": thread_id, "summary_to": thread.summary_to}).all()
        transcripts = tuple(filter(None, [thread.summary, *(row.transcript for row in rows)]))
        heard = frozenset(key for row in rows for key in row.heard)
        return Memory(transcripts, heard, thread.outside, thread.confidential, thread.forgotten_at)

    @writes
    def summarise(self, db: Connection, stored: StoredMessage, summary: str) -> None:
        """From now on it stands for all finished turns. They are kept, for `sessions show`."""
        check_held(db, stored)
        last = db.scalar(_LAST, {"id": stored.thread_id}) or 0
        db.execute(
            update(threads).where(threads.c.id == stored.thread_id).values(summary=summary, summary_to=last)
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
        transcript: str | None = db.scalar(_TRANSCRIPT, {"id": stored.id})
        return transcript

    @writes
    def begin(self, db: Connection, stored: StoredMessage, given: Iterable[Message]) -> StoredMessage:
        """The attempt is counted before it runs, so that one which kills the process counts too.

        `given` are the texts that the model is about to read.
        """
        add_readings(db, stored, given, self.database.secrets())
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
        last = db.scalar(_LAST, {"id": stored.thread_id})
        _save(db, stored, transcript, heard, (last or 0) + 1)
        add_post(db, stored, reply)
        _mark_shown(db, shown)
        return move(db, stored, State.READY, f"a reply of {len(reply.body)} characters")

    @writes
    def stumble(self, db: Connection, stored: StoredMessage, error: str, due_at: datetime) -> StoredMessage:
        return move(db, stored, stored.state, error, due_at=due_at, failures=stored.failures + 1, error=error)

    @writes
    def defer(self, db: Connection, stored: StoredMessage, why: str, delay: Post) -> StoredMessage:
        """It steps out of its thread's line, so that one person's budget holds up nobody else.

        It is told once.
        """
        if add_post(db, stored, delay):
            return move(db, stored, State.READY, why, stage=Stage.DECIDE, error=None)
        return move(db, stored, State.DEFERRED, why, stage=Stage.DECIDE, due_at=delay.until, error=None)

    @writes
    def resume(self, db: Connection, stored: StoredMessage) -> StoredMessage:
        return move(db, stored, State.DECIDED, "the budget has reset or changed", stage=Stage.ANSWER)

    @writes
    def give_up(
        self, db: Connection, stored: StoredMessage, error: str, notice: Post, shown: Collection[str]
    ) -> StoredMessage:
        """It is `failed` once the notice is out.

        A retry goes on from its checkpoint, and adds no second notice.
        """
        if is_first := add_post(db, stored, notice):
            _mark_shown(db, shown)
        return move(db, stored, State.READY if is_first else State.FAILED, error, error=error)


def _mark_shown(db: Connection, shown: Collection[str]) -> None:
    if shown:
        db.execute(update(effects).where(effects.c.id.in_(shown)).values(shown=True))


def clear_history(db: Connection, thread_id: int) -> None:
    db.execute(delete(turns).where(turns.c.thread_id == thread_id))
    here = posts.c.message_id.in_(select(messages.c.id).where(messages.c.thread_id == thread_id))
    db.execute(update(posts).where(here, posts.c.retell).values(retell=None))
    db.execute(
        update(threads)
        .where(threads.c.id == thread_id)
        .values(outside=None, confidential=False, summary=None, summary_to=0)
    )


def _save(
    db: Connection, stored: StoredMessage, transcript: str, heard: Collection[str], position: int | None
) -> None:
    """A resumed turn has heard what its first attempt was told, so `heard` is written only once."""
    values = {"transcript": transcript, "position": position}
    row = {"message_id": stored.id, "thread_id": stored.thread_id, "heard": sorted(heard), **values}
    db.execute(upsert(db, turns, *values), row)
