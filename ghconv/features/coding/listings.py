"""Writes the matches of a search, and a list of files, so that they fit and nothing is left out unsaid."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from posixpath import commonpath, dirname

from ghconv.agent.pages import Remainders
from ghconv.domain.files import LINK, SUBMODULE
from ghconv.domain.names import shown_name
from ghconv.git.trees import GitEntry
from ghconv.text.counts import first_few
from ghconv.workspace.excerpts import shortened
from ghconv.workspace.reader import Found, FoundLine

LONGEST_LINE = 300
_KINDS = {LINK: " (a link)", SUBMODULE: " (a submodule)"}
_LONG_LINES = "[Cut: long lines show as line:column. github_get_file with start_column gives more of one.]"
_TOO_MANY = "[Cut: the search found more than can be kept, so narrow the pattern or the path to see it all.]"


def matches(found: Found, room: int, remainders: Remainders) -> list[str]:
    """Gives as many lines as fit, and then counts the other matches by file."""
    shown = []
    for row in _rows(found.lines):
        if (room := room - len(row) - 1) < 0:
            break
        shown.append(row)
    lines = found.lines[: len(shown)]
    if len(lines) < len(found.lines):
        others = found.counts - Counter(line.path for line in lines if line.column is not None)
        where = ", ".join(f"{shown_name(path)} ({count})" for path, count in others.most_common(20))
        count = f"{others.total()}{'' if found.is_whole else ' or'} more matches"
        rest = [*_rows(found.lines[len(shown) :])]  # It begins with its file's name again.
        way_on = remainders.keep("\n".join(rest if found.is_whole else [*rest, _TOO_MANY]))
        if others or not found.is_whole:
            shown.append(f"[Cut: {count}, most in {where or 'no file'}. {way_on} Or narrow the search.]")
        else:
            shown.append(f"[Cut: more lines follow the last match. {way_on}]")
    elif not found.is_whole:
        shown.append(_TOO_MANY)
    if any(len(line.text) > LONGEST_LINE for line in lines):
        shown.append(_LONG_LINES)
    if found.binaries:
        shown.append(f"[Binary files that match, and cannot be shown: {_named(found.binaries)}.]")
    return shown


def _rows(lines: Sequence[FoundLine]) -> Iterator[str]:
    """Yields one row for each line. The first of a file also has the file's name, as a heading."""
    has_context = any(line.column is None for line in lines)
    for before, line in zip([None, *lines], lines, strict=False):
        mark, text = "-" if line.column is None else ":", line.text.rstrip("\r")
        place = f"{line.number}{mark}"
        if line.column is not None and len(text) > LONGEST_LINE:
            place += f"{line.column + 1}:"
        row = f"{place} {shortened(text, LONGEST_LINE, around=line.column or 0)}"
        if before is None or before.path != line.path:
            row = f"=== {shown_name(line.path)}\n{row}"
        elif has_context and before.number + 1 != line.number:
            row = f"--\n{row}"
        yield row


def files(entries: Mapping[str, GitEntry], room: int) -> str:
    """Lists paths. If they do not fit, the deepest folders are given only by how many files they hold.

    The folder that holds them all is always opened, or to ask for it would only give the same line again.
    """
    if not entries:
        return ""
    shared = commonpath([dirname(path) for path in entries])
    shared_depth = len(shared.split("/")) if shared else 0
    for depth in range(max(path.count("/") for path in entries) + 1, shared_depth, -1):
        counts = Counter("/".join(path.split("/")[:depth]) for path in entries)
        text = "\n".join(_row_of(path, entries.get(path), count) for path, count in counts.items())
        if len(text) <= room:
            break
    return text


def _row_of(path: str, entry: GitEntry | None, count: int) -> str:
    if entry is None:
        return f"{shown_name(path)}/ ({count} files)"
    return shown_name(path) + _KINDS.get(entry.mode, "")


def not_searched(why: str, paths: Sequence[str]) -> list[str]:
    """Returns the line that names the paths which were not searched, if there are any."""
    return [f"[Not searched: {_named(paths)}, since {why}.]"] if paths else []


def _named(paths: Sequence[str]) -> str:
    return first_few([shown_name(path) for path in paths])
