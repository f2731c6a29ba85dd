"""What a reader sees of a comment's HTML."""

import html
import re
from collections.abc import Collection, Iterator

CODE_TAGS = frozenset({"code", "pre", "samp", "tt"})

# html.parser raises on some malformed input, and takes quadratic time on other.
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)
      | <[!?][^<>]*+>
      | <(?P<closing>/?)(?P<tag>[a-zA-Z][\w-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""",
    re.DOTALL | re.VERBOSE,
)


def runs(page: str, tags: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Each run of visible text, the outermost of these elements that it is in, and the tag that ends it."""
    stray = _never_closed(page)
    inside: list[str] = []
    end = 0
    for match, tag in _markup(page):
        yield html.unescape(page[end : match.start()]), inside[0] if inside else "", tag
        end = match.end()
        if tag in tags and match.start() not in stray:
            if not match["closing"]:
                inside.append(tag)
            while match["closing"] and inside and inside.pop() != tag:
                pass
    yield html.unescape(page[end:]), inside[0] if inside else "", ""


def text_outside(page: str, tags: Collection[str]) -> Iterator[str]:
    """Each run of visible text that is in none of these elements."""
    return (text for text, inside, _ in runs(page, tags) if not inside)


def _markup(page: str) -> Iterator[tuple[re.Match[str], str]]:
    return ((match, (match["tag"] or "").lower()) for match in _MARKUP.finditer(page))


def _never_closed(page: str) -> set[int]:
    """Where inline tags stand alone. People write `Queue<Q>` or `the <a> tag`, and mean no element."""
    opened: dict[str, list[int]] = {tag: [] for tag in ("a", "q", "s", "code", "samp", "tt")}
    for match, tag in _markup(page):
        if tag in opened and not match["closing"]:
            opened[tag].append(match.start())
        elif opened.get(tag):
            opened[tag].pop()
    return {start for starts in opened.values() for start in starts}
