"""Mends a session for the operator, by trying again what has failed or by erasing it."""

from dataclasses import dataclass

from sqlalchemy import Connection, Table

from ghconv.agent.spend import before_retry
from ghconv.app import FEATURES, open_app
from ghconv.db.rows import IS_REPLY, Condition, find_effects, find_events, find_tasks, update_rows
from ghconv.db.tables import effects, events, spend, tasks
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.events import Tries
from ghconv.domain.tasks import Scope, Task, TaskState
from ghconv.engine.events import reopen_event
from ghconv.engine.queue import within
from ghconv.engine.transitions import move_effect, move_task
from ghconv.features.feature import forgetting_for
from ghconv.ops.jobs import job_that_has_left, standing_of
from ghconv.ops.reports import Entry
from ghconv.ops.serve import check_login, work_and_report
from ghconv.ops.sessions import has_failed
from ghconv.ops.status import writes_to_retry
from ghconv.settings import Settings
from ghconv.store import open_store

_WHY = "retried by the operator"


@dataclass(frozen=True)
class Retried:
    keys: list[str]
    """The keys of the entries that are tried again."""
    writes: int
    """The number of writes that are tried again and have no entry, such as an inbox's update."""
    left_alone: dict[str, str]
    """For each thread whose job has stopped or gone on without its failed task, how that job stands."""


async def forget(settings: Settings, thread_id: int) -> None:
    with open_store(settings) as database:
        await forgetting_for(FEATURES, database, settings).forget(thread_id)


async def retry_failed(settings: Settings, thread_id: int | None) -> Retried:
    """Queues what has failed again, at the step where it failed. What pauses after an error is due now."""
    with open_store(settings) as database:
        return await database.write(lambda db: _retry_failed(db, Scope(thread_id)))


async def work_on(settings: Settings, thread_id: int | None) -> list[Entry]:
    async with open_app(settings) as app:
        await check_login(app)
        return await work_and_report(app, Scope(thread_id))


def _retry_failed(db: Connection, scope: Scope) -> Retried:
    paused_events = find_events(db, _pauses(events), *within(events, scope))
    paused_tasks = find_tasks(db, _pauses(tasks), *within(tasks, scope))
    for table in (events, tasks):
        update_rows(db, table, _pauses(table), *within(table, scope), due_at=now())
    its_reply = (
        effects.c.task_id.in_([task.id for task in paused_tasks]),
        effects.c.state == EffectState.READY,
    )
    update_rows(db, effects, *its_reply, due_at=now())
    failed_events = find_events(db, has_failed(events), *within(events, scope))
    left_alone = _close_what_jobs_have_left(db, scope)
    failed_tasks = find_tasks(db, has_failed(tasks), *within(tasks, scope))
    for event in failed_events:
        reopen_event(db, event, _WHY)
    for task in failed_tasks:
        _retry(db, task)
    writes = writes_to_retry(db, scope.thread_id)
    for write in writes:
        move_effect(db, write, EffectState.READY, write.outcome, now(), ended_in_doubt=write.ended_in_doubt)
    keys = [event.key for event in (*failed_events, *paused_events)]
    return Retried([*keys, *(task.key for task in (*failed_tasks, *paused_tasks))], len(writes), left_alone)


def _close_what_jobs_have_left(db: Connection, scope: Scope) -> dict[str, str]:
    """Ends each failed task of a job that it is too late to try again, so that `status` lets it go."""
    left_alone = {}
    for task in find_tasks(db, has_failed(tasks), *within(tasks, scope)):
        if job := job_that_has_left(db, task):
            move_task(db, task, TaskState.STOPPED, "it is not tried again, since its job has left it behind")
            remedy = " A member's /finish takes it up again." if job.is_over else ""
            left_alone[str(task.thread.ref)] = f"{standing_of(job)}.{remedy}"
    return left_alone


def _pauses(table: Table) -> Condition:
    return (table.c.due_at > now()) & table.c.error.is_not(None)


def _retry(db: Connection, task: Task) -> None:
    """Queues a failed task again. If only its reply failed, that is sent as it is, with no new turn."""
    update_rows(db, spend, spend.c.turn == task.key, turn=before_retry(task.key))
    fresh = {"tries": Tries(), "crashes": 0, "error": None}
    is_last_word = effects.c.tool.in_([Purpose.REPLY, Purpose.REFUSAL])
    is_unsent = effects.c.state == EffectState.FAILED
    unsent = find_effects(db, effects.c.task_id == task.id, IS_REPLY, is_last_word, is_unsent)
    if task.event and task.event.verdict is None and task.is_request:  # It was edited since.
        move_task(db, task, TaskState.STOPPED, _WHY, **fresh)
        reopen_event(db, task.event, _WHY)
    elif unsent:
        move_effect(db, unsent[0], EffectState.READY, None, now(), tries=Tries())
        move_task(db, task, TaskState.READY, _WHY, reply_key=unsent[0].key, **fresh)
    else:
        move_task(db, task, TaskState.QUEUED, _WHY, **fresh)
