"""Shows an operation's arguments exactly, for the person who decides on it."""

import re
from collections.abc import Sequence

from ghconv.domain.effects import Effect
from ghconv.domain.operations import Operation, Preview
from ghconv.text.evidence import as_plain_text, within
from ghconv.text.unseen import escape_unseen

_SHOWN = (
    "**Waiting for approval:** `{tool}`, because {why}.\n\n{arguments}\n\n"
    "To run exactly this, comment `@{name} /approve {id}`. To drop it, `@{name} /deny {id}`."
)
_TOO_LONG = (
    "**Waiting for approval:** `{tool}`. It is too long to show here, so it can be approved only in the "
    "terminal: `ghconv approvals approve {id}` shows all of it, and then asks."
)
_ALL = "To run them all: `@{name} /approve {ids}`."
_INDEX_LINE = re.compile(r"^index \w+\.\.\w+( \d+)?\n", re.MULTILINE)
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
            if evidence := effect.operation.preview().with_parts[-1].evidence:
                block = f"{block}\n\n{within(evidence, (room - len(block)) // 2)}".rstrip()
        if len(block) + _LEAST_ANSWER < room:
            blocks.append(block)
            room -= len(block) + 10
    all_at_once = _ALL.format(name=name, ids=" ".join(whole))
    if len(whole) == len(approvals) > 1 and len(all_at_once) + _LEAST_ANSWER < room:
        blocks.append(all_at_once)
    return "\n\n".join(blocks), whole


def as_markdown(operation: Operation) -> str:
    """Shows an operation in a comment."""
    return "\n\n".join(map(_in_markdown, operation.preview().with_parts))


def _in_markdown(preview: Preview) -> str:
    from ghconv.text.safe_markdown import fenced

    parts = [fenced(_fields(preview))]
    if preview.diff is not None:
        diff, lines = fenced(_diff(preview.diff), "diff"), preview.diff.count("\n")
        if lines > _LONGEST_UNFOLDED:
            diff = f"<details>\n<summary>The diff, in {lines} lines</summary>\n\n{diff}\n\n</details>"
        parts.append(diff)
    if preview.evidence:
        parts.append(preview.evidence)
    return "\n\n".join(parts)


def shown(operation: Operation) -> str:
    """Shows an operation in the terminal."""
    return "\n\n".join(map(_in_plain_text, operation.preview().with_parts))


def _in_plain_text(preview: Preview) -> str:
    parts = [_fields(preview)]
    if preview.diff is not None:
        parts.append(_diff(preview.diff))
    if preview.evidence:
        parts.append(as_plain_text(preview.evidence))
    return "\n\n".join(parts)


def _diff(diff: str) -> str:
    return escape_unseen(_INDEX_LINE.sub("", diff).rstrip("\n"))


def _fields(preview: Preview) -> str:
    """Writes the fields as lines, so that no line of a value can pass for another field."""
    lines = []
    for name, value in preview.fields:
        if isinstance(value, str) and "\n" in value:
            lines += [f"{name}:", *(f"  │ {escape_unseen(line)}" for line in value.split("\n"))]
        elif value is not None and value != ():
            lines.append(f"{name}: {escape_unseen(str(list(value) if isinstance(value, tuple) else value))}")
    return "\n".join(lines)
