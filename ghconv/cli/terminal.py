"""Drawing for a terminal. Text goes in as `Text`, so that rich reads no markup in it."""

from collections.abc import Sequence

from rich.console import Console
from rich.markdown import Markdown
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from ghconv.cli.output import inert

_COLOURS = {"open": "green", "closed": "magenta", "failed": "red", "pending": "yellow", "answer": "green"}


def draw_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim underline")
    for index, heading in enumerate(headings):
        # The first column is a name to copy, so it is never folded.
        table.add_column(heading.upper(), no_wrap=index == 0, overflow="fold", style="" if index else "cyan")
    for row in rows:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    Console().print(table)


def draw_heading(title: str, detail: str) -> None:
    Console().print(Text("  ").join(part for part in (Text(title, "bold"), Text(detail, "dim")) if part))


def draw_markdown(text: str) -> None:
    console = Console()
    drawn = console.render(Padding(Markdown(text, hyperlinks=False), (0, 0, 0, 2)))
    # Rendering decodes entities and %1B in links, which can make new control characters.
    console.print(Segments(Segment(inert(segment.text), segment.style) for segment in drawn), end="")
