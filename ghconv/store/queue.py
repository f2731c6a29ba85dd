"""Which messages need work, and when. A message is in the queue while it has a due time."""

from datetime import datetime
from functools import lru_cache

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    bindparam,
    delete,
    func,
    literal_column,
    or_,
    select,
    update,
)

from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.jobs import NO_THREAD, Job, Scope, Stage
from ghconv.domain.messages import Action, State, StoredMessage
from ghconv.domain.posts import Purpose
from ghconv.store.arrows import check_held, move
from ghconv.store.database import Section, reads, writes
from ghconv.store.effects import UNDER_WAY
from ghconv.store.facts import PAUSED, get_fact
from ghconv.store.rows import AS_WRITTEN, find_messages, messages_where, to_stored
from ghconv.store.spend import before_retry
from ghconv.store.tables import Moment, effects, messages, posts, spend, steps, turns

_UNSETTLED = messages.c.due_at.is_not(None)
# A literal, since SQLite matches a partial index to the text of the query.
IS_FAILED = messages.c.state == literal_column("'failed'")
_MOST_JOBS = 1000
_NOW = bindparam("now", type_=Moment)
# The ids are chosen first, so that a long backlog is not sorted with all its text.
_IN_LINE = (
    select(messages.c.id).where(messages.c.thread_id == bindparam("thread"), _UNSETTLED).correlate(None)
)
_NEXT_TO_DECIDE = (
    _IN_LINE.where(messages.c.stage == Stage.DECIDE, messages.c.due_at <= _NOW)
    .order_by(*AS_WRITTEN)
    .limit(10)  # A job runs to its end, also when a burst of deliveries begins.
)
_TO_DECIDE = messages_where(messages.c.id.in_(_NEXT_TO_DECIDE))
_NEXT_TO_ANSWER = (
    _IN_LINE.where((messages.c.stage == Stage.ANSWER) | (messages.c.state == State.STORED))
    .order_by(messages.c.state.in_([State.STORED, State.DECIDED]), *AS_WRITTEN)
    .limit(1)
)
_TO_ANSWER = messages_where(messages.c.id.in_(_NEXT_TO_ANSWER))


class Queue(Section):
    @reads
    def due(self, db: Connection, scope: Scope) -> list[Job]:
        """Oldest first. A request that must wait holds up the later ones in its thread; nothing else does."""
        return _due_jobs(db, scope)

    @reads
    def to_decide(self, db: Connection, thread_id: int) -> list[StoredMessage]:
        """With the refusals and commands to answer, so that none of them waits for a turn or holds one up."""
        return [to_stored(row) for row in db.execute(_TO_DECIDE, {"thread": thread_id, "now": now()})]

    @reads
    def to_answer(self, db: Connection, thread_id: int) -> StoredMessage | None:
        """The request that is under way, or else the earliest, if it is due."""
        row = db.execute(_TO_ANSWER, {"thread": thread_id}).first()
        return to_stored(row) if row and row.stage == Stage.ANSWER and row.due_at <= now() else None

    @reads
    def check_held(self, db: Connection, stored: StoredMessage) -> None:
        check_held(db, stored)

    @reads
    def is_busy(self, db: Connection, scope: Scope) -> bool:
        """Whether anything is due, or a write has gone out and has neither been confirmed nor failed.

        Both are read at one moment. Apart, a write could end between the two, and the next be missed.
        """
        posting = (_UNSETTLED, messages.c.state == State.SENDING, messages.c.error.is_(None), *_within(scope))
        writing = (effects.c.state == EffectState.SENDING, effects.c.outcome.is_(None), *_queued(scope))
        sending = or_(
            select(messages.c.id).where(*posting).exists(), select(effects.c.id).where(*writing).exists()
        )
        return bool(_due_jobs(db, scope) or db.scalar(select(sending)))

    @reads
    def unfinished(self, db: Connection, scope: Scope, after_step: int) -> list[StoredMessage]:
        """What is still in the queue, and what has failed since a step."""
        failed = select(steps.c.message_id).where(steps.c.id > after_step, steps.c.state == State.FAILED)
        unsettled = select(messages.c.id).where(_UNSETTLED).correlate(None)
        return find_messages(db, messages.c.id.in_(failed.union(unsettled)), *_within(scope))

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
    def stop(self, db: Connection, command: StoredMessage) -> int:
        """End the requests before a `/stop` that have no reply yet, with their approvals.

        Returns how many.
        """
        check_held(db, command)
        why = f"stopped by {command.message.author.login} in {command.message.key}"
        earlier = (
            messages.c.thread_id == command.thread_id,
            messages.c.created_at <= command.message.created_at,
            # GitHub's times count whole seconds, but its ids rise.
            (messages.c.kind != command.message.kind) | (messages.c.github_id < command.message.id),
        )
        for stored in find_messages(db, *earlier, _UNSETTLED, messages.c.action == Action.ANSWER):
            takes_a_turn = stored.stage is Stage.ANSWER or (stored.verdict and stored.verdict.question)
            in_line = takes_a_turn and stored.state in (State.DECIDED, State.RUNNING)
            if in_line or stored.state is State.DEFERRED:
                move(db, stored, State.STOPPED, why, error=None)
                db.execute(delete(turns).where(turns.c.message_id == stored.id))
                asked = (effects.c.message_id == stored.id, effects.c.state == EffectState.WAITING)
                denial = {"state": EffectState.DENIED, "decided_by": command.message.author.login}
                db.execute(update(effects).where(*asked).values(denial))
        stopped = (
            select(func.count()).select_from(steps.join(messages)).where(*earlier, steps.c.detail == why)
        )
        return db.execute(stopped).scalar_one()

    @writes
    def retry(self, db: Connection, thread_id: int | None) -> list[StoredMessage]:
        """Put failed messages back, each at the step where it failed."""
        failed = find_messages(db, IS_FAILED, *_in_thread(Scope(thread_id)))
        return [_retry(db, stored) for stored in failed]


def _due_jobs(db: Connection, scope: Scope) -> list[Job]:
    if get_fact(db, PAUSED):
        return []
    return [
        Job(thread_id or NO_THREAD, stage)
        for stage in scope.stages
        for thread_id in db.scalars(_due(stage, scope), {"now": now()})
    ]


@lru_cache(maxsize=16)  # It is asked twice a second, and building it costs more than running it.
def _due(stage: Stage, scope: Scope) -> Select[int]:
    if stage is Stage.WRITE:
        first = (
            select(func.min(effects.c.position))
            .where(UNDER_WAY, *_queued(scope))
            .group_by(effects.c.thread_id)
        )
        return select(effects.c.thread_id).where(
            effects.c.position.in_(first.correlate(None)), effects.c.due_at <= _NOW
        )
    query = select(messages.c.thread_id).where(
        messages.c.stage == stage, messages.c.due_at <= _NOW, *_within(scope)
    )
    if stage is Stage.ANSWER:
        other = messages.alias()
        unsettled = select(other.c.id).where(
            other.c.thread_id == messages.c.thread_id, other.c.due_at.is_not(None)
        )
        held_up = (other.c.stage == Stage.ANSWER) & (other.c.due_at > _NOW)
        # One that has no verdict yet may be a request that was written first.
        undecided = (other.c.state == State.STORED) & (other.c.created_at <= messages.c.created_at)
        query = query.where(
            ~unsettled.where(held_up | (undecided & (messages.c.state == State.DECIDED))).exists()
        )
    return query.group_by(messages.c.thread_id).order_by(func.min(messages.c.due_at)).limit(_MOST_JOBS)


def _queued(scope: Scope) -> list[ColumnElement[bool]]:
    return [
        effects.c.queued,
        *([] if scope.thread_id is None else [effects.c.thread_id == (scope.thread_id or None)]),
    ]


def _retry(db: Connection, stored: StoredMessage) -> StoredMessage:
    db.execute(
        update(spend).where(spend.c.turn == stored.message.key).values(turn=before_retry(stored.message.key))
    )
    answers = stored.verdict is not None and stored.verdict.action is Action.ANSWER
    purpose = Purpose.REPLY if answers else Purpose.REFUSAL
    unsent = (posts.c.message_id == stored.id, posts.c.purpose == purpose, posts.c.state == State.FAILED)
    if db.execute(update(posts).where(*unsent).values(state=State.READY, sent_at=None)).rowcount:
        state = State.READY
    else:
        state = State.DECIDED if answers else State.STORED
    return move(db, stored, state, "retried by the operator", attempts=0, failures=0, crashes=0, error=None)


def _in_thread(scope: Scope) -> list[ColumnElement[bool]]:
    return [] if scope.thread_id is None else [messages.c.thread_id == scope.thread_id]


def _within(scope: Scope) -> list[ColumnElement[bool]]:
    return _in_thread(scope) + ([] if scope.up_to is None else [messages.c.id <= scope.up_to])
