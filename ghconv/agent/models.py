"""From the settings to a model, and from its failures to ours."""

import os
import re

from pydantic_ai import exceptions as vendor
from pydantic_ai.models import Model, infer_model
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS

from ghconv.domain.errors import ModelError, UsageError
from ghconv.settings import Policy

# ghconv contacts only GitHub and the model.
os.environ["PYDANTIC_AI_NO_BANNER"] = os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

_HOW = (
    "Set model to vendor:name (anthropic:…, openai:… or google:…) with that vendor's key variable, "
    "or set model_url to an OpenAI-compatible server and model to its plain name."
)
# What is posted, what the operator can do, and whether another try is pointless. The first match counts.
_FAILURES: tuple[tuple[type[Exception], str, str, bool], ...] = (
    (vendor.OutputRetriesExceeded, "the model gave an empty answer", "Try again, or another model.", True),
    (vendor.OutputTokenLimitExceeded, "the model ran out of room", "Raise max_output_tokens.", True),
    (vendor.ContentFilterError, "the model declined to answer", "Reword the request.", True),
    (
        vendor.ModelContextWindowExceededError,
        "this thread is too long for the model",
        "Set context_tokens to its real size, or use a model with a larger one.",
        True,
    ),
    (vendor.ModelAuthenticationError, "the model refused our key", "Check the model's key.", False),
    (vendor.ModelNotFoundError, "the model was not found", "Check model and model_url.", False),
    (
        vendor.ModelConnectionError,
        "the model could not be reached",
        "Check model_url and the network.",
        False,
    ),
    (TimeoutError, "the model took too long", "Try again, or a quicker model.", False),
    (Exception, "the model failed", "Check the model's server or its vendor's status.", False),
)


def build_model(policy: Policy) -> Model:
    if policy.model is None:
        raise UsageError(f"No model is set. {_HOW}")
    if policy.model_url:
        model = _compatible(policy.model, policy.model_url, policy)
    elif policy.model_key:
        raise UsageError(f"model_key is only for model_url, which is not set. {_HOW}")
    else:
        try:
            model = infer_model(policy.model)
        except (vendor.UserError, ImportError, ValueError) as error:
            # The library goes on to advise its own programmers, after the part that names the variable.
            cause = str(error).partition(" or pass ")[0].partition("\n")[0].rstrip(".")
            raise UsageError(f"Cannot use the model {policy.model}: {cause}. {_HOW}") from None
    if model.profile.get("thinking_tags") == DEFAULT_THINKING_TAGS:
        # pydantic-ai would split at these even inside code, and turn an unclosed <think> into the answer.
        model.profile["thinking_tags"] = ("<earlier-reasoning>", "</earlier-reasoning>")
    return model


def _compatible(name: str, url: str, policy: Policy) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    async def key() -> str:
        # Given no key at all, the library would send OPENAI_API_KEY to this server.
        return policy.model_key.reveal() if policy.model_key else "none"

    # Many such servers ignore `max_completion_tokens`, and the budget depends on the cap.
    # OpenAI's own insist on it.
    profile = OpenAIModelProfile(
        openai_chat_supports_max_completion_tokens=bool(re.match(r"gpt-\d|o\d", name))
    )
    return OpenAIChatModel(name, provider=OpenAIProvider(base_url=url, api_key=key), profile=profile)


def model_error(error: Exception) -> ModelError:
    summary, remedy, final = next(rest for kind, *rest in _FAILURES if isinstance(error, kind))
    detail = str(error)[:500].rstrip(".") or type(error).__name__
    wait = getattr(error, "retry_after", None) or 0
    return ModelError(str(summary), f"{detail}. {remedy}", final=bool(final), retry_after=wait)
