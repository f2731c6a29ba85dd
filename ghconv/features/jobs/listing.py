"""Lists jobs in figures. It takes three queries however many there are, and reads no commit's patch."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Select, exists, select

from ghconv.agent.spend import FIGURES, before_retry
from ghconv.db.rows import MOST_ROWS, to_value
from ghconv.db.tables import effects, jobs, repos, rounds, spend, tasks, threads
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import TaskState
from ghconv.domain.threads import ThreadRef
from ghconv.features.coding.series import Series
from ghconv.features.jobs.job import Cause, Job, counted, spent_in
from ghconv.features.jobs.states import JobState, state_of
from ghconv.features.jobs.tally import STATE

_NOTHING_SPENT = Usage(None, 0, 0, None, 0)
_OPEN_ONES_FIRST = (tasks.c.due_at.is_(None), jobs.c.since.desc(), jobs.c.id.desc())


@dataclass(frozen=True, kw_only=True)
class ListedJob:
    thread: ThreadRef
    pull: ThreadRef | None
    asker: str
    state: JobState
    reason: str
    since: datetime
    rounds: int
    """How many rounds count against a limit, over all of its orders."""
    spent: Usage


class _CountableRound(NamedTuple):
    task_id: int
    cause: Cause
    is_in_a_pull: bool
    has_committed: bool


def as_listed(job: Job) -> ListedJob:
    return ListedJob(
        thread=job.thread.ref,
        pull=job.pull.ref if job.pull else None,
        asker=job.asker,
        state=job.state,
        reason=job.reason,
        since=job.since,
        rounds=len(counted(job.rounds)),
        spent=spent_in(job.rounds),
    )


def list_jobs(db: Connection, limit: int, only: JobState | None) -> list[ListedJob]:
    """Returns those that have not stopped before the others, each with the latest change first."""
    chosen = select(jobs.c.id).join_from(jobs, tasks).order_by(*_OPEN_ONES_FIRST).limit(min(limit, MOST_ROWS))
    if only:
        chosen = chosen.where(STATE.in_([only.value]))
    chosen = chosen.correlate(None)
    its_rounds, spent, pulls = _rounds_by_job(db, chosen), _spend_by_job(db, chosen), threads.alias()
    query = (
        select(jobs.c.id, jobs.c.state, jobs.c.reason, jobs.c.since, repos.c.name, threads.c.number)
        .add_columns(tasks.c.state.label("of_task"), tasks.c.error, tasks.c.login)
        .add_columns(pulls.c.number.label("pull"))
        .join_from(jobs, tasks)
        .join(threads, threads.c.id == jobs.c.thread_id)
        .join(repos, repos.c.id == threads.c.repo_id)
        .outerjoin(pulls, pulls.c.id == jobs.c.pull_id)
    )
    listed = []
    for row in db.execute(query.where(jobs.c.id.in_(chosen)).order_by(*_OPEN_ONES_FIRST)):
        state, reason = state_of(JobState(row.state), row.reason, TaskState(row.of_task), row.error)
        listed.append(
            ListedJob(
                thread=ThreadRef(row.name, row.number),
                pull=ThreadRef(row.name, row.pull) if row.pull else None,
                asker=row.login,
                state=state,
                reason=reason,
                since=row.since,
                rounds=len(counted(its_rounds[row.id])),
                spent=spent.get(row.id, _NOTHING_SPENT),
            )
        )
    return listed


def _rounds_by_job(db: Connection, chosen: Select[int]) -> defaultdict[int, list[_CountableRound]]:
    has_committed = exists().where(effects.c.task_id == rounds.c.task_id, effects.c.kind == Series.KIND)
    query = (
        select(rounds.c.job_id, rounds.c.task_id, rounds.c.cause, threads.c.is_pull, has_committed)
        .join_from(rounds, tasks, tasks.c.id == rounds.c.task_id)
        .join(threads, threads.c.id == tasks.c.thread_id)
        .where(rounds.c.job_id.in_(chosen))
    )
    found = defaultdict[int, list[_CountableRound]](list)
    for job_id, task_id, cause, is_pull, commits in db.execute(query.order_by(rounds.c.task_id)):
        found[job_id].append(_CountableRound(task_id, to_value(Cause, cause), is_pull, commits))
    return found


def _spend_by_job(db: Connection, chosen: Select[int]) -> dict[int, Usage]:
    query = (
        select(rounds.c.job_id, *FIGURES)
        .join_from(rounds, tasks, tasks.c.id == rounds.c.task_id)
        .join(spend, spend.c.turn.in_([tasks.c.key, tasks.c.key + before_retry("")]))
        .where(rounds.c.job_id.in_(chosen))
    )
    return {job_id: Usage(None, *figures) for job_id, *figures in db.execute(query.group_by(rounds.c.job_id))}
