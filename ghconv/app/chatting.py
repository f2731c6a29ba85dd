"""The agent in the terminal. A chat starts from a thread's session, and adds nothing to it."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from ghconv.agent import prompt
from ghconv.agent.agent import Task
from ghconv.agent.tags import tag
from ghconv.agent.tools import tools_for
from ghconv.app.approving import decide_in
from ghconv.app.wiring import App, open_app
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import PostponedError, UsageError
from ghconv.domain.jobs import NO_THREAD
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import OPERATOR, Role
from ghconv.domain.threads import ThreadRef
from ghconv.reviews.findings import Finding
from ghconv.reviews.prompt import finding_tag
from ghconv.settings import Settings
from ghconv.verdicts.deciding import not_allowed
from ghconv.worker.answering import new_turn
from ghconv.worker.briefing import Briefer
from ghconv.worker.revising import Reviser, read_thread

_LAST = 2**62  # Later than every comment and message.


@dataclass(frozen=True)
class Reply:
    text: str
    approvals: list[Effect]


@asynccontextmanager
async def open_chat(settings: Settings, ref: ThreadRef | None) -> AsyncIterator["Chat"]:
    if ref and not settings.allows(ref.repo):
        raise UsageError(f"{not_allowed(ref.repo)}. Add it there to chat about it.")
    async with open_app(settings, hearing=False) as app:
        briefer, held = None, list[Finding]()
        if ref:
            github, session = app.crew.github, await app.store.sessions.find(ref)
            thread = (await github.issue(ref)).thread(await github.repo(ref.repo))
            thread_id = session.thread_id if session else NO_THREAD
            if session:
                await Reviser(app.crew).catch_up(thread_id, await read_thread(github, thread), None)
            briefer = await Briefer.of(app.crew, thread_id, thread)
            held = (await app.store.findings.ledger(thread_id)).held if session else []
        yield Chat(app, briefer, held)


class Chat:
    def __init__(self, app: App, briefer: Briefer | None, held: list[Finding]) -> None:
        assert app.answerer
        self._app, self._agent, self._briefer = app, app.answerer.agent, briefer
        self._turn = new_turn(app.crew, briefer, OPERATOR, "", None)
        self._history = list(briefer.memory.transcripts if briefer else ())
        self._news = [finding_tag(finding) for finding in held]
        if held:  # Only a person publishes, so no tool may carry them to GitHub unseen.
            self._turn.outside = self._turn.outside or "held findings"

    async def say(self, text: str) -> Reply:
        turn, settings = self._turn, self._turn.settings
        turn.origin, turn.asked = f"chat:{uuid.uuid4()}", []

        task: Task

        async def checkpoint(transcript: str) -> None:
            nonlocal task
            task = replace(task, unfinished=transcript)

        async def on_summary(transcript: str) -> None:
            self._history[:] = [transcript]

        task = Task(
            instructions=prompt.instructions(
                await turn.bot.name(), settings.instructions, chat_about=settings.allowed_repos
            ),
            question="\n\n".join([*self._news, await self._question(text)]),
            tools=tools_for(Role.ADMIN, settings),
            history=self._history,
            on_summary=on_summary,
            checkpoint=checkpoint,
        )
        while True:
            try:
                answer = await self._agent.answer(turn, task)
                break
            except PostponedError as error:
                await asyncio.sleep((error.until - now()).total_seconds())
        self._history.append(answer.transcript)
        self._briefer, self._news = None, []
        waiting = {effect.id: effect for effect in turn.asked if effect.state is EffectState.WAITING}
        return Reply(answer.text, list(waiting.values()))

    async def decide(self, approval: Effect, *, approve: bool) -> Effect:
        effect = await decide_in(self._app, approval.id, approve=approve)
        self._news.append(prompt.outcome_tag(effect))
        return effect

    async def _question(self, text: str) -> str:
        if self._briefer is None:
            return tag("request", text, author=OPERATOR.login, role=Role.ADMIN)
        thread = self._briefer.thread
        request = Message(
            thread=thread, kind=Kind.COMMENT, id=_LAST, author=OPERATOR, body=text, created_at=now()
        )
        live = await read_thread(self._turn.github, thread)
        briefing = await self._briefer.brief(
            request, Role.ADMIN, live, arrival=_LAST, tokens=self._agent.room(self._turn.settings)
        )
        await self._turn.mark_outside(briefing.outside)
        return prompt.render(briefing)
