"""Counts jobs by state, and finds those that a fault has stopped. It is quick to import, for `status`."""

from dataclasses import dataclass

from sqlalchemy import Connection, ScalarSelect, case, func, select

from ghconv.db.rows import find_thread
from ghconv.db.tables import jobs, rounds, tasks, threads
from ghconv.domain.tasks import TaskState
from ghconv.domain.threads import Thread
from ghconv.features.jobs.states import JobState, state_of

STATE = case((tasks.c.due_at.is_(None), JobState.STOPPED.value), else_=jobs.c.state)
"""A job's state, in a query that joins its task. A job whose task has ended has stopped."""
_MOST_FAULTS = 10


@dataclass(frozen=True)
class Fault:
    """Names a job that has stopped because one of its tasks has failed."""

    thread: Thread
    reason: str


def count_by_state(db: Connection) -> dict[str, int]:
    states = select(STATE.label("state")).join_from(jobs, tasks).subquery()
    counts = dict(db.execute(select(states.c.state, func.count()).group_by(states.c.state)).all())
    return {state.value: counts.get(state, 0) for state in JobState}


def latest_faults(db: Connection, failed_tasks: ScalarSelect[int]) -> list[Fault]:
    """Returns the jobs that these tasks have stopped, and that no `/finish` has taken up again."""
    of_failed_rounds = select(rounds.c.parent_id).where(rounds.c.task_id.in_(failed_tasks))
    has_failed = jobs.c.task_id.in_(failed_tasks) | jobs.c.task_id.in_(of_failed_rounds)
    query = (
        select(tasks.c.thread_id, jobs.c.state, jobs.c.reason, tasks.c.state.label("of_task"), tasks.c.error)
        .join_from(jobs, tasks)
        .where(has_failed, tasks.c.due_at.is_(None))
    )
    faults = []
    for row in db.execute(query.order_by(tasks.c.moved_at.desc()).limit(_MOST_FAULTS)).all():
        _, reason = state_of(JobState(row.state), row.reason, TaskState(row.of_task), row.error)
        faults.append(Fault(find_thread(db, row.thread_id), reason))
    return faults


def state_in_each_thread() -> ScalarSelect[str]:
    """Selects the state of a thread's job, for a query on `threads`."""
    is_here = (jobs.c.thread_id == threads.c.id) | (jobs.c.pull_id == threads.c.id)
    states = select(STATE).join_from(jobs, tasks).where(is_here).correlate(threads)
    return states.order_by(tasks.c.due_at.is_(None), jobs.c.id.desc()).limit(1).scalar_subquery()
