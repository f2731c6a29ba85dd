"""OpenAI's chat API, which Ollama, llama.cpp, vLLM and LM Studio serve too."""

from ghconv.practice.loopback import Response
from ghconv.practice.vendors.errors import openai_error
from ghconv.practice.vendors.wire import Json, Reply, Wire, unanswered_call


class Chat(Wire):
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    def tools(self) -> list[str]:
        offered = [] if self.body.get("tool_choice") == "none" else self.body.get("tools", [])
        return [tool["function"]["name"] for tool in offered]

    def max_output(self) -> int:
        return int(self.body.get("max_tokens") or self.body.get("max_completion_tokens") or 0)

    def objection(self) -> Response | None:
        if call := unanswered_call(self.messages()):
            return openai_error(400, f"The following tool_call_ids did not have response messages: {call}")
        return None

    def answer(self, reply: Reply) -> Response:
        choice = {
            "index": 0,
            "message": {"role": "assistant", **reply.message},
            "finish_reason": reply.finish_reason("tool_calls" if reply.calls else "stop"),
        }
        usage = {
            "prompt_tokens": reply.read,
            "completion_tokens": reply.written,
            "total_tokens": reply.read + reply.written,
        }
        completion = {
            "id": "scripted",
            "object": "chat.completion",
            "created": 1,
            "model": self.body["model"],
        }
        return Response(200, completion | {"choices": [choice], "usage": usage})
