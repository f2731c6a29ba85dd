"""Serves a model whose answers come from a function, by OpenAI's chat API. It is no language model."""

import json
import re
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, TypeAlias

from ghconv.agent.calls import FINAL_ANSWER, USE_TOOL
from ghconv.practice.loopback import LoopbackServer, Request, Response

Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    """One request to the model."""

    request: Request

    @cached_property
    def messages(self) -> list[Json]:
        """Returns the conversation, with the content of each message as one text."""
        messages: list[Json] = self.request.json["messages"]
        return [
            m | {"content": text_in(m["content"])} if isinstance(m.get("content"), list) else m
            for m in messages
        ]

    @property
    def tools(self) -> list[str]:
        """Returns the tools that the model may call now."""
        body = self.request.json
        offered = [] if body.get("tool_choice") == "none" else body.get("tools", [])
        return names_of(tool["function"] for tool in offered)

    @cached_property
    def text(self) -> str:
        return "\n".join(str(message.get("content") or "") for message in self.messages)

    @property
    def question(self) -> str:
        """Returns the text of the latest request."""
        return self.text.rpartition("<gh-request ")[2].partition(">")[2].partition("</gh-request>")[0].strip()

    @property
    def results(self) -> list[str]:
        """Returns what its tools have returned since it was last spoken to."""
        since = takewhile(lambda message: message["role"] != "user", reversed(self.messages))
        return [message["content"] for message in since if message["role"] == "tool"][::-1]

    @property
    def tokens(self) -> int:
        """Counts a token for every four characters of the messages and the tools."""
        calls = [message["tool_calls"] for message in self.messages if message.get("tool_calls")]
        text = len(self.text) + len(json.dumps([self.request.json.get("tools"), calls]))
        return text // 4


Script: TypeAlias = Callable[[Prompt], str | Json]
"""Returns the answer's text, or a whole assistant message."""


class PracticeModel(LoopbackServer):
    def __init__(self, script: Script) -> None:
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.script = script

    def respond(self, request: Request) -> Response:
        if request.method == "GET":
            return Response(404)
        prompt = Prompt(request)
        answer = self.script(prompt)
        message = as_message(answer)
        reason = "tool_calls" if "tool_calls" in message else "stop"
        return chat_completion(request, message, reason, read=prompt.tokens, written=len(str(answer)) // 4)


def names_of(declared: Iterable[Json]) -> list[str]:
    """Returns the names of the features' tools, whether they are declared or `use_tool` lists them."""
    names = []
    for tool in declared:
        if tool["name"] == USE_TOOL:
            names += re.findall(r"(\w+)\(", tool["description"])
        elif tool["name"] != FINAL_ANSWER:
            names.append(tool["name"])
    return names


def chat_completion(
    request: Request, message: Json, reason: str | None, *, read: int, written: int
) -> Response:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    fixed = {"id": "scripted", "object": "chat.completion", "created": 1}
    return Response(200, fixed | {"model": request.json["model"], "choices": [choice], "usage": usage})


def call(tool: str, **arguments: object) -> Json:
    """Returns an answer that calls a tool."""
    return {"tool_calls": [as_call(f"call-{uuid.uuid4().hex[:12]}", tool, arguments)]}


def as_message(answer: str | Json) -> Json:
    return {"content": answer} if isinstance(answer, str) else dict(answer)


def as_call(call_id: str, name: str, arguments: object) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def text_in(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or [])
