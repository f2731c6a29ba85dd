"""Draws docs/demo.svg from lines that `ghconv demo` really prints on a terminal. It needs a sandbox."""

import io
import os
import re
import sys
from itertools import takewhile
from pathlib import Path

from rich.color import parse_rgb_hex
from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from ghconv.practice.processes import GHCONV, run_on_a_terminal

WIDTH = 110
# These are the background, the text and a terminal's eight colours. rich's own are too dull to read.
_COLOURS = (
    "22272e",
    "e6edf3",
    "22272e",
    "ff7b72",
    "56d364",
    "e3b341",
    "79c0ff",
    "d2a8ff",
    "76e3ea",
    "e6edf3",
)
_BACKGROUND, _TEXT, *_ANSI = map(parse_rgb_hex, _COLOURS)
THEME = TerminalTheme(_BACKGROUND, _TEXT, _ANSI)
# Each pattern picks the next line of the run that it matches. An empty one stands for a gap.
PICKED = (
    *("^alice +opens", "^alice", "@helper /finish", "^helper +in", r"\(scripted\) I will"),
    *("^helper +pushes", "^helper +opens the draft"),
    *("", "^CI .*failure", "AssertionError", "tool run .* failed", "tool github_commit .* passed"),
    *("^helper +pushes", "", "^CI .*success", "^helper +marks", "^helper +in"),
)


def excerpt(printed: str) -> list[Text]:
    """Returns the picked lines and the job's last word, in the run's order and unchanged.

    It fails if the run lacks one of them.
    """
    lines = iter(Text.from_ansi(printed).split())

    def next_with(pattern: str) -> Text:
        found = next((line for line in lines if re.search(pattern, line.plain)), None)
        return found or sys.exit(f"The demo printed no line with {pattern!r}:\n{printed}")

    picked = [next_with(pattern) if pattern else Text() for pattern in PICKED]
    last_word = takewhile(lambda line: line.plain.startswith(" "), lines)  # A comment is indented.
    return [*picked, *(line for line in last_word if line.plain.strip())]


def draw(lines: list[Text]) -> str:
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text("\n").join(lines), end="\n\n")  # Or the frame cuts off the last line's underscores.
    before, _, fonts = CONSOLE_SVG_FORMAT.partition("@font-face")  # They would be fetched from elsewhere.
    template = before + fonts[fonts.index(".{unique_id}-matrix") :]
    return console.export_svg(title="Lines from a run of ghconv demo", theme=THEME, code_format=template)


if __name__ == "__main__":
    environment = {
        "PATH": os.environ["PATH"],
        "TERM": "xterm-256color",
        "COLUMNS": str(WIDTH),
        "GHCONV_CONFIG": os.devnull,
    }
    picture = draw(excerpt(run_on_a_terminal([*GHCONV, "demo"], environment)))
    (Path(__file__).parents[1] / "docs/demo.svg").write_text(picture)
