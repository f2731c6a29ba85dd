"""Sets up one turn for the model that the settings choose, and runs it."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import structlog
from pydantic_ai.messages import ModelMessage, ModelRequest
from pydantic_ai.models import Model

from ghconv.agent import prompt, summary, transcripts
from ghconv.agent.context import Context
from ghconv.agent.failures import OVERFLOW, CallError
from ghconv.agent.files_read import files_read
from ghconv.agent.loop import Limits, Loop
from ghconv.agent.metering import Meter
from ghconv.agent.models import build_model, max_output, window_tokens
from ghconv.agent.task import Answer, Task
from ghconv.agent.tokens import BYTES_PER_TOKEN, size_of
from ghconv.agent.tools import check_guardrails, tools_for
from ghconv.agent.turn import Turn
from ghconv.agent.window import Window, preamble_of
from ghconv.domain.clock import now
from ghconv.domain.people import Role
from ghconv.offloading import off_loop
from ghconv.redaction import redact
from ghconv.settings import Settings

__all__ = ["Agent", "Answer", "Task"]

log = structlog.get_logger()

_TURN_SECONDS = 15 * 60
_MOST_CALLS = 100
_SHORTEST_STRETCH = 2000


class Agent:
    def __init__(self) -> None:
        self._models: dict[object, Model] = {}
        self._output_caps: dict[str, int] = {}
        transcripts.dump([])  # The first one builds a schema, for which no webhook should wait later.

    def check(self, settings: Settings) -> None:
        """Raises what would otherwise fail at some repository's first request."""
        for policy in (settings, *settings.repo.values()):
            check_guardrails(policy)
        for pattern in (*settings.allowed_repos, *filter(settings.allows, settings.repo)):
            self.model(settings.for_repo(pattern))

    def model(self, settings: Settings) -> Model:
        choice = (settings.model, settings.model_url, settings.model_key and settings.model_key.reveal())
        if choice not in self._models:
            self._models[choice] = build_model(settings)
        return self._models[choice]

    def window(self, settings: Settings, preamble: str | None = None) -> Window:
        """Returns the model's window. By default it is that of a conversation with every tool."""
        if preamble is None:
            tools = tools_for(Role.ADMIN, settings, "a pull request")
            preamble = preamble_of(prompt.instructions("", settings.instructions), tools)
        model = self.model(settings)
        return Window(
            tokens=window_tokens(model, settings),
            preamble=size_of(preamble) // BYTES_PER_TOKEN,
            max_output=max_output(model, settings),
            turn_tokens=settings.budget.turn_tokens,
        )

    def room(self, settings: Settings) -> int:
        """Returns the tokens that a history may take beside the instructions, tools, results and answer."""
        return self.window(settings).for_history

    async def answer(self, turn: Turn, task: Task) -> Answer:
        """Raises ModelError only for the model's failures. A fault in our own code is raised as it is."""
        meter = Meter(
            self.model(turn.settings), turn.store.spend, turn.account, turn.settings, self._output_caps
        )
        last_call = timedelta(seconds=_TURN_SECONDS / 5)
        tools_until = now() + timedelta(seconds=_TURN_SECONDS) - last_call
        return await self._run(
            turn, task, meter, Limits(calls=_MOST_CALLS, tools_until=tools_until, last_call=last_call)
        )

    async def _run(
        self, turn: Turn, task: Task, meter: Meter, limits: Limits, within: Window | None = None
    ) -> Answer:
        """`within` is the window of the turn that this run serves, which may have proved to be smaller."""
        secrets = turn.settings.secrets()
        task = replace(task, instructions=redact(task.instructions, secrets))
        preamble = preamble_of(task.instructions, task.tools)
        window = self.window(turn.settings, preamble)
        context = Context(
            preamble=preamble,
            window=replace(within, preamble=window.preamble) if within else window,
            history=await off_loop(transcripts.load, task.history) if task.history else [],
            messages=transcripts.load([task.unfinished])
            if task.unfinished
            else [ModelRequest.user_text_prompt(redact(task.question, secrets))],
            summarise=partial(self._summarise, turn, task, meter, limits),
            may_cut_question=task.needs_answer,  # A review is of all that it was given, or it is none.
        )
        for file, version in files_read(context.history + context.messages):
            turn.note_file(file, version)
        if not task.unfinished:
            await context.summarise_if_long()
        return await Loop(turn, task, context, meter, limits).run()

    async def _summarise(
        self,
        turn: Turn,
        task: Task,
        meter: Meter,
        limits: Limits,
        history: list[ModelMessage],
        window: Window,
    ) -> list[ModelMessage]:
        async def ask(text: str) -> str:
            notes = Task(instructions=summary.INSTRUCTIONS, question=text)
            return (await self._run(turn, notes, meter, limits, window)).text

        log.info("summarising the session")
        room = max(2 * window.for_history, _SHORTEST_STRETCH)
        while True:
            try:
                history = await summary.summarised(history, ask, room=room, outside=turn.outside)
                break
            except CallError as error:
                if error.cause is not OVERFLOW or room <= _SHORTEST_STRETCH:
                    raise
                room = max(min(room // 3, error.stated_window or room), _SHORTEST_STRETCH)
        if task.on_summary:
            await task.on_summary(transcripts.dump(history))
        return history
