"""Every call to a model goes through here: retries, reviews and summaries too."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from pydantic_ai.exceptions import ModelConnectionError, ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from ghconv import metrics
from ghconv.agent.transcripts import text_of
from ghconv.domain.spend import Account, Need, Price
from ghconv.settings import Settings
from ghconv.store.spend import Spend

_TIMED_OUT = (408, 504, 524)  # A gateway gave up, and the model behind it may have run to its end.
_PER_PART = 16  # Tokens that a vendor's template may put around a part.


class Metered(WrapperModel):
    def __init__(
        self, model: Model, spend: Spend, account: Account, settings: Settings, preamble: str
    ) -> None:
        """`preamble` is all that is sent before the messages: the instructions and the tools."""
        super().__init__(model)
        self._spend, self._account, self._rules = spend, account, settings
        # Our own English takes under a token for three characters. Any other character may take three.
        self._preamble = len(preamble) // 3 + 2 * (len(preamble.encode()) - len(preamble))

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        spend, rules = self._spend, self._rules
        need = self._need(self._preamble + most_tokens(messages), rules.max_output_tokens)
        while not (call := await spend.reserve(self._account, self.model_name, rules.budget.limits, need)):
            await asyncio.sleep(0.2)
        capped: ModelSettings = {**(model_settings or {}), "max_tokens": call.output_tokens}
        try:
            response = await self.wrapped.request(messages, capped, model_request_parameters)
        except BaseException as error:
            # A call that broke off may be billed in full. One that was refused or never sent is not.
            unsent = isinstance(error, ModelConnectionError) and error.phase in ("pool", "connect")
            free = unsent or (isinstance(error, ModelHTTPError) and error.status_code not in _TIMED_OUT)
            usd = need.usd(call.output_tokens)
            await spend.settle(
                call, 0 if free else need.input_tokens + call.output_tokens, usd and (0 if free else usd)
            )
            raise
        usage = response.usage
        if not usage.input_tokens:  # Some servers do not count.
            written = min(most_tokens([replace(response, usage=RequestUsage())]), call.output_tokens)
            usage = RequestUsage(input_tokens=need.input_tokens, output_tokens=written)
        await spend.settle(call, usage.total_tokens, self._cost(usage))
        metrics.TOKENS.inc(usage.total_tokens)
        return response

    def _need(self, input_tokens: int, output_tokens: int) -> Need:
        price = None
        if (plain := self._cost(RequestUsage(input_tokens=input_tokens))) is not None:
            # Writing to a prompt cache can cost more than plain input, and a long prompt raises some rates.
            cached = self._cost(RequestUsage(input_tokens=input_tokens, cache_write_tokens=input_tokens)) or 0
            whole = self._cost(RequestUsage(input_tokens=input_tokens, output_tokens=output_tokens)) or 0
            price = Price(max(plain, cached), (whole - plain) / output_tokens)
        return Need(input_tokens=input_tokens, output_tokens=output_tokens, price=price)

    def _cost(self, usage: RequestUsage) -> float | None:
        names = self.model_name, self.system, self.base_url
        return _cost(usage, *names) if _has_price(*names) else None


def _cost(usage: RequestUsage, name: str, vendor: str, url: str | None) -> float | None:
    with suppress(LookupError, ValueError):
        response = ModelResponse(
            parts=[], usage=usage, model_name=name, provider_name=vendor, provider_url=url
        )
        return float(response.cost().total_price)
    return None


@cache  # Finding none means searching every price there is.
def _has_price(name: str, vendor: str, url: str | None) -> bool:
    return _cost(RequestUsage(input_tokens=1), name, vendor, url) is not None


def most_tokens(messages: Sequence[ModelMessage]) -> int:
    """What the vendor counted up to its last answer, and a token for each byte since: none is shorter."""
    total = 0
    for message in reversed(messages):
        if isinstance(message, ModelResponse) and message.usage.input_tokens:
            return total + message.usage.total_tokens
        total += sum(len(text_of(part).encode()) + _PER_PART for part in message.parts)
    return total
