"""Shows what a long task is doing, in one comment that code writes, and removes when the task ends."""

from datetime import timedelta

from sqlalchemy import Connection

from ghconv.access.bot import Bot
from ghconv.db.database import Database, Queries, reads, writes
from ghconv.domain.clock import now
from ghconv.domain.people import PrincipalKind
from ghconv.domain.tasks import Task
from ghconv.engine.transitions import check_version
from ghconv.engine.upkeep import latest_upkeep, progress_key, queue_progress

SHOWN_AFTER = timedelta(minutes=1)
UPDATED_EVERY = timedelta(seconds=30)


def progress_text(task: Task, running_for: timedelta, doing: str, name: str) -> str:
    """It pings nobody, and holds no word of the model's."""
    minutes = int(running_for.total_seconds() // 60)
    url = task.event.message.url if task.event else ""
    request = f"[this request]({url})" if url else "a request"
    return (
        f"⏳ I have been working on {request} for {minutes} minute{'s' * (minutes != 1)}. {doing}\n\n"
        f"This comment goes when I am done. To stop me, comment `@{name} /stop`."
    )


class ProgressComments(Queries):
    def __init__(self, database: Database, bot: Bot) -> None:
        super().__init__(database)
        self._bot = bot

    async def show(self, task: Task, running_for: timedelta, doing: str) -> None:
        """A rule shows none, since nobody waits for it, and it may turn out to have nothing to say.

        Nor does a discussion get one. It would begin a lane, which stays if anyone replies in it.
        """
        if (
            running_for > SHOWN_AFTER
            and task.principal.kind is PrincipalKind.PERSON
            and not task.thread.is_discussion
            and await self._is_due(task)
        ):
            await self._queue(task, progress_text(task, running_for, doing, self._bot.known_name or "bot"))

    @reads
    def _is_due(self, db: Connection, task: Task) -> bool:
        """The store is asked, so that a restart does not bring the next update forward."""
        last = latest_upkeep(db, progress_key(task.key), task.thread_id)
        return not last or (
            last.state.settled and abs(now() - (last.sent_at or last.created_at)) > UPDATED_EVERY
        )

    @writes
    def _queue(self, db: Connection, task: Task, text: str) -> None:
        check_version(db, task)
        queue_progress(db, task, text)
