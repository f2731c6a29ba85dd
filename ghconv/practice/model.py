"""An OpenAI-compatible chat server whose answers come from a function. It is no language model."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeAlias

from ghconv.practice.loopback import Loopback, Request, Response


@dataclass(frozen=True)
class Prompt:
    request: Request

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.request.json["messages"])

    @property
    def text(self) -> str:
        return "\n".join(str(message.get("content") or "") for message in self.messages)

    @property
    def question(self) -> str:
        """The text of the latest request."""
        return self.text.rpartition("<gh-request ")[2].partition(">")[2].partition("</gh-request>")[0].strip()

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.request.json.get("tools", [])]

    @property
    def results(self) -> list[str]:
        """What its tools have returned since the latest request."""
        since = takewhile(lambda message: message["role"] != "user", reversed(self.messages))
        return [message["content"] for message in since if message["role"] == "tool"][::-1]


def call(tool: str, **arguments: object) -> dict[str, Any]:
    """An answer that calls a tool."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call-{uuid.uuid4().hex[:12]}", "type": "function", "function": function}]}


Script: TypeAlias = Callable[[Prompt], str | dict[str, Any] | Response]
"""Returns the answer's text, a whole assistant message, or an HTTP response."""


class PracticeModel(Loopback):
    def __init__(self, script: Script) -> None:
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.script = script
        self.prompts: list[Prompt] = []

    def respond(self, request: Request) -> Response:
        prompt = Prompt(request)
        self.prompts.append(prompt)
        answer = self.script(prompt)
        if isinstance(answer, Response):
            return answer
        message = {"role": "assistant", **({"content": answer} if isinstance(answer, str) else answer)}
        finish_reason = "tool_calls" if "tool_calls" in message else "stop"
        read, written = len(prompt.text) // 4, len(str(answer)) // 4
        return Response(
            200,
            {
                "id": f"scripted-{len(self.prompts)}",
                "object": "chat.completion",
                "created": 1,
                "model": request.json["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
                "usage": {
                    "prompt_tokens": read,
                    "completion_tokens": written,
                    "total_tokens": read + written,
                },
            },
        )
