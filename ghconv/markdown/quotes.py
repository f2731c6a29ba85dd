"""A member who quotes a stranger does not vouch for the stranger's words."""

import re
from collections.abc import Iterable, Sequence

from ghconv.markdown.emails import without_email_tail
from ghconv.markdown.gfm import to_html

_QUOTE_TAG = re.compile(r"<(/?)(?:blockquote|q)\b", re.IGNORECASE)
_MOST_LINES = 2000  # Each is looked for in the whole thread. Who quotes more is taken to quote others.


def quoted_lines(text: str) -> set[str]:
    """The lines that it quotes, without their spacing and emphasis."""
    return {letters for line in set(_split(text)[1].split("\n")) if (letters := _letters(line))}


def quote_others(quotations: Sequence[set[str]], said_here: Iterable[str]) -> list[bool]:
    """For each set of quoted lines, whether one of them is in the own words of none of these texts."""
    known = "\n".join(_letters(_split(text)[0]) for text in said_here)
    return [len(lines) > _MOST_LINES or any(line not in known for line in lines) for lines in quotations]


def _split(text: str) -> tuple[str, str]:
    """Own words and quoted ones, as HTML, so that hidden comments and the targets of links count."""
    written = without_email_tail(text)
    page, depth, end = to_html(written), 0, 0
    own: list[str] = []
    quoted = [to_html(tail)] if (tail := text[len(written) :]) else []
    for tag in _QUOTE_TAG.finditer(page):
        (quoted if depth else own).append(page[end : tag.start()])
        depth, end = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    (quoted if depth else own).append(page[end:])
    return "\n".join(own), "\n".join(quoted)


def _letters(page: str) -> str:
    return re.sub(r"</?(?:p|ul|ol|li|br|em|strong|code|pre|h\d) ?/?>|[\s>]+", "", page).casefold()
