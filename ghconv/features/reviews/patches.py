"""Works out the line numbers in a patch, splits one, and makes one from two versions of a file."""

import difflib
import re
from collections.abc import Iterator, Sequence

from ghconv.domain.files import lines_of
from ghconv.domain.pulls import FileDiff

_HUNK = re.compile(r"@@ -\d{1,9}(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_MOST_LINES = 3000  # Comparing takes time that grows with the square of this.
_CONTEXT = 3


def rows(patch: str) -> Iterator[tuple[int | None, str]]:
    """Yields each line, with its number in the new file if it is there."""
    number = 1
    for line in patch.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        if hunk or line.startswith(("-", "\\")):
            yield None, line
        else:
            yield number, line
            number += 1


def numbered(file: FileDiff) -> str:
    """Gives each line its number, since models cannot count lines. A deleted file's keep those they had."""
    lines = enumerate(lines_of(file.patch)) if file.status == "removed" else rows(file.patch)
    return "\n".join(f"{number or '':>5} {line}" for number, line in lines)


def covers(patch: str, first: int, last: int) -> bool:
    """Says whether GitHub takes a comment on these lines. Hunks never touch, so they are in one."""
    return bool(patch) and set(range(first, last + 1)) <= {number for number, _ in rows(patch)}


def split(patch: str, room: int) -> Iterator[str]:
    """Splits a patch into pieces of about this size, each with a heading that keeps its numbers right."""
    piece: list[str] = []
    size = 0
    for number, line in rows(patch):
        if size > room and number:
            yield "\n".join(piece)
            piece, size = [f"@@ -0 +{number} @@ (continued)"], 0
        piece.append(line)
        size += len(line) + 1
    yield "\n".join(piece)


def patch_between(old: Sequence[str], new: Sequence[str]) -> str | None:
    """Returns a patch as GitHub writes one, or `None` if the changes are too far apart to be worked out."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_LINES:
        return None
    lines = []
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
        spans = f"-{start + old_from + 1},{old_to - old_from} +{start + new_from + 1},{new_to - new_from}"
        lines.append(f"@@ {spans} @@")
        for change, old_from, old_to, new_from, new_to in hunk:
            lines += [f"{' ' if change == 'equal' else '-'}{line}" for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if change != "equal"]
    return "\n".join(lines)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    """Counts the lines with which both begin."""
    differing = (index for index, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differing, min(len(one), len(other)))
