"""Shows the conflicts that a merge has marked in files, and notices a marker that was left behind.

A file can have lines of its own that look like markers, as a heading's underline or a test of git does. So
each kind is counted when the merge is made, and the file may keep as many as are its own.
"""

import re
from typing import NamedTuple

from ghconv.domain.files import lines_of
from ghconv.git.merges import OURS, THEIRS

_CONTEXT = 2
# A marker has seven signs, or eight in a file that was renamed too.
_KINDS = [re.compile(rf"^{sign}{{7,8}}(?: .*)?\r?$", re.MULTILINE) for sign in "<=>"]
_OPENING = re.compile(rf"^<{{7,}} {OURS}\b", re.MULTILINE)
_CLOSING = re.compile(rf"^>{{7,}} {THEIRS}\b", re.MULTILINE)
_SET_ASIDE = re.compile(rf"~(?:{OURS}|{THEIRS})(?:_\d+)?$")


class Markers(NamedTuple):
    """Counts a file's lines that look like each kind of marker."""

    opening: int
    middle: int
    closing: int


def _markers_in(text: str) -> Markers:
    return Markers(*(len(kind.findall(text)) for kind in _KINDS))


def own_markers(marked: str) -> Markers:
    """Counts what looks like a marker in a file that git has just marked, and is none of git's."""
    conflicts = len(_CLOSING.findall(marked))
    return Markers(*(max(count - conflicts, 0) for count in _markers_in(marked)))


def has_markers_left(old: str, new: str, own: Markers | None) -> bool:
    """Says whether a file still has a marker. `own` is `None` for a file that was not in conflict."""
    if own is None:  # Text can be moved there from a file that was.
        return any(len(kind.findall(new)) > len(kind.findall(old)) for kind in (_OPENING, _CLOSING))
    return any(count > most for count, most in zip(_markers_in(new), own, strict=True))


def is_set_aside(path: str) -> bool:
    """Says whether git has made up a name, as it does for a file where the other side has a folder."""
    return _SET_ASIDE.search(path) is not None


def marked_places(marked: str) -> list[tuple[int, str]]:
    """Returns each conflict with a few lines around it, and the number of the first of those lines."""
    lines, places, start = lines_of(marked), [], 0
    for index, line in enumerate(lines):
        if _OPENING.match(line):
            start = max(index - _CONTEXT, 0)
        elif _CLOSING.match(line):
            places.append((start + 1, "\n".join(lines[start : index + 1 + _CONTEXT])))
    return places
