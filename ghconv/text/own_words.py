"""Tells a comment's own words from its code, its quotations and the email that it replies to.

Only own words can mention a name. A member who quotes a stranger does not vouch for the stranger's words.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from ghconv.text.gfm import CODE_TAGS, runs, text_outside, to_html

GAP = "\ufffc"
"""Stands for what is there but is not said, such as a link, a quotation or an image."""

_NOT_SAID = CODE_TAGS | {"a", "blockquote", "q", "del", "s", "strike"}
# A table's cell and an item of a to-do list describe things, so no line begins in them.
_AFTER_TAG = dict.fromkeys(("p", "li", "br", "div"), "\n") | dict.fromkeys(("td", "th", "img", "input"), GAP)
_BARE_URL = re.compile(r"(?:https?://|www\.)[!-~]+")
# A mention that is copied from a page is pasted as a link to the profile.
_PROFILE_LINK = re.compile(r'<a href="https?://[^/"]+/([\w-]+)">(@\1)</a>', re.IGNORECASE)


_QUOTE_TAG = re.compile(r"<(/?)(?:blockquote|q)\b", re.IGNORECASE)
# Each quoted line is looked for in the whole thread. A comment that quotes more counts as quoting others.
_MOST_LINES = 2000
# GitHub's address is there in any language. In a posted comment GitHub replaces it with stars.
_ADDRESS = re.compile(r"notifications@github\.com|@reply\.github\.com|\*\*\*@\*\*\*\.\*\*\*")
_ANY_ADDRESS = re.compile(r"[\w\]]@\w")
_DATE = re.compile(r"\b(?:19|20)\d\d|\d:\d\d")
_HEADER = re.compile(r"\**[^\W\d][\w -]{0,20}[:：]")
_ORIGINAL = re.compile(r"-{2,} ?original message ?-{2,}", re.IGNORECASE)
_INTRODUCTION_LENGTHS = range(10, 1000)
_FLAG = "\ue000"  # A character for private use, which marks a line so that it can be found on the page.


def mentions(text: str, name: str) -> bool:
    """Says whether a comment addresses a name, in its author's own words and where readers see it."""
    return may_mention(text, name) and bool(mention_of(name).search(own_words(text)))


def may_mention(text: str, name: str) -> bool:
    """Takes a quick look for the name, which spares nearly every comment a parse."""
    lowered = text.lower()
    return name.lower() in lowered and ("@" in text or "＠" in text or "&" in text)


def mention_of(name: str) -> re.Pattern[str]:
    # ASCII boundaries: `\b` would accept @name-two, and reject a name followed directly by Chinese.
    return re.compile(rf"(?<!\w)[@＠]{re.escape(name)}(?!\w|[-./][a-z0-9])", re.ASCII | re.IGNORECASE)


def own_words(text: str) -> str:
    """Returns the author's own visible words, line by line. Inline code stays in backticks, with no @."""
    page = _PROFILE_LINK.sub(r"\2", to_html(without_email_tail(text)))
    pieces = (_said(words, inside) + _AFTER_TAG.get(tag, " ") for words, inside, tag in runs(page, _NOT_SAID))
    return _BARE_URL.sub(GAP, "".join(pieces))


def _said(words: str, inside: str) -> str:
    if inside == "code":
        return "`" + re.sub(r"[@＠\n]", " ", words) + "`"
    return GAP if inside else words


def quoted_lines(text: str) -> set[str]:
    """Returns the lines that a comment quotes, without their spacing and emphasis."""
    return {letters for line in set(_split(text)[1].split("\n")) if (letters := _letters(line))}


def quote_others(quotations: Sequence[set[str]], said_here: Iterable[str]) -> list[bool]:
    """Says for each set of quoted lines whether it has a line that no text in `said_here` says itself."""
    known = "\n".join(_letters(_split(text)[0]) for text in said_here)
    return [len(lines) > _MOST_LINES or any(line not in known for line in lines) for lines in quotations]


def _split(text: str) -> tuple[str, str]:
    """Returns own words and quoted ones as HTML, so that hidden comments and the targets of links count."""
    written = without_email_tail(text)
    page, tail = to_html(written), text[len(written) :]
    own: list[str] = []
    quoted = [to_html(tail)] if tail else []
    depth = end = 0
    for tag in _QUOTE_TAG.finditer(page):
        (quoted if depth else own).append(page[end : tag.start()])
        is_closing = bool(tag[1])
        depth = max(depth - 1, 0) if is_closing else depth + 1
        end = tag.end()
    (quoted if depth else own).append(page[end:])
    return "\n".join(own), "\n".join(quoted)


def _letters(page: str) -> str:
    return re.sub(r"</?(?:p|ul|ol|li|br|em|strong|code|pre|h\d) ?/?>|[\s>]+", "", page).casefold()


def without_email_tail(text: str) -> str:
    """Cuts off the earlier message in a reply by email, unless `>` marks it: the reply may then follow it."""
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
    """Returns the first candidate outside code, by numbering each and looking for it on the page."""
    numbered = [line.replace(_FLAG, "") for line in lines]
    for index in candidates:
        words = numbered[index].rstrip()
        numbered[index] = f"{words} {_FLAG}{index} {numbered[index][len(words) :]}"
    prose = "".join(text_outside(to_html("".join(numbered)), CODE_TAGS))
    return min(set(map(int, re.findall(rf"{_FLAG}(\d{{1,7}})", prose))) & set(candidates), default=None)


def _introduction(lines: list[str]) -> int | None:
    """Returns how many of these lines introduce the earlier message, if they do."""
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
