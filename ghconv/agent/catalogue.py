"""Lists the tools that are seldom needed in the description of one tool, `use_tool`, which calls them.

Every call to the model pays for every tool that is described. This way the others cost a few tokens each.
A description that the model asks for arrives as a result, so the tools that are sent never change within a
session. That keeps vendors' caches, and needs nothing of a server but that it can call a declared tool.
"""

import json
from collections.abc import Collection

from ghconv.agent.calls import FINAL_ANSWER, USE_TOOL
from ghconv.agent.tool import Declaration, Tool

_INTRODUCTION = "Call one of these tools, or with `describe` get its description:"
_SCHEMA = {
    "properties": {
        "name": {"type": "string"},
        # Servers that make a grammar of the schema would otherwise allow only the empty object.
        "arguments": {"type": "object", "additionalProperties": True},
        "describe": {"type": "boolean"},
    },
    "required": ["name"],
    "type": "object",
}
_TOLD_ELSEWHERE = ("repo", "page", "skip")
"""The instructions explain the first of these arguments, and a result that is cut names the others."""


_FINAL_ANSWER = Declaration(
    FINAL_ANSWER,
    "Answer in the same response as your last edits and writes, as its last call. It is used only if they "
    "all go through, checks pass, and no other call prints anything. Code adds how they ended, so omit that.",
    {"properties": {"text": {"type": "string"}}, "required": ["text"], "type": "object"},
)


def declarations_of(tools: Collection[Tool]) -> list[Declaration]:
    """Returns the tools that are described in full, and then the loop's own, where they are of use."""
    declared, named = [], []
    for tool in tools:
        if tool.is_only_named:
            named.append(_entry_of(tool))
        else:
            declared.append(tool.declaration)
    if has_final_answer(tools):
        declared.append(_FINAL_ANSWER)
    if named:
        declared.append(Declaration(USE_TOOL, f"{_INTRODUCTION} {'; '.join(named)}", _SCHEMA))
    return declared


def has_final_answer(tools: Collection[Tool]) -> bool:
    """Says whether `final_answer` is offered. A turn that cannot edit would seldom win back its cost."""
    return any(tool.edits for tool in tools)


def preamble_of(instructions: str, tools: Collection[Tool]) -> str:
    """Returns all that each call to the model sends before its messages."""
    return instructions + "".join(declared.as_text for declared in declarations_of(tools))


def description_of(tool: Tool) -> str:
    """Describes a tool in full, for a result."""
    schema = json.dumps(tool.schema, separators=(",", ":"), ensure_ascii=False)
    return f"{tool.name}: {tool.description}\nIts arguments: {schema}"


def _entry_of(tool: Tool) -> str:
    arguments = [name for name in tool.schema.get("properties", ()) if name not in _TOLD_ELSEWHERE]
    return f"{tool.name}({','.join(arguments)}) {tool.hint}".rstrip()
