"""Keeps the masks, cuts and escapes in what the model is shown from being written back as code."""

import hashlib
import re
from collections.abc import Collection
from itertools import pairwise

from ghconv.domain.files import lines_of
from ghconv.markdown.cleaning import TRUNCATED
from ghconv.redaction import REDACTED, redact

LONGEST_LINE = 2000
"""The model is shown this many characters of each line of a file."""

_MARKS = {
    "the mask for a secret": re.escape(REDACTED),
    "the mark of a cut": rf"\[Cut[:\]]|\[…\]|\[\d+ lines left out\]|{re.escape(TRUNCATED)}",
    "an escape, where the file has <": r"(?i:&lt;[\s/]{0,8}gh-)",
}
_OWN_TAG = re.compile(r"<[\s/]{0,8}gh-", re.IGNORECASE)


def mark_added(old: str, new: str, secrets: Collection[str]) -> str | None:
    """Names a mark of ours that `new` has taken from what the model was shown of `old`, if it has."""
    for meaning, pattern in _MARKS.items():
        before, after = re.findall(pattern, old), re.findall(pattern, new)
        # A file that has such words of its own, and is shown as it is, may gain more of them.
        if len(after) > len(before) and (not before or is_shown_altered(old, secrets)):
            return f"{after[-1].strip()}, which is {meaning}"
    return None


def is_shown_altered(text: str, secrets: Collection[str]) -> bool:
    too_long = any(len(line) > LONGEST_LINE for line in lines_of(text))
    return too_long or bool(_OWN_TAG.search(text)) or redact(text, secrets) != text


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
