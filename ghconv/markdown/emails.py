"""A reply by email carries the earlier message, and not every mail program marks it with `>`."""

import re
from collections.abc import Iterator

from ghconv.markdown.gfm import to_html
from ghconv.markdown.rendered import CODE_TAGS, text_outside

# GitHub's address is there in any language. In a posted comment GitHub replaces it with stars.
_ADDRESS = re.compile(r"notifications@github\.com|@reply\.github\.com|\*\*\*@\*\*\*\.\*\*\*")
_ANY_ADDRESS = re.compile(r"[\w\]]@\w")
_DATE = re.compile(r"\b(?:19|20)\d\d|\d:\d\d")
_HEADER = re.compile(r"\**[^\W\d][\w -]{0,20}[:：]")
_ORIGINAL = re.compile(r"-{2,} ?original message ?-{2,}", re.IGNORECASE)
_INTRODUCTION_LENGTHS = range(10, 1000)
_FLAG = "\ue000"


def without_email_tail(text: str) -> str:
    """Cut off an unmarked earlier message. A marked one stays, since the reply may follow it."""
    if "@" not in text and "--" not in text:
        return text
    lines = text.splitlines(keepends=True)
    starts = list(_tail_starts([line.strip() for line in lines]))
    return "".join(lines[: _first_in_prose(lines, starts)]) if starts else text


def _tail_starts(lines: list[str]) -> Iterator[int]:
    for index, line in enumerate(lines):
        if len(line) in _INTRODUCTION_LENGTHS and (length := _introduction(lines[index : index + 2])):
            following = next((lines[n] for n in range(index + length, len(lines)) if lines[n]), "")
            if not following.startswith(">"):
                yield index


def _first_in_prose(lines: list[str], candidates: list[int]) -> int | None:
    """An email that is pasted as code is no tail. Each candidate is numbered, and looked for on the page."""
    numbered = [line.replace(_FLAG, "") for line in lines]
    for index in candidates:
        words = numbered[index].rstrip()
        numbered[index] = f"{words} {_FLAG}{index} {numbered[index][len(words) :]}"
    prose = "".join(text_outside(to_html("".join(numbered)), CODE_TAGS))
    return min(set(map(int, re.findall(rf"{_FLAG}(\d{{1,7}})", prose))) & set(candidates), default=None)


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
