"""Shows an operation's arguments exactly, for the person who decides on it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ghconv.domain.effects import Effect
from ghconv.domain.operations import Edit, NewCommit, Operation
from ghconv.markdown.unseen import escape_unseen

_SHOWN = (
    "**Waiting for approval:** `{tool}`, because {why}.\n\n{arguments}\n\n"
    "To run exactly this, comment `@{name} /approve {id}`. To drop it, `@{name} /deny {id}`."
)
_TOO_LONG = (
    "**Waiting for approval:** `{tool}`. It is too long to show here, so it can be approved only in the "
    "terminal: `ghconv approvals show {id}`."
)
_LEAST_ANSWER = 30


def in_a_comment(approvals: Sequence[Effect], name: str, whole_room: int) -> tuple[str, list[str]]:
    """Returns the text that shows approvals below an answer, and the ids of those that it shows whole."""
    from ghconv.markdown.cleaning import fenced  # The terminal imports this module, and needs no parser.

    room, blocks, whole = whole_room, [], []
    for effect in approvals:
        facts = {"tool": effect.tool, "id": effect.id, "why": effect.waits_because, "name": name}
        block = _SHOWN.format(**facts, arguments=fenced(shown(effect.operation)))
        if len(block) < room - whole_room // 10:
            whole.append(effect.id)
        else:
            block = _TOO_LONG.format(**facts)
        if len(block) + _LEAST_ANSWER < room:
            blocks.append(block)
            room -= len(block) + 10
    return "\n\n".join(blocks), whole


def shown(operation: Operation) -> str:
    if not isinstance(operation, NewCommit):
        return "\n".join(_fields(asdict(operation) | {"title_was": None}))
    branch = f"{operation.branch} ({'which exists, and keeps its commits' if operation.exists else 'new'})"
    lines = _fields(asdict(operation) | {"branch": branch, "exists": None, "changes": None})
    return "\n".join([*lines, *(line for change in operation.changes for line in _change(change))])


def _change(change: Edit) -> Iterator[str]:
    if change.old is not None:
        return _fields({"edit": change.path, "  old": change.old, "  new": change.content or ""})
    action = "delete" if change.content is None else "write"
    return _fields({action: change.path, "  content": change.content})


def _fields(fields: Mapping[str, Any]) -> Iterator[str]:
    """Yields the fields as lines, so that no line of a value can pass for another field."""
    for name, value in fields.items():
        if isinstance(value, str) and "\n" in value:
            yield f"{name}:"
            yield from (f"  │ {escape_unseen(line)}" for line in value.split("\n"))
        elif value is not None and value != ():
            yield f"{name}: {escape_unseen(str(list(value) if isinstance(value, tuple) else value))}"
