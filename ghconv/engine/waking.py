"""Lets a task wait for an event or a time. While it waits it is only a row, and holds no worker.

News can be lost, as a webhook can. So every wait has a time too, and a task that wakes looks for itself.
"""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, case, delete, literal, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import Condition, update_rows
from ghconv.db.tables import Moment, tasks, waits
from ghconv.domain.clock import now
from ghconv.domain.tasks import Task, TaskState

_LISTENERS = select(waits.c.task_id).where(waits.c.topic.in_(bindparam("topics", expanding=True)))
_TOPICS = select(waits.c.topic).where(waits.c.task_id == bindparam("task"))
_FORGET = delete(waits).where(waits.c.task_id == bindparam("task"))
_IS_ASLEEP = tasks.c.state.in_([TaskState.WAITING, TaskState.QUEUED]) & ~tasks.c.serial


def listen(db: Connection, task: Task, topics: Collection[str]) -> None:
    """Sets the topics whose news wakes a task. They hold while it looks too, until it sets others."""
    db.execute(_FORGET, {"task": task.id})
    if topics:
        db.execute(waits.insert(), [{"topic": topic, "task_id": task.id} for topic in set(topics)])


def listens_to(db: Connection, task: Task, topics: Collection[str]) -> bool:
    return set(topics) <= set(db.scalars(_TOPICS, {"task": task.id}))


def announce(db: Connection, *topics: str) -> None:
    """Wakes the tasks that wait for any of these topics."""
    if listeners := db.scalars(_LISTENERS, {"topics": topics}).all():
        wake(db, tasks.c.id.in_(listeners))


def wake(db: Connection, which: Condition) -> None:
    """Makes waiting tasks due. The new version keeps one that is just going to sleep from missing that.

    One that is due already keeps its place in the line, or frequent news would let the same few go first.
    """
    at = literal(now(), Moment)
    due_at = case((tasks.c.due_at < at, tasks.c.due_at), else_=at)
    update_rows(db, tasks, which, _IS_ASLEEP, due_at=due_at, moved_at=at, version=tasks.c.version + 1)


class News(Queries):
    async def announce(self, *topics: str) -> bool:
        """Returns whether any task waited. Most news is for nobody, and then costs no write."""
        if not await self.is_awaited(*topics):
            return False
        await self.wake_listeners(*topics)
        return True

    @reads
    def is_awaited(self, db: Connection, *topics: str) -> bool:
        return db.scalar(_LISTENERS, {"topics": topics}) is not None

    @writes
    def wake_listeners(self, db: Connection, *topics: str) -> None:
        announce(db, *topics)
