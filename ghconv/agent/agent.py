"""Sets up one turn for the model that the settings choose, and runs it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import structlog
from pydantic_ai.messages import ModelMessage, ModelRequest

from ghconv.agent import summary, transcripts
from ghconv.agent.assignment import Answer, Assignment
from ghconv.agent.budget import Account
from ghconv.agent.catalogue import preamble_of
from ghconv.agent.context import Context
from ghconv.agent.failures import CallError
from ghconv.agent.gate import Gate
from ghconv.agent.guidance import Guidance, guidance_paths, with_current_guidance
from ghconv.agent.loop import Limits, Loop
from ghconv.agent.meter import Meter
from ghconv.agent.models import ModelServer, build_server, max_output, window_tokens
from ghconv.agent.spend import Spend
from ghconv.agent.tags import size_of
from ghconv.agent.turn import Earlier, Turn
from ghconv.agent.window import BYTES_PER_TOKEN, Window
from ghconv.domain.clock import now
from ghconv.domain.errors import if_allowed
from ghconv.engine.outbox import Outbox
from ghconv.event_loop import off_loop
from ghconv.settings import Settings
from ghconv.text.redaction import redact

log = structlog.get_logger()

_TURN_SECONDS = 60 * 60
_MOST_CALLS = 100
_SHORTEST_STRETCH = 2000


class Models:
    """Builds each model that the settings choose, once."""

    def __init__(self) -> None:
        self._built: dict[object, ModelServer] = {}
        transcripts.dump([])  # The first one builds a schema, for which no webhook should wait later.

    def check(self, settings: Settings) -> None:
        """Raises what would otherwise fail at some repository's first request."""
        for pattern in (*settings.allowed_repos, *filter(settings.allows, settings.repo)):
            self.chosen_by(settings.for_repo(pattern))

    def chosen_by(self, settings: Settings) -> ModelServer:
        key = settings.model_key.reveal() if settings.model_key else None
        choice = (settings.model, settings.model_url, key)
        if choice not in self._built:
            self._built[choice] = build_server(settings)
        return self._built[choice]

    def window(self, settings: Settings, preamble: str) -> Window:
        model = self.chosen_by(settings).model
        return Window(
            tokens=window_tokens(model, settings),
            preamble=size_of(preamble) // BYTES_PER_TOKEN,
            max_output=max_output(model, settings),
            turn_tokens=settings.budget.turn_tokens,
        )


@dataclass(frozen=True)
class Agent:
    """Runs turns, each with the model that its settings choose."""

    models: Models
    outbox: Outbox
    usual_preamble: Callable[[Settings], str]
    """Gives the instructions and the tools of a conversation, by which the room for a prompt is reckoned."""

    def room(self, settings: Settings) -> int:
        """Returns the tokens that a history may take beside the instructions, tools, results and answer."""
        return self.models.window(settings, self.usual_preamble(settings)).for_history

    def can_see(self, settings: Settings) -> bool:
        """Says whether images are worth sending. A server may still refuse them, and is then told of them."""
        model = self.models.chosen_by(settings).model
        return settings.images and model.profile.get("supports_image_input", True)

    async def answer(self, turn: Turn, assignment: Assignment) -> Answer:
        """Runs a turn. Only the model's failures raise ModelError: a fault of ours is raised as it is."""
        settings, models = turn.settings, self.models
        spend = Spend(turn.database)
        meter = Meter(models.chosen_by(settings), spend, _account_of(turn), settings, assignment.most_usd)
        last_call = timedelta(seconds=_TURN_SECONDS / 20)
        tools_until = now() + timedelta(seconds=_TURN_SECONDS) - last_call
        limits = Limits(calls=_MOST_CALLS, tools_until=tools_until, last_call=last_call)
        try:
            answer = await self._run(turn, assignment, meter, limits)
            remarks = [await state.after_answer(turn) for state in list(turn.states.values())]
            return replace(answer, remark="\n\n".join(filter(None, remarks)))
        finally:
            for state in turn.states.values():
                await state.close()

    async def _run(
        self, turn: Turn, assignment: Assignment, meter: Meter, limits: Limits, parent: Window | None = None
    ) -> Answer:
        """Runs the loop. A summary's run is given its turn's window as `parent`, which may have shrunk."""
        secrets, gate = turn.settings.secrets(), await Gate.open(turn, self.outbox, assignment)
        assignment = replace(assignment, instructions=redact(assignment.instructions, secrets))
        quarter_of_the_window = self.models.window(turn.settings, "").tokens * BYTES_PER_TOKEN // 4
        gate.leave_out_the_largest(quarter_of_the_window)
        preamble = preamble_of(assignment.instructions, gate.tools.values())
        window = self.models.window(turn.settings, preamble)
        unfinished = assignment.journal.unfinished
        if unfinished:
            messages = transcripts.load([unfinished])
        else:
            messages = [ModelRequest.user_text_prompt(redact(assignment.question, secrets))]
        context = Context(
            preamble=preamble,
            window=replace(parent, preamble=window.preamble) if parent else window,
            history=await _history_of(turn, assignment, window),
            messages=messages,
            attachments={attachment.name: attachment for attachment in assignment.attachments},
            summarise=partial(self._summarise, turn, assignment, meter, limits),
            may_cut_question=assignment.goal.needs_answer,
        )
        results = transcripts.results_in(context.history + context.messages)
        if not unfinished:
            await context.summarise_if_long()
        shown = transcripts.texts_told(context.without_cleared_results)
        gate.guided.update(guidance_paths(shown))
        if parent is None:
            turn.keep(Earlier(results, shown))
        return await Loop(gate, assignment, context, meter, limits).run()

    async def _summarise(
        self,
        turn: Turn,
        assignment: Assignment,
        meter: Meter,
        limits: Limits,
        history: list[ModelMessage],
        window: Window,
    ) -> list[ModelMessage]:
        async def ask(text: str) -> str:
            summing_up = Assignment(instructions=summary.INSTRUCTIONS, question=text)
            return (await self._run(turn, summing_up, meter, limits, window)).text

        log.info("summarising the session")
        room = max(2 * window.for_history, _SHORTEST_STRETCH)
        while True:
            try:
                history = await summary.summarised(history, ask, room=room, outside=turn.provenance.outside)
                break
            except CallError as error:
                if not error.is_too_long or room <= _SHORTEST_STRETCH:
                    raise
                room = max(min(room // 3, error.stated_window or room), _SHORTEST_STRETCH)
        await assignment.journal.summarise(transcripts.dump(history))
        return history


def _account_of(turn: Turn) -> Account:
    repo, thread = (turn.thread.repo.name, str(turn.thread.ref)) if turn.thread else (None, None)
    return Account(turn=turn.key, person=turn.principal.account.login.lower(), repo=repo, thread=thread)


async def _history_of(turn: Turn, assignment: Assignment, window: Window) -> list[ModelMessage]:
    """Loads the earlier turns, with the guidance in them as it is now."""
    stored = assignment.journal.history
    history = await off_loop(transcripts.load, stored) if stored else []
    paths = guidance_paths(transcripts.texts_told(history))
    if not (turn.thread and paths):
        return history
    current = await if_allowed(turn.state(Guidance).as_it_is_now(paths, window.result_characters // 2))
    if current is None:
        return history  # A credential that may no longer read the code can still answer.
    return transcripts.with_texts_changed(history, partial(with_current_guidance, current=current))
