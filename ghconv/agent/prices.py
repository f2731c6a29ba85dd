"""Says what a model call costs."""

from contextlib import suppress
from functools import cache

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from ghconv.domain.spend import Price
from ghconv.settings import Policy


def cost(usage: RequestUsage, model: Model, policy: Policy) -> float | None:
    """Returns a call's US dollars, by `model_price` or else pydantic-ai's list, if either knows them."""
    if price := policy.model_price:
        cached = min(usage.cache_read_tokens, usage.input_tokens)
        read = (usage.input_tokens - cached) * price.input
        read += cached * (price.input if price.cached is None else price.cached)
        return (read + usage.output_tokens * price.output) / 1_000_000
    names = model.model_name, model.system, model.base_url
    return _listed(usage, *names) if _is_listed(*names) else None


def saved_by_the_cache(usage: RequestUsage, model: Model, policy: Policy) -> int:
    """Returns the tokens that do not count. Input from a cache at a tenth of the price counts as a tenth."""
    cached = min(usage.cache_read_tokens, usage.input_tokens)
    if not (cached and (plain := cost(RequestUsage(input_tokens=cached), model, policy))):
        return 0
    paid = cost(RequestUsage(input_tokens=cached, cache_read_tokens=cached), model, policy) or 0
    return max(round(cached * (1 - paid / plain)), 0)


def highest_price(input_tokens: int, output_tokens: int, model: Model, policy: Policy) -> Price | None:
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
