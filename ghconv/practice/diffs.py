"""Has git compare two trees, and splits its answer by file as GitHub does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path

from ghconv.domain.files import as_text, lines_of
from ghconv.practice.bare import run_git

_LISTED = re.compile(r":\d+ \d+ \w+ \w+ (?:R\d+\0([^\0]+)|([A-Z]))\0([^\0]+)")
_STATUSES = {"A": "added", "D": "removed", "M": "modified", "T": "changed", "": "renamed"}


@dataclass(frozen=True)
class Change:
    path: str
    status: str
    patch: list[str]
    """It is empty for a binary file, and where only the name or the mode has changed."""
    previous_path: str | None


def changes_between(repository: Path, old: str, new: str) -> Iterator[Change]:
    output = run_git(repository, "diff", "--find-renames", "--raw", "-z", "--patch", old, new)
    listing, _, patches = as_text(output).partition("\0\0")
    sections = iter(re.split(r"^diff --git ", patches, flags=re.MULTILINE)[1:])
    for previous_path, letter, path in _LISTED.findall(listing):
        # Git shows a file that became a link, or the reverse, as one deletion and one addition.
        patch = [line for section in islice(sections, 2 if letter == "T" else 1) for line in _hunks(section)]
        yield Change(path, _STATUSES[letter], patch, previous_path or None)


def _hunks(section: str) -> Iterator[str]:
    return dropwhile(lambda line: not line.startswith("@@ "), lines_of(section))
