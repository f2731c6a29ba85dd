"""Runs one turn: tells the agent what is new in the thread, and makes its answer the reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ghconv.access.access import Access
from ghconv.agent.agent import Agent
from ghconv.agent.assignment import Answer, Assignment
from ghconv.agent.history import History, add_turn
from ghconv.agent.readings import add_readings
from ghconv.agent.tools.tool import Toolset
from ghconv.conversation import prompt
from ghconv.conversation.briefing import Briefer
from ghconv.conversation.ordering import earlier_request_goes_first
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.people import Role
from ghconv.edits.reviser import Reviser
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.markdown.code import close_fence
from ghconv.offloading import off_loop
from ghconv.redaction import conceal

_WITH_REASONING = "{answer}\n\n<details>\n<summary>Reasoning</summary>\n\n{reasoning}\n\n</details>"


@dataclass(frozen=True)
class Answerer:
    database: Database
    access: Access
    reviser: Reviser
    agent: Agent
    toolsets: Sequence[Toolset]

    async def handle(self, claim: Claim) -> Done | RetryAt:
        if isinstance(live := await self.reviser.read_for(claim), Done):
            return live
        task, name = claim.task, await self.access.bot.name()
        assert task.event
        if await earlier_request_goes_first(self.database, task, live.comments, name):
            return RetryAt(now(), "an earlier request goes first")

        settings = self.access.live.for_repo(task.thread.repo.name)
        briefer = await Briefer.of(self.database, self.access, task.thread_id, live.opening.thread)
        role, room = task.principal.role or Role.UNKNOWN, self.agent.room(settings)
        briefing = await briefer.brief(task.event.message, role, live, arrival=task.event.id, tokens=room)
        given = [said.comment for said in briefing.said]
        task = await claim.begin(lambda db: add_readings(db, claim.task, given, settings.secrets()))

        turn, history = briefer.new_turn(task.principal, task.key, task), History(self.database)
        await turn.mark_outside(briefing.outside)
        # Only code may name an approval, so the model is not told of one that a comment names.
        hidden = [effect.id for effect in await Effects(self.database).waiting(task.thread_id)]
        assignment = Assignment(
            instructions=prompt.instructions(name, settings.instructions),
            question=await off_loop(lambda: conceal(prompt.render(briefing, task.work.report), hidden)),
            toolsets=self.toolsets,
            history=briefer.memory.transcripts,
            on_summary=partial(history.summarise, task),
            on_progress=claim.note_progress,
            unfinished=await history.unfinished(task),
            checkpoint=partial(history.checkpoint, task, heard=briefing.heard),
        )
        answer = await self.agent.answer(turn, assignment)
        # If text was removed while the model ran, this queues the task again, and the answer is never stored.
        reply_is_absent = await self.reviser.recheck(task)
        return Done(
            answer=await off_loop(_with_reasoning, answer) if settings.include_reasoning else answer.text,
            may_ping={said.author.login for said in live.texts},
            only_host=turn.only_host,
            save=partial(add_turn, task=task, transcript=answer.transcript, heard=briefing.heard),
            reply_is_absent=reply_is_absent,
        )


def _with_reasoning(answer: Answer) -> str:
    if not answer.reasoning:
        return answer.text
    return _WITH_REASONING.format(answer=close_fence(answer.text), reasoning=close_fence(answer.reasoning))
