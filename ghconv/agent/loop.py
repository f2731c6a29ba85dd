"""Calls the model and its tools by turns, until the model ends by itself or a limit ends it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart

from ghconv.agent import answers, endings
from ghconv.agent.answers import ResponseText
from ghconv.agent.assignment import Answer, Assignment
from ghconv.agent.budget import Reserve
from ghconv.agent.calls import FINAL_ANSWER, MeantCall, meant_call
from ghconv.agent.catalogue import has_final_answer
from ghconv.agent.context import Context
from ghconv.agent.endings import Ending, Recovery
from ghconv.agent.failures import OVERFLOW, CallError
from ghconv.agent.gate import Gate
from ghconv.agent.meter import Meter, ModelCall, definitions_of
from ghconv.agent.tags import size_of
from ghconv.agent.tool import Tool
from ghconv.agent.transcripts import Recorder, parts_of, text_of
from ghconv.agent.what_was_done import with_what_was_done
from ghconv.agent.window import SHORTEST_RESULT
from ghconv.domain.clock import now
from ghconv.domain.errors import ModelError, OverBudgetError
from ghconv.text.marker import digest

log = structlog.get_logger()

_MOST_OVERFLOWS = 8
_TRY_AGAIN = "Your last response was not used, and none of its tool calls ran. {advice}"
_NO_ROOM = "[Cut: this call was not run, since there is no room for more results at once. Make it again.]"
_NO_OBJECT = "Not run: `arguments` must be one JSON object."
_NO_TIME = "[Cut: this call was not run, since the time is up.]"


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds a turn's calls to the model, in number and in time."""

    calls: int
    tools_until: datetime
    """The time after which only the last call is made."""
    last_call: timedelta
    """The time that is held back for the last call."""


class _LimitError(Exception):
    """A limit leaves room only for the last call."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Loop:
    """Runs one turn. A *call* here is one to the model, unless it is said to be a tool's."""

    def __init__(
        self, gate: Gate, assignment: Assignment, context: Context, meter: Meter, limits: Limits
    ) -> None:
        self._gate, self._instructions, self._context = gate, assignment.instructions, context
        self._goal, self._journal = assignment.goal, assignment.journal
        self._meter, self._limits = meter, limits
        self._lasting = {name for name, tool in gate.tools.items() if tool.lasting} | {FINAL_ANSWER}
        self._retries = Counter[Ending]()
        self._left_to_do = self._goal.left_to_do
        self._repeated_steps = 0
        self._recorder = Recorder()

    async def run(self) -> Answer:
        messages, answer = self._context.messages, None
        try:
            # A checkpoint ends with a response whose calls have yet to run. It is judged like a new one.
            if isinstance(stored := messages[-1], ModelResponse):
                messages.pop()
                answer = await self._handle(stored, None)
            while answer is None:
                if news := await self._journal.news():
                    self._context.add(news)
                response, cap = await self._next_call()
                answer = await self._handle(response, cap)
            return answer
        except _LimitError as limit:
            return await self._finish_at(limit.ending)

    async def _handle(self, response: ModelResponse, cap: int | None) -> Answer | None:
        """Acts on a response. Returns the answer if it ends the turn."""
        context = self._context
        ending = endings.ending_of(response, cap, self._lasting)
        if ending is None and response.tool_calls:
            context.messages.append(response)
            # It is saved before its tools run, so that after a crash the same calls are made.
            await self._journal.checkpoint(self._recorder.dump(context.messages))
            await self._run_tools(response)
            if not (steps := self._gate.steps).answer:
                return None
            response = ModelResponse([TextPart(with_what_was_done(steps.answer, steps.made))])
        written = await ResponseText.of(response)
        if ending is None and written.text and not self._goal.is_reached(written.text):
            # It may be a result in prose, a refusal, or a call written as text.
            ending = endings.not_concluded(self._goal.reminder)
        if ending is None and written.text:
            context.messages.append(response)
            return None if await self._remind_of_what_is_left() else self._answer(written.text, written)
        return await self._handle_early_end(response, written, ending or endings.EMPTY)

    async def _remind_of_what_is_left(self) -> bool:
        left = await self._left_to_do() if self._left_to_do else ""
        if left:
            self._left_to_do = None
            self._context.tell(left)
        return bool(left)

    async def _handle_early_end(
        self, response: ModelResponse, written: ResponseText, ending: Ending
    ) -> Answer | None:
        context = self._context
        finish_reason = endings.raw_finish_reason(response)[:50]
        log.warning("the model broke off", why=ending.reason, finish_reason=finish_reason)
        if ending is endings.WINDOW_FULL:
            size = context.tokens
            context.window = context.window.after_overflow(size, max(size, response.usage.total_tokens))
        context.messages.append(written.as_response())
        recovery = endings.recovery_from(
            ending,
            retries=self._retries[ending],
            has_text=bool(written.text),
            has_calls=bool(response.tool_calls),
            has_results=context.has_results,
            needs_answer=self._goal.needs_answer,
        )
        match recovery:
            case Recovery.TRY_AGAIN:
                self._retries[ending] += 1
                context.tell(_TRY_AGAIN.format(advice=ending.advice))
                return None
            case Recovery.GIVE_WHAT_IT_WROTE:
                return self._answer(await answers.marked(written.text, ending, cut_off=True), written, ending)
            case Recovery.MAKE_A_LAST_CALL:
                raise _LimitError(ending)
            case Recovery.FAIL:
                raise ModelError(ending.reason, ending.remedy, final=True)

    async def _run_tools(self, response: ModelResponse) -> None:
        context = self._context
        earlier = (part for part in parts_of(context.messages[:-1]) if isinstance(part, ToolCallPart))
        called = [name for part in earlier if (name := _meant(part).tool) in self._gate.tools]

        def note_start(name: str) -> None:
            called.append(name)
            self._journal.note_tools(called)

        # The budget counts a token for each byte that the vendor has not counted yet.
        affordable = (self._budget_left() - context.tokens) // 2
        usual, free = context.window.result_characters, min(context.free_bytes, affordable)
        until, step = self._limits.tools_until, len(context.messages)
        results = await _run_tool_calls(
            response.tool_calls, self._gate, step, usual=usual, free=free, until=until, on_start=note_start
        )
        self._repeated_steps = endings.repeated_steps([*context.messages, results])
        if self._repeated_steps >= endings.WARN_AFTER_REPEATS:
            results = endings.with_warning(results)
        context.messages.append(results)

    async def _next_call(self) -> tuple[ModelResponse, int]:
        """Makes an ordinary call, if the limits leave room for a last one after it."""
        context, limits = self._context, self._limits
        seconds = (limits.tools_until - now()).total_seconds()
        if not context.has_results:  # There is nothing to answer from, so nothing needs to be held back.
            try:
                async with asyncio.timeout(max(seconds, 0) + limits.last_call.total_seconds()) as timer:
                    return await self._first_call()
            except TimeoutError:
                if not timer.expired():
                    raise
                raise ModelError("the model took too long", "Try again, or a quicker model.") from None
        if sum(isinstance(message, ModelResponse) for message in context.messages) + 1 >= limits.calls:
            raise _LimitError(endings.TOO_MANY_CALLS)
        if self._repeated_steps >= endings.STOP_AFTER_REPEATS:
            raise _LimitError(endings.REPEATING)
        if seconds <= 0:
            raise _LimitError(endings.OUT_OF_TIME)
        uncleared = context.messages[-1]
        try:
            async with asyncio.timeout(seconds) as timer:
                return await self._call(reserving=True)
        except TimeoutError:
            if not timer.expired():
                raise
            raise _LimitError(endings.OUT_OF_TIME) from None
        except OverBudgetError as error:
            if error.resets and not self._goal.needs_answer:
                raise  # All of the work tomorrow is worth more than half of it now.
            context.messages[-1] = uncleared  # The last call should see all that it can.
            raise _LimitError(endings.over_budget(error)) from None

    async def _first_call(self) -> tuple[ModelResponse, int]:
        """Makes the first call, even if the budget would leave nothing for a last one."""
        try:
            return await self._call(reserving=True)
        except OverBudgetError:
            return await self._call()

    async def _finish_at(self, limit: Ending) -> Answer:
        """Makes the last call, which answers from what was found. The transcript is kept even if it fails."""
        context, needs_answer = self._context, self._goal.needs_answer
        log.warning("the turn reached a limit", why=limit.reason)
        context.tell(self._goal.at_a_limit.format(reason=limit.reason))
        context.cut_results_to(self._budget_left())
        written, ending = ResponseText(), None
        if last := await self._last_call():
            response, cap = last
            ending = endings.ending_of(response, cap, self._lasting)
            if needs_answer:
                written = await ResponseText.of(response)
            elif ending is None:
                # It gets no checkpoint, since a turn that resumed from there could pass for a whole one.
                await self._run_lasting_calls(response)
        context.messages.append(written.as_response())
        if self._goal.may_be_silent and not written.text:
            return self._answer("", written, limit)
        text = written.text or await self._fallback_answer()
        text = await answers.marked(text, limit, cut_off=bool(written.text and ending))
        return self._answer(text, written, limit)

    async def _last_call(self) -> tuple[ModelResponse, int] | None:
        """Returns None if the call fails in a way that a later attempt would not mend."""
        try:
            async with asyncio.timeout(self._limits.last_call.total_seconds()) as timer:
                return await self._call(last=True)
        except TimeoutError:
            if not timer.expired():
                raise
        except OverBudgetError as error:
            if error.resets:
                raise
        except CallError as error:
            if not error.final:
                raise
        return None

    async def _run_lasting_calls(self, response: ModelResponse) -> None:
        calls = [call for call in response.tool_calls if _meant(call).tool in self._lasting]
        usual = self._context.window.result_characters
        await _run_tool_calls(calls, self._gate, 0, usual=usual, free=0, until=now())

    async def _fallback_answer(self) -> str:
        turn = self._gate.turn
        if turn.task:
            return answers.fallback_answer(await turn.effects.asked_by(turn.task))
        return answers.fallback_answer(await turn.effects.asked_under(turn.key))

    async def _call(self, *, reserving: bool = False, last: bool = False) -> tuple[ModelResponse, int]:
        """Makes one call that fits the window, which the server may show to be smaller than was known."""
        context = self._context
        refused: list[tuple[int, int]] = []
        failure = CallError(OVERFLOW, "The request alone fills the model's window")
        while len(refused) < _MOST_OVERFLOWS:
            await context.make_room(None if last else self._budget_left())
            window, size = context.window, context.tokens
            output = window.output_after(size)
            if size > window.full and context.has_results and not last:
                break
            # Our count errs on the high side, so a close case is left to the server. A clear one is not
            # sent, since some servers would drop its beginning unsaid.
            clearly_too_long = size * 3 // 4 > window.tokens and not (window.guessed or refused)
            if clearly_too_long or (size, output) in refused:
                break
            call = ModelCall(
                instructions=self._instructions,
                tools=definitions_of(self._gate.tools.values()),
                preamble=context.preamble,
                messages=context.shown,
                max_output=output,
                may_use_tools=not (last and self._goal.needs_answer),
            )
            reserve = None
            if reserving and self._gate.tools:
                reserve = Reserve(size + 4 * SHORTEST_RESULT, daily=self._goal.needs_answer)
            try:
                response = await self._meter.request(call, reserve)
                self._journal.note_response()
                return response
            except CallError as error:
                if await self._leave_out_what_was_refused(error):
                    continue
                if not error.is_too_long:
                    raise
                log.warning("the model's window is smaller than was known. Set context_tokens")
                context.window = window.after_overflow(size, error.stated_window)
                refused.append((size, output))
                failure = error
        # A last call that needs no answer keeps its tools, so it is no shorter than one that was refused.
        if context.has_results and not last and (self._goal.needs_answer or not refused):
            raise _LimitError(endings.WINDOW_FULL)
        raise failure

    async def _leave_out_what_was_refused(self, error: CallError) -> bool:
        """Returns whether a tool or an image went, so that the call is worth making again."""
        refused = await self._meter.refused_among(error, self._gate.optional_tools, self._context.images)
        for item in refused:
            if isinstance(item, Tool):
                log.warning(
                    "the model refused a call, so a tool is left out", tool=item.name, error=str(error)
                )
                self._gate.leave_out(item, "the model's server refused a call that had it")
            else:
                log.warning("the model refused a call, so an image is left out", error=str(error))
                self._context.drop_image(item)
        return bool(refused)

    def _budget_left(self) -> int:
        return self._meter.input_left(daily=self._goal.needs_answer)

    def _answer(self, text: str, written: ResponseText, ending: Ending | None = None) -> Answer:
        messages = self._context.messages
        reasoning = answers.reasoning_in(messages, written)
        return Answer(text, reasoning, self._recorder.dump(messages), ending.reason if ending else None)


def _meant(call: ToolCallPart) -> MeantCall:
    return meant_call(call.tool_name, call.args)


async def _answer_in(call: MeantCall) -> str:
    """Returns what a reader would see of the text in a call of `final_answer`."""
    text = (call.arguments or {}).get("text")
    return (await ResponseText.of(ModelResponse([TextPart(text)]))).text if isinstance(text, str) else ""


async def _run_tool_calls(
    calls: Sequence[ToolCallPart],
    gate: Gate,
    step: int,
    *,
    usual: int,
    free: int,
    until: datetime,
    on_start: Callable[[str], None] = lambda name: None,
) -> ModelRequest:
    """Runs a response's tool calls one at a time, so that a write is judged by all that was read before it.

    `step` is their response's place in the turn. One result may take `usual` characters, and all of
    them together `free` bytes.
    """
    results = []
    gate.begin_response()
    for index, call in enumerate(calls):
        meant = _meant(call)
        tool = gate.tools.get(meant.tool)
        if meant.tool == FINAL_ANSWER and has_final_answer(gate.tools.values()):
            result = gate.steps.take_answer(await _answer_in(meant), is_last=index == len(calls) - 1)
        elif tool is None:
            result = gate.refuse_unknown(meant.tool)
        elif meant.wants_description:
            result = gate.describe(tool)
        elif meant.arguments is None:
            result = gate.skip(tool, f"{_NO_OBJECT}\n{gate.describe(tool)}")
        elif now() >= until and not tool.lasting:
            result = gate.skip(tool, _NO_TIME)
        else:
            share = max(free // (len(calls) - index), SHORTEST_RESULT)
            # A page is counted in rooms, so another room would skip or repeat text.
            room = usual if tool.paged else min(usual, share)
            if index > 0 and room > free and not tool.lasting:
                result = gate.skip(tool, _NO_ROOM)
            else:
                on_start(tool.name)
                call_id = digest(f"{gate.turn.key} {step} {index} {call.tool_call_id} {text_of(call)}")
                result = await gate.call(tool, meant.arguments, call_id=call_id, room=room)
        free -= size_of(result)
        results.append(ToolReturnPart(call.tool_name, result, call.tool_call_id))
    return ModelRequest(results)
