"""Gives a stored message its verdict."""

import asyncio
from dataclasses import dataclass, replace

from ghconv.access.bot import Bot
from ghconv.access.roles import Roles
from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Action, State, StoredMessage, Verdict
from ghconv.domain.people import Role
from ghconv.rules.patience import MAX_ROLE_WAIT, next_try
from ghconv.rules.verdict import addresses, decide, screen
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker import texts
from ghconv.worker.posts import compose


@dataclass(frozen=True)
class Decider:
    store: Store
    bot: Bot
    roles: Roles

    async def decide(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        verdict, role = await self._judge(stored, settings)
        if verdict.action is Action.WAIT:
            return await self._wait(stored, verdict)
        if verdict.action is Action.REFUSE and role:
            if settings.refusals == "reply":
                text = texts.REFUSALS[role].format(login=stored.message.author.login)
                refusal = compose(Purpose.REFUSAL, text, stored.message, settings)
                return await self.store.verdicts.refuse(stored, verdict, role, refusal)
            verdict = replace(verdict, reason=f'{verdict.reason}; not told, as refusals is "silent"')
        return await self.store.verdicts.decide(stored, verdict, role)

    async def _judge(self, stored: StoredMessage, settings: Settings) -> tuple[Verdict, Role | None]:
        message, repo = stored.message, stored.message.thread.repo
        try:
            ours = not message.author.is_bot and await self.bot.wrote(message)
        except GitHubError as error:
            return Verdict(Action.WAIT, f"the token's own account could not be looked up: {error}"), None
        allowed = settings.allows(repo.name)
        if early := screen(
            message, ours=ours, allowed=allowed, lifecycle_as_context=settings.lifecycle_as_context
        ):
            return early, None
        if message.kind.is_lifecycle and await self.store.verdicts.has_twin(stored):
            return Verdict(Action.IGNORE, "already heard the other way, by webhook or by sweep"), None
        standing = await self.roles.of(message.author, repo, settings)
        # A long comment takes a while to parse, and the webhook shares this loop.
        addressed = await asyncio.to_thread(addresses, message, self.bot.names)
        return decide(
            message, standing, addressed=addressed, always=settings.respond == "always"
        ), standing.role

    async def _wait(self, stored: StoredMessage, verdict: Verdict) -> StoredMessage:
        if stored.state is State.WAITING and now() - stored.stored_at > MAX_ROLE_WAIT:
            # No notice is posted: the author may be a stranger, who must not be able to cause one.
            return await self.store.queue.settle(stored, State.FAILED, f"after a day, {verdict.reason}")
        return await self.store.verdicts.wait(stored, verdict, next_try(stored.stored_at, now()))
