"""Runs the turn for a message whose verdict is `answer`."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose, effect_key
from ghconv.domain.errors import GitHubError, ModelError
from ghconv.domain.messages import Comment, Message, State, StoredMessage
from ghconv.github.api import GitHub
from ghconv.outbox.outbox import Outbox
from ghconv.rules.markdown import close_fence
from ghconv.rules.patience import MAX_CRASHES, MAX_FAILURES, next_turn
from ghconv.rules.secrets import redact
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker import texts
from ghconv.worker.briefing import Briefer
from ghconv.worker.posts import compose

if TYPE_CHECKING:  # It takes seconds to import, and `replay --no-model` does without.
    from ghconv.agent.agent import Agent, Answer


@dataclass(frozen=True)
class Answerer:
    store: Store
    github: GitHub
    outbox: Outbox
    briefer: Briefer
    agent: "Agent"

    async def answer(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        message, turns = stored.message, self.store.turns
        if stored.attempts - stored.failures >= MAX_CRASHES:
            crashes = ModelError(
                "I kept being interrupted", f"{MAX_CRASHES} attempts ended with the process."
            )
            return await self._give_up(stored, crashes, settings)

        live = await self._read_thread(message)
        if posted := await self.outbox.find(effect_key(Purpose.REPLY, message), live):
            return await self.store.queue.settle(
                stored, State.DONE, f"the reply was already there: {posted.url}"
            )
        memory = await turns.memory(stored.thread_id)
        briefing = await self.briefer.brief(stored, live, memory, settings)

        stored = await turns.begin(stored)
        try:
            answer = await self.agent.answer(
                settings,
                memory,
                briefing,
                unfinished=await turns.unfinished(stored),
                checkpoint=partial(turns.checkpoint, stored, heard=briefing.heard),
            )
        except ModelError as error:
            if error.final or stored.failures + 1 >= MAX_FAILURES:
                return await self._give_up(stored, error, settings)
            due_at = next_turn(stored.failures + 1, now(), error.retry_after)
            return await turns.stumble(stored, redact(str(error), settings.secrets()), due_at)

        people = {message.thread.author.login, *self.briefer.bot.names, *(c.author.login for c in live)}
        reply = await asyncio.to_thread(
            compose, Purpose.REPLY, _text(answer, settings), message, settings, people
        )
        return await turns.finish(stored, answer.transcript, briefing.heard, reply)

    async def _read_thread(self, message: Message) -> list[Comment]:
        ref = message.thread.ref
        comments = await self.github.comments(ref)
        if message.thread.is_pull:
            try:
                comments += [*await self.github.review_comments(ref), *await self.github.reviews(ref)]
            except GitHubError as error:
                # A token without access to pull requests, or a server without these lists, can still
                # answer in the main comments.
                if message.lane is not None or error.passing:
                    raise
        return comments

    async def _give_up(self, stored: StoredMessage, error: ModelError, settings: Settings) -> StoredMessage:
        text = texts.NOTICE.format(login=stored.message.author.login, why=error.summary)
        notice = compose(Purpose.NOTICE, text, stored.message, settings)
        return await self.store.turns.give_up(stored, redact(str(error), settings.secrets()), notice)


def _text(answer: "Answer", settings: Settings) -> str:
    if not (settings.include_reasoning and answer.reasoning):
        return answer.text
    return texts.REASONING.format(answer=close_fence(answer.text), reasoning=close_fence(answer.reasoning))
