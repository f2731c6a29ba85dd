"""Changes the state of an event, a task or an effect that a worker has read.

Each change names the version that its maker saw. If another process has changed the row since, nothing is
written and `SupersededError` is raised. That is what keeps two workers from both finishing one piece of work.
"""

from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Connection, Table, Update, bindparam, select, update

from ghconv.db.rows import AnyQuery
from ghconv.db.tables import effects, events, steps, tasks
from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import SupersededError
from ghconv.domain.events import Event, EventState
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.engine.upkeep import remove_progress
from ghconv.engine.waking import announce, listen

Row = TypeVar("Row", Event, Task, Effect)

_TABLES = {Event: events, Task: tasks, Effect: effects}
_ADD_STEP = steps.insert()


def move_event(db: Connection, event: Event, state: EventState, detail: str, **changes: Any) -> Event:
    """Changes an event. One that is still undecided is due now, unless `due_at` is among the changes."""
    is_open = state in (EventState.STORED, EventState.WAITING)
    changes.setdefault("due_at", now() if is_open else None)
    moved = replace(event, state=state, **changes)
    verdict, body = moved.verdict, moved.message.body
    columns = {
        "action": verdict.action if verdict else None,
        "reason": verdict.reason if verdict else None,
        "ground": verdict.ground if verdict else None,
        "was_declined": verdict.was_declined if verdict else False,
        "role": moved.role,
        "error": moved.error,
    }
    if body != event.message.body:  # Otherwise a holder who read it before an edit would bring back old text.
        columns["body"] = body
    moved = _save(db, moved, columns)
    _add_step(db, "event_id", event, state, detail)
    return moved


def move_task(db: Connection, task: Task, state: TaskState, detail: str, **changes: Any) -> Task:
    """Changes a task. One that has not ended is due now, unless `due_at` is among the changes."""
    changes.setdefault("due_at", None if state.ended else now())
    moved = replace(task, state=state, **changes)
    columns = {name: getattr(moved, name) for name in ("attempts", "crashes", "error", "reply_key")}
    moved = _save(db, moved, columns | (work_row(moved.work) if "work" in changes else {}))
    _add_step(db, "task_id", task, state, detail)
    if task.attempts and (state.ended or state is TaskState.DEFERRED):
        remove_progress(db, task)
    if state.ended:
        listen(db, task, ())
        announce(db, topics.of_task(task.id))
    return moved


def move_effect(
    db: Connection, held: Effect, state: EffectState, why: str | None, due_at: datetime | None, **changes: Any
) -> Effect:
    """Changes an effect. A new outcome ends its doubt, unless `ended_in_doubt` is among the changes."""
    changes.setdefault("ended_in_doubt", False)
    moved = replace(held, state=state, outcome=why, due_at=due_at, **changes)
    columns = {
        "outcome": why,
        "in_doubt": moved.ended_in_doubt,
        "sent_at": moved.sent_at,
        "result": moved.result,
    }
    return _save(db, moved, columns)


def give_up_effect(db: Connection, held: Effect, why: str, **changes: Any) -> Effect:
    """Fails an effect that nobody has looked for. If it may have arrived, it stays in doubt and says so."""
    outcome = held.with_doubt(why)
    return move_effect(
        db, held, EffectState.FAILED, outcome, None, ended_in_doubt=held.is_in_doubt, **changes
    )


def check_version(db: Connection, held: Event | Task | Effect) -> None:
    """Raises unless the row is still as its holder saw it."""
    if db.scalar(_version(_TABLES[type(held)]), {"id": held.id}) != held.version:
        raise SupersededError(f"{held.key} was stopped or taken over.")


def work_row(work: Work) -> dict[str, Any]:
    return vars(work) | {"arguments": work.arguments or None, "report": work.report or None}


def _save(db: Connection, moved: Row, columns: dict[str, Any]) -> Row:
    schedule = {"state": moved.state, "due_at": moved.due_at, "moved_at": now(), **vars(moved.tries)}
    fence = {"moved": moved.id, "seen": moved.version, "version": moved.version + 1}
    if db.execute(_change(_TABLES[type(moved)]), columns | schedule | fence).rowcount != 1:
        raise SupersededError(f"{moved.key} was stopped or taken over.")
    return replace(moved, version=moved.version + 1)


def _add_step(db: Connection, owner: str, before: Event | Task, state: str, detail: str) -> None:
    """Records the change for `ghconv why`. A retry that fails as the last one did adds no step."""
    if state != before.state or db.execute(_latest_step(owner), {"id": before.id}).first() != (state, detail):
        db.execute(_ADD_STEP, {owner: before.id, "at": now(), "state": state, "detail": detail})


@cache
def _change(table: Table) -> Update:
    return update(table).where(table.c.id == bindparam("moved"), table.c.version == bindparam("seen"))


@cache
def _version(table: Table) -> AnyQuery:
    return select(table.c.version).where(table.c.id == bindparam("id"))


@cache
def _latest_step(owner: str) -> AnyQuery:
    own = select(steps.c.state, steps.c.detail).where(steps.c[owner] == bindparam("id"))
    return own.order_by(steps.c.id.desc()).limit(1)
