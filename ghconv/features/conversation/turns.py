"""Runs a turn in a thread's session, and makes its answer the reply.

A person's question, a question in an inbox and a rule's work all run as a `ThreadTurn`. They differ only in
the request, the tools, the goal, and what they tell the model first.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import Connection

from ghconv.access.provenance import PRIVATE_AT_HOME
from ghconv.agent.assignment import ANY_ANSWER, Answer, Assignment, Goal, Journal
from ghconv.agent.history import History, Memory, add_readings, add_turn
from ghconv.agent.tool import Toolset
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.messages import Kind, Message
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.engine.queue import Queue
from ghconv.engine.replies import report_on
from ghconv.event_loop import off_loop, yielding
from ghconv.features.coding.evidence import evidence_of
from ghconv.features.coding.situation import situation_of
from ghconv.features.conversation import prompt
from ghconv.features.conversation.background import Background, find_handover, gather_background
from ghconv.features.conversation.briefing import Briefer, Briefing, TurnRequest
from ghconv.features.feature import Services
from ghconv.features.notes.note import Note
from ghconv.features.notes.notebook import Notebook, attachment_of
from ghconv.features.notes.store import add_note_readings
from ghconv.intake.cursors import heard_since
from ghconv.text.code import close_fence
from ghconv.text.marker import marker_in
from ghconv.text.own_words import may_mention
from ghconv.text.redaction import conceal

_PREFACE_CHARACTERS = 30_000
_WITH_REASONING = "{answer}\n\n<details>\n<summary>Reasoning</summary>\n\n{reasoning}\n\n</details>"


@dataclass(frozen=True, kw_only=True)
class ThreadTurn:
    """Holds a turn that has begun and read its thread. Its caller may look more up through `turn`."""

    services: Services
    claim: Claim
    live: LiveThread
    turn: Turn
    memory: Memory
    briefing: Briefing
    background: Background
    notes: Sequence[Note]

    @classmethod
    async def begin(
        cls,
        services: Services,
        claim: Claim,
        live: LiveThread,
        request: TurnRequest,
        about: Thread | None = None,
        take_over: Callable[[Briefer], Awaitable[Briefer]] | None = None,
    ) -> Self:
        """Begins a turn for the task's principal, and records all that the model is about to read.

        In an inbox, `about` is the pull request. Its settings, its members and its code are then the turn's.
        `take_over` is given the thread's own session, and returns another in which the turn is to run.
        """
        task, database, thread = claim.task, services.database, live.opening.thread
        if task.attempts and not await History(database).unfinished(task):
            await services.outbox.call_off_writes(task)
        settings = services.access.repos_for(task.principal, about or task.thread).settings
        room = services.agent.room(settings)
        # The notes come before the session is loaded, since it may repeat one that proves to be deleted.
        notes = await Notebook(services).for_a_turn(about or thread, request.text, room, task)
        briefer = await Briefer.of(database, services.access, task.thread_id, thread)
        if take_over:
            briefer, handover = await take_over(briefer), None
        else:
            handover = await find_handover(briefer, services.reviser, task.id)
            briefer = replace(briefer, about=about)
        if task.principal.serves_an_outsider:
            briefer = briefer.for_an_outsider()
        briefing = await briefer.brief(request, live, tokens=room)

        def record_what_is_read(db: Connection) -> None:
            add_readings(db, claim.task, briefing.texts, settings.secrets())
            add_note_readings(db, claim.task.id, notes)

        task = await claim.begin(record_what_is_read)
        turn = briefer.new_turn(task.principal, task.key, task)
        if any(note.private for note in notes):
            await turn.record(PRIVATE_AT_HOME)
        return cls(
            services=services,
            claim=claim,
            live=live,
            turn=turn,
            memory=briefer.memory,
            briefing=briefing,
            background=await gather_background(services, turn, briefing, handover),
            notes=notes,
        )

    @property
    def preface_room(self) -> int:
        """Returns how many characters a preface may take."""
        return min(_PREFACE_CHARACTERS, self.briefing.room)

    async def run(
        self,
        toolsets: Sequence[Toolset],
        *,
        goal: Goal = ANY_ANSWER,
        preface: Mapping[str, str] | None = None,
    ) -> Done:
        """Has the agent answer. Each text in `preface` is told once in the session, by its key."""
        assignment = await self.assignment(toolsets, goal=goal, preface=preface)
        return await self.reply(await self.services.agent.answer(self.turn, assignment), assignment)

    async def assignment(
        self,
        toolsets: Sequence[Toolset],
        *,
        goal: Goal = ANY_ANSWER,
        preface: Mapping[str, str] | None = None,
    ) -> Assignment:
        texts = {**self.background.texts, **(preface or {})}
        untold = [text for key, text in texts.items() if key not in self.memory.heard]
        if situation := await situation_of(self.turn):
            untold.append(situation)
        heard, store = self.briefing.heard | texts.keys(), History(self.services.database)
        # It is read anew, since until `claim.begin` an earlier attempt could still add to it.
        unfinished = await store.unfinished(self.claim.task)
        name = await self.services.access.bot.name()
        return Assignment(
            instructions=prompt.instructions(name, self.turn.settings, in_a_job=bool(self.turn.session.name)),
            question=await self._question(untold),
            attachments=[*self.background.attachments, *map(attachment_of, self.notes)],
            guided=self.background.guided,
            toolsets=toolsets,
            goal=goal,
            journal=SessionJournal(
                history=self.memory.transcripts,
                unfinished=unfinished,
                store=store,
                claim=self.claim,
                heard=heard,
            ),
        )

    async def reply(self, answer: Answer, assignment: Assignment) -> Done:
        """Returns the reply, with which the turn becomes part of its session."""
        assert isinstance(assignment.journal, SessionJournal)
        task, heard, session = self.claim.task, assignment.journal.heard, self.turn.session.name

        def save(db: Connection) -> None:
            add_turn(db, task=task, transcript=answer.transcript, heard=heard, session=session)

        return replace(await self._reply(answer, assignment.goal), save=save)

    async def _question(self, preface: Sequence[str]) -> str:
        task = self.claim.task
        # Only code may name an approval, so the model is not told of one that a comment names.
        hidden = [effect.id for effect in await self.turn.effects.waiting(task.thread_id)]
        question = await off_loop(prompt.render, self.briefing, task.work.report, preface)
        return await off_loop(conceal, question, hidden)

    async def _reply(self, answer: Answer, goal: Goal) -> Done:
        """Puts before the answer what the asker must know of the turn's writes, whatever the model says."""
        task, turn = self.claim.task, self.turn
        text = await off_loop(_with_reasoning, answer) if turn.settings.include_reasoning else answer.text
        # If text was removed while the model ran, this queues the task again, and the answer is never stored.
        text, reply_is_absent = await self.services.reviser.recheck(task, text)
        if goal.may_be_silent and prompt.says_nothing(answer.text):
            return Done(detail=f"broke off ({answer.broken_off})" if answer.broken_off else "")
        made = await turn.effects.asked_by(task)
        told = [task.work.report, answer.remark, *map(report_on, made)]
        return Done(
            evidence=await evidence_of(turn, made),
            report="\n\n".join(filter(None, told)),
            answer=text,
            may_ping={said.author.login for said in self.live.texts},
            provenance=turn.provenance,
            reply_is_absent=reply_is_absent,
        )


@dataclass(kw_only=True)
class SessionJournal(Journal):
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


async def answer_question(services: Services, claim: Claim) -> Done | RetryAt:
    """Answers a person's comment, with the tools of every feature."""
    live = await read_in_order(services, claim)
    if not isinstance(live, LiveThread):
        return live
    begun = await ThreadTurn.begin(services, claim, live, TurnRequest.of(claim.task))
    return await begun.run(services.toolsets)


async def read_in_order(services: Services, claim: Claim) -> LiveThread | Done | RetryAt:
    """Reads a question's thread. Returns an outcome if the question is answered, or another goes first."""
    live = await services.reviser.read_for(claim)
    if isinstance(live, LiveThread) and await _earlier_one_goes_first(services, claim.task, live.comments):
        return RetryAt(now(), "an earlier request goes first")
    return live


async def _earlier_one_goes_first(services: Services, task: Task, said: Sequence[Message]) -> bool:
    """Stores the earlier requests whose webhook was dropped or overtaken. Returns whether one goes first."""
    if task.event is None or task.state is TaskState.RUNNING:
        return False
    database, request, name = services.database, task.event.message, await services.access.bot.name()
    # Review comments do not count, since one may still be a draft.
    comments = [each for each in said if each.kind in (Kind.COMMENT, Kind.DISCUSSION_COMMENT)]
    before = (each for each in comments if (each.created_at, each.id) < (request.created_at, request.id))
    earlier = [comment async for comment in yielding(before) if may_mention(comment.body, name)]
    if not earlier or not (since := await heard_since(database, task.thread)):
        return False
    events, own_markers = Events(database), await Effects(database).markers(task.thread_id)
    known = await events.keys(task.thread_id)
    # A post of ours that this session does not know came with the issue, when it was transferred here.
    foreign = (each.id for each in comments if (marker := marker_in(each.body)) and marker not in own_markers)
    last_from_elsewhere = max(foreign, default=0)
    missed = [
        comment
        for comment in earlier
        if comment.key not in known and comment.created_at >= since and comment.id > last_from_elsewhere
        if not comment.author.is_bot and marker_in(comment.body) is None
    ]
    await events.append_many(missed, "sweep")
    # The queue is asked anew, since a sweep or a webhook may have brought one while we read the thread.
    first = await Queue(database).next_serial(task.thread_id)
    return first is None or first.id != task.id
