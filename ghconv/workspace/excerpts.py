"""Shortens a log or a command's output to what explains a failure, and searches it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ghconv.domain.files import lines_of

_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]{0,30}[A-Za-z]|\r$")
_PADDING = re.compile(r"(?<=\S) {20,}(?=\[ *\d+%\]$)")
"""The spaces before a test runner's progress. Any others may be a file's, which an edit has to match."""
_MARKED = re.compile(r"##\[error\]|^::error")
_FAILURE = re.compile(
    r"Error\b|\berror[:\[]|\b(?:ERROR|FAIL|FAILED|FATAL)\b|Traceback \(|\bpanic(?:ked|:)|Exception\b"
    r"|^E {3}|^_{3,} \S|^not ok |^\s*[✕✗●] "
)
_PASS = re.compile(r"\b(?:PASSED|SKIPPED|XFAIL)\b|--- PASS:|\.\.\. ok$|^ok |^\s*[✓✔√] ")
_DOTS = re.compile(r"[.sx]+ +\[ *\d+%\]|\.{20,}")
_SHADOW_MAP = re.compile(r"^Shadow bytes around .*\n(?:(?:  |=>|Shadow byte legend).*\n)+", re.MULTILINE)
"""The 30 lines with which AddressSanitizer ends every report, after the one that names the fault."""
_FAILURE_WORDS = "rror|ERROR|FAIL|FATAL|Traceback|panic|Exception|not ok |✕|✗|●".encode().split(b"|")
"""The words that a failure has. They are far quicker to look for than `_FAILURE`."""
_LEFT_OUT = re.compile(r"\[(\d{1,9}) lines left out\]")
_LONGEST_LINE = 400
_GAP = 25  # The characters of the line that says what was left out.
_END_LINES, _END_CHARACTERS = 12, 2000
_BLOCK = 8192  # Bytes, which are more than a private key has.
_BLOCKS_AT_EACH_END, _BLOCKS_WITH_FAILURES = 8, 16


def thinned(output: bytes) -> bytes:
    """Cuts megabytes of output down to the parts from which an excerpt is made, without reading each line."""
    blocks = list(_blocks(output))
    middle = range(_BLOCKS_AT_EACH_END, len(blocks) - _BLOCKS_AT_EACH_END)
    failing = (n for n in middle if any(output.find(word, *blocks[n]) >= 0 for word in _FAILURE_WORDS))
    kept = {near for number in islice(failing, _BLOCKS_WITH_FAILURES) for near in (number, number + 1)}
    pieces, left_out = [], 0
    for number, (start, end) in enumerate(blocks):
        if number in middle and number not in kept:
            left_out += output.count(b"\n", start, end)
            continue
        if left_out:
            pieces.append(f"{_gap(left_out)}\n".encode())
        pieces.append(_start_of(output, start, end))
        left_out = 0
    return b"".join(pieces)


def _blocks(output: bytes) -> Iterator[tuple[int, int]]:
    """Yields where each block of whole lines begins and ends. A key stays in one, to be known and masked."""
    start = 0
    while start < len(output):
        end = start + _BLOCK
        if (key := output.rfind(b"-----BEGIN", start, end + _LONGEST_LINE)) >= 0:
            end = max(end, output.find(b"-----END", key, key + _BLOCK))
        end = output.find(b"\n", end) + 1 or len(output)
        yield start, end
        start = end


def _start_of(output: bytes, start: int, end: int) -> bytes:
    """Returns a block, or only its start if it is long, since its last line can be of any length."""
    if end - start <= 4 * _BLOCK:
        return output[start:end]
    return output[start : start + 4 * _BLOCK] + "[…]\n".encode()


def clean_lines(text: str) -> list[str]:
    """Splits a text into lines with no time stamps, colours or padding."""
    return [_PADDING.sub("  ", _NOISE.sub("", line)).replace("\0", "\ufffd") for line in lines_of(text)]


def shortened(line: str, longest: int = _LONGEST_LINE, *, around: int = 0) -> str:
    """Keeps the start of a line, or if the position `around` is far into it, the part around that."""
    if len(line) <= longest:
        return line
    start = 0 if around < longest // 2 else min(around - longest // 3, len(line) - longest)
    before, after = "[…]" if start else "", "[…]" if start + longest < len(line) else ""
    return before + line[start : start + longest] + after


def end_of(text: str) -> str:
    """Returns the last lines, which are shown with a claim about a command. Rows of dots would fill them."""
    lines = clean_lines(_SHADOW_MAP.sub("", text.rstrip()[-10 * _END_CHARACTERS :]))
    telling = [shortened(line) for line in lines if not _DOTS.fullmatch(line)]
    return "\n".join(telling[-_END_LINES:])[-_END_CHARACTERS:]


def fits(lines: Sequence[str], room: int) -> bool:
    return sum(len(line) + 1 for line in lines) <= room


def excerpt(lines: Sequence[str], room: int) -> str:
    """Keeps the start, the failures from the first one on, and the end. It names each gap."""
    if not fits(lines, room):
        lines = [shortened(line) for line in lines]
    if fits(lines, room):
        return "\n".join(lines)
    marked = [number for number, line in enumerate(lines) if _MARKED.search(line)]
    end = marked[-1] if marked else len(lines) - 1  # What follows a runner's last mark is its cleaning up.
    failures = [n for n, line in enumerate(lines[:end]) if _FAILURE.search(line) and not _PASS.search(line)]
    kept: set[int] = set()

    def keep(numbers: Iterable[int], share: int) -> None:
        nonlocal room
        for number in numbers:
            if 0 <= number < len(lines) and number not in kept:
                size = len(lines[number]) + 1
                if kept.isdisjoint((number - 1, number + 1)):
                    size += _GAP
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
    wanted = [text.strip() for text in pattern.split("|") if text.strip()]
    if not wanted:
        return ""
    texts = re.compile("|".join(map(re.escape, wanted)), re.IGNORECASE)
    found = {number: at.start() for number, line in enumerate(lines) if (at := texts.search(line))}
    kept = {near for number in found for near in _around(lines, number, 2, 25)}
    shown = [shortened(line, around=found.get(number, 0)) for number, line in enumerate(lines)]
    return _with_gaps(shown, kept) if found else ""


def _around(lines: Sequence[str], number: int, before: int, after: int) -> list[int]:
    """Returns the numbers of a line and of those near it, nearest first.

    It stops at a test that passed, since a list of tests explains nothing about the one that failed.
    """
    first, last = number, number
    while first > max(number - before, 0) and not _PASS.search(lines[first - 1]):
        first -= 1
    while last < min(number + after, len(lines) - 1) and not _PASS.search(lines[last + 1]):
        last += 1
    return sorted(range(first, last + 1), key=lambda near: abs(near - number))


def _with_gaps(lines: Sequence[str], kept: set[int]) -> str:
    shown, previous = [], -1
    for number in (*sorted(kept), len(lines)):
        if skipped := lines[previous + 1 : number]:
            # Output that was thinned has gaps already.
            earlier_gaps = (int(gap[1]) - 1 for line in skipped if (gap := _LEFT_OUT.fullmatch(line)))
            shown.append(_gap(len(skipped) + sum(earlier_gaps)))
        shown += lines[number : number + 1]
        previous = number
    return "\n".join(shown)


def _gap(lines: int) -> str:
    return f"[{lines} lines left out]"
