"""Erases a session's text. The keys stay, so that nothing old is answered again."""

from collections.abc import Callable, Sequence

from sqlalchemy import ColumnElement, Connection, delete, null, select, update

from ghconv.agent.history import clear_history
from ghconv.agent.readings import readings_of
from ghconv.db.database import Database, Queries, writes
from ghconv.db.facts import UNSCRUBBED, set_fact
from ghconv.db.rows import IS_REPLY, find_events, find_tasks, find_thread
from ghconv.db.tables import effects, events, readings, steps, tasks, threads
from ghconv.domain.clock import now
from ghconv.domain.events import Event, EventState
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.edits.erasing import erase_from_turns, sources_of
from ghconv.edits.removal import distinctive, pieces_of
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import check_version, move_event


class Forgetting(Queries):
    def __init__(self, database: Database, erasers: Sequence[Callable[[Connection, int], None]]) -> None:
        """`erasers` are given a thread's id, and erase what other features keep of it."""
        super().__init__(database)
        self._erasers = erasers

    async def forget(self, thread_id: int, command: Task | None = None) -> None:
        """Erases all of a session, or all that came before a `/forget`, and clears the disk of it."""
        await self.erase(thread_id, command)
        await self.database.scrub(may_block=True)

    @writes
    def erase(self, db: Connection, thread_id: int, cause: Task | Event | None) -> None:
        """Erases a session, but spares what asked for this and whatever was written after that."""
        if cause:
            check_version(db, cause)
        spared = cause.event if isinstance(cause, Task) else cause
        thread = find_thread(db, thread_id)
        spared_tasks = _erase_events_and_tasks(db, thread_id, spared)
        in_thread = (effects.c.thread_id == thread_id) | (effects.c.thread == str(thread.ref))
        is_old = effects.c.task_id.is_(None) | effects.c.task_id.not_in(spared_tasks)
        db.execute(delete(effects).where(in_thread, is_old, ~IS_REPLY))
        _erase_elsewhere(db, thread_id, thread)
        for eraser in self._erasers:
            eraser(db, thread_id)
        clear_history(db, thread_id)
        at = spared.message.created_at if spared else now()
        blank = {"title": "", "opening": "", "blank": True, "forgotten_at": at}
        db.execute(update(threads).where(threads.c.id == thread_id).values(blank))
        set_fact(db, UNSCRUBBED, "yes")


def _erase_events_and_tasks(db: Connection, thread_id: int, spared: Event | None) -> list[int]:
    """Returns the ids of the tasks that it has spared."""
    old = [events.c.thread_id == thread_id]
    requested: ColumnElement[bool] = tasks.c.event_id.is_(None)
    if spared:
        later = (events.c.id > spared.id) & (events.c.created_at >= spared.message.created_at)
        old += [events.c.id != spared.id, ~later]
        requested &= tasks.c.stored_at <= spared.stored_at
    old_events = select(events.c.id).where(*old)
    is_old = (tasks.c.thread_id == thread_id) & (tasks.c.event_id.in_(old_events) | requested)
    old_tasks = select(tasks.c.id).where(is_old)

    for event in find_events(db, *old, events.c.due_at.is_not(None) | (events.c.state == EventState.FAILED)):
        move_event(db, event, EventState.STOPPED, "forgotten")
    for task in find_tasks(db, is_old, tasks.c.due_at.is_not(None) | (tasks.c.state == TaskState.FAILED)):
        stop_task(db, task, "forgotten")
    # The rows of replies stay, since their markers tell the session's own comments on GitHub.
    for row in db.execute(select(effects).where(effects.c.task_id.in_(old_tasks), IS_REPLY)).all():
        db.execute(
            update(effects).where(effects.c.id == row.id).values(arguments=row.arguments | {"body": ""})
        )
    # An error can quote a prompt.
    db.execute(delete(steps).where(steps.c.event_id.in_(old_events) | steps.c.task_id.in_(old_tasks)))
    db.execute(update(tasks).where(is_old).values(arguments=null(), report=None, error=None, forgotten=True))
    db.execute(update(events).where(*old).values(body="", hunk=null(), error=None, forgotten=True))
    db.execute(update(events).where(events.c.thread_id == thread_id).values(payload=None))
    return list(db.scalars(select(tasks.c.id).where(tasks.c.thread_id == thread_id, ~tasks.c.forgotten)))


def _erase_elsewhere(db: Connection, thread_id: int, thread: Thread) -> None:
    """Other sessions can have read the thread with their tools."""
    own = readings.c.task_id.in_(select(tasks.c.id).where(tasks.c.thread_id == thread_id))
    db.execute(delete(readings).where(own))
    rows = db.execute(select(readings.c.task_id, readings.c.text).where(readings_of(thread))).all()
    db.execute(delete(readings).where(readings_of(thread)))
    pieces = distinctive(pieces_of(" ".join(row.text for row in rows)))
    erase_from_turns(db, {row.task_id for row in rows}, lambda reader: sources_of(db, reader).without(pieces))
