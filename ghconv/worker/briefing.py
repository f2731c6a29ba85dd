"""Works out what the agent has yet to hear of a thread."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ghconv.access.trust import Trust
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Comment, Kind, Lane, Message, StoredMessage
from ghconv.domain.people import Role
from ghconv.domain.sessions import Briefing, Memory, Said
from ghconv.domain.threads import Thread
from ghconv.github import GitHub
from ghconv.rules.marker import marker_for
from ghconv.settings import Settings
from ghconv.worker.crew import Crew

CONTEXT_CHARACTERS = 120_000


async def read_thread(github: GitHub, thread: Thread, lane: Lane = None) -> list[Comment]:
    """All that is there now, in every lane. It has what came before ghconv, and what ghconv missed."""
    comments = list(await github.comments(thread.ref))
    if thread.is_pull:
        try:
            comments += [*await github.review_comments(thread.ref), *await github.reviews(thread.ref)]
        except GitHubError as error:
            # A token without access to pull requests, or a server without these lists, can still answer in
            # the main comments.
            if lane is not None or error.passing:
                raise
    return comments


@dataclass(frozen=True)
class Briefer:
    crew: Crew
    thread_id: int
    thread: Thread
    memory: Memory
    trust: Trust

    @classmethod
    async def of(cls, crew: Crew, thread_id: int, thread: Thread, settings: Settings) -> Self:
        store = crew.store
        memory = await store.turns.memory(thread_id)
        if memory.confidential and not (await crew.github.repo(thread.repo.name)).private:
            # The repository was made public, and the history holds another one's private text.
            await store.turns.start_over(thread_id)
            memory = Memory(forgotten_at=memory.forgotten_at)
        if memory.forgotten_at and not thread.title:
            thread = (await crew.github.issue(thread.ref)).thread(thread.repo)
            await store.forgetting.recall_opening(thread_id, thread)
        markers = frozenset(map(marker_for, await store.posts.keys(thread_id)))
        return cls(
            crew, thread_id, thread, memory, Trust(crew.bot, crew.roles, thread.repo, settings, markers)
        )

    async def brief(
        self, request: Message, role: Role, live: Sequence[Comment], *, arrival: int, tokens: int
    ) -> Briefing:
        """`arrival` is the request's place among the stored messages, and `tokens` the model's room."""
        context = await self.crew.store.sessions.context(self.thread_id)
        known_roles = {other.message.key: other.role for other in context}
        opening = _opening(self.thread)
        everything = [opening, *live]

        earlier: list[Said] = []
        heard, room, left_out = (
            {request.key, _opening_key(self.thread)},
            min(CONTEXT_CHARACTERS, 2 * tokens),
            0,
        )
        for comment in reversed(
            await self._remembered(unheard(request, arrival, live, context, self.memory))
        ):
            said = await self.trust.weigh(comment, everything, known_roles.get(comment.key))
            if said.role is None and not said.outside:
                continue  # A reply is in the history already, and a refusal or notice is no part of it.
            if said.role and not said.role.may_ask:
                continue  # Not marked as heard: a role that is unknown now is asked for again next turn.
            heard.add(comment.key)
            room -= len(comment.body) + 100
            if room >= 0:
                earlier.append(said)
            else:
                left_out += 1

        outcomes = [
            e
            for e in await self.crew.store.effects.outcomes(self.thread_id)
            if e.key not in self.memory.heard
        ]
        is_new = _opening_key(self.thread) not in self.memory.heard
        shows_code = any(comment.hunk for comment in (request, *(said.comment for said in earlier)))
        return Briefing(
            thread=self.thread,
            request=await self.trust.weigh(request, everything, role),
            opening=await self.trust.weigh(opening, everything) if is_new else None,
            earlier=tuple(reversed(earlier)),
            left_out=left_out,
            outcomes=tuple(outcomes),
            code_outside=await self._weigh_code() if shows_code else None,
            heard=frozenset(heard | {effect.key for effect in outcomes}),
        )

    async def _remembered(self, comments: list[Comment]) -> list[Comment]:
        """What was forgotten is still on GitHub, and must not come back from there."""
        if (at := self.memory.forgotten_at) is None:
            return comments
        forgotten = await self.crew.store.sessions.keys(self.thread_id, forgotten=True)
        return [c for c in comments if c.key not in forgotten and c.created_at >= at.replace(microsecond=0)]

    async def _weigh_code(self) -> str | None:
        try:
            return await self.trust.weigh_code(await self.crew.github.pull(self.thread.ref))
        except GitHubError:
            return "code that may be a fork's"


def unheard(
    request: Message, arrival: int, live: Sequence[Comment], context: Sequence[StoredMessage], memory: Memory
) -> list[Comment]:
    """What came before the request and is not in the session yet, oldest first."""
    arrivals = {other.message.key: other.id for other in context}

    def is_earlier(comment: Comment) -> bool:
        if comment.created_at != request.created_at:
            return comment.created_at < request.created_at
        if comment.kind is request.kind:  # GitHub's times count whole seconds, but its ids rise.
            return comment.id < request.id
        return request.kind is not Kind.OPENED and arrivals.get(comment.key, 0) < arrival

    # GitHub's copy has any later edit. Its time is not taken: a review's comments are dated as drafts.
    stored: dict[str, Comment] = {other.message.key: other.message for other in context}
    current = {comment.key: comment for comment in live}
    before = {key for key, comment in (current | stored).items() if is_earlier(comment)}
    if request.key in current:  # GitHub's lists are up to date, so what they lack was deleted.
        stored = {key: comment for key, comment in stored.items() if comment.kind.is_lifecycle}
    wanted = (
        comment
        for key, comment in (stored | current).items()
        if key in before
        and key not in memory.heard
        and comment.kind not in (Kind.OPENED, Kind.LABELED, Kind.REQUEST)
        if comment.body.strip() or comment.kind.is_lifecycle
    )
    return sorted(wanted, key=lambda comment: (comment.created_at, comment.id))


def _opening(thread: Thread) -> Comment:
    return Comment(
        kind=Kind.OPENED,
        id=thread.number,
        author=thread.author,
        body=thread.body,
        created_at=thread.updated_at,
    )


def _opening_key(thread: Thread) -> str:
    """It changes with the title or body, so that the agent hears of an edit."""
    return "opening:" + hashlib.sha256(f"{thread.title}\n{thread.body}".encode()).hexdigest()[:16]
