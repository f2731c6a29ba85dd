"""Works out what the agent has yet to hear of a thread."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from ghconv.access.bot import Bot
from ghconv.access.roles import Roles
from ghconv.domain.messages import Comment, Kind, StoredMessage
from ghconv.domain.people import Role
from ghconv.domain.sessions import Briefing, Memory, Said
from ghconv.domain.threads import Thread
from ghconv.rules.marker import marker_for, marker_in
from ghconv.settings import Settings
from ghconv.store import Store

CONTEXT_CHARACTERS = 120_000


@dataclass(frozen=True)
class Briefer:
    store: Store
    bot: Bot
    roles: Roles

    async def brief(
        self, stored: StoredMessage, live: Sequence[Comment], memory: Memory, settings: Settings
    ) -> Briefing:
        """`live` is the thread on GitHub now. It has what came before ghconv, and what it missed."""
        request, thread = stored.message, stored.message.thread
        context = await self.store.sessions.context(stored.thread_id)
        known_roles = {other.message.key: other.role for other in context}
        our_markers = set(map(marker_for, await self.store.effects.keys(stored.thread_id)))

        earlier: list[Said] = []
        heard, room, left_out = {request.key, _opening_key(thread)}, CONTEXT_CHARACTERS, 0
        for comment in reversed(unheard(stored, live, context, memory)):
            if await self.bot.wrote(comment):
                if marker_in(comment.body) in our_markers:
                    continue  # A reply is in the history already, and a refusal or notice is no part of it.
                role = None
            else:
                role = known_roles.get(comment.key)
                role = role or (await self.roles.of(comment.author, thread.repo, settings)).role
                if not role.may_ask:
                    continue  # Not marked as heard: a role that is unknown now is asked for again next turn.
            heard.add(comment.key)
            room -= len(comment.body) + 100
            if room >= 0:
                earlier.append(Said(comment, role))
            else:
                left_out += 1

        opener_role = None
        if _opening_key(thread) not in memory.heard:
            opener_role = (await self.roles.of(thread.author, thread.repo, settings)).role
        role = stored.role or Role.UNKNOWN
        return Briefing(request, role, opener_role, tuple(reversed(earlier)), left_out, frozenset(heard))


def unheard(
    stored: StoredMessage, live: Sequence[Comment], context: Sequence[StoredMessage], memory: Memory
) -> list[Comment]:
    """What came before the request and is not in the session yet, oldest first."""
    request = stored.message
    arrival = {other.message.key: other.id for other in context}

    def is_earlier(comment: Comment) -> bool:
        if comment.created_at != request.created_at:
            return comment.created_at < request.created_at
        if comment.kind is request.kind:  # GitHub's times count whole seconds, but its ids rise.
            return comment.id < request.id
        return request.kind is not Kind.OPENED and arrival.get(comment.key, 0) < stored.id

    # GitHub's copy has any later edit. Its time is not taken: a review's comments are dated as drafts.
    found: dict[str, Comment] = {other.message.key: other.message for other in context}
    before = {key for key, comment in found.items() if is_earlier(comment)}
    before |= {comment.key for comment in live if comment.key not in found and is_earlier(comment)}
    found |= {comment.key: comment for comment in live}
    wanted = (
        comment
        for key, comment in found.items()
        if key in before and key not in memory.heard and comment.kind is not Kind.OPENED
        if comment.body.strip() or comment.kind.is_lifecycle
    )
    return sorted(wanted, key=lambda comment: (comment.created_at, comment.id))


def _opening_key(thread: Thread) -> str:
    """It changes with the title or body, so that the agent hears of an edit."""
    return "opening:" + hashlib.sha256(f"{thread.title}\n{thread.body}".encode()).hexdigest()[:16]
