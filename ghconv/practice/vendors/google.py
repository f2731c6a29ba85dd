"""Speaks Google's Gemini API."""

from ghconv.practice.loopback import Response
from ghconv.practice.vendors.wire import Json, Reply, WireFormat, as_call, as_object, text_in


class Google(WireFormat):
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
        return [f["name"] for tool in self.body.get("tools", []) for f in tool["functionDeclarations"]]

    def max_output(self) -> int:
        return int(self.body["generationConfig"]["maxOutputTokens"])

    def answer(self, reply: Reply) -> Response:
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
