"""Sessions, as the terminal and the agent read them."""

from sqlalchemy import ColumnElement, Connection, case, func, select

from ghconv.domain.messages import Action, State, Step, StoredMessage
from ghconv.domain.sessions import Exchange, Session
from ghconv.domain.spend import Usage
from ghconv.domain.threads import ThreadRef
from ghconv.store.database import Section, reads
from ghconv.store.rows import (
    MOST_ROWS,
    THREAD,
    THREAD_COLUMNS,
    find_effects,
    find_messages,
    messages_where,
    to_post,
    to_stored,
    to_thread,
)
from ghconv.store.spend import FIGURES, before_retry
from ghconv.store.tables import effects, messages, posts, repos, spend, steps, threads, turns

_CONTEXT = messages_where(
    messages.c.thread_id == THREAD, messages.c.action.in_([Action.ANSWER, Action.NOTE]), ~messages.c.forgotten
)


class Sessions(Section):
    @reads
    def recent(self, db: Connection, limit: int, *, everything: bool) -> list[Session]:
        """Threads where the bot was asked or something is stuck; with `everything`, all that it heard in."""
        at = threads.c.active_at if everything else threads.c.asked_at
        latest = select(threads.c.id).where(at.is_not(None)).order_by(at.desc()).limit(min(limit, MOST_ROWS))
        return _sessions(db, threads.c.id.in_(latest.correlate(None)))

    @reads
    def find(self, db: Connection, ref: ThreadRef) -> Session | None:
        # A name can pass to a new repository. The one that bore it last is meant.
        named = (repos.c.lower_name == ref.repo.lower(), threads.c.number == ref.number)
        thread_id = db.scalar(
            select(threads.c.id).join(repos).where(*named).order_by(repos.c.named_at.desc())
        )
        return next(iter(_sessions(db, threads.c.id == thread_id)), None)

    @reads
    def context(self, db: Connection, thread_id: int) -> list[StoredMessage]:
        """The messages that the agent may be told of."""
        return [to_stored(row) for row in db.execute(_CONTEXT, {"thread": thread_id})]

    @reads
    def keys(self, db: Connection, thread_id: int, *, forgotten: bool = False) -> set[str]:
        only = [messages.c.forgotten] if forgotten else []
        return set(db.scalars(select(messages.c.key).where(messages.c.thread_id == thread_id, *only)))

    @reads
    def exchanges(self, db: Connection, thread_id: int) -> list[Exchange]:
        return [_exchange(db, stored) for stored in find_messages(db, messages.c.thread_id == thread_id)]

    @reads
    def message(self, db: Connection, key: str) -> StoredMessage:
        (stored,) = find_messages(db, messages.c.key == key)
        return stored

    @reads
    def exchanges_of(self, db: Connection, key: str) -> list[Exchange]:
        """That of the message with this key, if it was heard."""
        return [_exchange(db, stored) for stored in find_messages(db, messages.c.key == key)]


def _exchange(db: Connection, stored: StoredMessage) -> Exchange:
    taken = db.execute(select(steps).where(steps.c.message_id == stored.id).order_by(steps.c.id)).all()
    written = db.execute(select(posts).where(posts.c.message_id == stored.id).order_by(posts.c.id))
    asked = find_effects(db, effects.c.message_id == stored.id)
    transcript = db.scalar(select(turns.c.transcript).where(turns.c.message_id == stored.id))
    key = stored.message.key
    usage = Usage(key, *db.execute(select(*FIGURES).where(spend.c.turn.in_([key, before_retry(key)]))).one())
    first = Step(stored.stored_at, State.STORED, f"heard by {stored.source}")
    later = (Step(row.at, State(row.state), row.detail) for row in taken)
    return Exchange(stored, (first, *later), tuple(map(to_post, written)), tuple(asked), transcript, usage)


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return func.count(case((condition, 1)))


def _sessions(db: Connection, *where: ColumnElement[bool]) -> list[Session]:
    query = (
        select(
            threads.c.id,
            *THREAD_COLUMNS,
            _count((messages.c.action == Action.ANSWER) & (messages.c.state == State.DONE)).label("answered"),
            _count(messages.c.due_at.is_not(None)).label("pending"),
            _count(messages.c.state == State.FAILED).label("failed"),
        )
        .select_from(messages.join(threads).join(repos))
        .where(*where)
        .group_by(threads.c.id, repos.c.id)
        .order_by(threads.c.active_at.desc())
    )
    return [
        Session(row.id, to_thread(row), row.answered, row.pending, row.failed, row.active_at)
        for row in db.execute(query)
    ]
