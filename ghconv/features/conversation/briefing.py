"""Works out what the agent has yet to hear of a thread."""

import hashlib
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from sqlalchemy import select

from ghconv.access.access import Access
from ghconv.access.provenance import Provenance
from ghconv.access.trust import Trust
from ghconv.agent.history import History, Memory
from ghconv.agent.turn import Turn, TurnSession
from ghconv.db.database import Database
from ghconv.db.rows import THREAD, in_pages, update_rows
from ghconv.db.tables import events, threads
from ghconv.db.threads import thread_row
from ghconv.domain.effects import Effect
from ghconv.domain.errors import GitHubError
from ghconv.domain.events import Action
from ghconv.domain.messages import Kind, Message, text_digest
from ghconv.domain.people import GHOST, Principal, Role
from ghconv.domain.sessions import Briefing, ClassifiedText, LiveThread
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.features.conversation.images import may_have_images
from ghconv.features.forgetting.sessions import start_over
from ghconv.features.lookups.workspace import use_work_trees_of
from ghconv.offloading import off_loop, yielding
from ghconv.text.marker import marker_in
from ghconv.text.own_words import may_mention

CONTEXT_CHARACTERS = 120_000

_MAY_BE_TOLD = select(events.c.id, events.c.key, events.c.created_at, events.c.role, events.c.action).where(
    events.c.thread_id == THREAD,
    (events.c.action == Action.ANSWER) | (events.c.action == Action.NOTE),
    ~events.c.forgotten,
)


@dataclass(frozen=True, slots=True)
class Arrived:
    """When an event came, and its author's role then."""

    position: int
    created_at: datetime
    role: Role | None


@dataclass(frozen=True)
class Briefer:
    database: Database
    access: Access
    thread_id: int
    thread: Thread
    memory: Memory
    own_markers: frozenset[str]
    about: Thread | None = None
    """In an inbox, this is the pull request. Its members count, and the issue's own text is not told."""
    keeps_to_home: bool = False
    """It tells nothing that the session has from other repositories."""

    @classmethod
    async def of(cls, database: Database, access: Access, thread_id: int, thread: Thread) -> Self:
        """Loads a session's memory. `thread` is as it stands now."""
        memory = await History(database).memory(thread_id)
        if memory.provenance.private and not (await access.github.repo(thread.repo.name)).private:
            await database.write(lambda db: start_over(db, thread_id))
            memory = Memory(forgotten_at=memory.forgotten_at)
        if memory.forgotten_at:  # A new request needs the title and the body again.
            recalled = thread_row(thread, database.secrets()) | {"blank": False}
            is_blank = (threads.c.id == thread_id, threads.c.blank)
            await database.write(lambda db: update_rows(db, threads, *is_blank, **recalled))
        markers = await Effects(database).markers(thread_id)
        return cls(database, access, thread_id, thread, memory, markers)

    def for_an_outsider(self) -> Self:
        """Returns a briefer whose turn sees no other repository's private text, and no work tree."""
        memory = self.memory
        if memory.provenance.is_from_elsewhere:
            memory = Memory(
                provenance=Provenance(memory.provenance.outside), forgotten_at=memory.forgotten_at
            )
        return replace(self, memory=memory, keeps_to_home=True)

    def new_turn(self, principal: Principal, key: str, task: Task | None) -> Turn:
        turn = Turn(
            repos=self.access.repos_for(
                principal, self.about or self.thread, about_findings=self.about is not None
            ),
            database=self.database,
            task=task,
            key=key,
            session=TurnSession(task.thread_id if task else None, self.memory.provenance, self.own_markers),
        )
        if not (self.keeps_to_home or self.about):
            use_work_trees_of(turn, self.thread_id)
        return turn

    async def brief(
        self, request: Message, role: Role, live: LiveThread, *, arrival: int, tokens: int
    ) -> Briefing:
        """`arrival` is the request's place among the events, and `tokens` the model's room."""
        room = min(CONTEXT_CHARACTERS, 2 * tokens)
        rows = await in_pages(self.database, _MAY_BE_TOLD, {"thread": self.thread_id})
        context = {key: Arrived(position, at, known and Role(known)) for position, key, at, known, _ in rows}
        answered = {row.key for row in rows if row.action == Action.ANSWER}
        roles = {key: arrived.role for key, arrived in context.items()} | {request.key: role}
        members_of = (self.about or self.thread).repo
        trust = replace(self.access.trust_in(members_of, self.own_markers), known_roles=roles)
        listed = {text.key: text for text in live.texts}
        request = listed.get(request.key, request) if request.kind is Kind.OPENED else request
        # Closing and reopening are in no list, and a list can lag behind the webhooks.
        unlisted = await Events(self.database).with_keys(context.keys() - listed.keys())
        said = list(live.comments)
        said += (each.message for each in unlisted if each.message.body or each.message.kind.is_lifecycle)
        news = await off_loop(unheard, request, arrival, said, context, self.memory.heard)
        news = await self._remembered(news)
        earlier, heard, left_out = await self._choose(news, trust, room)
        by_the_reporter = await self._by_the_reporter(news, trust)

        is_new = _opening_key(self.thread) not in self.memory.heard and not self.about
        opening = [live.opening] if is_new else []
        *weighed, asked = await trust.classify([*opening, *earlier, request], live.texts)
        untold = await Effects(self.database).untold(self.thread_id)
        outcomes = [effect for effect in untold if effect.key not in self.memory.heard]
        outcomes = [effect for effect in outcomes if not self.keeps_to_home or _is_all_at_home(effect)]
        heard |= by_the_reporter
        heard |= {_version(request), _opening_key(self.thread), *(effect.key for effect in outcomes)}
        shows_code = any(comment.hunk for comment in (request, *earlier))
        return Briefing(
            thread=self.thread,
            request=asked,
            opening=weighed[0] if is_new else None,
            earlier=tuple(weighed[len(opening) :]),
            left_out=left_out,
            by_the_reporter=len(by_the_reporter),
            outcomes=tuple(outcomes),
            code_outside=await self._weigh_code(trust) if shows_code else None,
            with_images=await self._with_images(request, live, trust, answered, heard),
            merge=await self._merge_among(earlier, said),
            heard=frozenset(heard),
            room=2 * tokens,
        )

    async def _merge_among(self, told: Sequence[Message], said: Sequence[Message]) -> str | None:
        """GitHub reports a merge as a closing. It is the last one, since a merge cannot be reopened."""
        if not (self.thread.is_pull and any(each.kind is Kind.CLOSED for each in told)):
            return None
        last = max((each for each in said if each.kind is Kind.CLOSED), key=lambda each: each.created_at)
        try:
            pull = await self.access.github.pull(self.thread.ref)
        except GitHubError as error:
            if error.retryable:
                raise
            return None  # A token without access to pull requests can still answer.
        return last.key if pull.state == "merged" else None

    async def _choose(
        self, news: Sequence[Message], trust: Trust, room: int
    ) -> tuple[list[Message], set[str], int]:
        """Returns the latest that fit, the keys of all that count as heard, and how many did not fit."""
        retold = await Effects(self.database).to_retell(self.thread)
        chosen, heard = list[Message](), set[str]()
        async for comment in yielding(reversed(news)):
            said, told = await trust.by_author(comment), comment
            if said.role and not said.role.may_ask:
                continue  # Not marked as heard: a role that is unknown now is asked for again next turn.
            if said.role is None and marker_in(comment.body) in self.own_markers:
                if (body := retold.get(marker_in(comment.body) or "")) is None:
                    continue  # A reply is in the history already, and a refusal or notice is no part of it.
                told = replace(comment, body=body)
            room -= len(told.body) + 100
            if room >= 0:
                chosen.append(told)
            # What was left out is not offered again after an edit, so its version need not be worked out.
            heard.add(_version(comment) if room >= 0 else comment.key)
        return chosen[::-1], heard, len(heard) - len(chosen)

    async def _by_the_reporter(self, news: Sequence[Message], trust: Trust) -> set[str]:
        """Returns a key for each new comment by a reporter who may not ask, such as an answer to triage.

        The agent is told only that they exist, so they count as outside text only if it reads them.
        """
        theirs = [each for each in news if each.kind.is_text and each.author == self.thread.author != GHOST]
        role = (await trust.by_author(theirs[0])).role if theirs else None
        if role is None or role.may_ask or self.thread.author.is_bot:
            return set()
        return {f"mentioned:{each.key}" for each in theirs} - self.memory.heard

    async def _with_images(
        self, request: Message, live: LiveThread, trust: Trust, answered: Set[str], told_now: Set[str]
    ) -> tuple[ClassifiedText, ...]:
        """An image is not stored, so each turn fetches again those of the requests that the session knows.

        `answered` has the keys of the comments that were taken for requests, with a mention or without.
        """
        name, heard = await self.access.bot.name(), self.memory.heard | told_now
        having = [comment async for comment in yielding(live.comments) if may_have_images(comment)]
        requests = [c for c in having if c.key in answered or may_mention(c.body, name)]
        earlier = [c for c in requests if _version(c) in heard]
        texts = [request, *[live.opening] * (not self.about), *reversed(earlier)]
        unique = {text.key: text for text in texts if may_have_images(text)}
        return tuple(await trust.classify(list(unique.values()), live.texts))

    async def _remembered(self, comments: list[Message]) -> list[Message]:
        """What was forgotten is still on GitHub, and must not come back from there."""
        if (at := self.memory.forgotten_at) is None:
            return comments
        forgotten = await Events(self.database).keys(self.thread_id, only_forgotten=True)
        return [c for c in comments if c.key not in forgotten and c.created_at >= at.replace(microsecond=0)]

    async def _weigh_code(self, trust: Trust) -> str | None:
        try:
            return await trust.classify_code(await self.access.github.pull(self.thread.ref))
        except GitHubError:
            return "code that may be a fork's"


def unheard(
    request: Message,
    arrival: int,
    said: Sequence[Message],
    context: Mapping[str, Arrived],
    heard: frozenset[str],
) -> list[Message]:
    """Returns what came before the request and is not in the session as it stands now, oldest first."""

    def is_earlier(comment: Message) -> bool:
        # The stored time counts, since GitHub dates a review's comments as drafts.
        arrived = context.get(comment.key) or Arrived(0, comment.created_at, None)
        if arrived.created_at != request.created_at:
            return arrived.created_at < request.created_at
        if comment.kind is request.kind:  # GitHub's times count whole seconds, but its ids rise.
            return comment.id < request.id
        return request.kind is not Kind.OPENED and arrived.position < arrival

    wanted = (
        comment
        for comment in said
        if comment.kind.is_text or comment.kind.is_lifecycle
        if comment.kind is not Kind.OPENED and is_earlier(comment)
        if comment.key not in heard and _version(comment) not in heard
        if comment.body.strip() or comment.kind.is_lifecycle
    )
    return sorted(wanted, key=lambda comment: (comment.created_at, comment.id))


def _is_all_at_home(effect: Effect) -> bool:
    return effect.at_home and not effect.operation.REACHES_ELSEWHERE


def _version(comment: Message) -> str:
    """Returns a key that changes with the text, so that the agent hears of an edit."""
    return f"{comment.key}#{text_digest(comment.body)}"


def _opening_key(thread: Thread) -> str:
    """Returns a key that changes with the title or body, so that the agent hears of an edit."""
    return "opening:" + hashlib.sha256(f"{thread.title}\n{thread.body}".encode()).hexdigest()[:16]
