"""Shows an operation's arguments exactly, for the person who decides on it."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from ghconv.domain.operations import Edit, NewCommit, Operation
from ghconv.markdown.unseen import visible


def shown(operation: Operation) -> str:
    if not isinstance(operation, NewCommit):
        return "\n".join(_fields(asdict(operation) | {"title_was": None}))
    branch = f"{operation.branch} ({'which exists, and keeps its commits' if operation.exists else 'new'})"
    lines = _fields(asdict(operation) | {"branch": branch, "exists": None, "changes": None})
    return "\n".join([*lines, *(line for change in operation.changes for line in _change(change))])


def _change(change: Edit) -> Iterator[str]:
    if change.old is not None:
        return _fields({"edit": change.path, "  old": change.old, "  new": change.content or ""})
    return _fields(
        {"delete" if change.content is None else "write": change.path, "  content": change.content}
    )


def _fields(fields: Mapping[str, Any]) -> Iterator[str]:
    """No line of a value can pass for another field."""
    for name, value in fields.items():
        if isinstance(value, str) and "\n" in value:
            yield f"{name}:"
            yield from (f"  │ {visible(line)}" for line in value.split("\n"))
        elif value is not None and value != ():
            yield f"{name}: {visible(str(list(value) if isinstance(value, tuple) else value))}"
