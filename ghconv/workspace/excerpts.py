"""Shortens a log or a command's output to what explains a failure, and searches it."""

import re
from collections.abc import Iterable, Sequence

from ghconv.domain.files import lines_of

_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]{0,30}[A-Za-z]|\r$")
_PADDING = re.compile(r"(?<=\S) {20,}")
_MARKED = re.compile(r"##\[error\]|^::error")
_FAILURE = re.compile(
    r"Error\b|\berror[:\[]|\b(?:ERROR|FAIL|FAILED|FATAL)\b|Traceback \(|\bpanic(?:ked|:)|Exception\b"
    r"|^E {3}|^_{3,} \S|^not ok |^\s*[✕✗●] "
)
_PASS = re.compile(r"\b(?:PASSED|SKIPPED|XFAIL)\b|--- PASS:|\.\.\. ok$|^ok |^\s*[✓✔√] ")
_DOTS = re.compile(r"[.sx]+ +\[ *\d+%\]|\.{20,}")
_LONGEST_LINE = 400
_GAP = 25  # The characters of the line that says what was left out.
_END_LINES, _END_CHARACTERS = 12, 2000


def clean_lines(text: str) -> list[str]:
    """Splits a text into lines with no time stamps, colours or padding, and none of them too long."""
    lines = (_PADDING.sub("  ", _NOISE.sub("", line)).replace("\0", "\ufffd") for line in lines_of(text))
    return [shortened(line, _LONGEST_LINE) for line in lines]


def shortened(line: str, longest: int) -> str:
    return line if len(line) <= longest else f"{line[:longest]}[…]"


def end_of(text: str) -> str:
    """Returns the last lines, which are shown with a claim about a command. Rows of dots would fill them."""
    lines = [
        line for line in clean_lines(text.rstrip()[-10 * _END_CHARACTERS :]) if not _DOTS.fullmatch(line)
    ]
    return "\n".join(lines[-_END_LINES:])[-_END_CHARACTERS:]


def excerpt(lines: Sequence[str], room: int) -> str:
    """Keeps the start, the failures from the first one on, and the end. It names each gap."""
    if sum(len(line) + 1 for line in lines) <= room:
        return "\n".join(lines)
    marked = [number for number, line in enumerate(lines) if _MARKED.search(line)]
    end = marked[-1] if marked else len(lines) - 1  # What follows a runner's last mark is its cleaning up.
    failures = [n for n, line in enumerate(lines[:end]) if _FAILURE.search(line) and not _PASS.search(line)]
    kept: set[int] = set()

    def keep(numbers: Iterable[int], share: int) -> None:
        nonlocal room
        for number in numbers:
            if 0 <= number < len(lines) and number not in kept:
                size = len(lines[number]) + 1 + _GAP * kept.isdisjoint((number - 1, number + 1))
                if size > min(share, room):
                    return
                kept.add(number)
                room, share = room - size, share - size

    ending = [n for n in range(end, max(end - 100, -1), -1) if n > end - 3 or not _PASS.search(lines[n])]
    keep(ending[:40], room // 3)
    keep(range(5), room // 10)
    keep((near for number in marked[:5] for near in range(number, number - 30, -1)), room // 3)
    keep((near for number in failures for near in _around(lines, number, 8, 12)), room)
    keep(ending, room)
    return _with_gaps(lines, kept)


def matching(lines: Sequence[str], pattern: str) -> str:
    """Returns the lines that hold any of the texts between `|`, each with those that may explain it."""
    wanted = [text.strip().casefold() for text in pattern.split("|") if text.strip()]
    found = [number for number, line in enumerate(lines) if any(text in line.casefold() for text in wanted)]
    kept = {*found, *(near for number in found for near in _around(lines, number, 2, 25))}
    return _with_gaps(lines, kept) if found else ""


def _around(lines: Sequence[str], number: int, before: int, after: int) -> list[int]:
    """A list of tests, with one to a line, explains nothing about the one among them that failed."""
    first, last = number, number
    while first > max(number - before, 0) and not _PASS.search(lines[first - 1]):
        first -= 1
    while last < min(number + after, len(lines) - 1) and not _PASS.search(lines[last + 1]):
        last += 1
    return sorted(range(first, last + 1), key=lambda near: abs(near - number))


def _with_gaps(lines: Sequence[str], kept: set[int]) -> str:
    shown, previous = [], -1
    for number in (*sorted(kept), len(lines)):
        if skipped := number - previous - 1:
            shown.append(f"[{skipped} lines left out]")
        shown += lines[number : number + 1]
        previous = number
    return "\n".join(shown)
