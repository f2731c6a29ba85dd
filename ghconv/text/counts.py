"""Writes counts in words."""

from collections.abc import Sequence

_MOST_NAMED = 10


def some(count: int, noun: str) -> str:
    """Returns a count with its noun, as in "1 file" and "2 files"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def first_few(names: Sequence[str]) -> str:
    """Lists the first names and counts the rest, as in "a, b and 3 more"."""
    listed = ", ".join(names[:_MOST_NAMED])
    return f"{listed} and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else listed
