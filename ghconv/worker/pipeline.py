"""Moves a thread's messages along their life. Whoever schedules the work calls only `advance`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, StoreError, SupersededError
from ghconv.domain.jobs import Job, Stage
from ghconv.domain.messages import State, StoredMessage
from ghconv.outbox.outbox import Outbox
from ghconv.rules.patience import next_try
from ghconv.rules.verdict import not_allowed
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker.answering import Answerer
from ghconv.worker.deciding import Decider

log = structlog.get_logger()


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    store: Store
    decider: Decider
    answerer: Answerer | None
    outbox: Outbox

    async def advance(self, job: Job) -> None:
        """Do what is due. Each message is left settled, or with the time when it is next due."""
        if job.stage is Stage.DECIDE:
            for stored in await self.store.queue.to_decide(job.thread_id):
                await self._take(stored, self._decide)
        elif request := await self.store.queue.to_answer(job.thread_id):
            await self._take(request, self._answer)

    async def _decide(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        if stored.state in (State.STORED, State.WAITING):
            stored = await self.decider.decide(stored, settings)
        if stored.state is State.DECIDED:
            await self.outbox.acknowledge(stored.message)
        return await self._send(stored)

    async def _answer(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        if stored.state in (State.DECIDED, State.RUNNING) and self.answerer:
            if not settings.allows(repo := stored.message.thread.repo.name):  # It was, when this was decided.
                return await self.store.queue.settle(stored, State.FAILED, not_allowed(repo))
            stored = await self.answerer.answer(stored, settings)
        return await self._send(stored)

    async def _send(self, stored: StoredMessage) -> StoredMessage:
        return await self.outbox.send(stored) if stored.state in (State.READY, State.SENDING) else stored

    async def _take(
        self, stored: StoredMessage, work: Callable[[StoredMessage, Settings], Awaitable[StoredMessage]]
    ) -> None:
        message = stored.message
        with structlog.contextvars.bound_contextvars(thread=str(message.thread.ref), message=message.key):
            try:
                stored = await work(stored, self.settings.for_repo(message.thread.repo.name))
            except (StoreError, SupersededError):
                raise
            except GitHubError as error:
                stored = await self._set_back(stored, error, for_good=not error.passing)
            except Exception as error:
                # A fault of ours in one message must neither lose it nor stop the others.
                log.exception("unexpected error")
                stored = await self._set_back(stored, error, for_good=False)
            _report(stored)

    async def _set_back(self, stored: StoredMessage, error: Exception, *, for_good: bool) -> StoredMessage:
        stored = (await self.store.sessions.exchange(stored.message.key)).stored
        why = (
            str(error)
            if isinstance(error, GitHubError)
            else f"unexpected {type(error).__name__}; see the log"
        )
        if for_good:
            return await self.store.queue.settle(stored, State.FAILED, why)
        return await self.store.queue.postpone(stored, why, next_try(stored.stored_at, now(), error))


def _report(stored: StoredMessage) -> None:
    if stored.state is State.FAILED:
        log.error("failed", error=stored.error, remedy=f"ghconv sessions retry {stored.message.thread.ref}")
    elif stored.error:
        log.warning("will be tried again", error=stored.error, at=stored.due_at)
    elif stored.verdict:
        log.info(stored.state, verdict=stored.verdict.action, reason=stored.verdict.reason)
