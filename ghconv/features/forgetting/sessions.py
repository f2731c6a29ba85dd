"""Erases all of a session: on request, when its thread is deleted, or when its repository is made public."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection, delete, null, select

from ghconv.agent.history import clear_history
from ghconv.db.database import Database, Queries, writes
from ghconv.db.facts import note_erasure
from ghconv.db.rows import (
    IS_A_NOTE,
    IS_REPLY,
    Condition,
    find_events,
    find_tasks,
    find_thread,
    has_row,
    readings_of,
    update_row,
    update_rows,
)
from ghconv.db.tables import effects, events, inbox_issues, notes, readings, steps, tasks, threads, work_trees
from ghconv.db.threads import session_ids
from ghconv.domain.clock import now
from ghconv.domain.events import Event, EventState
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.engine.effects import IS_WAITING
from ghconv.engine.posts import tell_thread
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import check_version, move_event
from ghconv.engine.upkeep import Progress
from ghconv.features.forgetting.copies import read_by_tasks
from ghconv.features.forgetting.erasure import erase_from_sessions, loss_of
from ghconv.features.forgetting.sources import work_trees_of
from ghconv.workspace.disk import Disk
from ghconv.workspace.store import is_uncommitted, remove_orphans

_FORGOTTEN = (
    "I was told to erase what I remembered of this thread, and have done so. That includes its notes, the "
    "writes that waited for approval, and any changes that I had not committed."
)
_STARTED_OVER = (
    "This repository was made public, and I had read private text here. So I have dropped what I knew of "
    "this thread, with any changes that I had not committed."
)


class Forgetting(Queries):
    """Erases a session's text. The keys stay, so that nothing old is answered again."""

    def __init__(
        self, database: Database, disk: Disk, erasers: Sequence[Callable[[Connection, int], None]]
    ) -> None:
        """`erasers` are given a thread's id, and erase what other features keep of it."""
        super().__init__(database)
        self._disk, self._erasers = disk, erasers

    async def forget(self, thread_id: int, command: Task | None = None) -> None:
        """Erases all of a session, or all that came before a `/forget`, and clears the disk of it."""
        await self._forget(thread_id, command)
        await self.database.scrub(may_block=True)
        await self.remove_work_trees()

    @writes
    def _forget(self, db: Connection, thread_id: int, command: Task | None) -> None:
        if command:
            check_version(db, command)
        for session in (*session_ids(db, thread_id), *_inbox_issues_of(db, thread_id)):
            # A command's own thread is told by its reply.
            must_be_told = _holds_work(db, session) and not (command and command.thread_id == session)
            self._erase(db, session, command.event if command else None)
            if must_be_told:
                tell_thread(db, session, _FORGOTTEN, cause=now())

    async def remove_work_trees(self) -> None:
        """Removes this machine's files of the work trees that were erased."""
        await remove_orphans(self.database, self._disk)

    @writes
    def erase(self, db: Connection, thread_id: int, news: Event | None) -> None:
        """Erases a session and tells nobody, since its thread is gone or has been told."""
        if news:
            check_version(db, news)
        self._erase(db, thread_id, news)

    def _erase(self, db: Connection, thread_id: int, spared: Event | None) -> None:
        """Erases a session, but for the event that asked for this and whatever was written after that."""
        thread = find_thread(db, thread_id)
        spared_tasks = _erase_events_and_tasks(db, thread_id, spared)
        in_thread = (effects.c.thread_id == thread_id) | (effects.c.thread == str(thread.ref))
        is_old = effects.c.task_id.is_(None) | effects.c.task_id.not_in(spared_tasks)
        # A progress comment holds nobody's text, and must still be removed.
        is_no_answer = ~IS_REPLY | effects.c.task_id.is_(None)
        db.execute(delete(effects).where(in_thread, is_old, is_no_answer, effects.c.kind != Progress.KIND))
        _erase_elsewhere(db, thread_id, thread)
        for eraser in self._erasers:
            eraser(db, thread_id)
        _clear_session(db, thread_id)
        at = spared.message.created_at if spared else now()
        update_row(db, threads, thread_id, title="", opening="", blank=True, forgotten_at=at)
        note_erasure(db)


def start_over(db: Connection, thread_id: int) -> None:
    """Drops a session's history and its work trees, which can hold more than a public thread may show."""
    _clear_session(db, thread_id)
    tell_thread(db, thread_id, _STARTED_OVER, cause=now())


def _inbox_issues_of(db: Connection, thread_id: int) -> Sequence[int]:
    """Returns the sessions of a pull request's issues in the inbox, which are all about its findings."""
    is_it = (threads.c.repo_id == inbox_issues.c.repo_id) & (threads.c.number == inbox_issues.c.number)
    return db.scalars(select(threads.c.id).where(is_it, inbox_issues.c.thread_id == thread_id)).all()


def _holds_work(db: Connection, thread_id: int) -> bool:
    """Says whether a session has uncommitted changes, a write that waits, or a note."""
    comments = select(events.c.id).where(events.c.thread_id == thread_id)
    return (
        any(is_uncommitted(db, tree._mapping) for tree in work_trees_of(db, thread_id))
        or has_row(db, effects, effects.c.thread_id == thread_id, IS_WAITING)
        or has_row(db, notes, notes.c.event_id.in_(comments), IS_A_NOTE)
    )


def _erase_events_and_tasks(db: Connection, thread_id: int, spared: Event | None) -> list[int]:
    """Empties a session's events and tasks. Returns the ids of the tasks that it has spared."""
    old = [events.c.thread_id == thread_id]
    requested: Condition = tasks.c.event_id.is_(None)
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
        update_row(db, effects, row.id, arguments=row.arguments | {"body": ""})
    # An error can quote a prompt.
    db.execute(delete(steps).where(steps.c.event_id.in_(old_events) | steps.c.task_id.in_(old_tasks)))
    update_rows(db, tasks, is_old, arguments=null(), report=None, error=None, forgotten=True)
    update_rows(db, events, *old, body="", hunk=null(), error=None, forgotten=True)
    update_rows(db, events, events.c.thread_id == thread_id, payload=None)
    return list(db.scalars(select(tasks.c.id).where(tasks.c.thread_id == thread_id, ~tasks.c.forgotten)))


def _erase_elsewhere(db: Connection, thread_id: int, thread: Thread) -> None:
    """Erases a thread's texts from the other sessions that have read them with their tools."""
    own = readings.c.task_id.in_(select(tasks.c.id).where(tasks.c.thread_id == thread_id))
    db.execute(delete(readings).where(own))
    read = read_by_tasks(db, readings_of(thread))
    db.execute(delete(readings).where(readings_of(thread)))
    readers = {each.task_id for each in read if each.task_id}
    erase_from_sessions(db, readers, [loss_of(each, "") for each in read])


def _clear_session(db: Connection, thread_id: int) -> None:
    """Clears the history, and the work trees too, since they can hold whatever the session had read."""
    clear_history(db, thread_id)
    db.execute(delete(work_trees).where(work_trees.c.thread_id == thread_id))
