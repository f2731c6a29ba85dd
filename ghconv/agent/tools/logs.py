"""Finds the part of a CI log that explains a failure."""

import re

from ghconv.domain.files import lines_of

_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]{0,30}[A-Za-z]|\r$")
_MARKED = re.compile(r"##\[error\]|^::error")
_LIKELY = re.compile(
    r"Error\b|\berror[:\[]|\b(?:ERROR|FAIL|FAILED|FATAL)\b|Traceback \(|\bpanic(?:ked|:)|Exception\b"
)
_LONGEST_LINE = 400


def excerpt(log: str, room: int) -> str:
    """Around the errors that the runner marked, then around likely ones, then the end. Gaps are named."""
    lines = [_shortened(_NOISE.sub("", line)) for line in lines_of(log)]
    marked = [number for number, line in enumerate(lines) if _MARKED.search(line)]
    # What follows the runner's last mark is its cleaning up.
    likely = [
        number for number, line in enumerate(lines[: max(marked, default=None)]) if _LIKELY.search(line)
    ]
    windows = [
        *((number, 30, 3) for number in marked[:1]),
        *((number, 8, 12) for number in (*likely[:2], *likely[-3:])),
        *((number, 40, 3) for number in marked[:5]),
        (len(lines) - 1, 20 if marked else 100, 0),
    ]
    kept: set[int] = set()
    for centre, before, after in windows:
        nearby = range(max(centre - before, 0), min(centre + after + 1, len(lines)))
        for number in sorted(set(nearby) - kept, key=lambda number: abs(number - centre)):
            if len(lines[number]) < room:
                kept.add(number)
                room -= len(lines[number]) + 1
    shown, previous = [], -1
    for number in (*sorted(kept), len(lines)):
        if skipped := number - previous - 1:
            shown.append(f"[{skipped} lines left out]")
        shown += lines[number : number + 1]
        previous = number
    return "\n".join(shown)


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}[…]"
