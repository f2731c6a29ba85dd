"""Speaks Anthropic's Messages API."""

import hashlib
import json
import re
from collections.abc import Iterator

from ghconv.practice.loopback import Response
from ghconv.practice.vendors.errors import anthropic_error
from ghconv.practice.vendors.wire import Json, Reply, WireFormat, as_call, as_object, text_in, unanswered_call

_BINDS_ITS_THINKING = re.compile(r"claude-(fable-5-[12]|mythos-5-2|(opus|sonnet)-5-[56]|haiku-5-5)")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


class Anthropic(WireFormat):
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
        return [] if forbidden else [tool["name"] for tool in self.body.get("tools", [])]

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

    def answer(self, reply: Reply) -> Response:
        content: list[Json] = []
        if reply.thought:
            thinking = self.body.get("thinking", {})
            shown = thinking.get("display") == "summarized" or thinking.get("type") == "enabled"
            signature = self._signature(len(self.body["messages"]))
            content.append({"type": "thinking", "thinking": reply.thought * shown, "signature": signature})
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
