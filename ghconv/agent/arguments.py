"""Reads a tool call's arguments as the model meant them. Many models send every value as a string."""

import ast
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from pydantic_core import from_json

Schema: TypeAlias = Mapping[str, Any]

_LONGEST_LITERAL = 2000  # Python's parser is not made for long text from others.
_NO_LITERAL = (ValueError, TypeError, SyntaxError, RecursionError, MemoryError)


def parse_arguments(arguments: object) -> dict[str, Any] | None:
    """Returns the arguments as an object, or None if they are not one whole JSON object."""
    for _ in range(2):  # Some servers encode them twice.
        if isinstance(arguments, str):
            try:
                arguments = from_json(arguments.strip() or "{}")
            except (ValueError, TypeError):
                return None
    return {} if arguments is None else arguments if isinstance(arguments, dict) else None


def coerce_arguments(arguments: Mapping[str, Any], schema: Schema) -> Any:
    """Gives each value the type that the schema asks for. Validation refuses what is still unclear."""
    optional = _optional(schema)
    # Only here does "null" stand for no text. Deeper down are files, in which that word is common.
    given = {name: value for name, value in arguments.items() if not (name in optional and value == "null")}
    return _value(given, schema, schema.get("$defs", {}))


def _value(value: Any, schema: Any, definitions: Any) -> Any:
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
        return [
            _value(item, of_each, definitions) for item in (value if isinstance(value, list) else [value])
        ]
    if kind == "object" and isinstance(value, dict):
        known = _table(schema.get("properties"))
        fields = {name: _value(item, known.get(name, {}), definitions) for name, item in value.items()}
        optional = _optional(schema)
        return {name: item for name, item in fields.items() if item is not None or name not in optional}
    return value


def _resolved(schema: Any, definitions: Any) -> Schema:
    reference = _table(schema).get("$ref")
    return _table(_table(definitions).get(str(reference).rpartition("/")[2]) if reference else schema)


def _optional(schema: Schema) -> list[str]:
    required = listed if isinstance(listed := schema.get("required"), list) else []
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
