"""Keeps the masks, cuts and escapes in what the model is shown from being written back as code."""

import re
from collections.abc import Collection
from itertools import pairwise

from ghconv.domain.files import lines_of
from ghconv.text.marker import digest
from ghconv.text.redaction import REDACTED, redact_lines
from ghconv.text.safe_markdown import TRUNCATED

LONGEST_LINE = 2000
"""The model is shown this many characters of each line of a file."""

_OWN_TAG = re.compile(r"<(?=[\s/]{0,8}gh-)", re.IGNORECASE)
_MARKS = {
    "the mask for a secret": re.compile(re.escape(REDACTED)),
    "the mark of a cut": re.compile(rf"\[Cut[:\]]|\[…\]|\[\d+ lines left out\]|{re.escape(TRUNCATED)}"),
    "an escape, where the file has <": re.compile(r"&lt;[\s/]{0,8}gh-", re.IGNORECASE),
}


def escape_own_tags(text: str) -> str:
    """Keeps a text from opening or closing one of the tags in which the model is shown it."""
    return _OWN_TAG.sub("&lt;", text)


def masked_lines(text: str, secrets: Collection[str]) -> set[str]:
    """Returns the lines that hold a secret, or what looks like one."""
    masked = redact_lines(text, secrets)
    return set(text.split("\n")) - set(masked.split("\n")) if masked != text else set()


def _altered_lines(text: str, secrets: Collection[str]) -> dict[str, str]:
    """Maps each line that is masked, cut or escaped when it is read to what the model is shown of it."""
    altered = {}
    for line, masked in zip(lines_of(text), lines_of(redact_lines(text, secrets)), strict=False):
        is_long = len(masked.removesuffix("\r")) > LONGEST_LINE
        shown = escape_own_tags(f"{masked[:LONGEST_LINE]}[…]" if is_long else masked)
        if shown != line:
            altered[line] = shown
    return altered


def mark_added(old: str, new: str, secrets: Collection[str], read: Collection[str] = ()) -> str | None:
    """Names a mark of ours that stands in `new` for text that the model was not shown, if one does.

    That is so if such text is gone from the file, or if the mark's line begins like a line that was shown
    with it, in `old` or in one of the files that were `read`. Any other mark is the model's own text.
    """
    gained = sorted(set(lines_of(new)) - set(lines_of(old)))
    for meaning, pattern in _MARKS.items():
        marks = [mark for mark in map(pattern.search, gained) if mark]
        if not marks:
            continue
        lost = (shown for line, shown in _altered_lines(old, secrets).items() if line not in new)
        is_lost = any(map(pattern.search, lost))
        seen = (shown for text in (old, *read) for shown in _altered_lines(text, secrets).values())
        beginnings = {_before(mark) for mark in map(pattern.search, seen) if mark}
        for mark in marks:
            if is_lost or _before(mark) in beginnings:
                return f"{mark[0]}, which is {meaning}"
    return None


def _before(mark: re.Match[str]) -> str:
    return mark.string[: mark.start()].strip()


def has_a_mark(text: str) -> bool:
    return any(pattern.search(text) for pattern in _MARKS.values())


def is_shown_altered(text: str, secrets: Collection[str]) -> bool:
    return bool(_altered_lines(text, secrets))


def why_not_rewritable(text: str, room: int, secrets: Collection[str]) -> str | None:
    """Says why the model cannot have seen all of this file as it is, and so must not write it whole."""
    if len(text) > room:
        return "it is longer than one reading shows"
    if is_shown_altered(text, secrets):
        return "part of it is masked, cut or escaped when it is read"
    return None


def is_numbered(text: str) -> bool:
    """Says whether every line begins with its number, as the model is shown it."""
    numbers = [int(number) for number in re.findall(r"^(\d{1,7})\t", text, re.MULTILINE)]
    in_sequence = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    return len(numbers) == len(lines_of(text)) > 0 and in_sequence


def version_of(text: str) -> str:
    return digest(text, 8)
