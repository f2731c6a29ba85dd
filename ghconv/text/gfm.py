"""Renders Markdown with GitHub's own parser, and finds what a reader sees of the page.

cmarkgfm's one-call form frees neither the tree nor the page, which costs up to 45 MB for each comment. Its
Python side offers no way to free them, so that goes through ctypes."""

import ctypes
import html
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import Any

from cmarkgfm import _cmark, cmark

_OPTIONS = (
    cmark.Options.CMARK_OPT_UNSAFE  # HTML is kept.
    | cmark.Options.CMARK_OPT_FOOTNOTES
    | cmark.Options.CMARK_OPT_GITHUB_PRE_LANG
)

_library = ctypes.CDLL(_cmark.__file__)
_Free = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_free_tree = _Free(("cmark_node_free", _library))
# The allocator holds calloc, realloc and free. libc's own free crashes if another allocator is preloaded.
_free_page = (_Free * 3).in_dll(_library, "CMARK_DEFAULT_MEM_ALLOCATOR")[2]
cmark.core_extensions_ensure_registered()
_EXTENSIONS = [
    *map(cmark.find_syntax_extension, ("table", "autolink", "tagfilter", "strikethrough", "tasklist"))
]
CODE_TAGS = frozenset({"code", "pre", "samp", "tt"})

# html.parser raises on some malformed input, and takes quadratic time on other.
_MARKUP = re.compile(
    r"""<!--.*?(?:-->|\Z)
      | <[!?][^<>]*+>
      | <(?P<closing>/?)(?P<tag>[a-zA-Z][\w-]*+)(?:"[^"<]*+"|'[^'<]*+'|[^<>])*+>""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""(?<=\s)([\w-]++)\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]++)""")


_DIVIDER = re.compile(r"(?<![^\r\n])(?=[^\r\n-]*+-)[ \t\v\f>|:-]++(?![^\r\n])")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_SPARE_CELLS = 2000


def to_html(text: str) -> str:
    with ExitStack() as stack:
        parser = cmark.parser_new(_OPTIONS)
        stack.callback(cmark.parser_free, parser)
        for extension in _EXTENSIONS:
            cmark.parser_attach_syntax_extension(parser, extension)
        cmark.parser_feed(parser, without_sparse_tables(text))
        tree = cmark.parser_finish(parser)
        stack.callback(_free_tree, _address(tree))
        page = _cmark.lib.cmark_render_html(tree, _OPTIONS, cmark.parser_get_syntax_extensions(parser))
        stack.callback(_free_page, _address(page))
        return str(_cmark.ffi.string(page), "utf-8")


def _address(pointer: Any) -> int:
    return int(_cmark.ffi.cast("uintptr_t", pointer))


def runs(page: str, tags: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Yields each run of visible text, the outermost of these elements around it, and the next tag."""
    stray = _never_closed(page)
    inside: list[str] = []
    end = 0
    for match, tag in _markup(page):
        yield html.unescape(page[end : match.start()]), inside[0] if inside else "", tag
        end = match.end()
        if tag in tags and match.start() not in stray:
            if not match["closing"]:
                inside.append(tag)
            else:  # A closing tag also closes whatever was left open inside its element.
                while inside and inside.pop() != tag:
                    pass
    yield html.unescape(page[end:]), inside[0] if inside else "", ""


def text_outside(page: str, tags: Collection[str]) -> Iterator[str]:
    """Yields each run of visible text that is in none of these elements."""
    return (text for text, inside, _ in runs(page, tags) if not inside)


def _markup(page: str) -> Iterator[tuple[re.Match[str], str]]:
    return ((match, (match["tag"] or "").lower()) for match in _MARKUP.finditer(page))


def _never_closed(page: str) -> set[int]:
    """Finds inline tags that stand alone. People write `Queue<Q>` or `the <a> tag`, and mean no element."""
    opened: dict[str, list[int]] = {tag: [] for tag in ("a", "q", "s", "code", "samp", "tt")}
    for match, tag in _markup(page):
        if tag in opened and not match["closing"]:
            opened[tag].append(match.start())
        elif opened.get(tag):
            opened[tag].pop()
    return {start for starts in opened.values() for start in starts}


def image_sources(page: str) -> list[str]:
    """Returns the address of each image, once. GitHub's emoji are images too, and are left out."""
    sources = []
    for match, tag in _markup(page):
        if tag != "img":
            continue
        attributes = {name.lower(): value.strip("\"'") for name, value in _ATTRIBUTE.findall(match[0])}
        if attributes.get("src") and "emoji" not in attributes.get("class", ""):
            sources.append(html.unescape(attributes["src"]))
    return list(dict.fromkeys(sources))


def without_sparse_tables(text: str) -> str:
    """Turns dividers into words, in place, if the tables have more cells than the text has characters.

    A parser fills up each short row with empty cells, so a wide heading over many short lines can make one
    comment into gigabytes.
    """
    if "|" not in text or sum(map(_most_cells, _BLANK_LINE.split(text))) <= len(text) + _SPARE_CELLS:
        return text
    return _DIVIDER.sub(lambda divider: divider[0].replace("-", "x"), text)


def _most_cells(block: str) -> int:
    dividers: list[str] = _DIVIDER.findall(block) if "|" in block else []
    rows = block.count("\n") + block.count("\r") - block.count("\r\n") + 1
    return rows * max((divider.count("|") for divider in dividers), default=0)
