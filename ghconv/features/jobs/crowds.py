"""Spreads the looks of a crowd of jobs that are due together, as all are after a long stop."""

from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select, update

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import IS_AT_REST, Condition
from ghconv.db.tables import Moment, jobs, tasks
from ghconv.domain.clock import now
from ghconv.features.jobs import pacing
from ghconv.features.jobs.states import JobState

_IS_ON_A_TIMER = IS_AT_REST & (tasks.c.due_at > tasks.c.moved_at)
"""Leaves out the tasks that news has woken, whose looks are never put off."""
_PUT_OFF = (
    update(tasks)
    .where(tasks.c.id == bindparam("task"), _IS_ON_A_TIMER)
    .values(due_at=bindparam("until", type_=Moment))
)


class Crowds(Queries):
    async def disperse(self) -> None:
        """Does it in one write. A look by each job, only to be put off, would slow members for seconds."""
        if await self._count_due() > pacing.CROWD:
            await self._put_off()

    @reads
    def _count_due(self, db: Connection) -> int:
        return db.execute(
            select(func.count()).select_from(jobs.join(tasks)).where(_is_due(now()))
        ).scalar_one()

    @writes
    def _put_off(self, db: Connection) -> None:
        at, of_jobs = now(), select(jobs.c.id, jobs.c.task_id, jobs.c.since).join_from(jobs, tasks)
        due = db.execute(of_jobs.where(_is_due(at)).order_by(tasks.c.due_at, jobs.c.id)).all()
        all_since = [row.since for row in db.execute(of_jobs.where(tasks.c.due_at.is_not(None)))]
        delays = pacing.delays_in_a_crowd({row.id: row.since for row in due}, all_since, at)
        if changes := [
            {"task": row.task_id, "until": at + delays[row.id]} for row in due if row.id in delays
        ]:
            db.execute(_PUT_OFF, changes)


def _is_due(at: datetime) -> Condition:
    return _IS_ON_A_TIMER & (tasks.c.due_at <= at) & (jobs.c.state != JobState.WORKING)
