"""A claim is what a handler is given: its task, for as long as nobody has stopped it or taken it over.

While a long task runs, its claim shows what it is doing in a progress comment.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, TypeAlias

from sqlalchemy import Connection

from ghconv.access.roles import Bot
from ghconv.db.database import Database, Queries, reads, writes
from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, SupersededError
from ghconv.domain.events import Tries
from ghconv.domain.people import PrincipalKind
from ghconv.domain.tasks import Task
from ghconv.engine.outcomes import Outcome
from ghconv.engine.tasks import Tasks
from ghconv.engine.transitions import check_version
from ghconv.engine.upkeep import latest_upkeep, progress_key, queue_progress
from ghconv.text.counts import some

SHOWN_AFTER = timedelta(minutes=1)
UPDATED_EVERY = timedelta(seconds=30)


def progress_text(task: Task, running_for: timedelta, doing: str, name: str) -> str:
    """Writes a progress comment. It pings nobody, and holds no word of the model's."""
    minutes = int(running_for.total_seconds() // 60)
    url = task.event.message.url if task.event else ""
    request = f"[this request]({url})" if url else "a request"
    duration = some(minutes, "minute")
    return (
        f"⏳ I have been working on {request} for {duration}. {doing}\n\n"
        f"This comment goes when I am done. To stop me, comment `@{name} /stop`."
    )


class ProgressComments(Queries):
    def __init__(self, database: Database, bot: Bot) -> None:
        super().__init__(database)
        self._bot = bot

    async def show(self, task: Task, running_for: timedelta, doing: str) -> None:
        """Queues a progress comment for a person's long task, or an update of it when one is due.

        Automatic work shows none, since nobody waits for it, and it may turn out to have nothing to say. Nor
        does a discussion get one. It would begin a lane, which stays if anyone replies in it.
        """
        if (
            running_for > SHOWN_AFTER
            and task.principal.kind is PrincipalKind.PERSON
            and task.thread.kind.has_main_comments
            and await self._is_due(task)
        ):
            await self._queue(task, progress_text(task, running_for, doing, self._bot.known_name or "bot"))

    @reads
    def _is_due(self, db: Connection, task: Task) -> bool:
        """Asks the store whether an update is due, so that a restart does not bring one forward."""
        last = latest_upkeep(db, progress_key(task.key), task.thread_id)
        return not last or (
            last.state.settled and abs(now() - (last.sent_at or last.created_at)) > UPDATED_EVERY
        )

    @writes
    def _queue(self, db: Connection, task: Task, text: str) -> None:
        check_version(db, task)
        queue_progress(db, task, text)


Handler: TypeAlias = Callable[["Claim"], Coroutine[Any, Any, Outcome]]
"""Does one kind of work. It can be run again after a crash, and leaves every error to the runner."""

_WATCH_SECONDS = 1


class Claim:
    def __init__(
        self, tasks: Tasks, task: Task, show_progress: Callable[[Task, timedelta, str], Awaitable[None]]
    ) -> None:
        """Once the task has begun, `show_progress` is told each second how long it has run, and on what."""
        self._tasks, self._show_progress = tasks, show_progress
        self._began_at: datetime | None = None
        self._preparing = AsyncExitStack()
        self.task = task
        self.shows_progress = True
        """A handler unsets this if its work is shown in another comment."""
        self._doing = ""

    async def begin(self, save: Callable[[Connection], None] | None = None) -> Task:
        """Counts an attempt. A handler calls this before work that takes long or costs money.

        From then on, the handler is cancelled soon after its task is stopped. `save` shares the transaction.
        """
        self.task = await self._tasks.begin(self.task, save)
        self._began_at = now()
        await self._preparing.aclose()
        return self.task

    def note_progress(self) -> None:
        """Records that the work has got further, so that a later outage counts as a new one."""
        self.task = replace(self.task, tries=Tries(self.task.tries.failures))

    def note_doing(self, doing: str) -> None:
        """Sets what the progress comment says. It is posted as it is, so it must be all code's own words."""
        self._doing = doing

    async def reload(self) -> None:
        """Reads the task again, with the text that its event has now. Raises if it is no longer ours."""
        current = await self._tasks.with_key(self.task.key)
        if current is None or current.version != self.task.version:
            raise SupersededError(f"{self.task.key} was changed by an edit or a deletion.")
        self.task = current

    async def run(self, handler: Handler, preparing: asyncio.Semaphore) -> Outcome:
        """Runs the handler. Serial work takes one of the slots in `preparing` until it has begun."""
        if self.task.work.serial:
            await self._preparing.enter_async_context(preparing)
        work = asyncio.create_task(handler(self))
        try:
            while not (await asyncio.wait([work], timeout=_WATCH_SECONDS))[0]:
                if self._began_at:
                    with suppress(StoreError):
                        await self._tasks.check_version(self.task)
                        if self.shows_progress:
                            await self._show_progress(self.task, now() - self._began_at, self._doing)
            return work.result()
        finally:
            work.cancel()
            await self._preparing.aclose()
            await asyncio.gather(work, return_exceptions=True)
