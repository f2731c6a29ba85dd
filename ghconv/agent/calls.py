"""The tool calls in a transcript. It is read as plain JSON, since pydantic-ai takes seconds to import."""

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
            answers = (
                p
                for p in parts[index + 1 :]
                if p.get("tool_call_id") == part["tool_call_id"] and "content" in p
            )
            arguments = (
                part["args"]
                if isinstance(part["args"], str)
                else json.dumps(part["args"] or {}, ensure_ascii=False)
            )
            calls.append(
                ToolCall(part["tool_name"], arguments, next((str(p["content"]) for p in answers), None))
            )
    return calls
