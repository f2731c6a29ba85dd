from collections.abc import Iterable
from datetime import datetime, timedelta

import structlog

from ghconv.domain.clock import now
from ghconv.domain.effects import Effect
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.messages import Comment, Message, State, StoredMessage
from ghconv.github.api import GitHub
from ghconv.outbox.pace import Pace
from ghconv.rules.marker import marked, marker_for, marker_in
from ghconv.rules.patience import next_try
from ghconv.store import Store

log = structlog.get_logger()


class Outbox:
    def __init__(self, github: GitHub, store: Store, *, resend_after: timedelta, pace: Pace | None) -> None:
        self._github = github
        self._store = store
        self._resend_after = resend_after
        self._pace = pace

    async def acknowledge(self, message: Message) -> None:
        """👀 is a courtesy. It is not stored, is tried once, and gives way to replies."""
        if self._pace and self._pace.claim(now(), share=0.5):
            return
        try:
            await self._github.add_eyes(message)
        except GitHubError as error:
            log.warning("could not add 👀", error=str(error))

    async def find(self, effect_key: str, comments: Iterable[Comment]) -> Comment | None:
        """Our post with that effect's marker. Anyone can copy a marker, so the author counts too."""
        marker = marker_for(effect_key)
        for comment in comments:
            if marker_in(comment.body) == marker and comment.author.is_same(await self._github.me()):
                return comment
        return None

    async def send(self, stored: StoredMessage) -> StoredMessage:
        """Take a message that is `ready` or `sending` one step on."""
        effect = await self._store.effects.pending(stored)
        ref, lane = stored.message.thread.ref, stored.message.lane
        try:
            # Before a first send too: a store restored from a backup does not know what it sent.
            posted = await self.find(effect.key, await self._github.comments(ref, lane))
        except GitHubError as error:
            return await self._held_up(stored, effect, stored.state, error)
        if posted is None:
            if self._pace and (free_at := self._pace.claim(now())):
                why = "held back by pace_writes, to keep under GitHub's limits"
                return await self._store.effects.postpone(stored, effect, State.READY, why, free_at)
            stored = await self._store.effects.begin(stored, effect, self._check_at())
            try:
                posted = await self._github.add_comment(ref, marked(effect.body, effect.key), lane)
            except GitHubError as error:
                if error.code is not Code.UNAVAILABLE:
                    return await self._held_up(stored, effect, State.READY, error)
                # The post may exist, and may take a while to show.
                return await self._store.effects.postpone(
                    stored, effect, State.SENDING, str(error), self._check_at()
                )
        return await self._store.effects.confirm(stored, effect, posted.url)

    def _check_at(self) -> datetime:
        return now() + self._resend_after

    async def _held_up(
        self, stored: StoredMessage, effect: Effect, state: State, error: GitHubError
    ) -> StoredMessage:
        if not error.passing:
            return await self._store.effects.abandon(stored, effect, str(error))
        due_at = next_try(stored.stored_at, now(), error)
        return await self._store.effects.postpone(stored, effect, state, str(error), due_at)
