"""Makes every call to a model, so that each is paid for from the budget: retries and summaries too."""

import asyncio
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import structlog
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError, ModelHTTPError, UserError
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from ghconv import metrics
from ghconv.agent import budget, failures, window
from ghconv.agent.budget import Account, CallEstimate, Reservation, Reserve
from ghconv.agent.catalogue import declarations_of, preamble_of
from ghconv.agent.models import (
    ModelServer,
    call_options,
    cost,
    highest_price,
    max_output,
    saved_by_the_cache,
    speaks_responses_api,
)
from ghconv.agent.spend import Delay, Spend
from ghconv.agent.tool import Tool
from ghconv.agent.transcripts import as_content
from ghconv.agent.window import TokenCount
from ghconv.domain.attachments import Image
from ghconv.event_loop import off_loop, on_second_loop
from ghconv.settings import Settings

log = structlog.get_logger()

_TIMED_OUT = (408, 504, 524)  # A gateway gave up, and the model behind it may have run to its end.
_NEVER_RUN = (failures.OVERFLOW, failures.OUTPUT_CAP, failures.NO_CREDIT)
_PAUSE_AFTER_A_BILL = 60  # Seconds.
_LAST_OUTPUT = 4000  # Tokens that are held back for the answer of a last call.
_TRIAL_OUTPUT = 16  # OpenAI allows no fewer.


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    instructions: str
    tools: list[ToolDefinition]
    preamble: str
    """The instructions and the tools as one text, to be counted."""
    messages: list[ModelMessage]
    max_output: int
    may_use_tools: bool = True
    is_a_trial: bool = False
    """Says that the call only finds out whether the server takes it. Its answer is not read."""


def definitions_of(tools: Collection[Tool]) -> list[ToolDefinition]:
    return [
        ToolDefinition(
            name=each.name, description=each.description, parameters_json_schema=each.schema, strict=False
        )
        for each in declarations_of(tools)
    ]


def _trial_call(tools: Sequence[Tool] = (), images: Sequence[UserContent] = ()) -> ModelCall:
    """Returns the cheapest call that has these tools and images."""
    order = "Answer with the word OK."
    return ModelCall(
        instructions="",
        tools=definitions_of(tools),
        preamble=preamble_of("", tools),
        messages=[ModelRequest([UserPromptPart([*images, order] if images else order)])],
        max_output=_TRIAL_OUTPUT,
        is_a_trial=True,
    )


class Meter:
    """Makes the calls of one turn. Each is reserved in the budget before it is sent, and settled after."""

    def __init__(
        self,
        server: ModelServer,
        spend: Spend,
        account: Account,
        settings: Settings,
        most_usd: float = math.inf,
    ) -> None:
        self._server, self._spend, self._account, self._settings = server, spend, account, settings
        self._limits = replace(settings.budget.limits, turn_usd=most_usd)
        self._spent = budget.NOTHING_SPENT
        self._follows_a_probe = False
        self.model = server.model

    def input_left(self, *, daily: bool) -> int:
        """Returns the tokens of prompts that the budget still pays for, as of the latest call."""
        like = self._estimate(10_000, min(_LAST_OUTPUT, max_output(self.model, self._settings)))
        return budget.input_allowed(self._limits, self._spent, like, daily=daily)

    async def request(self, call: ModelCall, reserve: Reserve | None = None) -> tuple[ModelResponse, int]:
        """Returns the response, and the cap that its output had. A response to half a prompt is an error."""
        if self._settings.model_url and not call.may_use_tools:  # Ollama, for one, ignores `tool_choice`.
            call = replace(call, tools=[], preamble=call.instructions)
        response, cap = await self._send_until_accepted(call, reserve)
        if not call.is_a_trial:
            await self._require_read_whole(call, response.usage.input_tokens)
        return response, cap

    async def refused_among(
        self, error: failures.CallError, tools: Sequence[Tool], images: Sequence[Image]
    ) -> Sequence[Tool | Image]:
        """Finds the tools and images for which a call was refused, so that only those are lost."""
        tools = tools if error.may_be_for_a_tool else []
        images = images if error.may_be_for_an_image else []
        suspects: list[Tool | Image] = [*tools, *images]
        # Trials show nothing if the server refuses even a call that has none of them.
        can_try = len(suspects) > 1 and not error.is_too_long and not await self._is_refused([])
        if can_try and (refused := await self._refused_by_halving(suspects)):
            return refused
        # They may be too many or too large together.
        if not images or (tools and error.names_a_tool):
            return tools
        return images[-1:]

    async def _refused_by_halving(self, items: Sequence[Tool | Image]) -> Sequence[Tool | Image]:
        """Halves the items until each that is refused stands alone. Servers share no way of naming it."""
        if not await self._is_refused(items):
            return []
        if len(items) == 1:
            return items
        half = len(items) // 2
        return [*await self._refused_by_halving(items[:half]), *await self._refused_by_halving(items[half:])]

    async def _is_refused(self, items: Sequence[Tool | Image]) -> bool:
        tools = [item for item in items if isinstance(item, Tool)]
        images = [as_content(item) for item in items if isinstance(item, Image)]
        try:
            await self.request(_trial_call(tools, images))
        except failures.CallError as error:
            if error.outage and not error.may_be_for_an_image:
                raise
            return True
        return False

    async def _require_read_whole(self, call: ModelCall, read: int) -> None:
        """Has the prompt counted again, with padding, if the server's count of it is suspect."""
        count = await off_loop(window.judge_count, read, call.instructions, call.preamble, call.messages)
        if count is TokenCount.PLAUSIBLE or not (self._server.counts_cached or window.fills_a_window(read)):
            return
        if count is TokenCount.DOUBTFUL and not self._settings.model_url:  # Vendors refuse what is too long.
            return
        instructions = window.padded(call.instructions)
        trial = replace(call, instructions=instructions, max_output=_TRIAL_OUTPUT, is_a_trial=True)
        with_padding = (await self._send_until_accepted(trial, None))[0].usage.input_tokens
        if window.leaves_out_its_cache(read, with_padding):
            self._server.counts_cached = False
        if window.was_truncated(count, read, with_padding):
            raise failures.TruncatedError(read if self._server.counts_cached else with_padding)

    async def _send_until_accepted(
        self, call: ModelCall, reserve: Reserve | None
    ) -> tuple[ModelResponse, int]:
        """Makes the call, with a lower cap or by another API if the server asks for that."""
        server, refused_apis = self._server, list[Model]()
        while True:
            cap = min(call.max_output, server.output_cap or call.max_output)
            need = self._estimate(window.most_tokens(call.preamble, call.messages), cap)
            reservation = await self._reserve(need, reserve)
            try:
                return await self._send_and_settle(call, need, reservation), reservation.output_tokens
            except failures.CallError as error:
                is_capped = error.cause is failures.OUTPUT_CAP
                if is_capped and (lower := error.output_cap_below(reservation.output_tokens)):
                    server.output_cap = lower
                    continue
                lacks_this_api = error.finds_no_such_api and speaks_responses_api(self.model)
                if not (error.asks_for_another_api or lacks_this_api):
                    raise
                refused_apis.append(self.model)
                untried = [api for api in server.apis if not any(api is each for each in refused_apis)]
                if not untried:
                    raise
                log.warning("the model's server refused this API, so another is tried", error=str(error))
                self.model = untried[0]
                if speaks_responses_api(self.model):  # A lesser API is used only for this turn.
                    server.model = self.model

    async def _reserve(self, need: CallEstimate, reserve: Reserve | None) -> Reservation:
        """Waits for the calls that are in the way, and probes an outage if that falls to this turn."""
        limits = self._limits
        if reserve:
            output = min(_LAST_OUTPUT, need.output_tokens)
            limits = budget.less_reserve(
                limits, self._estimate(reserve.input_tokens, output), daily=reserve.daily
            )
            need = replace(need, least_output=output)
        probe = _trial_call()
        for_probe = self._estimate(window.most_tokens(probe.preamble, probe.messages), probe.max_output)
        while True:
            reservation = await self._spend.reserve(
                self._account, self.model.model_name, limits, need, for_probe
            )
            if reservation is Delay.FOR_AN_OUTAGE:
                pause = budget.PROBE_EVERY.total_seconds()
                raise failures.CallError(failures.DOWN, "Its latest calls all broke off", retry_after=pause)
            if reservation is Delay.FOR_OTHER_CALLS:
                await asyncio.sleep(0.2)
            elif not reservation.is_a_probe:
                return reservation
            else:
                await self._probe(probe, for_probe, reservation)

    async def _probe(self, call: ModelCall, need: CallEstimate, reservation: Reservation) -> None:
        """Raises if the outage goes on. A server that refuses the probe for another cause is back."""
        try:
            await self._send_and_settle(call, need, reservation)
        except failures.CallError as error:
            if error.outage:
                raise
        self._follows_a_probe = True

    async def _send_and_settle(
        self, call: ModelCall, need: CallEstimate, reservation: Reservation
    ) -> ModelResponse:
        """Sends a call that is reserved, and books what it has cost."""
        cap = reservation.output_tokens
        follows_a_probe, self._follows_a_probe = self._follows_a_probe, False
        try:
            response = await self._send(call, cap)
        except BaseException as error:
            await self._settle_failure(error, need, reservation, follows_a_probe=follows_a_probe)
            raise
        usage = response.usage
        if not usage.input_tokens:  # Some servers do not count.
            usage = RequestUsage(
                input_tokens=need.input_tokens, output_tokens=min(window.bytes_of([response]), cap)
            )
        tokens = usage.total_tokens - saved_by_the_cache(usage, self.model, self._settings)
        await self._settle(reservation, tokens, cost(usage, self.model, self._settings))
        metrics.TOKENS.inc(usage.total_tokens)
        return window.measured(response, call.preamble, call.messages)

    async def _settle_failure(
        self, error: BaseException, need: CallEstimate, reservation: Reservation, *, follows_a_probe: bool
    ) -> None:
        """Books what a failed call may have cost, and tells its error when and how often to try again."""
        cap = reservation.output_tokens
        if not _may_be_billed(error):
            await self._settle(reservation, 0, 0 if need.price else None)
            return
        if not isinstance(error, failures.CallError) or error.final:
            await self._settle(reservation, need.input_tokens + cap, need.usd(cap))
            return
        if error.outage:
            error.retry_after = max(error.retry_after, _PAUSE_AFTER_A_BILL)
        share = budget.SHARE_OF_THE_DAY
        if follows_a_probe:
            # The model is there, so the fault is this request's, and the call was likely billed.
            error.outage, share = False, budget.SHARE_AFTER_A_PROBE
        await self._spend.write_off(reservation, self._account, self._limits, share)

    async def _settle(self, reservation: Reservation, tokens: int, usd: float | None) -> None:
        await self._spend.settle(reservation, tokens, usd)
        self._spent = reservation.spent.plus(tokens, usd or 0)

    async def _send(self, call: ModelCall, cap: int) -> ModelResponse:
        shows_reasoning = self._settings.include_reasoning and not call.is_a_trial
        options = call_options(self.model, self._settings, shows_reasoning=shows_reasoning)
        options["max_tokens"] = cap
        if call.tools and not call.may_use_tools:  # They stay in the prompt, so that its cache still hits.
            options["tool_choice"] = "none"
        instructions = [InstructionPart(call.instructions)] if call.instructions else []
        parameters = ModelRequestParameters(function_tools=call.tools, instruction_parts=instructions)
        messages = await off_loop(self.model.prepare_messages, call.messages, parameters)
        # Only what is raised in here can be the model's failure.
        try:
            # The library scans each message and each answer, which takes half a second for the longest.
            return await on_second_loop(self.model.request(messages, options, parameters))
        except Exception as error:
            if isinstance(error, UserError) and not isinstance(error, ModelAPIError):
                raise  # The library says that we used it wrongly.
            raise failures.call_error(error) from error

    def _estimate(self, input_tokens: int, output_tokens: int) -> CallEstimate:
        price = highest_price(input_tokens, output_tokens, self.model, self._settings)
        return CallEstimate(input_tokens=input_tokens, output_tokens=output_tokens, price=price)


def _may_be_billed(error: BaseException) -> bool:
    """Says whether a failed call may cost money. One that was refused or never sent does not."""
    if not isinstance(error, failures.CallError):
        return not isinstance(error, Exception)  # It was cancelled while it ran.
    raised = error.__cause__
    unsent = isinstance(raised, ModelConnectionError) and raised.phase in ("pool", "connect")
    refused = isinstance(raised, ModelHTTPError) and raised.status_code not in _TIMED_OUT
    return not (unsent or refused or error.cause in _NEVER_RUN)
