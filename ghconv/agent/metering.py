"""Every call to a model goes through here: retries, reviews and summaries too."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError, ModelHTTPError, UserError
from pydantic_ai.messages import InstructionPart, ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from ghconv import metrics
from ghconv.agent import failures
from ghconv.agent.models import call_options, max_output
from ghconv.agent.spend import Spend, input_allowed, less_reserve
from ghconv.agent.window import bytes_of, measured, most_tokens
from ghconv.domain.spend import Account, CallEstimate, Price, Reservation, Totals
from ghconv.offloading import off_loop, on_second_loop
from ghconv.settings import Policy, Settings

_TIMED_OUT = (408, 504, 524)  # A gateway gave up, and the model behind it may have run to its end.
_NEVER_RUN = (failures.OVERFLOW, failures.OUTPUT_CAP, failures.NO_CREDIT)
_PAUSE_AFTER_A_BILL = 60  # Seconds.
_LAST_OUTPUT = 4000  # Tokens that are held back for the answer of a last call.


@dataclass(frozen=True, kw_only=True)
class Call:
    instructions: str
    tools: list[ToolDefinition]
    preamble: str
    """The instructions and the tools as one text, to be counted."""
    messages: list[ModelMessage]
    max_output: int
    may_use_tools: bool = True


@dataclass(frozen=True)
class Reserve:
    """What a call must leave of the budget, so that a last call can follow it."""

    input_tokens: int
    daily: bool
    """Whether the daily limits must leave it too, and not only `turn_tokens`."""


class Meter:
    """Makes the calls of one turn. Each is reserved in the budget before it is sent, and settled after."""

    def __init__(
        self, model: Model, spend: Spend, account: Account, settings: Settings, output_caps: dict[str, int]
    ) -> None:
        """`output_caps` holds the caps that servers have stated, so that each is run into only once."""
        self.model, self._spend, self._account, self._settings = model, spend, account, settings
        self._output_caps, self._key = output_caps, f"{model.base_url} {model.model_name}"
        self._spent = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0)

    def input_left(self, *, daily: bool) -> int:
        """Returns the tokens of prompts that the budget still pays for, as of the latest call."""
        like = self._need(10_000, min(_LAST_OUTPUT, max_output(self.model, self._settings)))
        return input_allowed(self._settings.budget.limits, self._spent, like, daily=daily)

    async def request(self, call: Call, reserve: Reserve | None = None) -> tuple[ModelResponse, int]:
        """Returns the response, and the cap that its output had."""
        if self._settings.model_url and not call.may_use_tools:  # Ollama, for one, ignores `tool_choice`.
            call = replace(call, tools=[], preamble=call.instructions)
        while True:
            cap = min(call.max_output, self._output_caps.get(self._key, call.max_output))
            need = self._need(most_tokens(call.preamble, call.messages), cap)
            reservation = await self._reserve(need, reserve)
            try:
                return await self._settled(call, need, reservation), reservation.output_tokens
            except failures.CallError as error:
                is_capped = error.cause is failures.OUTPUT_CAP
                lower = is_capped and error.output_cap_below(reservation.output_tokens)
                if not lower:
                    raise
                self._output_caps[self._key] = lower

    async def _reserve(self, need: CallEstimate, reserve: Reserve | None) -> Reservation:
        limits = self._settings.budget.limits
        if reserve:
            output = min(_LAST_OUTPUT, need.output_tokens)
            limits = less_reserve(limits, self._need(reserve.input_tokens, output), daily=reserve.daily)
            need = replace(need, least_output=output)
        name = self.model.model_name
        while not (reservation := await self._spend.reserve(self._account, name, limits, need)):
            await asyncio.sleep(0.2)
        return reservation

    async def _settled(self, call: Call, need: CallEstimate, reservation: Reservation) -> ModelResponse:
        cap = reservation.output_tokens
        try:
            response = await self._send(call, cap)
        except BaseException as error:
            billed, usd = _may_be_billed(error), need.usd(cap)
            tokens = billed * (need.input_tokens + cap)
            if billed and isinstance(error, failures.CallError) and error.outage:
                # Otherwise a few minutes of an outage would use up the request's budget, and soon the day's.
                error.retry_after = max(error.retry_after, _PAUSE_AFTER_A_BILL)
                await self._spend.write_off(reservation, self._account)
            await self._settle(reservation, tokens, usd and billed * usd)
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

    async def _send(self, call: Call, cap: int) -> ModelResponse:
        options: ModelSettings = {**call_options(self.model, self._settings), "max_tokens": cap}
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
