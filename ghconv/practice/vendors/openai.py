"""Speaks OpenAI's Responses API, and its chat API, which Ollama, llama.cpp, vLLM and LM Studio serve too."""

import uuid

from ghconv.practice.loopback import Response
from ghconv.practice.vendors.errors import openai_error, tools_need_responses_api
from ghconv.practice.vendors.wire import Json, Reply, WireFormat, as_call, text_in, unanswered_call

_STATUSES = ("completed", "failed", "cancelled", None)  # Any other word is why it is `incomplete`.


class Chat(WireFormat):
    def messages(self) -> list[Json]:
        messages: list[Json] = self.body["messages"]
        return [
            m | {"content": text_in(m["content"])} if isinstance(m.get("content"), list) else m
            for m in messages
        ]

    def tools(self) -> list[str]:
        offered = [] if self.body.get("tool_choice") == "none" else self.body.get("tools", [])
        return [tool["function"]["name"] for tool in offered]

    def max_output(self) -> int:
        return int(self.body.get("max_tokens") or self.body.get("max_completion_tokens") or 0)

    def validation_error(self) -> Response | None:
        if call := unanswered_call(self.messages()):
            return openai_error(400, f"The following tool_call_ids did not have response messages: {call}")
        name, may_reason = self.body["model"], self.body.get("reasoning_effort") != "none"
        if self.body.get("tools") and may_reason and name.startswith(("gpt-5.6", "gpt-6")):
            return tools_need_responses_api(name)
        return None

    def answer(self, reply: Reply) -> Response:
        choice = {
            "index": 0,
            "message": {"role": "assistant", **reply.message},
            "finish_reason": reply.finish_reason("tool_calls" if reply.calls else "stop"),
        }
        total = reply.read + reply.written
        usage = {"prompt_tokens": reply.read, "completion_tokens": reply.written, "total_tokens": total}
        fixed = {"id": "scripted", "object": "chat.completion", "created": 1}
        return Response(200, fixed | {"model": self.body["model"], "choices": [choice], "usage": usage})


class Responses(WireFormat):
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
        return [tool["name"] for tool in offered]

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

    def answer(self, reply: Reply) -> Response:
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
