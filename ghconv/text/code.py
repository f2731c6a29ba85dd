"""Tells the code in a Markdown text from its prose, by position."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

from ghconv.text.gfm import without_sparse_tables

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MASK = "\0"
HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_BACKTICKS = re.compile("`+")
# A backtick opens no code span if it is escaped, or stands in something that began before it.
_INLINE = re.compile(
    r"""(?P<backticks>`+)
      | \\.
      | <!--(?:(?!<!--).)*?-->
      | <[a-z][a-z0-9+.-]{1,31}+:[^\s<>]*+>
      | <[a-z][a-z0-9-]*+(?:\s++[\w:.-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'=<>`]++))?)*+\s*+/?>""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def mask_code(text: str) -> str:
    """Replaces every character of code with `MASK`, so that positions stay the same."""
    if not re.search(r"`|~~~|    |\t", text):
        return text
    pieces, end = [], 0
    for start, stop in _code_ranges(text):
        pieces += [text[end:start], MASK * (stop - start)]
        end = stop
    return "".join([*pieces, text[end:]])


def sub_prose(
    pattern: re.Pattern[str], replace: Callable[[str], str], text: str, masked: str
) -> tuple[str, str]:
    """Replaces what matches outside code. `masked` is `mask_code(text)`. Returns both as they are then.

    What is put in counts as code there, since only another parse can tell what it is.
    """
    pieces, masks, end = [], [], 0
    for match in pattern.finditer(masked):
        if (new := replace(old := text[match.start() : match.end()])) != old:
            pieces += [text[end : match.start()], new]
            masks += [masked[end : match.start()], MASK * len(new)]
            end = match.end()
    return "".join([*pieces, text[end:]]), "".join([*masks, masked[end:]])


def close_fence(text: str) -> str:
    """Closes a code fence that the text leaves open, at the depth where it was opened."""
    if "```" not in text and "~~~" not in text:
        return text.removesuffix("\n")
    text = text if text.endswith("\n") else text + "\n"
    lines = _LINE.findall(text)[:-1]
    last = next((token for token in reversed(_blocks(text)) if token.nesting != -1), None)
    if last and last.type == "fence" and last.map and last.map[1] == len(lines):
        first, end = last.map
        if last.content.count("\n") == end - first - 1:
            indent = re.sub(r"[^>\s]", " ", lines[first].partition(last.markup)[0])
            return text + indent + last.markup
    return text.removesuffix("\n")


def _blocks(text: str) -> "list[Token]":
    return _parser().parse(without_sparse_tables(text))


@cache
def _parser() -> "MarkdownIt":
    """Builds the parser at its first use, so that commands which only read the store never import it."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable("table")
    # Only blocks are parsed. It takes seconds over a line of brackets, and keeps no positions in a line.
    parser.core.ruler.disable("inline")
    return parser


def _code_ranges(text: str) -> Iterator[tuple[int, int]]:
    lines = _LINE.findall(text)
    starts = [0, *accumulate(map(len, lines))]
    position = 0
    for token in _blocks(text):
        if token.map is None:
            continue
        first, end = token.map
        if token.type in ("fence", "code_block"):
            yield starts[first], starts[end - 1] + len(lines[end - 1].rstrip("\r\n"))
        elif token.type == "inline" and "`" in token.content:
            # The parser has stripped indents, quote marks and cell borders, but never a backtick:
            # the block's nth backtick is the nth in the source. Cells of a row share a line.
            position = max(position, starts[first])
            in_source = {}
            for tick in re.finditer("`", token.content):
                in_source[tick.start()] = text.index("`", position)
                position = in_source[tick.start()] + 1
            for start, stop in _code_spans(token.content):
                yield in_source[start], in_source[stop - 1] + 1


def _code_spans(block: str) -> Iterator[tuple[int, int]]:
    """Yields each span that a run of backticks opens and the next run of the same length closes."""
    starts_by_length = defaultdict(list)
    for run in _BACKTICKS.finditer(block):
        starts_by_length[len(run[0])].append(run.start())
    position = 0
    while found := _INLINE.search(block, position):
        position, length = found.end(), len(found["backticks"] or "")
        closers = starts_by_length[length]
        if (index := bisect_left(closers, position)) < len(closers):
            position = closers[index] + length
            yield found.start(), position


def code_span(text: str) -> str:
    """Returns a text as inline code on one line, whatever backticks it holds."""
    line = re.sub(r"\s", " ", text)
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
