"""Draws on a terminal. Text goes in as `Text`, so that rich reads no markup in it."""

from collections.abc import Collection, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text

from ghconv.cli.output import inert

_COLOURS = {
    **dict.fromkeys(("open", "answer", "success", "ok"), "green"),
    **dict.fromkeys(("pending", "medium", "warning"), "yellow"),
    **dict.fromkeys(("failed", "failure", "high"), "red"),
    **dict.fromkeys(("closed", "merged"), "magenta"),
}


def draw_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Draws a table, or one record for each row where columns would break words apart."""
    console = Console()
    least = [_least_width(column) for column in zip(headings, *rows, strict=True)]
    if len(headings) > 2 and sum(least) + 2 * len(least) + 10 > console.width:
        for row in rows:
            record = Table.grid(Column(style="dim"), Column(overflow="fold"), padding=(0, 2))
            for heading, cell in zip(headings, row, strict=True):
                record.add_row(heading, Text(cell, _COLOURS.get(cell, "")))
            console.print(record, "")
        return
    table = Table(box=None, pad_edge=False, header_style="dim underline")
    for index, heading in enumerate(headings):
        # The first column is a name to copy, so it is never folded.
        style = "" if index else "cyan"
        table.add_column(
            heading.upper(), no_wrap=index == 0, overflow="fold", style=style, min_width=least[index]
        )
    for row in rows:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console.print(table)


def _least_width(cells: Sequence[str]) -> int:
    """Returns the width at which no word of a column is broken, unless one is very long."""
    longest = max((len(word) for cell in cells for word in cell.split()), default=0)
    return min(longest, 40)


def draw_heading(title: str, detail: str) -> None:
    Console().print(Text("  ").join(part for part in (Text(title, "bold"), Text(detail, "dim")) if part))


def draw_markdown(text: str) -> None:
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = _as_a_comment(text)
    _draw_inert(markdown)


def draw_code(
    text: str, language: str, *, first_line: int | None = None, marked: Collection[int] = ()
) -> None:
    """Draws highlighted code. `language` is a name such as diff, or a file's path."""
    lexer = Syntax.guess_lexer(language) if "." in language else language
    code = Syntax(text, lexer, theme="ansi_dark", word_wrap=True)
    if first_line:
        code.line_numbers, code.start_line, code.highlight_lines = True, first_line, set(marked)
    _draw_inert(code)


def _as_a_comment(text: str) -> list[Token]:
    """Parses Markdown so that HTML, line breaks and tables stay as typed, all of which rich would spoil."""
    tokens = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").parse(text)
    for child in (child for token in tokens for child in token.children or ()):
        if child.type == "softbreak":
            child.type = "hardbreak"
    return tokens


def _draw_inert(thing: RenderableType) -> None:
    console = Console()
    drawn = console.render(Padding(thing, (0, 0, 0, 2)))
    # Rendering decodes entities and %1B in links, which can make new control characters.
    console.print(Segments(Segment(inert(segment.text), segment.style) for segment in drawn), end="")
