"""Works out the line numbers in a patch."""

import re
from collections.abc import Iterator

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


def numbered(patch: str) -> str:
    """Gives each line its number, since models cannot count lines."""
    return "\n".join(f"{number or '':>5} {line}" for number, line in rows(patch))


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
