"""Finds out what a model can do by trying it: whether it calls a tool, and how much it reads at once."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from pydantic import BaseModel
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from ghconv.agent import endings
from ghconv.agent.agent import Models
from ghconv.agent.answers import ResponseText
from ghconv.agent.budget import Account
from ghconv.agent.failures import OVERFLOW, CallError, TruncatedError
from ghconv.agent.meter import Meter, ModelCall
from ghconv.agent.models import cost
from ghconv.agent.spend import Spend
from ghconv.domain.errors import ModelError, OverBudgetError
from ghconv.domain.people import OPERATOR
from ghconv.event_loop import on_second_loop
from ghconv.settings import Settings

_TOOL = ToolDefinition(name="report_ready", description="Report that you are ready.")
_ORDER = f"Call the tool {_TOOL.name} now."
_SECONDS = 120
_LONGEST_PROMPT = 10_000  # More would take minutes on a processor, and this is past the small defaults.
_WORDS_PER_MESSAGE = 250
_SMALLEST_WINDOW = 1000


@dataclass(frozen=True)
class Retirement:
    day: date | None
    replacement: str | None


@dataclass(frozen=True)
class SmallWindow:
    """Says that the server reads less at once than the settings assume."""

    tokens: int | None
    """The size of its window, or None if it refused the prompt without stating that."""


class Probe:
    def __init__(self, settings: Settings, spend: Spend, preamble: str) -> None:
        """Prepares the probe. `preamble` is the instructions and the tools of a conversation."""
        models = Models()
        account = Account(turn=f"probe:{uuid.uuid4()}", person=OPERATOR.login, repo=None, thread=None)
        server = models.chosen_by(settings)
        self._settings, self._model = settings, server.model
        self._meter = Meter(server, spend, account, settings)
        self.window = models.window(settings, preamble)

    @property
    def retirement(self) -> Retirement | None:
        """Returns the vendor's notice that it retires this model."""
        notice = self._model.profile.get("deprecation")
        return Retirement(notice.retirement_date, notice.replacement) if notice else None

    @property
    def has_price(self) -> bool:
        return cost(RequestUsage(input_tokens=1), self._model, self._settings) is not None

    async def calls_a_tool(self) -> bool:
        """Says whether the model calls a tool when told to. Raises if it gives no answer at all."""
        output = self.window.output_after(self.window.preamble)
        try:
            try:
                response, cap = await self._ask([], output)
            except CallError as error:
                if error.cause is not OVERFLOW:
                    raise
                # The cap alone passes the server's window, which is measured later.
                response, cap = await self._ask([], min(output, _SMALLEST_WINDOW))
        except TimeoutError:
            raise ModelError("the model took too long", "Try again, or a quicker model.") from None
        ending = endings.ending_of(response, cap)
        # A model that writes on and on, or writes a broken call, does answer.
        if ending and ending is not endings.BAD_CALL and not (await ResponseText.of(response)).text:
            raise ModelError(ending.reason, ending.remedy)
        return ending is None and any(call.tool_name == _TOOL.name for call in response.tool_calls)

    async def small_window(self) -> SmallWindow | None:
        """Returns what shows that a server behind `model_url` has a smaller window than is taken for it."""
        if not self._settings.model_url:
            return None
        if loaded := await on_second_loop(_ollama_window(self._model)):
            return SmallWindow(loaded) if loaded < self.window.tokens else None
        words = min(self.window.tokens * 2 // 3, _LONGEST_PROMPT) // _WORDS_PER_MESSAGE * _WORDS_PER_MESSAGE
        # A server that is too slow for this prompt, or a budget that is too small, shows nothing.
        with suppress(TimeoutError, OverBudgetError):
            try:
                await self._ask(_filler(words), 16)
            except TruncatedError as error:
                return SmallWindow(error.read)
            except CallError as error:
                if error.cause is not OVERFLOW:
                    raise
                return SmallWindow(error.stated_window)
        return None

    async def _ask(self, before: list[ModelMessage], output: int) -> tuple[ModelResponse, int]:
        messages = [*before, ModelRequest.user_text_prompt(_ORDER)]
        call = ModelCall(
            instructions="", tools=[_TOOL], preamble=str(_TOOL), messages=messages, max_output=output
        )
        async with asyncio.timeout(_SECONDS):
            return await self._meter.request(call)


def _filler(words: int) -> list[ModelMessage]:
    """Returns a conversation of many messages, since Ollama makes room by dropping whole ones."""
    text = " ".join(["some", "more", "text", "goes", "here"] * (_WORDS_PER_MESSAGE // 5))
    exchange: list[ModelMessage] = [ModelRequest.user_text_prompt(text), ModelResponse([TextPart("Go on.")])]
    return exchange * (words // _WORDS_PER_MESSAGE)


class _OllamaModel(BaseModel):
    name: str
    context_length: int | None = None


class _OllamaModels(BaseModel):
    models: list[_OllamaModel]


async def _ollama_window(model: Model) -> int | None:
    """Asks Ollama for a model's window. Returns None for another server, or a model that is not loaded."""
    from openai import OpenAIError
    from pydantic_ai.models.openai import OpenAIChatModel

    root, _, last = (model.base_url or "").rstrip("/").rpartition("/")
    if not isinstance(model, OpenAIChatModel) or last != "v1":
        return None
    try:
        client = model.client.with_options(max_retries=0, timeout=10)
        running = _OllamaModels.model_validate(await client.get(f"{root}/api/ps", cast_to=object))
    except (OpenAIError, ValueError):
        return None
    names = (model.model_name.lower(), f"{model.model_name.lower()}:latest")
    return next((loaded.context_length for loaded in running.models if loaded.name.lower() in names), None)
