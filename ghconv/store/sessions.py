"""Sessions, as the terminal and the agent read them."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, case, func, select

from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Action, State, Step, StoredMessage
from ghconv.domain.people import Role
from ghconv.domain.revisions import Arrived
from ghconv.domain.sessions import Exchange, Session
from ghconv.domain.spend import Usage
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.store.database import Section, reads
from ghconv.store.rows import (
    MOST_ROWS,
    THREAD,
    THREAD_COLUMNS,
    find_effects,
    find_messages,
    find_thread,
    in_pages,
    to_post,
    to_thread,
)
from ghconv.store.spend import FIGURES, before_retry
from ghconv.store.tables import effects, messages, posts, repos, spend, steps, threads, turns

_ARRIVED = select(messages.c.id, messages.c.key, messages.c.created_at, messages.c.role).where(
    messages.c.thread_id == THREAD, messages.c.action.in_([Action.ANSWER, Action.NOTE]), ~messages.c.forgotten
)
_KEYS = select(messages.c.id, messages.c.key, messages.c.forgotten).where(messages.c.thread_id == THREAD)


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
    def thread(self, db: Connection, thread_id: int) -> Thread:
        return find_thread(db, thread_id)

    async def context(self, thread_id: int) -> dict[str, Arrived]:
        """The messages that the agent may be told of, by their keys."""
        rows = await in_pages(self.database, _ARRIVED, {"thread": thread_id})
        return {key: Arrived(position, at, role and Role(role)) for position, key, at, role in rows}

    async def keys(self, thread_id: int, *, forgotten: bool = False) -> set[str]:
        rows = await in_pages(self.database, _KEYS, {"thread": thread_id})
        return {key for _, key, is_forgotten in rows if is_forgotten or not forgotten}

    @reads
    def requests(self, db: Connection, thread_id: int) -> dict[State, int]:
        """How many of the requests for a turn or a review are in each state."""
        takes_a_turn = (messages.c.stage == Stage.ANSWER) | (messages.c.state == State.DEFERRED)
        asked = (messages.c.thread_id == thread_id, takes_a_turn, ~messages.c.forgotten)
        counts = select(messages.c.state, func.count()).where(*asked).group_by(messages.c.state)
        return {State(state): count for state, count in db.execute(counts)}

    @reads
    def with_keys(self, db: Connection, keys: Collection[str]) -> list[StoredMessage]:
        return find_messages(db, messages.c.key.in_(keys)) if keys else []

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
