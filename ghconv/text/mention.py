"""Says whether a comment addresses a name, in its author's own words and where readers see it."""

import re

from ghconv.text.gfm import CODE_TAGS, runs, to_html
from ghconv.text.quotes import without_email_tail

GAP = "\ufffc"
"""Stands for what is there but is not said, such as a link, a quotation or an image."""

_NOT_SAID = CODE_TAGS | {"a", "blockquote", "q", "del", "s", "strike"}
# A table's cell and an item of a to-do list describe things, so no line begins in them.
_AFTER_TAG = dict.fromkeys(("p", "li", "br", "div"), "\n") | dict.fromkeys(("td", "th", "img", "input"), GAP)
_BARE_URL = re.compile(r"(?:https?://|www\.)[!-~]+")
# A mention that is copied from a page is pasted as a link to the profile.
_PROFILE_LINK = re.compile(r'<a href="https?://[^/"]+/([\w-]+)">(@\1)</a>', re.IGNORECASE)


def mentions(text: str, name: str) -> bool:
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
