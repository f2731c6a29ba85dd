"""Guards the Markdown parsers against tables that are far larger than their text.

A parser fills up each short row with empty cells, so a wide heading over many short lines can make one
comment into gigabytes.
"""

import re

_DIVIDER = re.compile(r"(?<![^\r\n])(?=[^\r\n-]*+-)[ \t\v\f>|:-]++(?![^\r\n])")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_SPARE_CELLS = 2000


def without_sparse_tables(text: str) -> str:
    """Turns dividers into words, in place, if the tables have more cells than the text has characters."""
    if "|" not in text or sum(map(_most_cells, _BLANK_LINE.split(text))) <= len(text) + _SPARE_CELLS:
        return text
    return _DIVIDER.sub(lambda divider: divider[0].replace("-", "x"), text)


def _most_cells(block: str) -> int:
    dividers: list[str] = _DIVIDER.findall(block) if "|" in block else []
    rows = block.count("\n") + block.count("\r") - block.count("\r\n") + 1
    return rows * max((divider.count("|") for divider in dividers), default=0)
