"""A member who quotes a stranger does not vouch for the stranger's words."""

import re
from collections.abc import Iterable

from ghconv.rules.emails import without_email_tail
from ghconv.rules.gfm import to_html

_QUOTE_TAG = re.compile(r"<(/?)(?:blockquote|q)\b", re.IGNORECASE)


def may_quote(text: str) -> bool:
    return bool(re.search(r">|<q|<blockquote", text, re.IGNORECASE)) or without_email_tail(text) != text


def quotes_others(text: str, said_here: Iterable[str]) -> bool:
    """Whether it quotes anything that is not in the own words of one of these texts."""
    quoted = {letters for line in _split(text)[1].split("\n") if (letters := _letters(line))}
    if not quoted:
        return False
    known = "\n".join(_letters(_split(other)[0]) for other in said_here)
    return any(line not in known for line in quoted)


def _split(text: str) -> tuple[str, str]:
    """Own words and quoted ones, as HTML, so that hidden comments and the targets of links count."""
    written = without_email_tail(text)
    page, depth, end = to_html(written), 0, 0
    own: list[str] = []
    quoted = [to_html(text[len(written) :])]
    for tag in _QUOTE_TAG.finditer(page):
        (quoted if depth else own).append(page[end : tag.start()])
        depth, end = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    (quoted if depth else own).append(page[end:])
    return "\n".join(own), "\n".join(quoted)


def _letters(page: str) -> str:
    return re.sub(r"</?(?:p|ul|ol|li|br|em|strong|code|pre|h\d) ?/?>|[\s>]+", "", page).casefold()
