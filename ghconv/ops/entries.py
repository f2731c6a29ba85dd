"""Joins events with their tasks, which is how every command shows them.

An entry is an event with the state of its task. An exchange is an entry with all its steps and effects.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from ghconv.agent.spend import FIGURES, before_retry
from ghconv.db.rows import IS_REPLY, find_effects, find_events, find_tasks
from ghconv.db.tables import effects, events, spend, steps, tasks, turns
from ghconv.domain.effects import EffectState
from ghconv.domain.events import Action, Event, EventState
from ghconv.domain.sessions import Entry, Exchange, Step
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, TaskState

SENDING = EffectState.SENDING
IS_SENDING = (
    select(effects.c.id).where(effects.c.key == tasks.c.reply_key, effects.c.state == SENDING).exists()
)


def find_entries(
    db: Connection, of_events: ColumnElement[bool], of_tasks: ColumnElement[bool]
) -> list[Entry]:
    """Returns the entries of the events and of the tasks that match, in the order written."""
    return [_entry(db, *pair) for pair in _pairs(db, of_events, of_tasks)]


def find_exchanges(
    db: Connection, of_events: ColumnElement[bool], of_tasks: ColumnElement[bool]
) -> list[Exchange]:
    return [_exchange(db, *pair) for pair in _pairs(db, of_events, of_tasks)]


def _pairs(
    db: Connection, of_events: ColumnElement[bool], of_tasks: ColumnElement[bool]
) -> list[tuple[Event | None, list[Task]]]:
    """Returns each event with the tasks that its verdicts led to, and each requested task with no event.

    An event has two tasks if it was refused, and then replayed and answered. The current one comes last.
    """
    by_verdict = tasks.c.source.is_(None)
    ids = select(events.c.id).where(of_events).union(select(tasks.c.event_id).where(of_tasks, by_verdict))
    own: dict[int, list[Task]] = {}
    for task in sorted(find_tasks(db, tasks.c.event_id.in_(ids), by_verdict), key=_is_current):
        own.setdefault(task.event.id if task.event else 0, []).append(task)
    dated: list[tuple[datetime, Event | None, list[Task]]] = [
        *(
            (event.message.created_at, event, own.get(event.id, []))
            for event in find_events(db, events.c.id.in_(ids))
        ),
        *(
            (task.stored_at.replace(microsecond=0), None, [task])
            for task in find_tasks(db, of_tasks, ~by_verdict)
        ),
    ]
    return [(event, its_tasks) for _, event, its_tasks in sorted(dated, key=lambda each: each[0])]


def _is_current(task: Task) -> bool:
    assert task.event
    is_refused = task.event.verdict is not None and task.event.verdict.action is Action.REFUSE
    return (task.key == task.event.key) != is_refused


def _entry(db: Connection, event: Event | None, its_tasks: list[Task]) -> Entry:
    if event and event.state is not EventState.DECIDED:
        progress: dict[str, Any] = {"state": event.state, "error": event.error, "due_at": event.due_at}
    elif not its_tasks:  # Its refusal was never posted, and has passed to a later comment.
        progress = {"state": TaskState.STOPPED, "error": None, "due_at": None}
    else:
        task = its_tasks[-1]
        is_sending = task.state is TaskState.READY and db.scalar(
            select(IS_SENDING).where(tasks.c.id == task.id)
        )
        progress = {
            "state": SENDING if is_sending else task.state,
            "error": task.error,
            "due_at": task.due_at,
        }
    if event is None:
        task, asker = its_tasks[0], its_tasks[0].principal.account
        return Entry(
            key=task.key,
            thread=task.thread,
            kind="request",
            author=asker,
            created_at=task.stored_at,
            role=None,
            source=task.source or "terminal",
            verdict=task.as_requested,
            **progress,
        )
    message = event.message
    return Entry(
        key=event.key,
        thread=message.thread,
        kind=message.kind,
        author=message.author,
        created_at=message.created_at,
        github_id=message.id,
        lane=message.lane,
        hunk=message.hunk,
        body=message.body,
        url=message.url,
        role=event.role,
        source=event.source,
        verdict=event.verdict,
        **progress,
    )


def _exchange(db: Connection, event: Event | None, its_tasks: list[Task]) -> Exchange:
    entry, ids = _entry(db, event, its_tasks), [task.id for task in its_tasks]
    replies = find_effects(db, effects.c.task_id.in_(ids), IS_REPLY)
    own_steps = steps.c.task_id.in_(ids) | (steps.c.event_id == (event.id if event else 0))
    taken = [
        Step(row.at, row.state, row.detail)
        for row in db.execute(select(steps).where(own_steps).order_by(steps.c.id))
    ]
    for reply in replies:  # An effect keeps no steps, only when it was last sent.
        if reply.sent_at and taken:
            place = sum(step.at <= reply.sent_at for step in taken)
            taken.insert(place, Step(reply.sent_at, SENDING, f"the {reply.tool}"))
    first = Step((event or its_tasks[0]).stored_at, EventState.STORED, f"heard by {entry.source}")
    spent = select(*FIGURES).where(spend.c.turn.in_([entry.key, before_retry(entry.key)]))
    return Exchange(
        entry=entry,
        steps=(first, *taken),
        replies=tuple(replies),
        writes=tuple(find_effects(db, effects.c.task_id.in_(ids), ~IS_REPLY)),
        transcript=db.scalar(select(turns.c.transcript).where(turns.c.task_id.in_(ids))),
        usage=Usage(entry.key, *db.execute(spent).one()),
    )
