"""Runs the agent in the terminal. A chat starts from a thread's session, and adds nothing to it."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ghconv.access.provenance import PRIVATE_AT_HOME, Provenance
from ghconv.agent.assignment import Answer, Assignment, Journal
from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.domain.attachments import Attachment
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import PostponedError
from ghconv.domain.people import AT_THE_TERMINAL, OPERATOR, Role
from ghconv.engine.replies import report_on
from ghconv.features.coding.evidence import evidence_of
from ghconv.features.coding.situation import situation_of
from ghconv.features.conversation import prompt
from ghconv.features.conversation.background import find_handover, gather_background
from ghconv.features.conversation.briefing import Briefer, TurnRequest
from ghconv.features.conversation.continuation import request_to_go_on
from ghconv.features.feature import Services
from ghconv.features.forgetting.reviser import read_thread
from ghconv.features.lookups.workspace import workspace_of
from ghconv.features.notes.notebook import Notebook, attachment_of
from ghconv.text.imitations import without_imitations


@dataclass(frozen=True)
class ChatReply:
    text: str
    approvals: list[Effect]


class Chat:
    """Runs one turn for each line that the operator types. They share a history and a work tree."""

    def __init__(self, services: Services, briefer: Briefer | None) -> None:
        """`briefer` holds the session of the thread that the chat is about, if it is about one."""
        self._services, self._briefer = services, briefer
        if briefer:
            self._turn = briefer.new_turn(AT_THE_TERMINAL, "", None)
        else:
            self._turn = Turn(
                repos=services.access.repos_for(AT_THE_TERMINAL, None), database=services.database
            )
        self._history: Sequence[str] = briefer.memory.transcripts if briefer else ()
        self._attachments: Sequence[Attachment] = ()
        self._news: list[str] = []

    async def tell(self, blocks: Sequence[str], provenance: Provenance) -> None:
        """Queues blocks for the agent to read before the next line, and records whose text they hold."""
        await self._turn.record(provenance)
        self._news += blocks

    async def hear_of(self, decided: Effect) -> None:
        await self.tell([prompt.outcome_tag(decided, self._room)], Provenance(decided.outside))

    async def go_on(self, decided: Effect) -> ChatReply:
        """Continues the turn that has asked for a write. The chat must have heard how that has ended."""
        return await self.say(request_to_go_on(decided), tells_the_situation=True)

    async def aclose(self) -> None:
        await workspace_of(self._turn).let_go()

    async def say(self, text: str, *, tells_the_situation: bool = False) -> ChatReply:
        turn = replace(self._turn, key=f"chat:{uuid.uuid4()}")
        question = await self._question(text)
        if tells_the_situation and (situation := await situation_of(turn)):
            self._news.append(situation)
        assignment = Assignment(
            instructions=prompt.instructions(
                await turn.access.bot.name(), turn.settings, in_the_terminal=True
            ),
            question="\n\n".join([*self._news, question]),
            attachments=[*self._attachments, *await self._notes(text)],
            toolsets=self._services.toolsets,
            journal=Journal(history=self._history),
        )
        answer = await self._answer(turn, assignment)
        self._history = [*assignment.journal.history, answer.transcript]
        self._briefer, self._news = None, []
        asked = await turn.effects.asked_under(turn.key)
        ours = [await evidence_of(turn, asked), *map(report_on, asked), answer.remark]
        said = "\n\n".join(filter(None, [*ours, without_imitations(answer.text)]))
        return ChatReply(said, [effect for effect in asked if effect.state is EffectState.WAITING])

    @property
    def _room(self) -> int:
        return self._services.agent.room(self._turn.settings)

    async def _answer(self, turn: Turn, assignment: Assignment) -> Answer:
        """Waits out each postponement, since no queue would hand a chat's turn out again."""
        while True:
            try:
                return await self._services.agent.answer(turn, assignment)
            except PostponedError as error:
                await asyncio.sleep((error.until - now()).total_seconds())

    async def _question(self, text: str) -> str:
        """Writes a line out for the model. The first comes with all that is new in the thread."""
        services, briefer = self._services, self._briefer
        if briefer is None:
            return tag("request", text, author=OPERATOR.login, role=Role.ADMIN)
        request = TurnRequest(text=text, author=OPERATOR, role=Role.ADMIN, at=now())
        live = await read_thread(services.github, briefer.thread)
        briefing = await briefer.brief(request, live, tokens=self._room)
        handover = await find_handover(briefer, services.reviser, None)
        background = await gather_background(services, self._turn, briefing, handover)
        self._attachments = background.attachments
        preface = [*background.texts.values(), await situation_of(self._turn)]
        return prompt.render(briefing, preface=filter(None, preface))

    async def _notes(self, text: str) -> list[Attachment]:
        services, thread = self._services, self._turn.thread
        if thread is None:
            return []
        notes = await Notebook(services).for_a_turn(thread, text, self._room, None)
        if any(note.private for note in notes):
            await self._turn.record(PRIVATE_AT_HOME)
        return [attachment_of(note) for note in notes]
