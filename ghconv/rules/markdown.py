"""Tells the code in a Markdown text from its prose, by position."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, backtick

MASK = "\0"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")


def _backtick_with_position(state: StateInline, silent: bool) -> bool:
    """markdown-it's own rule, which keeps no positions for code spans."""
    start, before = state.pos, len(state.tokens)
    found = backtick(state, silent)
    if len(state.tokens) > before and state.tokens[-1].type == "code_inline":
        state.tokens[-1].meta["span"] = (start, state.pos)
    return found


_parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_parser.inline.ruler.at("backticks", _backtick_with_position)
_parser.core.ruler.disable("inline")  # It is the slow part, and is run only where there may be code.


def mask_code(text: str) -> str:
    """The text with every character of code replaced by `MASK`, so that positions stay the same."""
    pieces, end = [], 0
    for start, stop in _code_ranges(text):
        pieces += [text[end:start], MASK * (stop - start)]
        end = stop
    return "".join([*pieces, text[end:]])


def sub_prose(pattern: re.Pattern[str], replace: Callable[[str], str], text: str, masked: str) -> str:
    """Replace what matches outside code. `masked` is `mask_code(text)`."""
    pieces, end = [], 0
    for match in pattern.finditer(masked):
        pieces += [text[end : match.start()], replace(text[match.start() : match.end()])]
        end = match.end()
    return "".join([*pieces, text[end:]])


def close_fence(text: str) -> str:
    """Close a code fence that the text leaves open, at the depth where it was opened."""
    text = text if text.endswith("\n") else text + "\n"
    lines = _LINE.findall(text)[:-1]
    last = next((token for token in reversed(_parser.parse(text)) if token.nesting != -1), None)
    if last and last.type == "fence" and last.map and last.map[1] == len(lines):
        first, end = last.map
        if last.content.count("\n") == end - first - 1:
            indent = re.sub(r"[^>\s]", " ", lines[first].partition(last.markup)[0])
            return text + indent + last.markup
    return text.removesuffix("\n")


def _code_ranges(text: str) -> Iterator[tuple[int, int]]:
    lines = _LINE.findall(text)
    starts = [0, *accumulate(map(len, lines))]
    position, references = 0, dict[str, object]()
    for token in _parser.parse(text, references):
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
            for start, stop in _code_spans(token.content, references):
                yield in_source[start], in_source[stop - 1] + 1


def _code_spans(block: str, references: dict[str, object]) -> Iterator[tuple[int, int]]:
    tokens = _parser.inline.parse(block, _parser, references, [])
    return (token.meta["span"] for token in tokens if token.type == "code_inline")
