"""Moves a thread's messages along their life. Whoever schedules the work calls only `advance`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import structlog

from ghconv import metrics
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, SupersededError
from ghconv.domain.jobs import Job, Stage
from ghconv.domain.messages import Action, Message, State, StoredMessage
from ghconv.domain.posts import Post, Purpose
from ghconv.settings import Settings
from ghconv.verdicts.deciding import not_allowed
from ghconv.worker.commands import Commands, needs_the_model, needs_the_thread
from ghconv.worker.composing import compose, notice_text
from ghconv.worker.crew import Crew
from ghconv.worker.deciding import Decider
from ghconv.worker.revising import GONE, Reviser, read_thread
from ghconv.worker.setbacks import or_set_back

if TYPE_CHECKING:  # It takes seconds to import, and commands that need no model do without.
    from ghconv.worker.answering import Answerer

log = structlog.get_logger()


@dataclass(frozen=True)
class Pipeline:
    crew: Crew
    answerer: "Answerer | None"

    async def advance(self, job: Job) -> None:
        """Do what is due. Each message is left settled, or with the time when it is next due."""
        store = self.crew.store
        if job.stage is Stage.DECIDE:
            for stored in await store.queue.to_decide(job.thread_id):
                await self._take(stored, self._decide)
        elif job.stage is Stage.ANSWER:
            if request := await store.queue.to_answer(job.thread_id):
                await self._take(request, self._answer)
        elif effect := await store.effects.next_due(job.thread_id):
            effect = await self.crew.outbox.perform(effect)
            log.info(
                "write",
                thread=effect.thread,
                id=effect.id,
                tool=effect.tool,
                state=effect.state,
                outcome=effect.outcome,
            )

    async def _decide(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        if stored.state is State.DEFERRED:
            return await self.crew.store.turns.resume(stored)
        if stored.state in (State.STORED, State.WAITING):
            stored = await or_set_back(self.crew, stored, Decider(self.crew).decide(stored, settings))
        if stored.stage is Stage.DECIDE:
            stored = await self._answer(stored, settings)
        if stored.state is State.DECIDED and stored.stage is Stage.ANSWER:
            await self.crew.outbox.acknowledge(stored.message)
        return stored

    async def _answer(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        attempts = stored.attempts
        if stored.state in (State.DECIDED, State.RUNNING):
            stored = await or_set_back(self.crew, stored, self._compose(stored, settings))
        if stored.state in (State.READY, State.SENDING):
            if_refused = partial(_refusal_notice, stored.message, settings)
            sending = self.crew.outbox.send(stored, if_refused, just_looked=stored.attempts > attempts)
            stored = await or_set_back(self.crew, stored, sending)
        return stored

    async def _compose(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        crew, message = self.crew, stored.message
        if not settings.allows(repo := message.thread.repo.name):  # It was, when this was decided.
            return await crew.store.queue.settle(stored, State.FAILED, not_allowed(repo))
        commands = Commands(crew, stored, settings)
        if not needs_the_thread(stored):
            return await commands.answer(None)
        if needs_the_model(stored) and self.answerer is None:
            return stored
        try:
            live = await read_thread(crew.github, message.thread, message.lane)
        except GitHubError as error:
            if error.status != GONE:
                raise
            await Reviser(crew).erase_thread(stored)
            return await crew.store.sessions.message(message.key)
        if url := await crew.outbox.find_reply(stored, live.comments):
            await commands.restore_decisions()
            return await crew.store.queue.settle(stored, State.DONE, f"the reply was already there: {url}")
        if await Reviser(crew).catch_up(stored.thread_id, live, stored.id):
            # It goes on only if it is still as it was. Otherwise it is due again, or was deleted.
            if (current := await crew.store.sessions.message(message.key)).version != stored.version:
                raise SupersededError(f"{message.key} was changed by an edit or a deletion.")
            stored, commands = current, Commands(crew, current, settings)
        if self.answerer and needs_the_model(stored):
            return await self.answerer.answer(stored, settings, live)
        return await commands.answer(live)

    async def _take(
        self, stored: StoredMessage, work: Callable[[StoredMessage, Settings], Awaitable[StoredMessage]]
    ) -> None:
        message = stored.message
        with structlog.contextvars.bound_contextvars(thread=str(message.thread.ref), message=message.key):
            _report(await work(stored, self.crew.live.for_repo(message.thread.repo.name)))


def _refusal_notice(message: Message, settings: Settings) -> Post:
    return compose(Purpose.NOTICE, notice_text(message, "GitHub refused my reply"), message, settings)


def _report(stored: StoredMessage) -> None:
    if stored.due_at is None and stored.verdict:
        metrics.MESSAGES.labels(stored.state, stored.verdict.action).inc()
        if stored.state is State.DONE and stored.verdict.action is Action.ANSWER:
            metrics.REPLY_SECONDS.observe((now() - stored.stored_at).total_seconds())
    if stored.state is State.FAILED:
        log.error("failed", error=stored.error, remedy=f"ghconv sessions retry {stored.message.thread.ref}")
    elif stored.error:
        log.warning("will be tried again", error=stored.error, at=stored.due_at)
    elif stored.verdict:
        log.info(stored.state, verdict=stored.verdict.action, reason=stored.verdict.reason)
