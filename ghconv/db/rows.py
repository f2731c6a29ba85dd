"""Reads the domain's values from their rows, and holds the statements that many queries share."""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Insert,
    Integer,
    Row,
    Select,
    Table,
    bindparam,
    select,
    update,
)
from sqlalchemy.dialects import sqlite

from ghconv.db.database import Database, effect_kinds
from ghconv.db.tables import effects, events, notes, readings, repos, tasks, threads
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, NewEffect
from ghconv.domain.events import Action, Event, EventState, Ground, Tries, Verdict
from ghconv.domain.messages import Hunk, Kind, Message, Revision
from ghconv.domain.operations import REPLY_KIND, Operation
from ghconv.domain.people import Person, Principal, PrincipalKind, Role
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.domain.threads import Repo, Thread

T = TypeVar("T")
AnyRow: TypeAlias = Row[*tuple[Any, ...]]
AnyQuery: TypeAlias = Select[*tuple[Any, ...]]
Condition: TypeAlias = ColumnElement[bool]

THREAD = bindparam("thread", type_=Integer)
"""Stands for a thread's id in a query that is built once, since building costs more than running."""
IS_AT_PLACE = (threads.c.repo_id == bindparam("repo")) & (threads.c.number == bindparam("number"))
"""Selects a thread by its repository and number, in a query that is built once."""
IS_REPLY = effects.c.kind == REPLY_KIND
IS_AT_REST = (tasks.c.state == TaskState.WAITING) & tasks.c.error.is_(None)
"""Selects the tasks that wait with nothing wrong. They have a due time, and yet are not queued or late."""
IS_A_NOTE = notes.c.text != ""
"""Selects the notes that stand. One that was removed keeps its row."""
MOST_ROWS = 2**31 - 1
_PAGE = 100

THREAD_COLUMNS = (*(column for column in threads.c if column.name != "id"), repos.c.name, repos.c.private)
_EVENT_COLUMNS = tuple(column for column in events.c if column.name != "payload")
_EVENTS = select(*_EVENT_COLUMNS, *THREAD_COLUMNS).select_from(events.join(threads).join(repos))
_IS_LIFECYCLE = (events.c.kind == Kind.CLOSED) | (events.c.kind == Kind.REOPENED)
# GitHub's times count whole seconds, but its ids rise.
AS_WRITTEN = (events.c.created_at, _IS_LIFECYCLE, events.c.github_id, events.c.id)
AS_ASKED = (tasks.c.asked_at, tasks.c.asked_id, tasks.c.id)
_EVENT = _EVENTS.where(events.c.id == bindparam("id"))
_THREAD = select(*THREAD_COLUMNS).join_from(threads, repos).where(threads.c.id == THREAD)


def update_rows(db: Connection, table: Table, /, *where: Condition, **values: Any) -> int:
    """Sets columns in the rows that match, and returns how many did."""
    return db.execute(update(table).where(*where).values(values)).rowcount


def update_row(db: Connection, table: Table, row_id: int | str, /, **values: Any) -> None:
    update_rows(db, table, table.c.id == row_id, **values)


def upsert(db: Connection, table: Table, *changing: str, where: Condition | None = None) -> Insert:
    """Inserts a row. If its primary key is taken, changes only the named columns."""
    return _build_upsert(db.dialect.name, table, changing, where)


@cache  # Building one costs more than running it, so `where` must be a constant.
def _build_upsert(dialect: str, table: Table, changing: tuple[str, ...], where: Condition | None) -> Insert:
    from sqlalchemy.dialects import postgresql  # Slow to import, and only commands that write need it.

    statement = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    if not changing:
        return statement.on_conflict_do_nothing()
    changes = {name: statement.excluded[name] for name in changing}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes, where=where)


def has_row(db: Connection, table: Table, *where: Condition) -> bool:
    return db.scalar(select(table.c.id).where(*where).limit(1)) is not None


def is_thread(thread: Thread) -> Condition:
    return (threads.c.repo_id == thread.repo.id) & (threads.c.number == thread.number)


def readings_of(thread: Thread) -> Condition:
    """Selects the readings of a thread's texts, whichever session it was that read them."""
    return (readings.c.repo_id == thread.repo.id) & (readings.c.number == thread.number)


def place_of(thread: Thread) -> dict[str, int]:
    """Returns the values for a query that has `IS_AT_PLACE`."""
    return {"repo": thread.repo.id, "number": thread.number}


def is_automatic(among: FromClause) -> Condition:
    """Selects the tasks that no person has asked for. `among` is their table, or an alias of it."""
    return among.c.principal == PrincipalKind.RULE


def is_pending(table: Table) -> Condition:
    """Selects the events or the tasks that are queued, under way or held up."""
    has_a_due_time = table.c.due_at.is_not(None)
    return has_a_due_time & ~IS_AT_REST if table is tasks else has_a_due_time


def is_request_in(event_id: int) -> Condition:
    """Selects the task that does what an event's author asked for. See `Task.is_request`."""
    is_a_persons = tasks.c.source.is_(None) & ~is_automatic(tasks)
    return (tasks.c.event_id == event_id) & is_a_persons & (tasks.c.kind != "refusal")


def find_thread(db: Connection, thread_id: int) -> Thread:
    return to_thread(db.execute(_THREAD, {"thread": thread_id}).one())


def to_thread(row: AnyRow) -> Thread:
    return Thread(
        repo=Repo(row.repo_id, row.name, row.private),
        number=row.number,
        is_pull=row.is_pull,
        title=row.title,
        body=row.opening,
        author=Person(row.opener_login, row.opener_id, row.opener_is_bot),
        updated_at=row.updated_at,
        category=row.category,
        opened_at=row.opened_at,
    )


def events_where(*conditions: Condition) -> AnyQuery:
    return _EVENTS.where(*conditions).order_by(*AS_WRITTEN)


def find_events(db: Connection, *conditions: Condition) -> list[Event]:
    return [to_event(row) for row in db.execute(events_where(*conditions))]


def to_event(row: AnyRow) -> Event:
    message = Message(
        thread=to_thread(row),
        kind=Kind(row.kind),
        id=row.github_id,
        node_id=row.node_id,
        url=row.url,
        author=Person(row.author_login, row.author_id, row.author_is_bot),
        body=row.body,
        lane=row.lane,
        hunk=Hunk(**row.hunk) if row.hunk else None,
        transferred=row.transferred,
        revision=to_value(Revision, row.revision) if row.revision else None,
        created_at=row.created_at,
    )
    return Event(
        id=row.id,
        thread_id=row.thread_id,
        message=message,
        source=row.source,
        stored_at=row.stored_at,
        state=EventState(row.state),
        verdict=_to_verdict(row) if row.action else None,
        role=Role(row.role) if row.role else None,
        version=row.version,
        tries=Tries(row.failures, row.outage_since),
        error=row.error,
        due_at=row.due_at,
    )


def _to_verdict(row: AnyRow) -> Verdict:
    return Verdict(
        Action(row.action), row.reason, Ground(row.ground) if row.ground else None, row.was_declined
    )


def tasks_where(*conditions: Condition) -> AnyQuery:
    return select(tasks).where(*conditions).order_by(*AS_ASKED)


def find_tasks(db: Connection, *conditions: Condition) -> list[Task]:
    return [to_task(db, row) for row in db.execute(tasks_where(*conditions)).all()]


def to_task(db: Connection, row: AnyRow) -> Task:
    event = to_event(db.execute(_EVENT, {"id": row.event_id}).one()) if row.event_id else None
    account = Person(row.login, row.user_id)
    arguments, report = row.arguments or {}, row.report or ""
    return Task(
        id=row.id,
        key=row.key,
        work=Work(kind=row.kind, serial=row.serial, urgent=row.urgent, arguments=arguments, report=report),
        thread_id=row.thread_id,
        thread=event.message.thread if event else find_thread(db, row.thread_id),
        lane=row.lane,
        principal=Principal(PrincipalKind(row.principal), account, Role(row.role) if row.role else None),
        event=event,
        source=row.source,
        stored_at=row.stored_at,
        state=TaskState(row.state),
        version=row.version,
        attempts=row.attempts,
        crashes=row.crashes,
        tries=Tries(row.failures, row.outage_since),
        error=row.error,
        due_at=row.due_at,
        reply_key=row.reply_key,
        is_on_a_timer=row.state == TaskState.WAITING and row.due_at > row.moved_at,
    )


def effects_where(*conditions: Condition) -> AnyQuery:
    """Selects effects in the order in which they were asked for."""
    return select(effects).where(*conditions).order_by(effects.c.position)


def find_effects(db: Connection, *conditions: Condition) -> list[Effect]:
    return [to_effect(db, row) for row in db.execute(effects_where(*conditions))]


def effect_row(new: NewEffect, thread_id: int | None, task: Task | None, *, queued: bool) -> dict[str, Any]:
    is_never_typed = new.operation.KIND == REPLY_KIND or new.operation.IS_UPKEEP
    return {name: value for name, value in vars(new).items() if name != "operation"} | {
        # It is random so that nobody can name an approval before it is shown, and short where people type it.
        "id": secrets.token_hex(16 if is_never_typed else 4),
        "task_id": task.id if task else None,
        "thread_id": thread_id,
        "kind": new.operation.KIND,
        "arguments": asdict(new.operation),
        "state": EffectState.WAITING if new.waits_because else EffectState.READY,
        "created_at": now(),
        "moved_at": now(),
        "due_at": None if new.waits_because else now(),
        "queued": queued,
        "decided_in": task.id if task and queued else None,
    }


def to_effect(db: Connection, row: AnyRow) -> Effect:
    effect = Effect(
        id=row.id,
        key=row.key,
        thread_id=row.thread_id,
        thread=row.thread,
        asker=row.asker,
        tool=row.tool,
        operation=to_value(_kind_named(db, row.kind), row.arguments),
        at_home=row.at_home,
        admins_only=row.admins_only,
        waits_because=row.waits_because,
        shown=row.shown,
        state=EffectState(row.state),
        version=row.version,
        tries=Tries(row.failures, row.outage_since),
        created_at=row.created_at,
        sent_at=row.sent_at,
        due_at=row.due_at,
        decided_by=row.decided_by,
        outcome=row.outcome,
        result=row.result,
        ended_in_doubt=row.in_doubt,
    )
    expired = effect.state is EffectState.WAITING and effect.expires_at <= now()
    return replace(effect, state=EffectState.EXPIRED) if expired else effect


def _kind_named(db: Connection, name: str) -> type[Operation]:
    for kind in effect_kinds(db):
        if name == kind.KIND:
            return kind
    raise LookupError(f"No feature lists the kind of effect {name}. Add its class to a feature's `effects`.")


def to_value(kind: type[T], columns: Mapping[Any, Any]) -> T:
    """Builds a value whose fields are named as its columns are."""
    return msgspec.convert({str(name): value for name, value in columns.items()}, kind)


async def in_pages(database: Database, query: AnyQuery, values: Mapping[str, Any]) -> list[AnyRow]:
    """Reads rows a few at a time, so that other work goes on. The first column must be their id."""
    rows: list[AnyRow] = []
    while True:
        page = await database.read(partial(_page, query, {**values, "after": rows[-1][0] if rows else 0}))
        rows += page
        if len(page) < _PAGE:
            return rows
        await asyncio.sleep(0)


def _page(query: AnyQuery, values: Mapping[str, Any], db: Connection) -> list[AnyRow]:
    return list(db.execute(_paged(query), values))


@cache  # So the query must be a constant.
def _paged(query: AnyQuery) -> AnyQuery:
    row_id = query.selected_columns[0]
    return query.where(row_id > bindparam("after")).order_by(row_id).limit(_PAGE)
