"""Says what needs work, and in which order. A row needs work for as long as it has a due time."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam, case, func, literal, select, union_all

from ghconv.db import rows
from ghconv.db.database import Database, Queries, effect_kinds, reads, writes
from ghconv.db.facts import PAUSED, get_fact
from ghconv.db.rows import (
    AS_ASKED,
    AS_WRITTEN,
    THREAD,
    AnyQuery,
    Condition,
    events_where,
    is_automatic,
    tasks_where,
)
from ghconv.db.tables import Moment, effects, events, tasks
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, in_sending_order
from ghconv.domain.events import Event, EventState
from ghconv.domain.messages import KINDS_THAT_SET_OFF_RULES
from ghconv.domain.people import Role
from ghconv.domain.tasks import NO_THREAD, Scope, Stage, Task, TaskState, WorkItem
from ghconv.engine.effects import UNDER_WAY


class Rank(IntEnum):
    """For whom a turn runs. The lowest rank goes first."""

    MEMBER = 0
    AUTOMATIC_FOR_A_MEMBER = 1
    VISITOR = 2
    AUTOMATIC_FOR_AN_OUTSIDER = 3


class DueTurn(NamedTuple):
    thread_id: int
    rank: int
    asker: str


def in_fair_order(turns: Iterable[DueTurn], for_others: int) -> list[int]:
    """Returns the threads that may run. `turns` begins with those under way, so that they keep their places.

    All that no member asked for shares `for_others` places, and automatic work for outsiders gets half of
    those. Within a rank, each asker's first turn goes before anyone's second.
    """
    for_outsiders = max(for_others // 2, 1)
    turns_of = Counter[str]()
    order: dict[int, tuple[int, int]] = {}
    for turn in turns:
        if turn.thread_id in order:
            continue
        if turn.rank != Rank.MEMBER:
            if not for_others or (turn.rank == Rank.AUTOMATIC_FOR_AN_OUTSIDER and not for_outsiders):
                continue
            for_others -= 1
        if turn.rank == Rank.AUTOMATIC_FOR_AN_OUTSIDER:
            for_outsiders -= 1
        turns_of[turn.asker] += 1
        order[turn.thread_id] = (turn.rank, turns_of[turn.asker])
    return sorted(order, key=lambda thread_id: order[thread_id])


_MOST_ITEMS = 1000
_MOST_WOKEN = 16  # Under Temporal each costs a call, for which a member's request may have to wait.
_AT_ONCE = 10  # A work item runs to its end, also when a burst of deliveries begins.
_CLOCKS_DIFFER_BY = timedelta(minutes=1)  # This much can be skew between the machines of a cluster.
_NOW = bindparam("now", type_=Moment)


_HAS_BEGUN = (tasks.c.state == TaskState.RUNNING) | (tasks.c.state == TaskState.READY)
_RUNS_AT_ONCE = ~tasks.c.serial & (tasks.c.due_at <= _NOW) & (tasks.c.state != TaskState.WAITING)
_IS_AUTOMATIC = is_automatic(tasks)
_RANK = case(
    (_IS_AUTOMATIC & (tasks.c.role == Role.MEMBER), Rank.AUTOMATIC_FOR_A_MEMBER.value),
    (tasks.c.arguments["in_the_background"].as_boolean(), Rank.AUTOMATIC_FOR_A_MEMBER.value),
    (_IS_AUTOMATIC, Rank.AUTOMATIC_FOR_AN_OUTSIDER.value),
    (tasks.c.role == Role.VISITOR, Rank.VISITOR.value),
    else_=Rank.MEMBER.value,
)


def _may_go_next() -> Condition:
    """Selects the serial tasks that are due, and that nothing in their thread holds up."""
    other = tasks.alias()
    must_wait = select(other.c.id).where(
        other.c.thread_id == tasks.c.thread_id,
        other.c.serial,
        other.c.due_at > _NOW,
        other.c.state != TaskState.DEFERRED,
        ~tasks.c.urgent | other.c.outage_since.is_(None),
        _IS_AUTOMATIC | ~is_automatic(other),  # A person never waits while automatic work does.
    )
    # A task that holds a question turns serial once its first part has run, and keeps its place until then.
    turns_serial = select(other.c.id).where(
        other.c.thread_id == tasks.c.thread_id,
        ~other.c.serial,
        other.c.due_at.is_not(None),
        other.c.state != TaskState.WAITING,
        other.c.arguments["question"].as_boolean(),
        other.c.asked_at <= tasks.c.asked_at,
        ~tasks.c.urgent,
    )
    # An event that has no verdict yet may be a request that was written first.
    undecided = select(events.c.id).where(
        events.c.thread_id == tasks.c.thread_id,
        events.c.due_at.is_not(None),
        events.c.state == EventState.STORED,
        events.c.created_at <= tasks.c.asked_at,
    )
    is_due = tasks.c.serial & (tasks.c.due_at <= _NOW)
    return is_due & ~must_wait.exists() & (_HAS_BEGUN | ~(undecided.exists() | turns_serial.exists()))


def _may_look() -> Condition:
    """Selects the waiting tasks that are due. Each lets its thread's new events get their verdicts first."""
    undecided = select(events.c.id).where(events.c.thread_id == tasks.c.thread_id, events.c.due_at <= _NOW)
    has_woken = ~tasks.c.serial & (tasks.c.due_at <= _NOW) & (tasks.c.state == TaskState.WAITING)
    return has_woken & ~undecided.exists()


# The ids are chosen first, so that a long backlog is not sorted with all its text.
_NEXT_EVENTS = select(events.c.id).where(events.c.thread_id == THREAD, events.c.due_at <= _NOW)
_UNDECIDED = events_where(events.c.id.in_(_NEXT_EVENTS.order_by(*AS_WRITTEN).limit(_AT_ONCE).correlate(None)))
_IMMEDIATE = tasks_where(tasks.c.thread_id == THREAD, _RUNS_AT_ONCE).limit(_AT_ONCE)
_NEXT_WOKEN = select(tasks).where(tasks.c.thread_id == THREAD, _may_look()).order_by(tasks.c.due_at).limit(1)
_MAY_GO_NEXT = select(tasks).where(tasks.c.thread_id == THREAD, _may_go_next())
_NEXT_SERIAL = _MAY_GO_NEXT.order_by(~_HAS_BEGUN, _IS_AUTOMATIC, *AS_ASKED).limit(1)
_SCHEDULED = {events: events.c.due_at.is_not(None), tasks: tasks.c.due_at.is_not(None), effects: UNDER_WAY}
_CHANGED_LATER = {
    t: select(t.c.id, t.c.due_at, t.c.moved_at).where(is_open, t.c.due_at > _NOW, t.c.moved_at > _NOW)
    for t, is_open in _SCHEDULED.items()
}


class Queue(Queries):
    def __init__(self, database: Database, places_for_others: int = 1) -> None:
        """`places_for_others` is how many turns that no member asked for may run at once."""
        super().__init__(database)
        self._places_for_others = places_for_others

    @reads
    def due(self, db: Connection, scope: Scope) -> list[WorkItem]:
        """Returns the work items that have something to do, the oldest first, and turns in a fair order."""
        return _due_items(db, scope, self._places_for_others)

    @reads
    def undecided(self, db: Connection, thread_id: int) -> list[Event]:
        return [rows.to_event(row) for row in db.execute(_UNDECIDED, {"thread": thread_id, "now": now()})]

    @reads
    def immediate(self, db: Connection, thread_id: int) -> list[Task]:
        found = db.execute(_IMMEDIATE, {"thread": thread_id, "now": now()}).all()
        return [rows.to_task(db, row) for row in found]

    @reads
    def next_serial(self, db: Connection, thread_id: int) -> Task | None:
        """Returns the task that is under way, or else the earliest, if it may run now."""
        row = db.execute(_NEXT_SERIAL, {"thread": thread_id, "now": now()}).first()
        return rows.to_task(db, row) if row else None

    @reads
    def next_woken(self, db: Connection, thread_id: int) -> Task | None:
        row = db.execute(_NEXT_WOKEN, {"thread": thread_id, "now": now()}).first()
        return rows.to_task(db, row) if row else None

    @reads
    def next_write(self, db: Connection, thread_id: int, stage: Stage) -> Effect | None:
        """Returns a thread's next queued write if it is due. They go in order, since one can need another."""
        in_thread = effects.c.thread_id == (thread_id or None)
        in_stage = _is_sent_in(stage, _long_kinds(db))
        queued = rows.find_effects(db, UNDER_WAY, effects.c.queued, in_thread, in_stage)
        head = next(iter(in_sending_order(queued)), None)
        return head if head and head.due_at and head.due_at <= now() else None

    @reads
    def is_busy(self, db: Connection, scope: Scope) -> bool:
        """Returns whether anything is due, or a write has gone out and is neither confirmed nor failed.

        Both are read at one moment. Apart, a write could end between the two, and the next be missed.
        """
        writing = [effects.c.state == EffectState.SENDING, effects.c.outcome.is_(None), *_queued(scope)]
        if Stage.RUN not in scope.stages:
            writing.append(effects.c.kind.not_in(_long_kinds(db)))
        return bool(_due_items(db, scope, self._places_for_others)) or rows.has_row(db, effects, *writing)

    async def follow_clock(self) -> None:
        """If the clock was set back, gives whatever waits the same wait by the new clock."""
        if await self.database.read(lambda db: any(_from_the_future(db, table) for table in _SCHEDULED)):
            await self._reschedule()

    @writes
    def _reschedule(self, db: Connection) -> None:
        for table in _SCHEDULED:
            for row_id, due_at, moved_at in _from_the_future(db, table):
                rows.update_row(db, table, row_id, due_at=now() + (due_at - moved_at), moved_at=now())


def _from_the_future(db: Connection, table: Table) -> list[rows.AnyRow]:
    return list(db.execute(_CHANGED_LATER[table], {"now": now() + _CLOCKS_DIFFER_BY}))


def _long_kinds(db: Connection) -> tuple[str, ...]:
    return tuple(kind.KIND for kind in effect_kinds(db) if kind.TAKES_LONG)


def _is_sent_in(stage: Stage, long_kinds: tuple[str, ...]) -> Condition:
    return effects.c.kind.in_(long_kinds) if stage is Stage.RUN else effects.c.kind.not_in(long_kinds)


def _due_items(db: Connection, scope: Scope, places_for_others: int) -> list[WorkItem]:
    if get_fact(db, PAUSED):
        return []
    items, going_first = [], tuple(kind.KIND for kind in effect_kinds(db) if kind.GOES_FIRST)
    long_kinds = _long_kinds(db)
    for stage in scope.stages:
        found = db.execute(_due(stage, scope, going_first, long_kinds), {"now": now()}).all()
        if stage is Stage.ANSWER:
            threads = in_fair_order([DueTurn(*row) for row in found], places_for_others)
        else:
            threads = list(dict.fromkeys(row.thread_id for row in found))
        items += [WorkItem(thread_id or NO_THREAD, stage) for thread_id in threads]
    return items


@lru_cache(maxsize=16)  # It is asked twice a second, and building it costs more than running it.
def _due(stage: Stage, scope: Scope, going_first: tuple[str, ...], long_kinds: tuple[str, ...]) -> AnyQuery:
    """Selects the threads in which something is due. For turns, each row is a `DueTurn`."""
    if stage in (Stage.WRITE, Stage.RUN):
        first_to_go = func.min(case((effects.c.kind.in_(going_first), effects.c.position)))
        first = select(func.coalesce(first_to_go, func.min(effects.c.position))).where(
            UNDER_WAY, _is_sent_in(stage, long_kinds), *_queued(scope)
        )
        heads = first.group_by(effects.c.thread_id).correlate(None)
        is_due = (effects.c.position.in_(heads), effects.c.due_at <= _NOW)
        return select(effects.c.thread_id).where(*is_due)
    due_tasks = select(tasks.c.thread_id, tasks.c.due_at).where(*within(tasks, scope))
    if stage is Stage.WAKE:
        if scope.timers_up_to:  # With many that wait, the time of some is always coming.
            by_news = tasks.c.due_at <= tasks.c.moved_at
            due_tasks = due_tasks.where(by_news | (tasks.c.due_at <= scope.timers_up_to))
        return due_tasks.where(_may_look()).order_by(tasks.c.due_at, tasks.c.thread_id).limit(_MOST_WOKEN)
    if stage is Stage.ANSWER:
        is_waiting = case((_HAS_BEGUN, 0), else_=1).label("is_waiting")
        turns = (
            due_tasks.add_columns(_RANK.label("rank"), tasks.c.login, is_waiting)
            .where(_may_go_next())
            .subquery()
        )
        each = (turns.c.thread_id, turns.c.rank, turns.c.login)
        order = (func.min(turns.c.is_waiting), turns.c.rank, func.min(turns.c.due_at))
        return select(*each).group_by(*each).order_by(*order).limit(_MOST_ITEMS)
    # Anyone can open issues by the hundred, and a comment must not wait for all their verdicts.
    is_later = case((events.c.kind.in_(KINDS_THAT_SET_OFF_RULES), 1), else_=0)
    due_events = select(events.c.thread_id, events.c.due_at, is_later.label("rank")).where(
        *within(events, scope)
    )
    immediate = due_tasks.add_columns(literal(0)).where(_RUNS_AT_ONCE)
    due = union_all(due_events.where(events.c.due_at <= _NOW), immediate).subquery()
    waiting = select(due.c.thread_id).group_by(due.c.thread_id)
    return waiting.order_by(func.min(due.c.rank), func.min(due.c.due_at)).limit(_MOST_ITEMS)


def _queued(scope: Scope) -> list[Condition]:
    in_thread = [] if scope.thread_id is None else [effects.c.thread_id == (scope.thread_id or None)]
    return [effects.c.queued, *in_thread]


def within(table: Table, scope: Scope) -> list[Condition]:
    """Selects the events or the tasks that a scope covers."""
    conditions = []
    if scope.thread_id is not None:
        conditions.append(table.c.thread_id == scope.thread_id)
    if scope.up_to is not None:
        # Bare, the column would lure SQLite to the index of all events.
        conditions.append(func.coalesce(table.c.stored_at, None) <= scope.up_to)
    return conditions
