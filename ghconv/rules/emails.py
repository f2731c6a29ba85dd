"""A reply by email carries the earlier message, and not every mail program marks it with `>`."""

import re

from ghconv.rules.markdown import mask_code

# GitHub's address is there in any language. In a posted comment GitHub replaces it with stars.
_ADDRESS = re.compile(r"notifications@github\.com|@reply\.github\.com|\*\*\*@\*\*\*\.\*\*\*")
_ANY_ADDRESS = re.compile(r"[\w\]]@\w")
_DATE = re.compile(r"\b(?:19|20)\d\d|\d:\d\d")
_HEADER = re.compile(r"\**[^\W\d][\w -]{0,20}[:：]")
_ORIGINAL = re.compile(r"-{2,} ?original message ?-{2,}", re.IGNORECASE)


def without_email_tail(text: str) -> str:
    """Cut off an unmarked earlier message. A marked one stays, since the reply may follow it."""
    # Parsing costs far more than looking, so look first.
    if _tail_start(text) is None or (start := _tail_start(mask_code(text))) is None:
        return text
    return text[:start]


def _tail_start(text: str) -> int | None:
    whole = text.splitlines(keepends=True)
    lines = [line.strip() for line in whole]
    for index in range(len(lines)):
        if (length := _introduction(lines[index : index + 2])) is not None:
            following = next((lines[n] for n in range(index + length, len(lines)) if lines[n]), "")
            if not following.startswith(">"):
                return sum(map(len, whole[:index]))
    return None


def _introduction(lines: list[str]) -> int | None:
    """How many of these lines introduce the earlier message, if they do."""
    first, second = lines[0], "".join(lines[1:])
    if first.startswith(">"):
        return None
    if _ORIGINAL.fullmatch(first):
        return 1
    if _ADDRESS.search(first) and _HEADER.match(first) and _HEADER.match(second):
        return 1  # From: … / Sent: …
    if _DATE.search(first):
        for length, line in ((1, first), (2, f"{first} {second}")):  # Mail programs wrap it.
            in_english = line.startswith("On ") and line.endswith(" wrote:") and _ANY_ADDRESS.search(line)
            if in_english or (_ADDRESS.search(line) and line.endswith((":", "："))):
                return length
    return None
