"""Reads and changes the rows of jobs and of their rounds."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import Connection, delete, func, select

from ghconv.access.provenance import Private, Provenance
from ghconv.agent.spend import FIGURES, before_retry
from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import (
    IS_REPLY,
    AnyRow,
    Condition,
    find_effects,
    find_events,
    find_tasks,
    find_thread,
    has_row,
    to_value,
    update_row,
    update_rows,
)
from ghconv.db.tables import effects, events, jobs, rounds, spend, tasks, work_trees
from ghconv.db.threads import register_threads
from ghconv.domain.messages import Kind
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.domain.threads import Thread
from ghconv.engine.tasks import add_task
from ghconv.engine.transitions import check_version
from ghconv.features.jobs import COMMENT_KIND, ROUND_KIND
from ghconv.features.jobs.job import Cause, Head, Job, Order, Round
from ghconv.features.jobs.keys import start_of_round_keys
from ghconv.features.jobs.states import JobState, state_of
from ghconv.workspace.store import Owner

_IS_ALIVE = tasks.c.due_at.is_not(None)


class Jobs(Queries):
    @reads
    def get(self, db: Connection, job_id: int) -> Job:
        return job_with_id(db, job_id)

    @reads
    def run_by(self, db: Connection, task: Task) -> Job | None:
        """Returns the job whose own task this is, unless a later `/finish` has given it another."""
        return next(iter(find_jobs(db, jobs.c.task_id == task.id)), None)

    @reads
    def latest_in(self, db: Connection, thread_id: int) -> Job | None:
        return latest_job(db, thread_id)

    @reads
    def comments_for(self, db: Connection, job: Job) -> list[Task]:
        """Returns the tasks of the members' comments that wait for a round, oldest first."""
        told = job.told
        waiting = (task for task in comment_tasks(db, job) if task.state is TaskState.WAITING)
        return [task for task in waiting if task.event and task.event.key not in told]

    @reads
    def count_waiting_since(self, db: Connection, moment: datetime) -> int:
        query = select(func.count()).select_from(jobs.join(tasks)).where(_IS_ALIVE, jobs.c.since >= moment)
        return db.execute(query).scalar_one()

    @reads
    def was_closed_over_its_author(self, db: Connection, job: Job) -> bool:
        """Says whether anyone but its author has closed the job's issue, since the job was ordered."""
        closings = (events.c.thread_id == job.thread_id, events.c.kind == Kind.CLOSED)
        is_later = events.c.created_at >= job.ordered_by.created_at
        return has_row(db, events, *closings, is_later, events.c.author_id != job.thread.author.id)

    @writes
    def link(self, db: Connection, job: Job, pull: Thread, branch: str) -> Job:
        """Records the pull request that a job has opened."""
        check_version(db, job.task)
        known = register_threads(db, [pull], self.database.secrets())
        update_row(db, jobs, job.id, pull_id=known[pull.repo.id, pull.number].id, branch=branch)
        return job_with_id(db, job.id)


def is_in(thread_id: int) -> Condition:
    return (jobs.c.thread_id == thread_id) | (jobs.c.pull_id == thread_id)


def active_job_id(db: Connection, thread_id: int) -> int | None:
    """Returns the id of a thread's job that has not stopped. A thread has at most one."""
    job_id: int | None = db.scalar(
        select(jobs.c.id).join_from(jobs, tasks).where(is_in(thread_id), _IS_ALIVE)
    )
    return job_id


def latest_job(db: Connection, thread_id: int) -> Job | None:
    job_id = active_job_id(db, thread_id) or db.scalar(select(func.max(jobs.c.id)).where(is_in(thread_id)))
    return job_with_id(db, job_id) if job_id else None


def job_with_id(db: Connection, job_id: int) -> Job:
    (job,) = find_jobs(db, jobs.c.id == job_id)
    return job


def find_jobs(db: Connection, *conditions: Condition) -> list[Job]:
    return [_to_job(db, row) for row in db.execute(select(jobs).where(*conditions).order_by(jobs.c.id)).all()]


def comment_tasks(db: Connection, job: Job) -> list[Task]:
    here = tasks.c.thread_id.in_([job.thread_id, job.pull_id or job.thread_id])
    found = find_tasks(db, here, tasks.c.kind == COMMENT_KIND, _IS_ALIVE)
    return [task for task in found if task.work.arguments.get("job") == job.id]


def change_job(db: Connection, job: Job, **values: Any) -> None:
    update_row(db, jobs, job.id, **{name: _as_stored(value) for name, value in values.items()})


def change_round(db: Connection, task: Task, **values: Any) -> None:
    update_rows(db, rounds, rounds.c.task_id == task.id, **values)


def add_round(db: Connection, job: Job, cause: Cause, *, begins_anew: bool) -> Task:
    """Adds a round's task. With `begins_anew`, it has none of the earlier rounds' history or files."""
    if begins_anew:
        thread_id, session = job.pull_id or job.thread_id, f"job-{job.id}-{len(job.rounds)}"
        change_job(db, job, outside=None)
        drop_work_trees(db, job)
    else:
        thread_id, session = job.rounds[-1].task.thread_id, job.rounds[-1].session
    key = f"{start_of_round_keys(job.task.key)}:{len(job.rounds_since_the_order)}"
    work = Work(kind=ROUND_KIND, arguments={"job": job.id}).in_the_background()
    task = add_task(db, key, work, thread_id, job.task.principal, source="tool")
    row = {"task_id": task.id, "job_id": job.id, "parent_id": job.task.id, "session": session}
    only_plans = cause.is_the_order and job.order.wants_a_plan
    db.execute(rounds.insert(), row | {"cause": _as_stored(cause), "waits_for_a_word": only_plans})
    return task


def drop_work_trees(db: Connection, job: Job) -> None:
    for owner in {Owner(each.task.thread_id, each.session) for each in job.rounds}:
        db.execute(delete(work_trees).where(owner.rows))


def _as_stored(value: Any) -> Any:
    return msgspec.to_builtins(value) if isinstance(value, Cause | Head) else value


def _to_job(db: Connection, row: AnyRow) -> Job:
    (task,) = find_tasks(db, tasks.c.id == row.task_id)
    (event,) = find_events(db, events.c.id == row.order_id)
    state, reason = state_of(JobState(row.state), row.reason, task.state, task.error)
    return Job(
        id=row.id,
        thread_id=row.thread_id,
        thread=find_thread(db, row.thread_id),
        pull_id=row.pull_id,
        pull=find_thread(db, row.pull_id) if row.pull_id else None,
        task=task,
        order=to_value(Order, task.work.arguments),
        ordered_by=event.message,
        state=state,
        reason=reason,
        since=row.since,
        branch=row.branch,
        head=to_value(Head, row.head) if row.head else None,
        provenance=Provenance(row.outside, Private(row.private)),
        plan=row.plan,
        rounds=_rounds_of(db, row.id),
    )


def _rounds_of(db: Connection, job_id: int) -> Sequence[Round]:
    found = []
    for row in db.execute(select(rounds).where(rounds.c.job_id == job_id).order_by(rounds.c.task_id)).all():
        (task,) = find_tasks(db, tasks.c.id == row.task_id)
        calls = select(*FIGURES).where(spend.c.turn.in_([task.key, before_retry(task.key)]))
        written_off = select(func.sum(spend.c.usd)).where(spend.c.turn == before_retry(task.key))
        found.append(
            Round(
                task=task,
                parent_id=row.parent_id,
                session=row.session,
                cause=to_value(Cause, row.cause),
                told=frozenset(row.told),
                waits_for_a_word=row.waits_for_a_word,
                summary=row.summary,
                broken_off=row.broken_off,
                writes=find_effects(db, effects.c.task_id == task.id, ~IS_REPLY),
                spent=Usage(task.key, *db.execute(calls).one()),
                written_off=db.scalar(written_off) or 0,
            )
        )
    return found
