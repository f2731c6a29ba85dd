"""Holds the queries of `/stop` and `/status`."""

from sqlalchemy import Connection, func, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import find_tasks
from ghconv.db.tables import events, steps, tasks
from ghconv.domain.tasks import Task, TaskState
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import check_version
from ghconv.features.commands.planning import Orders


class Requests(Queries):
    @writes
    def stop_before(self, db: Connection, command: Task) -> int:
        """Ends the unanswered requests before a `/stop`, with their approvals. Returns how many."""
        check_version(db, command)
        assert command.event
        stop = command.event.message
        why = f"stopped by {stop.author.login} in {stop.key}"
        # GitHub's times count whole seconds, but its ids rise.
        written_before = select(events.c.id).where(
            events.c.thread_id == command.thread_id,
            events.c.created_at <= stop.created_at,
            (events.c.kind != stop.kind) | (events.c.github_id < stop.id),
        )
        from_the_terminal = tasks.c.event_id.is_(None) & (tasks.c.asked_at <= stop.created_at)
        asked_before = tasks.c.event_id.in_(written_before) | from_the_terminal
        earlier = (tasks.c.thread_id == command.thread_id, asked_before)
        for task in find_tasks(db, *earlier, tasks.c.due_at.is_not(None), tasks.c.state != TaskState.READY):
            if task.work.serial or Orders.in_work(task.work).question:
                stop_task(db, task, why, by=stop.author.login)
        # They are counted by their steps, so that the count is the same if this runs again after a crash.
        stopped = select(func.count()).select_from(steps.join(tasks)).where(*earlier, steps.c.detail == why)
        return db.execute(stopped).scalar_one()

    @reads
    def count(self, db: Connection, thread_id: int) -> dict[TaskState, int]:
        """Returns how many of a thread's turns and reviews are in each state."""
        asked = (tasks.c.thread_id == thread_id, tasks.c.serial, ~tasks.c.forgotten)
        counts = select(tasks.c.state, func.count()).where(*asked).group_by(tasks.c.state)
        return {TaskState(state): count for state, count in db.execute(counts)}
