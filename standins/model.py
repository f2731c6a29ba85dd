"""Serves a model whose answers come from a function, by the APIs of OpenAI, Anthropic and Google.

It can end and fail as they and local servers do.
"""

import base64
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from ghconv.domain.attachments import IMAGE_TOKENS
from ghconv.practice.loopback import LoopbackServer, Request, Response
from ghconv.practice.model import Prompt, as_message
from standins.vendor_errors import OVERFLOWS
from standins.vendors import ModelReply, wire_format_of

_AT_THE_CAP = ("length", "max_tokens", "max_output_tokens", "MAX_TOKENS")


@dataclass(frozen=True)
class VendorPrompt(Prompt):
    """One request to the model, by any vendor's API."""

    dropped: int = 0
    """How many of the oldest messages the server left out, after the instructions."""

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        """Returns the conversation in the form of OpenAI's chat API, whichever API it came by."""
        messages = wire_format_of(self.request).messages()
        first = 1 if messages[0]["role"] == "system" else 0
        return messages[:first] + messages[first + self.dropped :]

    @cached_property
    def images(self) -> list[bytes]:
        """Returns the images in it. Each vendor's API has them in base64, as a field or as a data URL."""
        found = re.findall(r'(?:"data": "|;base64,)([\w+/=-]+)"', json.dumps(self.request.json))
        return [base64.b64decode(data, altchars=b"-_") for data in found]

    @property
    def tools(self) -> list[str]:
        """Returns the tools that the model may call now."""
        return wire_format_of(self.request).tools()

    @property
    def max_output(self) -> int:
        return wire_format_of(self.request).max_output()

    @property
    def tokens(self) -> int:
        return super().tokens + IMAGE_TOKENS * len(self.images)


def together(*calls: dict[str, Any]) -> dict[str, Any]:
    """Returns an answer that makes several calls at once."""
    return {"tool_calls": [one for answer in calls for one in answer["tool_calls"]]}


def ended(finish_reason: str | None, answer: str | dict[str, Any] = "") -> dict[str, Any]:
    """Returns an answer that ends for this reason, in the vendor's own word, or with None for no reason."""
    return as_message(answer) | {"finish_reason": finish_reason}


Script: TypeAlias = Callable[[VendorPrompt], str | dict[str, Any] | Response]
"""Returns the answer's text, a whole assistant message, or an HTTP response."""


class StandInModel(LoopbackServer):
    def __init__(self, script: Script) -> None:
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.script = script
        self.prompts: list[VendorPrompt] = []
        self.window: int | None = None
        """How many tokens the model reads at once."""
        self.server = "llama.cpp"
        """The server in whose words a longer prompt is refused. This is a key of `OVERFLOWS`."""
        self.drops_messages = False
        """Whether the server leaves out the oldest messages and says nothing, as Ollama does by default."""
        self.truncates = False
        """Whether the server reads a longer prompt only as far as its window goes, and says nothing."""
        self.refused: list[VendorPrompt] = []
        """The prompts that were too long or broke a vendor's rule. They are not among `prompts`."""

    def respond(self, request: Request) -> Response:
        if request.method == "GET":
            return self._loaded() if request.path == "/api/ps" and self.server == "ollama" else Response(404)
        wire, prompt = wire_format_of(request), self._as_read(request)
        if self.window and not (self.drops_messages or self.truncates):
            # vLLM keeps room for the longest answer that is allowed.
            size = prompt.tokens + (prompt.max_output if self.server == "vllm" else 0)
            if size > self.window:
                self.refused.append(prompt)
                return OVERFLOWS[self.server](size, self.window)
        if refusal := wire.validation_error():
            self.refused.append(prompt)
            return refusal
        self.prompts.append(prompt)
        answer = self.script(prompt)
        if isinstance(answer, Response):
            return answer
        message = as_message(answer)
        ending = {"finish_reason": message.pop("finish_reason")} if "finish_reason" in message else {}
        written = prompt.max_output if ending.get("finish_reason") in _AT_THE_CAP else len(str(answer)) // 4
        read = min(prompt.tokens, self.window) if self.window and self.truncates else prompt.tokens
        return wire.answer(ModelReply(message, ending, read, written))

    def _as_read(self, request: Request) -> VendorPrompt:
        prompt = VendorPrompt(request)
        window = self.window if self.drops_messages else None
        while window and prompt.tokens > window and len(prompt.messages) > 2:
            prompt = VendorPrompt(request, prompt.dropped + 1)
        return prompt

    def _loaded(self) -> Response:
        """Lists, as Ollama does, the models that a call has loaded, with the window of each."""
        names = {prompt.request.json["model"] for prompt in self.prompts}
        tagged = (name if ":" in name else f"{name}:latest" for name in names)
        models = [{"name": name, "model": name, "context_length": self.window} for name in tagged]
        return Response(200, {"models": models})
