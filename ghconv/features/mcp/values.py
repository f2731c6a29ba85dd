"""Holds what a server says of its tools, and what it answers."""

import json
from dataclasses import dataclass
from typing import Any

_LARGEST_SCHEMA = 20_000
_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "not", "enum")


@dataclass(frozen=True)
class Listed:
    """It is a tool as its server lists it."""

    name: str
    description: str
    schema: dict[str, Any]
    flaw: str | None
    """It says why no model could be offered it, if none could."""


def flaw_of(schema: object) -> str | None:
    """Says why a tool with this schema cannot be offered, in words that are safe to post."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "its schema is not that of an object"
    if keyword := next((each for each in _NOT_AT_THE_TOP if each in schema), None):
        return f"its schema has {keyword} at the top, which models' vendors refuse"
    kinds = {"properties": dict, "required": list, "$schema": str}
    if not all(isinstance(schema[key], kind) for key, kind in kinds.items() if key in schema):
        return "its schema is not valid"
    return "its schema is too large" if len(json.dumps(schema)) > _LARGEST_SCHEMA else None


@dataclass(frozen=True)
class Response:
    text: str
    is_error: bool
