"""Holds what a server says of its tools, and what it answers."""

import json
from dataclasses import dataclass
from typing import Any

_LARGEST_SCHEMA = 20_000


@dataclass(frozen=True)
class Listed:
    """It is a tool as its server lists it."""

    name: str
    description: str
    schema: dict[str, Any]

    @property
    def flaw(self) -> str | None:
        """Says why no model could be offered it, if none could."""
        properties, required = self.schema.get("properties", {}), self.schema.get("required", [])
        if not (isinstance(properties, dict) and isinstance(required, list)):
            return "its schema is not valid"
        return "its schema is too large" if len(json.dumps(self.schema)) > _LARGEST_SCHEMA else None


@dataclass(frozen=True)
class Response:
    text: str
    is_error: bool
