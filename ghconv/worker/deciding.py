"""Gives a stored message its verdict."""

from dataclasses import dataclass, replace

from ghconv.access.editors import editors_of
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, SupersededError
from ghconv.domain.messages import Action, Message, State, StoredMessage, Verdict, said_in
from ghconv.domain.people import Role
from ghconv.domain.posts import Purpose, post_key
from ghconv.engine.policy import MAX_ROLE_WAIT, next_try
from ghconv.markdown.marker import marker_for, marker_in
from ghconv.offloading import off_loop
from ghconv.settings import Settings
from ghconv.verdicts.deciding import decide, decide_review, not_allowed, read_message, screen
from ghconv.worker import texts
from ghconv.worker.composing import compose
from ghconv.worker.crew import Crew
from ghconv.worker.revising import Reviser


@dataclass(frozen=True)
class Decider:
    crew: Crew

    async def decide(self, stored: StoredMessage, settings: Settings) -> StoredMessage:
        verdict, role = await self._judge(stored, settings)
        if verdict.action is Action.WAIT:
            return await self._wait(stored, verdict)
        if verdict.action is Action.REFUSE and role:
            if settings.refusals == "reply":
                text = texts.REFUSALS[role].format(login=stored.message.author.login)
                refusal = compose(Purpose.REFUSAL, text, stored.message, settings)
                return await self.crew.store.verdicts.refuse(stored, verdict, role, refusal)
            verdict = replace(verdict, reason=f'{verdict.reason}; not told, as refusals is "silent"')
        return await self.crew.store.verdicts.decide(stored, verdict, role)

    async def _judge(self, stored: StoredMessage, settings: Settings) -> tuple[Verdict, Role | None]:
        message, repo = stored.message, stored.message.thread.repo
        if message.revision:  # Whoever made it: what was removed must go.
            if not settings.allows(repo.name):
                return Verdict(Action.IGNORE, not_allowed(repo.name)), None
            return await Reviser(self.crew).hear(stored), None
        if await self._was_overtaken(stored):
            raise SupersededError(f"{message.key} was edited or deleted before it arrived.")
        try:
            ours = not message.author.is_bot and await self.crew.bot.wrote(message)
        except GitHubError as error:
            return Verdict(Action.WAIT, f"the bot's own account could not be looked up: {error}"), None
        allowed = settings.allows(repo.name)
        if early := screen(
            message, ours=ours, allowed=allowed, lifecycle_as_context=settings.lifecycle_as_context
        ):
            return early, None
        if message.kind.is_lifecycle and await self.crew.store.verdicts.has_twin(stored):
            return Verdict(Action.IGNORE, "already heard the other way, by webhook or by sweep"), None
        if message.kind.starts_review:
            return decide_review(
                message, labelled_before=await self.crew.store.verdicts.was_labelled(stored)
            ), None
        if stored.state is State.STORED and stored.version:  # The operator put it back, from any machine.
            self.crew.roles.look_again(message.author, repo, settings)
        standing = await self.crew.roles.of(message.author, repo, settings)
        name = await self.crew.bot.name()
        reading = await off_loop(read_message, message, name, standing.role)
        addressed = reading.addressed
        unasked = 'respond is "always"' if settings.respond == "always" else None
        try:
            if (
                not reading.asks
                and (reading.says_more or not addressed)
                and standing.role.trusted
                and await self._replies_to_us(message)
            ):
                unasked = "it is a reply in the bot's review thread"
        except GitHubError as error:
            if error.retryable:
                return Verdict(Action.WAIT, f"its review thread could not be read: {error}"), None
        edited = bool(reading.commands) and standing.role.may_ask and await self._was_edited(stored)
        return decide(message, standing, reading, unasked=unasked, edited=edited), standing.role

    async def _was_overtaken(self, stored: StoredMessage) -> bool:
        """Webhooks come out of order, so the news of an edit or a deletion can be here before its text."""
        message = stored.message
        if stored.version or stored.source != "webhook" or message.author.is_bot:
            return False
        has_news = message.key in await self.crew.store.copies.edits(message.thread)
        return has_news and await Reviser(self.crew).refresh(message)

    async def _was_edited(self, stored: StoredMessage) -> bool:
        """A webhook brings a comment as it was written. A list shows it as it stands."""
        crew, message = self.crew, stored.message
        if stored.source == "webhook" and message.key not in await crew.store.copies.edits(message.thread):
            return False
        return bool((await editors_of(crew.github, crew.store, [message]))[message.key])

    async def _replies_to_us(self, message: Message) -> bool:
        """In a review thread that the bot began or has answered in. A refusal is no answer."""
        if message.lane in (None, message.id):
            return False
        lane = await self.crew.github.comments(message.thread.ref, message.lane)
        refusals = {
            marker_for(post_key(Purpose.REFUSAL, said_in(message.thread, comment))) for comment in lane
        }
        earlier = (c for c in lane if (c.created_at, c.id) < (message.created_at, message.id))
        return any([marker_in(c.body) not in refusals and await self.crew.bot.wrote(c) for c in earlier])

    async def _wait(self, stored: StoredMessage, verdict: Verdict) -> StoredMessage:
        if stored.state is State.WAITING and now() - stored.stored_at > MAX_ROLE_WAIT:
            # No notice is posted: the author may be a stranger, who must not be able to cause one.
            return await self.crew.store.queue.settle(stored, State.FAILED, f"after a day, {verdict.reason}")
        return await self.crew.store.verdicts.wait(stored, verdict, next_try(stored.stored_at, now()))
