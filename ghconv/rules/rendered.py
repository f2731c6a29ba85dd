"""A comment as its readers get it, by GitHub's own Markdown parser."""

import html
import re
from collections.abc import Collection, Iterator

import cmarkgfm

CODE_TAGS = frozenset({"code", "pre", "samp", "tt"})

# html.parser raises on some malformed input, and takes quadratic time on other.
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)
      | <[!?][^<>]*+>
      | <(?P<closing>/?)(?P<tag>[a-zA-Z][\w-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""",
    re.DOTALL | re.VERBOSE,
)


def to_html(text: str) -> str:
    keep_html = cmarkgfm.Options.CMARK_OPT_UNSAFE | cmarkgfm.Options.CMARK_OPT_FOOTNOTES
    return str(cmarkgfm.github_flavored_markdown_to_html(text, keep_html))


def text_outside(page: str, tags: Collection[str]) -> Iterator[str]:
    """Each run of visible text that is in none of these elements."""
    inside: list[str] = []
    end = 0
    for match in _MARKUP.finditer(page):
        if not inside:
            yield html.unescape(page[end : match.start()])
        end = match.end()
        if (tag := (match["tag"] or "").lower()) in tags:
            if not match["closing"]:
                inside.append(tag)
            while match["closing"] and inside and inside.pop() != tag:
                pass
    if not inside:
        yield html.unescape(page[end:])
