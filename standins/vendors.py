"""Speaks each vendor's API. Whichever it is, a script sees and writes the messages of OpenAI's chat API."""

import hashlib
import json
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ghconv.practice.loopback import Request, Response
from ghconv.practice.model import Prompt, as_call, chat_completion, names_of, text_in
from ghconv.practice.shapes import Json
from standins.vendor_errors import anthropic_error, openai_error, tools_need_responses_api

_STATUSES = ("completed", "failed", "cancelled", None)  # Any other word is why it is `incomplete`.
_BINDS_ITS_THINKING = re.compile(r"claude-(fable-5-[12]|mythos-5-2|(opus|sonnet)-5-[56]|haiku-5-5)")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


@dataclass(frozen=True)
class ModelReply:
    message: Json
    """An assistant's message of the chat API, whose `reasoning_content` is what the model thought."""
    ending: Json
    """Has `finish_reason`, in the vendor's own word, if the script chose one."""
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
    """One request in one vendor's format."""

    def __init__(self, request: Request) -> None:
        self.request = request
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
    def answer(self, reply: ModelReply) -> Response: ...

    def validation_error(self) -> Response | None:
        """Returns the vendor's error for a request that breaks one of its rules."""
        return None


def wire_format_of(request: Request) -> WireFormat:
    if request.path.endswith("/messages"):
        return Anthropic(request)
    if request.path.endswith("/responses"):
        return Responses(request)
    return Google(request) if request.path.endswith(":generateContent") else ChatApi(request)


class ChatApi(WireFormat):
    """OpenAI's chat API, which Ollama, llama.cpp, vLLM and LM Studio serve too."""

    def messages(self) -> list[Json]:
        return Prompt(self.request).messages

    def tools(self) -> list[str]:
        return Prompt(self.request).tools

    def max_output(self) -> int:
        return int(self.body.get("max_tokens") or self.body.get("max_completion_tokens") or 0)

    def validation_error(self) -> Response | None:
        if call := unanswered_call(self.messages()):
            return openai_error(400, f"The following tool_call_ids did not have response messages: {call}")
        name, may_reason = self.body["model"], self.body.get("reasoning_effort") != "none"
        if self.body.get("tools") and may_reason and name.startswith(("gpt-5.6", "gpt-6")):
            return tools_need_responses_api(name)
        return None

    def answer(self, reply: ModelReply) -> Response:
        reason = reply.finish_reason("tool_calls" if reply.calls else "stop")
        return chat_completion(self.request, reply.message, reason, read=reply.read, written=reply.written)


class Responses(WireFormat):
    """OpenAI's Responses API."""

    def messages(self) -> list[Json]:
        instructions = self.body.get("instructions")
        messages: list[Json] = [{"role": "system", "content": instructions}] if instructions else []
        for item in self.body["input"]:
            if item.get("type") == "function_call":
                call = as_call(item["call_id"], item["name"], item["arguments"])
                messages.append({"role": "assistant", "tool_calls": [call]})
            elif item.get("type") == "function_call_output":
                result = text_in(item["output"])
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": result})
            elif "role" in item:
                messages.append({"role": item["role"], "content": text_in(item["content"])})
        return messages

    def tools(self) -> list[str]:
        offered = [] if self.body.get("tool_choice") == "none" else self.body.get("tools", [])
        return names_of(offered)

    def max_output(self) -> int:
        return int(self.body.get("max_output_tokens", 0))

    def validation_error(self) -> Response | None:
        items: list[Json] = self.body["input"]
        for item, following in zip(items, [*items[1:], Json()], strict=True):
            if item.get("type") != "reasoning":
                continue
            if self.body.get("store") is False and not item.get("encrypted_content"):
                why = "Items are not persisted when `store` is set to false."
                return openai_error(404, f"Item with id '{item.get('id')}' not found. {why}")
            if following.get("type") not in ("function_call", "message", "reasoning"):
                why = "was provided without its required following item."
                return openai_error(400, f"Item '{item.get('id')}' of type 'reasoning' {why}")
        if call := unanswered_call(self.messages()):
            return openai_error(400, f"No tool output found for function call {call}.")
        return None

    def answer(self, reply: ModelReply) -> Response:
        word = reply.finish_reason("completed")
        output = [self._reasoning(reply.thought)] if reply.thought else []
        if refusal := reply.message.get("refusal"):
            output.append(_message({"type": "refusal", "refusal": refusal}))
        if reply.text:
            output.append(_message({"type": "output_text", "text": reply.text, "annotations": []}))
        output += [
            {"type": "function_call", "id": _new_id("fc"), "call_id": call["id"], **call["function"]}
            for call in reply.calls
        ]
        usage = {
            "input_tokens": reply.read,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": reply.written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.read + reply.written,
        }
        response = {
            "id": _new_id("resp"),
            "object": "response",
            "created_at": 1,
            "model": self.body["model"],
            "status": word if word in _STATUSES else "incomplete",
            "incomplete_details": None if word in _STATUSES else {"reason": word},
            "store": self.body.get("store", True),
            "output": output,
            "usage": usage,
        }
        return Response(200, response)

    def _reasoning(self, thought: str) -> Json:
        """Returns a reasoning item, whose summary and sealed text come only when they are asked for."""
        shown = (self.body.get("reasoning") or {}).get("summary")
        sealed = "reasoning.encrypted_content" in self.body.get("include", [])
        return {
            "type": "reasoning",
            "id": _new_id("rs"),
            "summary": [{"type": "summary_text", "text": thought}] if shown else [],
            "encrypted_content": "sealed" if sealed else None,
        }


def _message(content: Json) -> Json:
    fixed = {"type": "message", "role": "assistant", "status": "completed"}
    return fixed | {"id": _new_id("msg"), "content": [content]}


def _new_id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex}"


class Anthropic(WireFormat):
    """Anthropic's Messages API."""

    def messages(self) -> list[Json]:
        messages: list[Json] = [{"role": "system", "content": text_in(self.body.get("system"))}]
        for message in self.body["messages"]:
            blocks = message["content"]
            messages += [
                {"role": "tool", "tool_call_id": block["tool_use_id"], "content": text_in(block["content"])}
                for block in blocks
                if block["type"] == "tool_result"
            ]
            calls = [as_call(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
            if calls or text_in(blocks):
                messages.append({"role": message["role"], "content": text_in(blocks), "tool_calls": calls})
        return messages

    def tools(self) -> list[str]:
        forbidden = self.body.get("tool_choice", {}).get("type") == "none"
        return [] if forbidden else names_of(self.body.get("tools", []))

    def max_output(self) -> int:
        return int(self.body["max_tokens"])

    def validation_error(self) -> Response | None:
        blocks = [block for message in self.body["messages"] for block in message["content"]]
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return anthropic_error(400, "messages: text content blocks must contain non-whitespace text")
        if self.body.get("thinking", {}).get("budget_tokens", 0) >= self.max_output():
            return anthropic_error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")
        if call := unanswered_call(self.messages()):
            return anthropic_error(400, f"`tool_use` ids were found without `tool_result` blocks: {call}")
        for index, tool in enumerate(self.body.get("tools", [])):
            if tool["input_schema"].keys() & {"anyOf", "oneOf", "allOf"}:
                why = "input_schema does not support oneOf, allOf, or anyOf at the top level"
                return anthropic_error(400, f"tools.{index}.custom.input_schema: {why}")
        return self._stale_thinking_error()

    def _stale_thinking_error(self) -> Response | None:
        """Some models take their earlier thinking back only if all that came before it is unchanged."""
        binding = self.body.get("thinking", {}).get("block_binding")
        if binding is not None and _BINDING_BETA not in self.headers.get("anthropic-beta", ""):
            return anthropic_error(400, "thinking.block_binding: Extra inputs are not permitted")
        drops_it = (binding or {}).get("prefix_mismatch_behavior") == "drop_block"
        if drops_it or not _BINDS_ITS_THINKING.match(self.body["model"]):
            return None
        for index, message in enumerate(self.body["messages"]):
            signatures = {block["signature"] for block in message["content"] if block["type"] == "thinking"}
            if signatures and signatures != {self._signature(index)}:
                why = "The block is bound to a different conversation."
                return anthropic_error(
                    400, f"messages.{index}: Invalid `signature` in `thinking` block. {why}"
                )
        return None

    def _signature(self, position: int) -> str:
        """Signs the thinking of the message at this position, by all that comes before it."""
        blocks = [block for message in self.body["messages"][:position] for block in message["content"]]
        before = [
            {key: value for key, value in each.items() if key != "cache_control"}
            for each in (*self.body.get("tools", []), *blocks)
        ]
        return hashlib.sha256(json.dumps([text_in(self.body.get("system")), before]).encode()).hexdigest()

    def answer(self, reply: ModelReply) -> Response:
        content: list[Json] = []
        if reply.thought:
            thinking = self.body.get("thinking", {})
            shown = thinking.get("display") == "summarized" or thinking.get("type") == "enabled"
            signature = self._signature(len(self.body["messages"]))
            thought = reply.thought if shown else ""
            content.append({"type": "thinking", "thinking": thought, "signature": signature})
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += [
            {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": as_object(call)}
            for call in reply.calls
        ]
        message = {
            "id": "msg_scripted",
            "type": "message",
            "role": "assistant",
            "model": self.body["model"],
            "content": content,
            "stop_reason": reply.finish_reason("tool_use" if reply.calls else "end_turn"),
            "usage": {"input_tokens": reply.read, "output_tokens": reply.written},
        }
        if not self.body.get("stream"):
            return Response(200, message)
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message))
        stream = "".join(events)
        return Response(200, headers={"Content-Type": "text/event-stream"}, content=stream.encode())


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        is_call = block["type"] == "tool_use"
        opening = block | {"input": {}} if is_call else block
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        if is_call:
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


class Google(WireFormat):
    """Google's Gemini API."""

    def messages(self) -> list[Json]:
        instructions = text_in(self.body.get("systemInstruction", {}).get("parts"))
        messages: list[Json] = [{"role": "system", "content": instructions}]
        for content in self.body["contents"]:
            role = "assistant" if content["role"] == "model" else "user"
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    made = as_call(call.get("id", ""), call["name"], call["args"])
                    messages.append({"role": role, "tool_calls": [made]})
                elif result := part.get("functionResponse"):
                    text = "".join(map(str, result["response"].values()))
                    messages.append({"role": "tool", "tool_call_id": result.get("id", ""), "content": text})
                elif not part.get("thought"):
                    messages.append({"role": role, "content": part.get("text", "")})
        return messages

    def tools(self) -> list[str]:
        if self.body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") == "NONE":
            return []
        return names_of(f for tool in self.body.get("tools", []) for f in tool["functionDeclarations"])

    def max_output(self) -> int:
        return int(self.body["generationConfig"]["maxOutputTokens"])

    def answer(self, reply: ModelReply) -> Response:
        thinking = self.body["generationConfig"].get("thinkingConfig", {})
        shown = thinking.get("includeThoughts") or thinking.get("include_thoughts")
        parts: list[Json] = [{"text": reply.thought, "thought": True}] if reply.thought and shown else []
        if reply.text:
            parts.append({"text": reply.text})
        for call in reply.calls:
            parts.append({"functionCall": {"name": call["function"]["name"], "args": as_object(call)}})
        candidate = {"finishReason": reply.finish_reason("STOP")}
        if parts:
            candidate["content"] = {"role": "model", "parts": parts}
        usage = {
            "promptTokenCount": reply.read,
            "candidatesTokenCount": reply.written,
            "totalTokenCount": reply.read + reply.written,
        }
        return Response(200, {"candidates": [candidate], "usageMetadata": usage})


def as_object(call: Json) -> Any:
    """Returns a call's arguments for an API that sends them parsed, where cut-off ones arrive empty."""
    try:
        return json.loads(call["function"]["arguments"])
    except ValueError:
        return {}


def unanswered_call(messages: list[Json]) -> str | None:
    """Returns the id of a call that has no result. Every vendor refuses such a conversation."""
    answered = {message.get("tool_call_id") for message in messages}
    calls = (call["id"] for message in messages for call in message.get("tool_calls") or [])
    return next((call for call in calls if call not in answered), None)
