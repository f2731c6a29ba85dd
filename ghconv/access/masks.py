"""Keeps the masks, cuts and escapes in what the model is shown from being written back as code."""

import hashlib
import re
from collections.abc import Collection
from itertools import pairwise

from ghconv.domain.files import lines_of
from ghconv.markdown.cleaning import TRUNCATED
from ghconv.redaction import REDACTED, redact_lines

LONGEST_LINE = 2000
"""The model is shown this many characters of each line of a file."""

_OWN_TAG = re.compile(r"<[\s/]{0,8}gh-", re.IGNORECASE)


def masked_lines(text: str, secrets: Collection[str]) -> set[str]:
    masked = redact_lines(text, secrets)
    return set(text.split("\n")) - set(masked.split("\n")) if masked != text else set()


def _cut_lines(text: str, secrets: Collection[str]) -> set[str]:
    return {line for line in text.split("\n") if len(line.removesuffix("\r")) > LONGEST_LINE}


def _escaped_lines(text: str, secrets: Collection[str]) -> set[str]:
    return set(filter(_OWN_TAG.search, text.split("\n"))) if _OWN_TAG.search(text) else set()


# Each mark has its meaning, its pattern, and what finds the lines of a file that are shown with it.
_MARKS = (
    ("the mask for a secret", re.compile(re.escape(REDACTED)), masked_lines),
    (
        "the mark of a cut",
        re.compile(rf"\[Cut[:\]]|\[…\]|\[\d+ lines left out\]|{re.escape(TRUNCATED)}"),
        _cut_lines,
    ),
    ("an escape, where the file has <", re.compile(r"&lt;[\s/]{0,8}gh-", re.IGNORECASE), _escaped_lines),
)


def mark_added(old: str, new: str, secrets: Collection[str], read: Collection[str] = ()) -> str | None:
    """Names a mark of ours that stands in `new` for text that the model was not shown, if one does.

    That is so if such text is gone from the file, or if the mark's line begins like a line that was shown
    with it, in `old` or in one of the files that were `read`. Any other mark is the model's own text.
    """
    gained = set(new.split("\n")) - set(old.split("\n"))
    for meaning, pattern, altered_lines in _MARKS:
        if not (marks := [*filter(None, map(pattern.search, sorted(gained)))]):
            continue
        is_lost = any(line not in new for line in altered_lines(old, secrets))
        altered = [line.strip() for text in (old, *read) for line in altered_lines(text, secrets)]
        for mark in marks:
            beginning = mark.string[: mark.start()].strip()
            if is_lost or any(line.startswith(beginning) for line in altered):
                return f"{mark[0]}, which is {meaning}"
    return None


def has_a_mark(text: str) -> bool:
    return any(pattern.search(text) for _, pattern, _ in _MARKS)


def is_shown_altered(text: str, secrets: Collection[str]) -> bool:
    return any(altered_lines(text, secrets) for _, _, altered_lines in _MARKS)


def why_not_rewritable(text: str, room: int, secrets: Collection[str]) -> str | None:
    """Says why the model cannot have seen all of this file as it is, and so must not write it whole."""
    if len(text) > room:
        return "it is longer than one reading shows"
    if is_shown_altered(text, secrets):
        return "part of it is masked, cut or escaped when it is read"
    return None


def is_numbered(text: str) -> bool:
    numbers = [int(number) for number in re.findall(r"^(\d{1,7})\t", text, re.MULTILINE)]
    in_sequence = all(later == earlier + 1 for earlier, later in pairwise(numbers))
    return len(numbers) == len(lines_of(text)) > 0 and in_sequence


def version_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
