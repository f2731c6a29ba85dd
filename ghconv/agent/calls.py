"""Reads the tool calls in a transcript as plain JSON, since pydantic-ai takes seconds to import."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: str
    result: str | None


def tool_calls(transcript: str | None) -> list[ToolCall]:
    parts = [part for message in json.loads(transcript or "[]") for part in message["parts"]]
    calls = []
    for index, part in enumerate(parts):
        if part["part_kind"] == "tool-call":
            given, later = part["args"], parts[index + 1 :]
            arguments = given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)
            answers = (p for p in later if p.get("tool_call_id") == part["tool_call_id"] and "content" in p)
            result = next((str(answer["content"]) for answer in answers), None)
            calls.append(ToolCall(part["tool_name"], arguments, result))
    return calls
