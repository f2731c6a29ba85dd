"""Adds tasks, and records each step of their lives: queued → running → ready → done."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import has_row, is_automatic, tasks_where, to_task, update_row, update_rows
from ghconv.db.tables import effects, steps, tasks, threads, turns
from ghconv.db.threads import register_threads
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, NewEffect, Purpose
from ghconv.domain.errors import InterruptedTooOftenError
from ghconv.domain.events import Event, Source, Tries
from ghconv.domain.people import Principal
from ghconv.domain.tasks import CONTINUATION, Task, TaskState, Work
from ghconv.domain.threads import Thread
from ghconv.engine.effects import IS_WAITING, add_reply, call_off, withdraw_unsent
from ghconv.engine.outcomes import Done, Failed, RetryAt, Wait
from ghconv.engine.policy import MOST_ATTEMPTS, MOST_CRASHES
from ghconv.engine.transitions import check_version, move_task, work_row
from ghconv.engine.waking import listen, listens_to
from ghconv.text.marker import digest

_WITH_KEY = tasks_where(tasks.c.key == bindparam("key"))
_ADD = tasks.insert().returning(tasks)


class FinalComment(NamedTuple):
    """The reply or the notice that ends a task, before it is stored."""

    reply: NewEffect
    shown: Collection[str] = ()
    """The ids of the approvals that it shows whole."""


class Tasks(Queries):
    @writes
    def request(
        self,
        db: Connection,
        key: str,
        work: Work,
        thread: Thread,
        principal: Principal,
        source: Source,
        parent: Task | None = None,
    ) -> Task:
        """Adds a task that a tool or the operator asks for, unless its key is taken.

        `parent` is the task that asks for it, if one does.
        """
        if parent:
            check_version(db, parent)
        if earlier := task_with_key(db, key):
            return earlier
        if parent:
            thread_id, event_id = parent.thread_id, parent.event.id if parent.event else None
        else:
            known = register_threads(db, [thread], self.database.secrets())
            thread_id, event_id = known[thread.repo.id, thread.number].id, None
        return add_task(db, key, work, thread_id, principal, source=source, event_id=event_id)

    @writes
    def continue_after(self, db: Connection, task: Task, write: Effect) -> None:
        """Adds the task that goes on for the same asker and lane, once a write is decided on."""
        check_version(db, task)
        key = f"{CONTINUATION}:{digest(write.key)}"
        if task_with_key(db, key):
            return
        arguments = {"continues_after": write.key, "asked_in": task.id}
        work = Work(kind=CONTINUATION, serial=False, arguments=arguments)
        origin = {"event_id": task.event.id if task.event else None, "lane": task.lane}
        add_task(db, key, work, task.thread_id, task.principal, source="turn", **origin)

    @reads
    def with_key(self, db: Connection, key: str) -> Task | None:
        return task_with_key(db, key)

    @reads
    def are_all_automatic(self, db: Connection, event: Event) -> bool:
        """Returns whether an event has led to automatic tasks, and to no other."""
        return set(db.scalars(select(is_automatic(tasks)).where(tasks.c.event_id == event.id))) == {True}

    @reads
    def has_waited(self, db: Connection, task: Task) -> bool:
        return has_row(db, steps, steps.c.task_id == task.id, steps.c.state == TaskState.WAITING)

    @reads
    def check_version(self, db: Connection, task: Task) -> None:
        check_version(db, task)

    @writes
    def begin(self, db: Connection, task: Task, save: Callable[[Connection], None] | None) -> Task:
        """Counts an attempt before it runs, so that one which kills the process counts too."""
        assert task.state is not TaskState.WAITING, "news cannot wake a task that runs"
        crashes = task.crashes + 1 if task.was_cut_short else task.crashes
        if crashes >= MOST_CRASHES:
            raise InterruptedTooOftenError(f"{MOST_CRASHES} attempts in a row ended with the process.")
        if task.was_cut_short and task.attempts >= MOST_ATTEMPTS:
            raise InterruptedTooOftenError(f"It was begun {task.attempts} times, and was interrupted again.")
        if save:
            save(db)
        if task.state is TaskState.RUNNING and not task.was_cut_short:  # It has waited after a failure.
            attempts, detail = task.attempts, "it goes on"
        else:
            attempts, detail = task.attempts + 1, f"attempt {task.attempts + 1}"
        return move_task(db, task, TaskState.RUNNING, detail, attempts=attempts, crashes=crashes, error=None)

    @writes
    def finish(self, db: Connection, task: Task, done: Done, draft: FinalComment | None) -> Task:
        """Stores a handler's results together with its reply. After this, that handler never runs again."""
        if done.then:
            fresh = {"tries": Tries(), "error": None}
            task = move_task(db, task, TaskState.QUEUED, done.detail, work=done.then, **fresh)
        elif draft:
            _add_final_comment(db, task, draft)
            detail = done.detail or f"the {done.purpose} is written"
            task = move_task(db, task, TaskState.READY, detail, reply_key=draft.reply.key, error=None)
        else:
            task = move_task(db, task, TaskState.DONE, done.detail, error=None)
        if done.save:
            done.save(db)
        return task

    @writes
    def wait(self, db: Connection, task: Task, wait: Wait) -> Task:
        """Puts a task to sleep. That fails if it was woken since it was read, and it then looks again."""
        assert not task.work.serial, "it would hold up its thread"
        fresh = {"tries": Tries(), "crashes": 0, "error": None}
        if task.tries.outage_since:
            withdraw_unsent(db, task)
        state = TaskState.QUEUED if wait.is_owed else TaskState.WAITING
        # News of a new topic may have come since the handler looked, when nobody listened for it yet.
        due_at = wait.until if listens_to(db, task, wait.topics) else now()
        task = move_task(db, task, state, wait.why, due_at=due_at, **fresh)
        added = wait.save(db) if wait.save else None
        listen(db, task, [*wait.topics, *(added or ())])
        return task

    @writes
    def postpone(self, db: Connection, task: Task, retry: RetryAt) -> Task:
        """Gives a task its next due time. One whose attempt has failed goes on later where it left off."""
        error = retry.why if retry.is_failure else None
        if task.state is TaskState.WAITING:  # An outage must not put all that wait among the requests.
            state = TaskState.WAITING
        elif retry.defers:
            state = TaskState.DEFERRED
        elif task.state is TaskState.READY:
            state = TaskState.READY
            if task.reply_key == Purpose.NOTICE.key(task.key):
                error = task.error  # It keeps the error that its notice is about.
        elif task.state is TaskState.RUNNING and error:
            state = TaskState.RUNNING
        else:
            state = TaskState.QUEUED
        tries = retry.tries or task.tries
        # The process has outlived this attempt, so the earlier crashes are no longer in a row.
        return move_task(db, task, state, retry.why, due_at=retry.at, tries=tries, crashes=0, error=error)

    @writes
    def fail(self, db: Connection, task: Task, failed: Failed, notice: FinalComment | None) -> Task:
        """Ends a task, once its notice is out. One that fails again after a retry gets no second notice."""
        why = failed.detail
        if notice and _add_final_comment(db, task, notice):
            return move_task(db, task, TaskState.READY, why, reply_key=notice.reply.key, error=why)
        return move_task(db, task, TaskState.FAILED, why, error=why)

    @writes
    def end(self, db: Connection, task: Task, state: TaskState, detail: str) -> Task:
        return move_task(db, task, state, detail, error=task.error if state is TaskState.FAILED else None)


def task_with_key(db: Connection, key: str) -> Task | None:
    row = db.execute(_WITH_KEY, {"key": key}).first()
    return to_task(db, row) if row else None


def add_task(
    db: Connection,
    key: str,
    work: Work,
    thread_id: int,
    principal: Principal,
    *,
    source: Source,
    **origin: object,
) -> Task:
    """Adds a task that no verdict has asked for. `origin` may have an `event_id` and a `lane`."""
    update_row(db, threads, thread_id, asked_at=now(), active_at=now())
    times = {"asked_at": now(), "asked_id": 0, "stored_at": now()}
    return _add(db, key, work, principal, {"thread_id": thread_id, "source": source, **origin, **times})


def add_task_for(db: Connection, event: Event, key: str, work: Work, principal: Principal) -> Task:
    """Adds the task that a verdict leads to. If the event was decided before, its task begins anew."""
    message = event.message
    origin = {"thread_id": event.thread_id, "event_id": event.id, "lane": message.lane}
    times = {"asked_at": message.created_at, "asked_id": message.id, "stored_at": event.stored_at}
    if earlier := task_with_key(db, key):
        renewed = origin | times | {"role": principal.role, "forgotten": False}
        update_row(db, tasks, earlier.id, **renewed)
        move_task(db, earlier, TaskState.QUEUED, "it is queued again", work=work, tries=Tries(), error=None)
        return to_task(db, db.execute(_WITH_KEY, {"key": key}).one())
    return _add(db, key, work, principal, origin | times)


def stop_task(db: Connection, task: Task, why: str, by: str | None = None) -> None:
    """Ends a task with no reply, and denies the approvals that it asked for in the name of `by`."""
    current = task_with_key(db, task.key)
    if current and current.state is task.state and not task.work.serial:
        task = current  # If several are stopped together, the end of an earlier one can have woken it.
    move_task(db, task, TaskState.STOPPED, why, error=None)
    withdraw_unsent(db, task)
    db.execute(delete(turns).where(turns.c.task_id == task.id, turns.c.position.is_(None)))
    deny_approvals(db, task, by)


def deny_approvals(db: Connection, task: Task, by: str | None) -> None:
    """Denies what a task has asked for, and stops a command that is running for it."""
    call_off(db, effects.c.task_id == task.id, by)
    if key := task.work.continues_after:
        call_off(db, effects.c.key == key, by)
    denial = {"state": EffectState.DENIED, "decided_by": by, "version": effects.c.version + 1}
    update_rows(db, effects, effects.c.task_id == task.id, IS_WAITING, **denial)


def _add(db: Connection, key: str, work: Work, principal: Principal, origin: Mapping[str, object]) -> Task:
    account = principal.account
    who = {"principal": principal.kind, "login": account.login, "user_id": account.id, "role": principal.role}
    schedule = {"state": TaskState.QUEUED, "due_at": now(), "moved_at": now()}
    return to_task(db, db.execute(_ADD, {"key": key, **work_row(work), **who, **origin, **schedule}).one())


def _add_final_comment(db: Connection, task: Task, draft: FinalComment) -> bool:
    """Stores the comment that ends a task. Returns false if that one was posted before."""
    withdraw_unsent(db, task)
    is_new = add_reply(db, task, draft.reply, replacing_failed=True).state is EffectState.READY
    if is_new and draft.shown:
        update_rows(db, effects, effects.c.id.in_(draft.shown), shown=True)
    return is_new
