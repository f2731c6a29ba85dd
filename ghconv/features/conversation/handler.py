"""Runs one turn: tells the agent what is new in the thread, and makes its answer the reply."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.access.provenance import PRIVATE_AT_HOME, Provenance
from ghconv.agent.agent import Agent
from ghconv.agent.assignment import Answer, Assignment, Goal, Journal
from ghconv.agent.history import History, add_readings, add_turn
from ghconv.agent.tool import Toolset
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import Role
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.engine.queue import Queue
from ghconv.engine.replies import report_on
from ghconv.features.coding.evidence import evidence_of
from ghconv.features.conversation import prompt
from ghconv.features.conversation.background import gather_background
from ghconv.features.conversation.briefing import Briefer
from ghconv.features.conversation.handover import find_handover
from ghconv.features.feature import Services
from ghconv.features.forgetting.reviser import Reviser
from ghconv.features.notes.store import add_note_readings
from ghconv.features.notes.telling import Notebook, attachment_of
from ghconv.intake.cursors import Cursors, DiscussionCursors
from ghconv.offloading import off_loop, yielding
from ghconv.text.code import close_fence
from ghconv.text.marker import marker_in
from ghconv.text.own_words import may_mention
from ghconv.text.redaction import conceal

_PREFACE_CHARACTERS = 30_000
_WITH_REASONING = "{answer}\n\n<details>\n<summary>Reasoning</summary>\n\n{reasoning}\n\n</details>"


async def _no_preface(turn: Turn, room: int) -> Mapping[str, str]:
    return {}


@dataclass(frozen=True, kw_only=True)
class Framing:
    """Says what a turn answers and with what. A rule's turn and one in an inbox each bring their own."""

    request: Message
    role: Role
    arrival: int
    """It is the request's place among the events."""
    toolsets: Sequence[Toolset]
    preface: Callable[[Turn, int], Awaitable[Mapping[str, str]]] = _no_preface
    """It is given the turn and a room in characters. Each text that it returns is told once, by its key."""
    about: Thread | None = None
    """In an inbox, this is the pull request. Its settings, its members and its code are the turn's."""


@dataclass(frozen=True)
class Answerer:
    database: Database
    access: Access
    reviser: Reviser
    agent: Agent
    toolsets: Sequence[Toolset]

    @classmethod
    def of(cls, services: Services) -> Self:
        return cls(
            services.database,
            services.access,
            services.reviser,
            services.agent,
            services.toolsets,
        )

    async def handle(
        self, claim: Claim, reframe: Callable[[Framing], Framing] = lambda it: it
    ) -> Done | RetryAt:
        """Answers a person's request."""
        if isinstance(live := await self.reviser.read_for(claim), Done):
            return live
        task = claim.task
        assert task.event
        if await _earlier_one_goes_first(self.database, task, live.comments, await self.access.bot.name()):
            return RetryAt(now(), "an earlier request goes first")
        request, role = task.event.message, task.principal.role or Role.UNKNOWN
        framing = Framing(request=request, role=role, arrival=task.event.id, toolsets=self.toolsets)
        return await self.take_turn(claim, live, reframe(framing))

    async def take_turn(self, claim: Claim, live: LiveThread, framing: Framing) -> Done:
        # The transcript is read again below: until `claim.begin`, an earlier attempt can still add to it.
        task, history = claim.task, History(self.database)
        if task.attempts and not await history.unfinished(task):
            await self.agent.outbox.call_off_writes(task)

        settings = self.access.repos_for(task.principal, framing.about or task.thread).settings
        room, notebook = self.agent.room(settings), Notebook(self.database, self.access.github, self.reviser)
        # The notes come before the session is loaded, since it may repeat one that proves to be deleted.
        home = framing.about or live.opening.thread
        notes = await notebook.for_a_turn(home, framing.request.body, room, task)
        briefer = await Briefer.of(self.database, self.access, task.thread_id, live.opening.thread)
        handover = await find_handover(briefer, self.reviser, task.id)
        briefer = replace(briefer, about=framing.about)
        if task.principal.serves_an_outsider:
            briefer = briefer.for_an_outsider()
        briefing = await briefer.brief(
            framing.request, framing.role, live, arrival=framing.arrival, tokens=room
        )
        given = [said.comment for said in briefing.said]

        def record_what_is_read(db: Connection) -> None:
            add_readings(db, claim.task, given, settings.secrets())
            add_note_readings(db, claim.task.id, notes)

        task = await claim.begin(record_what_is_read)
        turn = briefer.new_turn(task.principal, task.key, task)
        if any(note.private for note in notes):
            await turn.record(PRIVATE_AT_HOME)
        await turn.record(Provenance(briefing.outside))
        background = await gather_background(turn, self.agent, briefing, handover)
        preface = background.texts | {**await framing.preface(turn, min(_PREFACE_CHARACTERS, 2 * room))}
        news = [text for key, text in preface.items() if key not in briefer.memory.heard]
        heard = briefing.heard | preface.keys()

        # Only code may name an approval, so the model is not told of one that a comment names.
        hidden = [effect.id for effect in await Effects(self.database).waiting(task.thread_id)]
        assignment = Assignment(
            instructions=prompt.instructions(await self.access.bot.name(), settings),
            question=await off_loop(lambda: conceal(prompt.render(briefing, task.work.report, news), hidden)),
            attachments=[*background.attachments, *map(attachment_of, notes)],
            guided=background.guided,
            toolsets=framing.toolsets,
            goal=Goal(may_be_silent=bool(task.principal.rule)),
            journal=_SessionJournal(
                history=briefer.memory.transcripts,
                unfinished=await history.unfinished(task),
                store=history,
                claim=claim,
                heard=heard,
            ),
        )
        answer = await self.agent.answer(turn, assignment)

        text = await off_loop(_with_reasoning, answer) if settings.include_reasoning else answer.text
        # If text was removed while the model ran, this queues the task again, and the answer is never stored.
        text, reply_is_absent = await self.reviser.recheck(task, text)
        save = partial(add_turn, task=task, transcript=answer.transcript, heard=heard)
        if assignment.goal.may_be_silent and prompt.says_nothing(answer.text):
            return Done(save=save, detail=f"broke off ({answer.broken_off})" if answer.broken_off else "")
        made = await Effects(self.database).asked_by(task)
        told = [task.work.report, answer.remark, *map(report_on, made)]
        return Done(
            evidence=await evidence_of(turn, made),
            report="\n\n".join(filter(None, told)),
            answer=text,
            may_ping={said.author.login for said in live.texts},
            provenance=turn.provenance,
            save=save,
            reply_is_absent=reply_is_absent,
        )


@dataclass(kw_only=True)
class _SessionJournal(Journal):
    """Stores a turn's progress in its thread's session, and tells the progress comment of it."""

    store: History
    claim: Claim
    heard: Set[str]

    async def checkpoint(self, transcript: str) -> None:
        await self.store.checkpoint(self.claim.task, transcript, self.heard)

    async def summarise(self, transcript: str) -> None:
        await self.store.summarise(self.claim.task, transcript)

    def note_response(self) -> None:
        self.claim.note_progress()

    def note_tools(self, names: Sequence[str]) -> None:
        self.claim.note_doing(tools_in_words(names))


def tools_in_words(names: Sequence[str]) -> str:
    """Sums up a turn's calls for its progress comment. Their arguments are the model's, and are left out."""
    if not names:
        return ""
    counts = Counter(names).items()
    called = ", ".join(f"`{name}` ({count} times)" if count > 1 else f"`{name}`" for name, count in counts)
    return f"So far I have called {called}. The latest is `{names[-1]}`."


def _with_reasoning(answer: Answer) -> str:
    if not answer.reasoning:
        return answer.text
    return _WITH_REASONING.format(answer=close_fence(answer.text), reasoning=close_fence(answer.reasoning))


async def _earlier_one_goes_first(database: Database, task: Task, said: Sequence[Message], name: str) -> bool:
    """Stores the earlier requests whose webhook was dropped or overtaken. Returns whether one goes first."""
    if task.event is None or task.state is TaskState.RUNNING:
        return False
    # Review comments do not count, since one may still be a draft.
    request, lane = task.event.message, [c for c in said if c.kind in (Kind.COMMENT, Kind.DISCUSSION_COMMENT)]
    before = (c for c in lane if (c.created_at, c.id) < (request.created_at, request.id))
    earlier = [comment async for comment in yielding(before) if may_mention(comment.body, name)]
    cursors = DiscussionCursors(database) if task.thread.is_discussion else Cursors(database)
    if not earlier or not (cursor := await cursors.get(task.thread.repo)):
        return False
    events, own_markers = Events(database), await Effects(database).markers(task.thread_id)
    known = await events.keys(task.thread_id)
    # A post of ours that this session does not know came with the issue, when it was transferred here.
    foreign = (c.id for c in lane if (marker := marker_in(c.body)) and marker not in own_markers)
    elsewhere = max(foreign, default=0)
    missed = [
        comment
        for comment in earlier
        if comment.key not in known and comment.created_at >= cursor.started_at and comment.id > elsewhere
        if not comment.author.is_bot and marker_in(comment.body) is None
    ]
    await events.append_many(missed, "sweep")
    # The queue is asked anew, since a sweep or a webhook may have brought one while we read the thread.
    first = await Queue(database).next_serial(task.thread_id)
    return first is None or first.id != task.id
