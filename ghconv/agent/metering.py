"""Every call to a model goes through here: retries, reviews and summaries too."""

import asyncio
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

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
from ghconv.agent import failures
from ghconv.agent.models import ModelServer, call_options, max_output, speaks_responses_api
from ghconv.agent.spend import Spend, input_allowed, less_reserve
from ghconv.agent.tools.tool import Tool
from ghconv.agent.truncation import looks_truncated
from ghconv.agent.window import bytes_of, measured, most_tokens, preamble_of
from ghconv.domain.spend import Account, CallEstimate, Price, Reservation, Totals
from ghconv.offloading import off_loop, on_second_loop
from ghconv.settings import Policy, Settings

_TIMED_OUT = (408, 504, 524)  # A gateway gave up, and the model behind it may have run to its end.
_NEVER_RUN = (failures.OVERFLOW, failures.OUTPUT_CAP, failures.NO_CREDIT)
_PAUSE_AFTER_A_BILL = 60  # Seconds.
_LAST_OUTPUT = 4000  # Tokens that are held back for the answer of a last call.
_TRIAL_OUTPUT = 16  # OpenAI allows no fewer.
_COUNT_OF_A_NONCE = 100  # It takes fewer tokens than this.


@dataclass(frozen=True, kw_only=True)
class Call:
    instructions: str
    tools: list[ToolDefinition]
    preamble: str
    """The instructions and the tools as one text, to be counted."""
    messages: list[ModelMessage]
    max_output: int
    may_use_tools: bool = True
    is_a_trial: bool = False
    """It only finds out whether the server takes it, and its answer is not read."""


def trial_call(tools: Sequence[Tool] = (), images: Sequence[UserContent] = ()) -> Call:
    """Returns the cheapest call that has these tools and images."""
    order = "Answer with the word OK."
    return Call(
        instructions="",
        tools=[tool.definition for tool in tools],
        preamble=preamble_of("", tools),
        messages=[ModelRequest([UserPromptPart([*images, order] if images else order)])],
        max_output=_TRIAL_OUTPUT,
        is_a_trial=True,
    )


@dataclass(frozen=True)
class Reserve:
    """What a call must leave of the budget, so that a last call can follow it."""

    input_tokens: int
    daily: bool
    """Whether the daily limits must leave it too, and not only `turn_tokens`."""


class Meter:
    """Makes the calls of one turn. Each is reserved in the budget before it is sent, and settled after."""

    def __init__(self, server: ModelServer, spend: Spend, account: Account, settings: Settings) -> None:
        self._server, self._spend, self._account, self._settings = server, spend, account, settings
        self._spent = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0)
        self._probe_has_passed = False

    @property
    def model(self) -> Model:
        return self._server.model

    def input_left(self, *, daily: bool) -> int:
        """Returns the tokens of prompts that the budget still pays for, as of the latest call."""
        like = self._need(10_000, min(_LAST_OUTPUT, max_output(self.model, self._settings)))
        return input_allowed(self._settings.budget.limits, self._spent, like, daily=daily)

    async def request(self, call: Call, reserve: Reserve | None = None) -> tuple[ModelResponse, int]:
        """Returns the response, and the cap that its output had. A response to half a prompt is an error."""
        if self._settings.model_url and not call.may_use_tools:  # Ollama, for one, ignores `tool_choice`.
            call = replace(call, tools=[], preamble=call.instructions)
        first, cap = await self._accepted(call, reserve)
        if call.is_a_trial or not await self._looks_truncated(call, first):
            return first, cap
        # The server may only have left what it had cached out of its count. A new first line defeats a cache.
        uncached = replace(call, instructions=f"Call {uuid.uuid4().hex[:8]}\n{call.instructions}")
        second, cap = await self._accepted(uncached, reserve)
        if second.usage.input_tokens > first.usage.input_tokens + _COUNT_OF_A_NONCE:
            self._server.counts_cached = False
        if await self._looks_truncated(call, second):
            raise failures.TruncatedError(second.usage.input_tokens)
        return second, cap

    async def _looks_truncated(self, call: Call, response: ModelResponse) -> bool:
        read, counts_cached = response.usage.input_tokens, self._server.counts_cached
        return await off_loop(
            looks_truncated,
            read,
            call.instructions,
            call.preamble,
            call.messages,
            counts_cached=counts_cached,
        )

    async def _accepted(self, call: Call, reserve: Reserve | None) -> tuple[ModelResponse, int]:
        """Makes the call, with a lower cap or by another API if the server asks for that."""
        server, refused_apis = self._server, list[Model]()
        while True:
            cap = min(call.max_output, server.output_cap or call.max_output)
            need = self._need(most_tokens(call.preamble, call.messages), cap)
            reservation, model = await self._reserve(need, reserve), server.model
            try:
                return await self._settled(model, call, need, reservation), reservation.output_tokens
            except failures.CallError as error:
                is_capped = error.cause is failures.OUTPUT_CAP
                if is_capped and (lower := error.output_cap_below(reservation.output_tokens)):
                    server.output_cap = lower
                    continue
                lacks_this_api = error.finds_no_such_api and speaks_responses_api(model)
                if not (error.asks_for_another_api or lacks_this_api):
                    raise
                refused_apis.append(model)
                untried = [api for api in server.apis if not any(api is each for each in refused_apis)]
                if not untried:
                    raise
                server.model = untried[0]

    async def _reserve(self, need: CallEstimate, reserve: Reserve | None) -> Reservation:
        """Waits for the calls that are in the way, and probes an outage if that falls to this turn."""
        limits = self._settings.budget.limits
        if reserve:
            output = min(_LAST_OUTPUT, need.output_tokens)
            limits = less_reserve(limits, self._need(reserve.input_tokens, output), daily=reserve.daily)
            need = replace(need, least_output=output)
        probe = trial_call()
        for_probe = self._need(most_tokens(probe.preamble, probe.messages), probe.max_output)
        while True:
            reservation = await self._spend.reserve(
                self._account, self.model.model_name, limits, need, for_probe
            )
            if reservation is None:
                await asyncio.sleep(0.2)
            elif not reservation.is_a_probe:
                return reservation
            else:
                await self._probe(probe, for_probe, reservation)

    async def _probe(self, call: Call, need: CallEstimate, reservation: Reservation) -> None:
        """Raises if the outage goes on. A server that refuses the probe for another cause is there."""
        try:
            await self._settled(self.model, call, need, reservation)
        except failures.CallError as error:
            if error.outage:
                raise
        self._probe_has_passed = True

    async def _settled(
        self, model: Model, call: Call, need: CallEstimate, reservation: Reservation
    ) -> ModelResponse:
        cap = reservation.output_tokens
        try:
            response = await self._send(model, call, cap)
        except BaseException as error:
            billed, usd = _may_be_billed(error), need.usd(cap)
            if billed and isinstance(error, failures.CallError) and not error.final:
                if error.outage:
                    error.retry_after = max(error.retry_after, _PAUSE_AFTER_A_BILL)
                # A model that has just answered has most likely run this call too, so that counts in full.
                limits = None if self._probe_has_passed else self._settings.budget.limits
                await self._spend.write_off(reservation, self._account, limits)
            else:
                await self._settle(reservation, billed * (need.input_tokens + cap), usd and billed * usd)
            raise
        usage = response.usage
        if not usage.input_tokens:  # Some servers do not count.
            usage = RequestUsage(input_tokens=need.input_tokens, output_tokens=min(bytes_of([response]), cap))
        tokens = usage.total_tokens - _saved_by_the_cache(usage, self.model, self._settings)
        await self._settle(reservation, tokens, cost(usage, self.model, self._settings))
        metrics.TOKENS.inc(usage.total_tokens)
        return measured(response, call.preamble, call.messages)

    async def _settle(self, reservation: Reservation, tokens: int, usd: float | None) -> None:
        await self._spend.settle(reservation, tokens, usd)
        self._spent = reservation.spent.plus(tokens, usd or 0)

    async def _send(self, model: Model, call: Call, cap: int) -> ModelResponse:
        shows_reasoning = self._settings.include_reasoning and not call.is_a_trial
        options = call_options(model, self._settings, shows_reasoning=shows_reasoning)
        options["max_tokens"] = cap
        if call.tools and not call.may_use_tools:  # They stay in the prompt, so that its cache still hits.
            options["tool_choice"] = "none"
        instructions = [InstructionPart(call.instructions)] if call.instructions else []
        parameters = ModelRequestParameters(function_tools=call.tools, instruction_parts=instructions)
        messages = await off_loop(model.prepare_messages, call.messages, parameters)
        # Only what is raised in here can be the model's failure.
        try:
            # The library scans each message and each answer, which takes half a second for the longest.
            return await on_second_loop(model.request(messages, options, parameters))
        except Exception as error:
            if isinstance(error, UserError) and not isinstance(error, ModelAPIError):
                raise  # The library says that we used it wrongly.
            raise failures.call_error(error) from error

    def _need(self, input_tokens: int, output_tokens: int) -> CallEstimate:
        price = _highest_price(input_tokens, output_tokens, self.model, self._settings)
        return CallEstimate(input_tokens=input_tokens, output_tokens=output_tokens, price=price)


def _may_be_billed(error: BaseException) -> bool:
    """A call that broke off may be billed in full. One that was refused or never sent is not."""
    if not isinstance(error, failures.CallError):
        return not isinstance(error, Exception)  # It was cancelled while it ran.
    raised = error.__cause__
    unsent = isinstance(raised, ModelConnectionError) and raised.phase in ("pool", "connect")
    refused = isinstance(raised, ModelHTTPError) and raised.status_code not in _TIMED_OUT
    return not (unsent or refused or error.cause in _NEVER_RUN)


def cost(usage: RequestUsage, model: Model, policy: Policy) -> float | None:
    """Returns a call's US dollars, by `model_price` or else pydantic-ai's list, if either knows them."""
    if price := policy.model_price:
        cached = min(usage.cache_read_tokens, usage.input_tokens)
        read = (usage.input_tokens - cached) * price.input
        read += cached * (price.input if price.cached is None else price.cached)
        return (read + usage.output_tokens * price.output) / 1_000_000
    names = model.model_name, model.system, model.base_url
    return _listed(usage, *names) if _is_listed(*names) else None


def _saved_by_the_cache(usage: RequestUsage, model: Model, policy: Policy) -> int:
    """Returns the tokens that do not count. Input from a cache at a tenth of the price counts as a tenth."""
    cached = min(usage.cache_read_tokens, usage.input_tokens)
    if not (cached and (plain := cost(RequestUsage(input_tokens=cached), model, policy))):
        return 0
    paid = cost(RequestUsage(input_tokens=cached, cache_read_tokens=cached), model, policy) or 0
    return max(round(cached * (1 - paid / plain)), 0)


def _highest_price(input_tokens: int, output_tokens: int, model: Model, policy: Policy) -> Price | None:
    """Returns the most that a call can cost. A cache can cost more than plain input, and so can length."""
    if (plain := cost(RequestUsage(input_tokens=input_tokens), model, policy)) is None:
        return None
    cached = cost(RequestUsage(input_tokens=input_tokens, cache_write_tokens=input_tokens), model, policy)
    whole = cost(RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens), model, policy)
    return Price(max(plain, cached or 0), ((whole or 0) - plain) / output_tokens)


def _listed(usage: RequestUsage, name: str, vendor: str, url: str | None) -> float | None:
    with suppress(LookupError, ValueError):
        response = ModelResponse([], usage=usage, model_name=name, provider_name=vendor, provider_url=url)
        return float(response.cost().total_price)
    return None


@cache  # Finding none means searching every price there is.
def _is_listed(name: str, vendor: str, url: str | None) -> bool:
    return _listed(RequestUsage(input_tokens=1), name, vendor, url) is not None
