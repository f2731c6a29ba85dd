"""Defines what the practice model needs from a wire format."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

from ghconv.practice.loopback import Request, Response

Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    message: Json
    """It is an assistant's message of the chat API, whose `reasoning_content` is what the model thought."""
    ending: Json
    """It holds `finish_reason`, in the vendor's own word, if the script chose one."""
    read: int
    written: int

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")

    @property
    def thought(self) -> str:
        return str(self.message.get("reasoning_content") or "")

    @property
    def calls(self) -> list[Json]:
        return list(self.message.get("tool_calls", []))

    def finish_reason(self, usual: str) -> Any:
        return self.ending.get("finish_reason", usual)


class WireFormat(ABC):
    """Represents one request in one vendor's format."""

    def __init__(self, request: Request) -> None:
        self.body: Json = request.json
        self.headers = request.headers

    @abstractmethod
    def messages(self) -> list[Json]:
        """Returns the conversation as the chat API's messages."""

    @abstractmethod
    def tools(self) -> list[str]:
        """Returns the names of the tools that the model may call now."""

    @abstractmethod
    def max_output(self) -> int: ...

    @abstractmethod
    def answer(self, reply: Reply) -> Response: ...

    def validation_error(self) -> Response | None:
        """Returns the vendor's error for a request that breaks one of its rules."""
        return None


def as_call(call_id: str, name: str, arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def as_object(call: Json) -> Any:
    """Returns a call's arguments for an API that sends them parsed, where cut-off ones arrive empty."""
    try:
        return json.loads(call["function"]["arguments"])
    except ValueError:
        return {}


def text_in(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or [])


def unanswered_call(messages: list[Json]) -> str | None:
    """Returns the id of a call that has no result. Every vendor refuses such a conversation."""
    answered = {message.get("tool_call_id") for message in messages}
    calls = (call["id"] for message in messages for call in message.get("tool_calls") or [])
    return next((call for call in calls if call not in answered), None)
