"""GitHub as a replay sees it: as it stood when a message arrived, and never written to."""

from collections.abc import Awaitable

import structlog

from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose, effect_key
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import GHOST
from ghconv.domain.threads import ThreadRef
from ghconv.github.api import GitHub
from ghconv.github.client import Client
from ghconv.rules.marker import marker_for, marker_in

log = structlog.get_logger()


class Rehearsal(GitHub):
    def __init__(self, client: Client, message: Message) -> None:
        super().__init__(client)
        client.read_only = True
        self._reply_marker = marker_for(effect_key(Purpose.REPLY, message))
        self._warned = False

    async def comments(self, ref: ThreadRef, lane: Lane = None) -> list[Comment]:
        return await self._before_the_reply(super().comments(ref, lane))

    async def review_comments(self, ref: ThreadRef, review_id: int | None = None) -> list[Comment]:
        return await self._before_the_reply(super().review_comments(ref, review_id))

    async def reviews(self, ref: ThreadRef) -> list[Comment]:
        return await self._before_the_reply(super().reviews(ref))

    async def add_comment(self, ref: ThreadRef, body: str, lane: Lane = None) -> Comment:
        return Comment(kind=Kind.COMMENT, id=0, author=GHOST, body=body, created_at=now())

    async def add_eyes(self, message: Message) -> None:
        return

    async def _before_the_reply(self, reading: Awaitable[list[Comment]]) -> list[Comment]:
        try:
            return [comment for comment in await reading if marker_in(comment.body) != self._reply_marker]
        except GitHubError as error:
            if not self._warned:
                log.warning("the thread cannot be read, so the replay goes on without it", error=str(error))
            self._warned = True
            return []
