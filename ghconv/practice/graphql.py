"""Runs as much of the GraphQL language as ghconv writes."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ghconv.practice.shapes import Json

T = TypeVar("T")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\.\.\.|\$?\w+|[^\s,]')
_LITERALS = {"null": None, "true": True, "false": False}
_NEVER_NULL = ("discussions", "discussionCategories", "search")
"""An error in one of these fields makes null of what holds it."""


class GraphqlError(Exception):
    """An error in one field, which GraphQL reports with the status 200."""

    def __init__(self, kind: str, message: str) -> None:
        self.json = {"type": kind, "message": message}


@dataclass(frozen=True)
class QueryField:
    key: str
    name: str
    arguments: Json = field(default_factory=dict)
    inner: Sequence["QueryField"] = ()
    is_fragment: bool = False
    """A fragment's `name` is that of the type which it is for."""


def parse(document: str, variables: Json) -> list[QueryField]:
    tokens = _TOKEN.findall(document[document.index("{") :])[::-1]

    def take(token: str) -> bool:
        if tokens[-1] != token:
            return False
        tokens.pop()
        return True

    def until(end: str, item: Callable[[], T]) -> list[T]:
        items = []
        while not take(end):
            items.append(item())
        return items

    def pair() -> tuple[str, Any]:
        name, _ = tokens.pop(), tokens.pop()
        return name, value()

    def value() -> Any:
        token = tokens.pop()
        if token == "{":
            return dict(until("}", pair))
        if token == "[":
            return until("]", value)
        if token.startswith("$"):
            return variables.get(token[1:])
        return json.loads(token) if token[0] == '"' or token.isdecimal() else _LITERALS.get(token, token)

    def block() -> list[QueryField]:
        return until("}", selection) if take("{") else []

    def selection() -> QueryField:
        if take("...") and take("on"):
            return QueryField("", tokens.pop(), inner=block(), is_fragment=True)
        key = tokens.pop()
        name = tokens.pop() if take(":") else key
        return QueryField(key, name, dict(until(")", pair)) if take("(") else {}, block())

    return block()


def run(selections: Sequence[QueryField], root: Json) -> Json:
    """Answers a document, beginning at the root's fields.

    An object is a dictionary, whose `types` names its type and interfaces. A field that takes arguments is
    a function.
    """
    errors: list[Json] = []

    def shape(value: Any, inner: Sequence[QueryField], path: list[str | int]) -> Any:
        if isinstance(value, list):
            return [shape(item, inner, [*path, index]) for index, item in enumerate(value)]
        if value is None or not inner:
            return value
        shaped: Json = {}
        for each in inner:
            if each.is_fragment:
                shaped |= shape(value, each.inner, path) if each.name in value["types"] else {}
                continue
            try:
                found = value["types"][0] if each.name == "__typename" else value[each.name]
                found = found(**each.arguments) if callable(found) else found
            except GraphqlError as error:
                errors.append(error.json | {"path": [*path, each.key]})
                if each.name in _NEVER_NULL:
                    return None
                found = None
            shaped[each.key] = shape(found, each.inner, [*path, each.key])
        return shaped

    data = shape(root, selections, [])
    return {"data": data, **({"errors": errors} if errors else {})}


def connection(rows: Sequence[T], shape: Callable[[T], Json]) -> Callable[..., Json]:
    """Returns a field that serves these rows in pages."""

    def page(first: int = 0, last: int = 0, after: str | None = None, **_: object) -> Json:
        if not 1 <= (first or last) <= 100:
            raise GraphqlError("EXCESSIVE_PAGINATION", "Give a `first` or `last` from 1 to 100.")
        start = int(after or 0) if first else max(len(rows) - last, 0)
        end = start + (first or last)
        info = {"hasNextPage": len(rows) > end, "endCursor": str(end) if rows[start:end] else None}
        return {"totalCount": len(rows), "pageInfo": info, "nodes": [*map(shape, rows[start:end])]}

    return page
