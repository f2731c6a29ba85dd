"""Works out what the agent has yet to hear of a thread."""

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
from ghconv.domain.errors import GitHubError, if_allowed
from ghconv.domain.events import Action
from ghconv.domain.messages import COMMENT_KINDS, Kind, Message, text_digest
from ghconv.domain.people import GHOST, OPERATOR, Person, Principal, Role
from ghconv.domain.sessions import ClassifiedText, LiveThread
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.event_loop import off_loop, yielding
from ghconv.features.conversation.images import may_have_images
from ghconv.features.forgetting.sessions import start_over
from ghconv.features.lookups.workspace import use_work_trees_of
from ghconv.text.marker import digest, marker_in
from ghconv.text.own_words import may_mention

CONTEXT_CHARACTERS = 120_000

_MAY_BE_TOLD = select(events.c.id, events.c.key, events.c.created_at, events.c.role, events.c.action).where(
    events.c.thread_id == THREAD,
    (events.c.action == Action.ANSWER) | (events.c.action == Action.NOTE),
    ~events.c.forgotten,
)


@dataclass(frozen=True, kw_only=True)
class TurnRequest:
    """Holds what a turn answers: a person's comment, a rule's `do`, or a line typed in the terminal."""

    text: str
    author: Person
    role: Role
    at: datetime
    comment: Message | None = None
    """The comment that holds the request, if it was written on GitHub."""
    position: int = 0
    """The place of that comment among the stored events."""
    outside: str | None = None
    """Why the request is outside text, if the briefing has found that it is."""

    @classmethod
    def of(cls, task: Task) -> Self:
        """Returns the request of a task that a person's comment has led to."""
        assert task.event
        comment = task.event.message
        return cls(
            text=comment.body,
            author=comment.author,
            role=task.principal.role or Role.UNKNOWN,
            at=comment.created_at,
            comment=comment,
            position=task.event.id,
        )


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """Holds what a turn adds to the session: the request, and what has happened since the last turn."""

    thread: Thread
    request: TurnRequest
    opening: ClassifiedText | None = None
    """The thread's title and body, if the agent has yet to read them."""
    earlier: Sequence[ClassifiedText] = ()
    left_out: int = 0
    """How many older comments did not fit."""
    by_the_reporter: int = 0
    """How many new comments the thread's author has written, if they may not ask. Those are not shown."""
    outcomes: Sequence[Effect] = ()
    """The writes of earlier turns whose end the agent has yet to hear of."""
    code_outside: str | None = None
    """Why the code that review comments point at is outside text, if it is."""
    with_images: Sequence[ClassifiedText] = ()
    """The request, the opening and the latest earlier requests, as far as they may have images."""
    merge: str | None = None
    """The key of the closing that was a merge, if one was."""
    heard: frozenset[str] = frozenset()
    """The keys under which the session will know all of this as told."""
    room: int
    """How many characters the request may take, and the opening too."""

    @property
    def texts(self) -> list[Message]:
        """Returns the texts from GitHub that it tells."""
        told = [said.comment for said in (self.opening, *self.earlier) if said]
        return [*told, self.request.comment] if self.request.comment else told

    @property
    def outside(self) -> str | None:
        """Names the first outside text in it."""
        for each in (self.opening, *self.earlier, self.request, *self.outcomes):
            if each and each.outside:
                return each.outside
        return self.code_outside


@dataclass(frozen=True, slots=True)
class Arrived:
    """Holds when an event came, and its author's role then."""

    position: int
    created_at: datetime
    role: Role | None


@dataclass(frozen=True)
class Briefer:
    """Holds a session as it is stored, and compares that with its thread."""

    database: Database
    access: Access
    thread_id: int
    thread: Thread
    memory: Memory
    own_markers: frozenset[str]
    about: Thread | None = None
    """In an inbox, this is the pull request. Its members count, and the issue's own text is not told."""
    keeps_to_home: bool = False
    """Whether to leave out all that the session has from other repositories."""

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
        if not memory.provenance.outside:  # It may have been forgotten, or others may have rewritten a text.
            markers = await access.own_work.without_outside(thread.repo, markers)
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
        """Returns a turn that begins with what the session has read. With no task, it stores nothing."""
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

    async def brief(self, request: TurnRequest, live: LiveThread, *, tokens: int) -> Briefing:
        """Works out what a turn is told of its thread. `tokens` is the model's room."""
        rows = await in_pages(self.database, _MAY_BE_TOLD, {"thread": self.thread_id})
        arrivals = {
            row.key: Arrived(row.id, row.created_at, Role(row.role) if row.role else None) for row in rows
        }
        answered = {row.key for row in rows if row.action == Action.ANSWER}
        trust = self._trust(request, arrivals)
        if request.comment and request.comment.kind is Kind.OPENED:
            request = replace(request, comment=live.opening, text=live.opening.body)
        said = await self._all_said(live, arrivals.keys())
        news = await self._remembered(await off_loop(unheard, request, said, arrivals, self.memory.heard))
        earlier, heard, left_out = await self._choose(news, trust, min(CONTEXT_CHARACTERS, 2 * tokens))
        by_the_reporter = await self._by_the_reporter(news, trust)

        is_new = _opening_key(self.thread) not in self.memory.heard and not self.about
        opening = [live.opening] if is_new else []
        asked = [request.comment] if request.comment else []
        classified = await trust.classify([*opening, *earlier, *asked], live.texts)
        outside = classified.pop().outside if asked else await _classify_typed(request, trust, live)
        outcomes = await self._untold_outcomes()
        heard |= {*by_the_reporter, *map(_version, asked), _opening_key(self.thread)}
        heard |= {effect.key for effect in outcomes}
        shows_code = any(comment.hunk for comment in (*asked, *earlier))
        return Briefing(
            thread=self.thread,
            request=replace(request, outside=outside),
            opening=classified[0] if is_new else None,
            earlier=classified[len(opening) :],
            left_out=left_out,
            by_the_reporter=len(by_the_reporter),
            outcomes=outcomes,
            code_outside=await self._classify_code(trust) if shows_code else None,
            with_images=await self._with_images(asked, live, trust, answered, heard),
            merge=await self._merge_among(earlier, said),
            heard=frozenset(heard),
            room=2 * tokens,
        )

    def _trust(self, request: TurnRequest, arrivals: Mapping[str, Arrived]) -> Trust:
        """Returns a judge that goes by the role which each author had when they were heard."""
        roles = {key: arrived.role for key, arrived in arrivals.items()}
        if request.comment:
            roles[request.comment.key] = request.role
        members_of = (self.about or self.thread).repo
        return replace(self.access.trust_in(members_of, self.own_markers), known_roles=roles)

    async def _all_said(self, live: LiveThread, stored: Set[str]) -> list[Message]:
        """Adds the stored events to a thread's comments, as GitHub's lists omit closings and can lag."""
        unlisted = await Events(self.database).with_keys(stored - {text.key for text in live.texts})
        messages = (event.message for event in unlisted)
        return [*live.comments, *(each for each in messages if each.body or each.kind.is_lifecycle)]

    async def _untold_outcomes(self) -> list[Effect]:
        untold = await Effects(self.database).untold(self.thread_id)
        outcomes = [effect for effect in untold if effect.key not in self.memory.heard]
        return list(filter(_is_all_at_home, outcomes)) if self.keeps_to_home else outcomes

    async def _merge_among(self, told: Sequence[Message], said: Sequence[Message]) -> str | None:
        """Returns the key of the closing that was a merge. It is the last, as a merge is never reopened."""
        if not (self.thread.is_pull and any(each.kind is Kind.CLOSED for each in told)):
            return None
        last = max((each for each in said if each.kind is Kind.CLOSED), key=lambda each: each.created_at)
        pull = await if_allowed(self.access.github.pull(self.thread.ref))
        if pull is None:
            return None  # A token without access to pull requests can still answer.
        return last.key if pull.state == "merged" else None

    async def _choose(
        self, news: Sequence[Message], trust: Trust, room: int
    ) -> tuple[list[Message], set[str], int]:
        """Returns the latest that fit, the keys of all that count as heard, and how many did not fit."""
        retold = await self._replies_to_tell(news)
        chosen, heard = list[Message](), set[str]()
        async for comment in yielding(reversed(news)):
            said, told = await trust.by_author(comment), comment
            if said.role and not said.role.may_ask:
                continue  # Not marked as heard: a role that is unknown now is asked for again next turn.
            marker = marker_in(comment.body)
            if said.role is None and marker in self.own_markers:
                if marker not in retold:
                    continue  # A reply is in the history already, and a refusal or notice is no part of it.
                told = replace(comment, body=retold[marker])
            room -= len(told.body) + 100
            if room >= 0:
                chosen.append(told)
                heard.add(_version(comment))
            else:  # It is not offered again after an edit, so its version need not be worked out.
                heard.add(comment.key)
        return chosen[::-1], heard, len(heard) - len(chosen)

    async def _replies_to_tell(self, news: Sequence[Message]) -> dict[str, str]:
        """Returns those of the session's own posts that its history lacks, by their markers."""
        return await Effects(self.database).to_retell(self.thread)

    async def _by_the_reporter(self, news: Sequence[Message], trust: Trust) -> set[str]:
        """Returns a key for each new comment by a reporter who may not ask, such as an answer to triage.

        The agent is told only that they exist, so they count as outside text only if it reads them.
        """
        reporter = self.thread.author
        theirs = [each for each in news if each.kind.is_text and each.author == reporter]
        if not theirs or reporter == GHOST or reporter.is_bot:
            return set()
        role = (await trust.by_author(theirs[0])).role
        if role is None or role.may_ask:
            return set()
        return {f"mentioned:{each.key}" for each in theirs} - self.memory.heard

    async def _with_images(
        self, asked: Sequence[Message], live: LiveThread, trust: Trust, answered: Set[str], told_now: Set[str]
    ) -> list[ClassifiedText]:
        """Returns the texts whose images the turn is shown, the most wanted first.

        An image is not stored, so each turn fetches again those of the requests that the session knows.
        `answered` has the keys of the comments that were taken for requests, with a mention or without.
        """
        name, heard = await self.access.bot.name(), self.memory.heard | told_now
        having = [comment async for comment in yielding(live.comments) if may_have_images(comment)]
        requests = [c for c in having if c.key in answered or may_mention(c.body, name)]
        earlier = [c for c in requests if _version(c) in heard]
        opening = [] if self.about else [live.opening]
        texts = [*asked, *opening, *reversed(earlier)]
        unique = {text.key: text for text in texts if may_have_images(text)}
        return await trust.classify(list(unique.values()), live.texts)

    async def _remembered(self, comments: list[Message]) -> list[Message]:
        """Leaves out what was forgotten. That is still on GitHub, and must not come back from there."""
        if (at := self.memory.forgotten_at) is None:
            return comments
        forgotten = await Events(self.database).keys(self.thread_id, only_forgotten=True)
        return [c for c in comments if c.key not in forgotten and c.created_at >= at.replace(microsecond=0)]

    async def _classify_code(self, trust: Trust) -> str | None:
        try:
            return await trust.classify_code(await self.access.github.pull(self.thread.ref))
        except GitHubError:
            return "code that may be a fork's"


async def _classify_typed(request: TurnRequest, trust: Trust, live: LiveThread) -> str | None:
    """Says why a request that is no comment is outside text. The operator may have pasted a stranger's."""
    if request.author == OPERATOR and any(await trust.quote_others([request.text], live.texts)):
        return f"a quotation in what {OPERATOR.login} wrote"
    return None


def unheard(
    request: TurnRequest, said: Sequence[Message], arrivals: Mapping[str, Arrived], heard: Set[str]
) -> list[Message]:
    """Returns what came before the request and is not in the session as it stands now, oldest first."""
    wanted = (
        comment
        for comment in said
        if _is_worth_telling(comment) and _is_earlier(comment, arrivals.get(comment.key), request)
        if comment.key not in heard and _version(comment) not in heard
    )
    return sorted(wanted, key=lambda comment: (comment.created_at, comment.id))


def _is_worth_telling(comment: Message) -> bool:
    return comment.kind.is_lifecycle or (comment.kind in COMMENT_KINDS and bool(comment.body.strip()))


def _is_earlier(comment: Message, arrived: Arrived | None, request: TurnRequest) -> bool:
    # The stored time counts, since GitHub dates a review's comments as drafts.
    arrived = arrived or Arrived(0, comment.created_at, None)
    if arrived.created_at != request.at:
        return arrived.created_at < request.at
    if request.comment is None:
        return True
    if comment.kind is request.comment.kind:  # GitHub's times count whole seconds, but its ids rise.
        return comment.id < request.comment.id
    return request.comment.kind is not Kind.OPENED and arrived.position < request.position


def _is_all_at_home(effect: Effect) -> bool:
    return effect.at_home and not effect.operation.REACHES_ELSEWHERE


def _version(comment: Message) -> str:
    """Returns a key that changes with the text, so that the agent hears of an edit."""
    return f"{comment.key}#{text_digest(comment.body)}"


def _opening_key(thread: Thread) -> str:
    """Returns a key that changes with the title or body, so that the agent hears of an edit."""
    return "opening:" + digest(f"{thread.title}\n{thread.body}", 16)
