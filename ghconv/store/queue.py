"""Which messages need work, and when. A message is in the queue while it has a due time."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, or_, select, update

from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose
from ghconv.domain.jobs import Job, Scope, Stage
from ghconv.domain.messages import Action, State, StoredMessage
from ghconv.store.arrows import move
from ghconv.store.database import Section, reads, writes
from ghconv.store.rows import find_messages
from ghconv.store.tables import effects, messages, steps

_UNSETTLED = messages.c.due_at.is_not(None)
_TO_ANSWER = messages.c.action == Action.ANSWER
_TO_DECIDE = messages.c.action.is_distinct_from(Action.ANSWER)


class Queue(Section):
    @reads
    def due(self, db: Connection, scope: Scope) -> list[Job]:
        """Oldest first. A request that must wait holds up the later ones in its thread; nothing else does."""
        jobs = []
        for stage, among, due_at in (
            (Stage.DECIDE, _TO_DECIDE, func.min(messages.c.due_at)),
            (Stage.ANSWER, _TO_ANSWER, func.max(messages.c.due_at)),
        ):
            if stage in scope.stages:
                # Without the subquery, SQLite walks the index on thread_id: every message ever stored.
                unsettled = messages.c.id.in_(select(messages.c.id).where(_UNSETTLED).correlate(None))
                oldest = func.min(messages.c.id)
                query = select(messages.c.thread_id).where(unsettled, among, *_in_thread(scope))
                query = query.group_by(messages.c.thread_id).having(due_at <= now()).order_by(oldest)
                if scope.up_to is not None:
                    query = query.having(oldest <= scope.up_to)
                jobs += [Job(thread_id, stage) for thread_id in db.scalars(query)]
        return jobs

    @reads
    def to_decide(self, db: Connection, thread_id: int) -> list[StoredMessage]:
        """With the refusals still to send, so that a stranger never holds up a member's turn."""
        return find_messages(db, messages.c.thread_id == thread_id, _TO_DECIDE, messages.c.due_at <= now())

    @reads
    def to_answer(self, db: Connection, thread_id: int) -> StoredMessage | None:
        """The request that is under way, or else the earliest, if it is due."""
        requests = find_messages(db, messages.c.thread_id == thread_id, _TO_ANSWER, _UNSETTLED)
        head = min(requests, key=lambda stored: stored.state is State.DECIDED, default=None)
        return head if head and head.due_at and head.due_at <= now() else None

    @reads
    def is_posting(self, db: Connection, scope: Scope) -> bool:
        """Whether a post has gone out and has neither been confirmed nor failed."""
        posting = (_UNSETTLED, messages.c.state == State.SENDING, messages.c.error.is_(None))
        return db.scalar(select(messages.c.id).where(*posting, *_within(scope)).limit(1)) is not None

    @reads
    def unfinished(self, db: Connection, scope: Scope, after_step: int) -> list[StoredMessage]:
        """What is still in the queue, and what has failed since a step."""
        failed = select(steps.c.message_id).where(steps.c.id > after_step, steps.c.state == State.FAILED)
        return find_messages(db, or_(_UNSETTLED, messages.c.id.in_(failed)), *_within(scope))

    @reads
    def latest(self, db: Connection) -> tuple[int, int]:
        """The ids of the newest message and the newest step."""
        message, step = (db.scalar(select(func.max(table.c.id))) or 0 for table in (messages, steps))
        return message, step

    @writes
    def postpone(self, db: Connection, stored: StoredMessage, error: str, due_at: datetime) -> StoredMessage:
        return move(db, stored, stored.state, error, due_at=due_at, error=error)

    @writes
    def settle(self, db: Connection, stored: StoredMessage, state: State, detail: str) -> StoredMessage:
        return move(db, stored, state, detail, error=detail if state is State.FAILED else None)

    @writes
    def retry(self, db: Connection, thread_id: int | None) -> list[StoredMessage]:
        """Put failed messages back, each at the step where it failed."""
        failed = find_messages(db, messages.c.state == State.FAILED, *_in_thread(Scope(thread_id)))
        return [_retry(db, stored) for stored in failed]


def _retry(db: Connection, stored: StoredMessage) -> StoredMessage:
    written = (effects.c.message_id == stored.id, effects.c.purpose != Purpose.NOTICE)
    if db.execute(update(effects).where(*written).values(state=State.READY, sent_at=None)).rowcount:
        state = State.READY
    elif stored.verdict and stored.verdict.action is Action.ANSWER:
        state = State.DECIDED
    else:
        state = State.STORED
    return move(db, stored, state, "retried by the operator", attempts=0, failures=0, error=None)


def _in_thread(scope: Scope) -> list[ColumnElement[bool]]:
    return [] if scope.thread_id is None else [messages.c.thread_id == scope.thread_id]


def _within(scope: Scope) -> list[ColumnElement[bool]]:
    return _in_thread(scope) + ([] if scope.up_to is None else [messages.c.id <= scope.up_to])
