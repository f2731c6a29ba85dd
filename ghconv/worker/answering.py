"""Runs the turn for a message whose verdict is `answer`."""

from dataclasses import dataclass
from functools import partial

from ghconv.agent import prompt
from ghconv.agent.agent import Agent, Answer, Task
from ghconv.agent.tools import tools_for
from ghconv.agent.turn import Turn
from ghconv.domain.messages import StoredMessage
from ghconv.domain.people import Person, Role
from ghconv.domain.posts import Purpose
from ghconv.domain.sessions import Briefing, LiveThread, Memory
from ghconv.markdown.code import close_fence
from ghconv.offloading import off_loop
from ghconv.redaction import conceal
from ghconv.reviews.reviewer import Reviewer
from ghconv.settings import Settings
from ghconv.worker import texts
from ghconv.worker.attempts import attempt, while_held
from ghconv.worker.briefing import Briefer
from ghconv.worker.composing import with_approvals
from ghconv.worker.crew import Crew
from ghconv.worker.ordering import admit_overtaken
from ghconv.worker.revising import Reviser


@dataclass(frozen=True)
class Answerer:
    crew: Crew
    agent: Agent

    async def answer(self, stored: StoredMessage, settings: Settings, live: LiveThread) -> StoredMessage:
        if stored.commands:
            return await Reviewer(self.crew, self.agent, settings).review(stored, live)
        if await admit_overtaken(self.crew, stored, live.comments):
            return stored
        briefer = await Briefer.of(self.crew, stored.thread_id, live.opening.thread)
        briefing = await briefer.brief(
            stored.message,
            stored.role or Role.UNKNOWN,
            live,
            arrival=stored.id,
            tokens=self.agent.room(settings),
        )
        work = partial(self._run, briefer, briefing, live, settings)
        return await attempt(self.crew, stored, settings, work, [said.comment for said in briefing.said])

    async def _run(
        self,
        briefer: Briefer,
        briefing: Briefing,
        live: LiveThread,
        settings: Settings,
        stored: StoredMessage,
    ) -> StoredMessage:
        crew, message, name = self.crew, stored.message, await self.crew.bot.name()
        turn = new_turn(crew, briefer, message.author, message.key, stored)
        await turn.mark_outside(briefing.outside)
        # Only code may name an approval, so the model is not told of one that a comment names.
        hidden = [effect.id for effect in await crew.store.effects.waiting(stored.thread_id)]
        task = Task(
            instructions=prompt.instructions(name, settings.instructions),
            question=await off_loop(lambda: conceal(prompt.render(briefing, stored.report), hidden)),
            tools=tools_for(
                stored.role or Role.UNKNOWN, settings, "a pull request" if message.thread.is_pull else None
            ),
            history=briefer.memory.transcripts,
            on_summary=partial(crew.store.turns.summarise, stored),
            unfinished=await crew.store.turns.unfinished(stored),
            checkpoint=partial(crew.store.turns.checkpoint, stored, heard=briefing.heard),
        )
        answer = await while_held(crew.store, stored, self.agent.answer(turn, task))

        await Reviser(crew).look_again(stored)
        text = await off_loop(_text, answer, settings)
        people = {said.author.login for said in live.texts}
        reply, shown = await with_approvals(crew, stored, Purpose.REPLY, text, people, turn.only_host)
        return await crew.store.turns.finish(stored, answer.transcript, briefing.heard, reply, shown)


def new_turn(
    crew: Crew, briefer: Briefer | None, asker: Person, origin: str, stored: StoredMessage | None
) -> Turn:
    memory = briefer.memory if briefer else Memory()
    return Turn(
        reach=crew.reach(briefer.thread if briefer else None, asker),
        bot=crew.bot,
        store=crew.store,
        outbox=crew.outbox,
        origin=origin,
        stored=stored,
        outside=memory.outside,
        confidential=memory.confidential,
        own_markers=frozenset(briefer.trust.own_markers if briefer else ()),
    )


def _text(answer: Answer, settings: Settings) -> str:
    if not (settings.include_reasoning and answer.reasoning):
        return answer.text
    return texts.REASONING.format(answer=close_fence(answer.text), reasoning=close_fence(answer.reasoning))
