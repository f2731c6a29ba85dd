"""Draws docs/demo.svg from what `ghconv demo` really prints on a terminal."""

import io
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

from ghconv.practice.serving import GHCONV

WIDTH = 100

ours, theirs = pty.openpty()
environment = {
    "PATH": os.environ["PATH"],
    "TERM": "xterm-256color",
    "COLUMNS": str(WIDTH),
    "GHCONV_CONFIG": os.devnull,
}
subprocess.Popen([*GHCONV, "demo"], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=environment)
os.close(theirs)
printed = b""
with suppress(OSError):  # A closed terminal is an error on Linux.
    while chunk := os.read(ours, 65536):
        printed += chunk

lines = Text.from_ansi(printed.decode().replace("\r\n", "\n")).split()
end = next(number for number, line in enumerate(lines) if line.plain.startswith("3. "))
console = Console(record=True, width=WIDTH, file=io.StringIO())
console.print(Text("\n").join(lines[: end - 1]))
before, _, fonts = CONSOLE_SVG_FORMAT.partition("@font-face")  # They would be fetched from elsewhere.
template = before + fonts[fonts.index(".{unique_id}-matrix") :]
(Path(__file__).parents[1] / "docs/demo.svg").write_text(
    console.export_svg(title="ghconv demo", code_format=template)
)
