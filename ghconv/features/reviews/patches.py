"""Works out the line numbers in a patch."""

import re
from collections.abc import Iterator

from ghconv.domain.files import lines_of
from ghconv.domain.pulls import FileDiff

_HUNK = re.compile(r"@@ -\d{1,9}(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")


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
