from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import structlog

from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.messages import Comment, Message, State, StoredMessage
from ghconv.domain.posts import Post, Purpose, post_key
from ghconv.engine.policy import MAX_SENDS
from ghconv.github import GitHub
from ghconv.markdown.marker import marked
from ghconv.outbox.once import Later, Once, Refused, Sent
from ghconv.outbox.operations import Operations, find_ours
from ghconv.settings import LiveSettings
from ghconv.store import Store

log = structlog.get_logger()


@dataclass(frozen=True)
class Outbox:
    github: GitHub
    store: Store
    once: Once
    live: LiveSettings

    async def acknowledge(self, message: Message) -> None:
        """👀 is a courtesy. It is not stored, is tried once, and gives way to replies."""
        if self.once.pace and not await self.once.pace.claim_spare():
            return
        try:
            await self.github.add_eyes(message)
        except GitHubError as error:
            log.warning("could not add 👀", error=str(error))

    async def find_reply(self, stored: StoredMessage, comments: Iterable[Comment]) -> str | None:
        """Its address. A store that was restored from a backup does not know what it has answered since."""
        return await find_ours(self.github, post_key(Purpose.REPLY, stored.message), comments)

    async def send(
        self, stored: StoredMessage, if_refused: Callable[[], Post], *, just_looked: bool
    ) -> StoredMessage:
        """Take a message that is `ready` or `sending` one step on. A turn begins by looking for its reply."""
        posts, post = self.store.posts, await self.store.posts.pending(stored)
        ref, lane = stored.message.thread.ref, stored.message.lane

        async def look() -> str | None:
            if just_looked and post.purpose is Purpose.REPLY:
                return None
            in_lane = await self.github.comments(ref, lane) if lane else ()
            return await find_ours(self.github, post.key, (*in_lane, *await self.github.comments(ref)))

        async def begin(check_at: datetime) -> None:
            nonlocal stored
            stored = await posts.begin(stored, post, check_at)

        async def write() -> str:
            body = marked(post.body, post.key)
            try:
                return (await self.github.add_comment(ref, body, lane)).url
            except GitHubError as error:
                if lane is None or error.retryable:
                    raise
                # A review thread can be deleted, and takes no reply while our account has a pending review.
                log.warning(
                    "the review thread takes no reply, so it goes to the main comments", error=str(error)
                )
            placed = f"In reply to {stored.message.url}\n\n{body}"
            fits = len(placed) <= self.live.for_repo(ref.repo).max_comment_length
            return (await self.github.add_comment(ref, placed if fits else body)).url

        match await self.once.send(
            look,
            begin,
            write,
            check_held=lambda: self.store.queue.check_held(stored),
            since=stored.stored_at,
            may_exist=stored.state is State.SENDING,
        ):
            case Sent(url):
                return await posts.confirm(stored, post, url)
            case Later(why, due_at, may_exist):
                return await posts.postpone(
                    stored, post, State.SENDING if may_exist else State.READY, why, due_at
                )
            case Refused(why):
                return await posts.abandon(
                    stored, post, why, if_refused() if post.purpose is Purpose.REPLY else None
                )

    async def perform(self, effect: Effect) -> Effect:
        """Take an effect that is `ready` or `sending` one step on."""
        effects, operations = (
            self.store.effects,
            Operations(self.github, self.store, self.live.current.secrets()),
        )

        async def begin(check_at: datetime) -> None:
            nonlocal effect
            effect = await effects.begin(effect, check_at)

        async def write() -> str:
            if effect.sends > MAX_SENDS:
                raise DeniedError(f"GitHub did not take it in {MAX_SENDS} tries")
            return await operations.write(effect)

        look, unsure = partial(operations.look, effect), effect.state is EffectState.SENDING
        match await self.once.send(
            look,
            begin,
            write,
            check_held=lambda: effects.check_held(effect),
            since=effect.created_at,
            may_exist=unsure,
        ):
            case Sent(outcome):
                return await effects.settle(effect, EffectState.DONE, outcome)
            case Later(why, due_at, may_exist):
                return await effects.postpone(
                    effect, EffectState.SENDING if may_exist else EffectState.READY, why, due_at
                )
            case Refused(why):
                return await effects.settle(effect, EffectState.FAILED, why)
