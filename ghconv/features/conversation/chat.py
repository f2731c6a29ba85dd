"""The agent in the terminal. A chat starts from a thread's session, and adds nothing to it."""

import asyncio
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ghconv.access.provenance import Provenance
from ghconv.agent.agent import Agent
from ghconv.agent.assignment import Assignment, Journal
from ghconv.agent.tags import tag
from ghconv.agent.tool import Toolset
from ghconv.agent.turn import Turn
from ghconv.domain.attachments import Attachment
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import PostponedError
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import OPERATOR, Role
from ghconv.engine.replies import report_on
from ghconv.features.coding.evidence import evidence_of
from ghconv.features.conversation import prompt
from ghconv.features.conversation.background import gather_background
from ghconv.features.conversation.briefing import Briefer
from ghconv.features.conversation.handover import find_handover
from ghconv.features.forgetting.reviser import Reviser, read_thread
from ghconv.features.notes.telling import Notebook, attachment_of
from ghconv.text.imitations import without_imitations

_LAST = 2**62  # It is later than every comment and every event.


@dataclass(frozen=True)
class ChatReply:
    text: str
    approvals: list[Effect]


class Chat:
    def __init__(
        self, agent: Agent, toolsets: list[Toolset], turn: Turn, reviser: Reviser, briefer: Briefer | None
    ) -> None:
        self._agent, self._toolsets, self._turn, self._briefer = agent, toolsets, turn, briefer
        self._reviser = reviser
        self._attachments: Sequence[Attachment] = ()
        self._history = list(briefer.memory.transcripts if briefer else ())
        self.news: list[str] = []
        """What the agent is told before the next message."""

    async def say(self, text: str) -> ChatReply:
        turn, settings = replace(self._turn, key=f"chat:{uuid.uuid4()}"), self._turn.settings
        name = await turn.access.bot.name()
        assignment = Assignment(
            instructions=prompt.instructions(name, settings, in_the_terminal=True),
            question="\n\n".join([*self.news, await self._question(text)]),
            attachments=[*self._attachments, *await self._notes(text)],
            toolsets=self._toolsets,
            journal=Journal(history=self._history),
        )
        while True:
            try:
                answer = await self._agent.answer(turn, assignment)
                break
            except PostponedError as error:
                await asyncio.sleep((error.until - now()).total_seconds())
        self._history = [*assignment.journal.history, answer.transcript]
        self._briefer, self.news = None, []
        asked = await turn.effects.asked_under(turn.key)
        ours = [await evidence_of(turn, asked), *map(report_on, asked), answer.remark]
        said = "\n\n".join(filter(None, [*ours, without_imitations(answer.text)]))
        return ChatReply(said, [effect for effect in asked if effect.state is EffectState.WAITING])

    async def hear_of(self, decided: Effect) -> None:
        await self._turn.record(Provenance(decided.outside))
        self.news.append(prompt.outcome_tag(decided, self._agent.room(self._turn.settings)))

    async def _notes(self, text: str) -> list[Attachment]:
        if (turn := self._turn).thread is None:
            return []
        notebook, room = Notebook(turn.database, turn.github, self._reviser), self._agent.room(turn.settings)
        notes = await notebook.for_a_turn(turn.thread, text, room, None)
        return [*map(attachment_of, notes)]

    async def _question(self, text: str) -> str:
        turn, briefer = self._turn, self._briefer
        if briefer is None:
            return tag("request", text, author=OPERATOR.login, role=Role.ADMIN)
        request = Message(
            thread=briefer.thread, kind=Kind.COMMENT, id=_LAST, author=OPERATOR, body=text, created_at=now()
        )
        live = await read_thread(turn.github, briefer.thread)
        room = self._agent.room(turn.settings)
        briefing = await briefer.brief(request, Role.ADMIN, live, arrival=_LAST, tokens=room)
        await turn.record(Provenance(briefing.outside))
        handover = await find_handover(briefer, self._reviser, None)
        background = await gather_background(turn, self._agent, briefing, handover)
        self._attachments = background.attachments
        return prompt.render(briefing, preface=background.texts.values())
