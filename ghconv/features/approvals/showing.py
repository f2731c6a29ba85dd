"""Shows an operation's arguments exactly, for the person who decides on it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ghconv.domain.effects import Effect
from ghconv.domain.operations import NOT_SHOWN, BranchCommit, Edit, McpCall, NewCommit, Operation, TreeCommit
from ghconv.text.evidence import as_plain_text, check_text, within
from ghconv.text.unseen import escape_unseen

_SHOWN = (
    "**Waiting for approval:** `{tool}`, because {why}.\n\n{arguments}\n\n"
    "To run exactly this, comment `@{name} /approve {id}`. To drop it, `@{name} /deny {id}`."
)
_TOO_LONG = (
    "**Waiting for approval:** `{tool}`. It is too long to show here, so it can be approved only in the "
    "terminal: `ghconv approvals show {id}`."
)
_ALL = "To run them all: `@{name} /approve {ids}`."
_FROM_A_FORK = "start is on no branch here, so the diff shows all that this brings in since {base}"
_UNSIGNED = (
    "GitHub signs a token's commit only if it has no script or link. A rule on signatures will block it"
)
_LEAST_ANSWER = 30
_LONGEST_UNFOLDED = 60


def in_a_comment(approvals: Sequence[Effect], name: str, whole_room: int) -> tuple[str, list[str]]:
    """Returns the text that shows approvals below an answer, and the ids of those that it shows whole."""
    room, blocks, whole = whole_room, [], []
    for effect in approvals:
        facts = {"tool": effect.tool, "id": effect.id, "why": effect.waits_because, "name": name}
        block = _SHOWN.format(**facts, arguments=as_markdown(effect.operation))
        if len(block) < room - whole_room // 10:
            whole.append(effect.id)
        else:
            block = _TOO_LONG.format(**facts)
            if isinstance(effect.operation, TreeCommit):
                evidence = within(check_text(effect.operation, "these files"), (room - len(block)) // 2)
                block = f"{block}\n\n{evidence}".rstrip()
        if len(block) + _LEAST_ANSWER < room:
            blocks.append(block)
            room -= len(block) + 10
    all_at_once = _ALL.format(name=name, ids=" ".join(whole))
    if len(whole) == len(approvals) > 1 and len(all_at_once) + _LEAST_ANSWER < room:
        blocks.append(all_at_once)
    return "\n\n".join(blocks), whole


def as_markdown(operation: Operation) -> str:
    from ghconv.text.cleaning import fenced

    if not isinstance(operation, TreeCommit):
        return fenced(shown(operation))
    diff = fenced(_diff(operation), "diff")
    if (lines := operation.diff.count("\n")) > _LONGEST_UNFOLDED:
        diff = f"<details>\n<summary>The diff, in {lines} lines</summary>\n\n{diff}\n\n</details>"
    return "\n\n".join([fenced(_about(operation)), diff, check_text(operation, "these files")])


def shown(operation: Operation) -> str:
    if isinstance(operation, TreeCommit):
        evidence = as_plain_text(check_text(operation, "these files"))
        return "\n\n".join([_about(operation), _diff(operation), evidence])
    if isinstance(operation, NewCommit):
        lines = _fields(asdict(operation) | {"branch": _branch(operation), "exists": None, "changes": None})
        return "\n".join([*lines, *(line for change in operation.changes for line in _change(change))])
    if isinstance(operation, McpCall):
        return "\n".join(
            _fields({name: getattr(operation, name) for name in ("server", "tool", "arguments")})
        )
    hidden = dict.fromkeys(("title_was", "text_was", "after_commit", "in_discussion"))
    return "\n".join(_fields(asdict(operation) | hidden))


def _about(commit: TreeCommit) -> str:
    facts = {
        "repo": commit.repo,
        "branch": _branch(commit),
        "start": commit.start,
        "message": commit.message,
        "co_author": commit.co_author,
        "files": ", ".join(commit.files),
        "binary files, whose content is not shown": commit.diff.split("\n").count(NOT_SHOWN) or None,
        "fork": commit.diff_from and _FROM_A_FORK.format(base=commit.diff_from[:7]),
        "unsigned": _UNSIGNED if commit.unsigned else None,
    }
    return "\n".join(_fields(facts))


def _branch(commit: BranchCommit) -> str:
    return f"{commit.branch} ({'which exists, and keeps its commits' if commit.exists else 'new'})"


def _diff(commit: TreeCommit) -> str:
    return escape_unseen(
        re.sub(r"^index \w+\.\.\w+( \d+)?\n", "", commit.diff, flags=re.MULTILINE).rstrip("\n")
    )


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
