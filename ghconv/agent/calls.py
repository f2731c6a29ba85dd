"""Reads tool calls: those in a stored transcript, and a call's arguments as the model meant them.

It takes them as plain JSON, since pydantic-ai takes seconds to import.
"""

import ast
import json
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic_core import from_json

Schema: TypeAlias = Mapping[str, Any]

USE_TOOL = "use_tool"
"""The tool through which the model calls those that are only named."""
FINAL_ANSWER = "final_answer"
"""The tool with which the model answers in the response that makes its last changes, which spares a call."""
_LONGEST_LITERAL = 2000  # Python's parser is not made for long text from others.
_NO_LITERAL = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: str
    result: str | None


@dataclass(frozen=True)
class MeantCall:
    """Holds the tool that a call is for, whether the model has called it directly or through `use_tool`."""

    tool: str
    arguments: dict[str, Any] | None
    """It is `None` if they are not one whole JSON object."""
    wants_description: bool = False


def meant_call(name: str, arguments: object) -> MeantCall:
    given = parse_arguments(arguments)
    if name != USE_TOOL or given is None or not isinstance(given.get("name"), str):
        return MeantCall(name, given)
    # Small models put the tool's arguments beside its name.
    beside = {key: value for key, value in given.items() if key not in ("name", "arguments", "describe")}
    inner = parse_arguments(given.get("arguments"))
    return MeantCall(
        tool=given["name"].partition("(")[0].strip(),
        arguments=None if inner is None else beside | inner,
        wants_description=str(given.get("describe")).lower() in ("true", "1"),
    )


def stored_parts(transcript: str | None) -> list[dict[str, Any]]:
    """Reads the parts of a transcript's messages as plain JSON, which needs no model library."""
    return [part for message in json.loads(transcript or "[]") for part in message["parts"]]


def tool_calls(transcript: str | None) -> list[ToolCall]:
    parts = stored_parts(transcript)
    calls = []
    for index, part in enumerate(parts):
        if part["part_kind"] != "tool-call":
            continue
        name, arguments = part["tool_name"], part["args"]
        meant = meant_call(name, arguments)
        if meant.tool != name and meant.arguments is not None and not meant.wants_description:
            name, arguments = meant.tool, meant.arguments
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments or {}, ensure_ascii=False)
        calls.append(ToolCall(name, arguments, _result_of(part["tool_call_id"], parts[index + 1 :])))
    return calls


def _result_of(call_id: str, later_parts: Sequence[Mapping[str, Any]]) -> str | None:
    for part in later_parts:
        if part.get("tool_call_id") == call_id and "content" in part:
            return str(part["content"])
    return None


def parse_arguments(arguments: object) -> dict[str, Any] | None:
    """Returns the arguments as an object, or None if they are not one whole JSON object."""
    for _ in range(2):  # Some servers encode them twice.
        if isinstance(arguments, str):
            try:
                arguments = from_json(arguments.strip() or "{}")
            except (ValueError, TypeError):
                return None
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else None


def coerce_arguments(arguments: Mapping[str, Any], schema: Schema) -> Any:
    """Gives each value the type that the schema asks for, since many models send every value as a string.

    Validation refuses what is still unclear.
    """
    optional = _optional(schema)
    # Only here does "null" stand for no text. Deeper down are files, in which that word is common.
    given = {name: value for name, value in arguments.items() if not (name in optional and value == "null")}
    return _coerced(given, schema, schema.get("$defs", {}))


def _coerced(value: Any, schema: Any, definitions: Any) -> Any:
    """Coerces one value. A foreign schema can have any form, and what is not understood is left alone."""
    schema = _resolved(schema, definitions)
    kind = schema.get("type")
    if kind == "string":
        return str(value) if type(value) is int else value
    if not isinstance(kind, str):
        return value
    if isinstance(value, str):
        value = _decoded(value)
    if kind == "array" and value is not None:
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            return value  # It is a broken list, and must not become an item.
        of_each = _resolved(schema.get("items"), definitions)
        if not isinstance(value, list) and of_each.get("type") == "array":
            return value  # A list that is defined by itself would be wrapped without end.
        items = value if isinstance(value, list) else [value]
        return [_coerced(item, of_each, definitions) for item in items]
    if kind == "object" and isinstance(value, dict):
        known = _table(schema.get("properties"))
        fields = {name: _coerced(item, known.get(name, {}), definitions) for name, item in value.items()}
        optional = _optional(schema)
        return {name: item for name, item in fields.items() if item is not None or name not in optional}
    return value


def _resolved(schema: Any, definitions: Any) -> Schema:
    if reference := _table(schema).get("$ref"):
        schema = _table(definitions).get(str(reference).rpartition("/")[2])
    return _table(schema)


def _optional(schema: Schema) -> list[str]:
    required = schema.get("required")
    if not isinstance(required, list):
        required = []
    return [name for name in _table(schema.get("properties")) if name not in required]


def _table(value: Any) -> Schema:
    return value if isinstance(value, Mapping) else {}


def _decoded(text: str) -> Any:
    """Returns the list, object or absence that the text spells. Validation reads numbers and booleans."""
    stripped = text.strip()
    if stripped in ("", "null", "None"):
        return None
    if stripped.startswith(("[", "{")):
        with suppress(ValueError, TypeError):
            return from_json(stripped)
        if len(stripped) <= _LONGEST_LITERAL:
            with suppress(*_NO_LITERAL), warnings.catch_warnings(action="ignore"):
                return ast.literal_eval(stripped)
    return text
