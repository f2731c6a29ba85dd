"""Builds the model that the settings choose, and says how it is called and what a call costs."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from pydantic_ai import exceptions as vendor
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from ghconv.agent.budget import Price
from ghconv.domain.errors import UsageError
from ghconv.settings import Policy
from ghconv.settings.credentials import shared_ssl_context

# ghconv contacts only GitHub and the model.
os.environ["PYDANTIC_AI_NO_BANNER"] = os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

_HOW = (
    "Set model to vendor:name (anthropic:…, openai:… or google:…) with that vendor's key variable, "
    "or set model_url to an OpenAI-compatible server and model to its plain name."
)
_USUAL_WINDOW = 128_000
_USUAL_OUTPUT = 32_000  # Reasoning counts as output, and takes most of it.
_ANTHROPIC_OUTPUT = 21_000  # Its client sends a larger call only as a stream.


@dataclass
class ModelServer:
    """Holds a model, and what its server has shown of its ways, so that each is run into only once."""

    model: Model
    apis: tuple[Model, ...] = ()
    """The same model by each API that may serve it behind `model_url`, with the best first."""
    output_cap: int | None = None
    counts_cached: bool = True
    """Says whether the server's count of a prompt includes what it had cached."""


def build_server(policy: Policy) -> ModelServer:
    if policy.model is None:
        raise UsageError(f"No model is set. {_HOW}")
    if policy.model_key and not policy.model_url:
        raise UsageError(f"model_key is only for model_url, which is not set. {_HOW}")
    try:
        if policy.model_url:
            server = _openai_compatible(policy.model, policy.model_url, policy)
        else:
            server = ModelServer(infer_model(policy.model))
    except OSError as error:
        remedy = "Check SSL_CERT_FILE and SSL_CERT_DIR."
        raise UsageError(f"Cannot load trusted certificates: {error}. {remedy}") from None
    except (vendor.UserError, ImportError, ValueError) as error:
        # The library goes on to advise its own programmers, after the part that names the variable.
        cause = str(error).partition(" or pass ")[0].partition("\n")[0].rstrip(".")
        raise UsageError(f"Cannot use the model {policy.model}: {cause}. {_HOW}") from None
    for model in server.apis or [server.model]:
        if model.profile.get("thinking_tags") == DEFAULT_THINKING_TAGS:
            # pydantic-ai would split at these even inside code, and turn an unclosed <think> into the answer.
            model.profile["thinking_tags"] = ("<earlier-reasoning>", "</earlier-reasoning>")
        _adapt_each_tool_once(model)
    return server


def _openai_compatible(name: str, url: str, policy: Policy) -> ModelServer:
    from httpx2 import create_ssl_context  # OpenAI's library speaks through httpx2.
    from openai import DefaultAsyncHttpxClient
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIChatModelSettings, OpenAIResponsesModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    async def key() -> str:
        # Given no key at all, the library would send OPENAI_API_KEY to this server.
        return policy.model_key.reveal() if policy.model_key else "none"

    http = DefaultAsyncHttpxClient(verify=shared_ssl_context(create_ssl_context), follow_redirects=False)
    provider = OpenAIProvider(base_url=url, api_key=key, http_client=http)
    # On another server a name can stand for any model, so the server is left to say what it refuses.
    profile = OpenAIModelProfile(deprecation=None, openai_chat_function_tools_require_reasoning_off=False)
    # Many such servers ignore `max_completion_tokens`, and the budget depends on the cap.
    # OpenAI's own insist on it.
    caps = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=bool(re.match(r"gpt-\d|o\d", name)))
    chat = OpenAIChatModel(name, provider=provider, profile=profile | caps)
    # OpenAI's current models take tools by the chat API only if they do not reason.
    sealed = OpenAIModelProfile(openai_supports_encrypted_reasoning_content=True)
    responses = OpenAIResponsesModel(name, provider=provider, profile=profile | sealed)
    no_reasoning = OpenAIChatModelSettings(openai_reasoning_effort="none")
    chat_without_reasoning = OpenAIChatModel(name, provider=provider, profile=profile, settings=no_reasoning)
    is_current = (provider.model_profile(name) or {}).get("openai_chat_function_tools_require_reasoning_off")
    return ModelServer(responses if is_current else chat, (responses, chat, chat_without_reasoning))


def speaks_responses_api(model: Model) -> bool:
    """Tells OpenAI's newer API by the class's name, since its library is slow to import."""
    return type(model).__name__ == "OpenAIResponsesModel"


def window_tokens(model: Model, policy: Policy) -> int:
    return policy.context_tokens or model.context_window or _USUAL_WINDOW


def max_output(model: Model, policy: Policy) -> int:
    return policy.max_output_tokens or (_ANTHROPIC_OUTPUT if model.system == "anthropic" else _USUAL_OUTPUT)


def call_options(model: Model, policy: Policy, *, shows_reasoning: bool) -> ModelSettings:
    """Returns what is asked of the vendor in every call."""
    options: dict[str, Any] = {"max_retries": 0}  # The worker retries, and counts each try.
    if policy.model_url and not speaks_responses_api(model):
        return cast(ModelSettings, options)
    if not policy.model_url:
        options["cache"] = True
    if model.system == "openai":
        # OpenAI keeps each response unless it is told not to. Reasoning comes back encrypted, and the
        # transcript carries it to the next call.
        options["openai_store"] = False
    if model.profile.get("anthropic_binds_thinking_blocks"):
        # Such a model refuses its earlier thinking once anything before that has changed, as it does when
        # results are cleared or the tools change. This has it drop that thinking instead.
        thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        options["anthropic_thinking"] = thinking | {"display": "summarized"} if shows_reasoning else thinking
    elif shows_reasoning and model.profile.get("supports_thinking"):
        options["thinking_summary"] = True
        if not model.profile.get("thinking_enabled_by_default"):
            options["thinking"] = True
    return cast(ModelSettings, options)


def _adapt_each_tool_once(model: Model) -> None:
    """Makes the model remember its adapted tools. The hook is set on it, since its class is the vendor's."""
    adapt = model.customize_request_parameters
    known: dict[str, tuple[ToolDefinition, ToolDefinition]] = {}

    def adapted(tool: ToolDefinition) -> ToolDefinition:
        original, result = known.get(tool.name, (None, tool))
        if original != tool:
            (result,) = adapt(ModelRequestParameters(function_tools=[tool])).function_tools
            known[tool.name] = tool, result
        return result

    def customize(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        the_rest = adapt(replace(model_request_parameters, function_tools=[]))
        return replace(the_rest, function_tools=[*map(adapted, model_request_parameters.function_tools)])

    model.customize_request_parameters = customize  # type: ignore[method-assign]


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
    plain = cost(RequestUsage(input_tokens=cached), model, policy) if cached else None
    if not plain:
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
