"""Finds a finding again in another version of its file, and tells whether a new one repeats it.

A finding is known by the code that it points at, and not by its line number or its wording.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ghconv.domain.errors import if_found
from ghconv.domain.files import lines_of
from ghconv.domain.pulls import FileDiff
from ghconv.event_loop import off_loop
from ghconv.features.forgetting.removal import words_of
from ghconv.features.reviews.findings import Anchor, Finding, FindingState
from ghconv.github import GitHub
from ghconv.text.marker import digest
from ghconv.text.redaction import redact_lines

_AROUND = 5
_DISTINCTIVE = 12  # Characters. Shorter code, such as `return None`, can be anyone's.
_CLOSE_LIKENESS = 20  # About two neighbours in their old places.
_MOSTLY = 0.75  # Two findings that share so much of their words make the same point.


def anchor_at(lines: Sequence[str], first: int, last: int) -> Anchor:
    """Returns the anchor of a range of lines, which count from 1."""
    code = tuple(lines[first - 1 : last])
    before, after = _around(lines, range(first, last + 1))
    copies = _copies(code, lines)
    nth = next(index for index, copy in enumerate(copies) if copy.start >= first)
    rival = max((_likeness(before, after, lines, copy) for copy in copies if copy != copies[nth]), default=-1)
    scope = next(_scopes(lines, copies[nth].start), "")
    return Anchor(first, code, before, after, scope, len(copies), nth, rival)


def follow(anchor: Anchor, lines: Sequence[str], *, other_file: bool = False) -> Anchor | None:
    """Finds the same code in another version of the file, however it is spaced."""
    seen = [*map(_hashed, lines)] if anchor.blind else lines
    copies = _copies(anchor.code, seen)
    scores = {copy: _likeness(anchor.before, anchor.after, seen, copy) for copy in copies}
    if not scores:
        return None
    best = max(copies, key=lambda copy: (scores[copy], -abs(copy.start - anchor.first_line)))
    if len(copies) == anchor.copies and scores[copies[anchor.nth]] == scores[best]:
        best = copies[anchor.nth]
    elif scores[best] <= anchor.rival:
        return None  # Ours was mended or removed, and this is one of the others.
    if not _is_the_original(anchor, seen, best, scores[best], other_file):
        return None
    return anchor_at(lines, best.start, best.stop - 1)


def _is_unchanged(old: Anchor, new: Anchor) -> bool:
    """Says whether the code is the same, indentation included, which a suggestion would bring back."""
    before, after = ([line.rstrip() for line in anchor.code if line.strip()] for anchor in (old, new))
    return before == after


def _is_same_code(old: Anchor, now_at: Anchor, reported: Anchor) -> bool:
    """Says whether a report is on the same code. A model points at a line more or less each time.

    A report that takes in new code is about that code.
    """
    shared = min(now_at.last_line, reported.last_line) - max(now_at.first_line, reported.first_line) + 1
    lines = _plain_lines(map(_hashed, reported.code) if old.blind else reported.code)
    nothing_new = set(lines) <= set(_plain_lines((*old.before, *old.code, *old.after)))
    size = len(now_at.code)
    a_corner = size > 5 and 2 * shared < size and now_at.last_line != reported.last_line
    return shared > 0 and nothing_new and not a_corner


def _has_lost_neighbours(anchor: Anchor, lines: Sequence[str]) -> bool:
    """Says whether a line that stood beside the code, such as a guard, is gone from the file."""
    present = set(_plain_lines(map(_hashed, lines) if anchor.blind else lines))
    return not present.issuperset(_plain_lines((*anchor.before, *anchor.after)))


def blinded(anchor: Anchor) -> Anchor:
    """Returns an anchor that can still be recognised, but no longer read."""
    if anchor.blind:
        return anchor
    code, before, after = (tuple(map(_hashed, lines)) for lines in (anchor.code, anchor.before, anchor.after))
    return replace(anchor, code=code, before=before, after=after, scope=_hashed(anchor.scope), blind=True)


def _is_the_original(anchor: Anchor, lines: Sequence[str], copy: range, score: int, other_file: bool) -> bool:
    """Says whether this is our code, and not the same words written anew somewhere else."""
    distinctive = sum(map(len, _plain_lines(anchor.code))) >= _DISTINCTIVE
    scope = _plain(anchor.scope)
    if score >= _CLOSE_LIKENESS or not _plain_lines(anchor.before + anchor.after):
        return True
    if scope and scope in _plain_lines(lines):
        return scope in _plain_lines(_scopes(lines, copy.start)) and (score > 0 or distinctive)
    return score > 0 or (distinctive and not scope and not other_file)


def _plain(line: str) -> str:
    return "".join(line.split())


def _plain_lines(lines: Iterable[str]) -> list[str]:
    return [plain for line in lines if (plain := _plain(line))]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _hashed(line: str) -> str:
    """Hashes a line, but keeps its indentation and about its length, which the rules above look at."""
    plain = _plain(line)
    length = max(len(plain), 6) if plain else 0
    return " " * _indent(line) + digest(plain, length)


def _copies(code: Sequence[str], lines: Sequence[str]) -> list[range]:
    """Returns the line numbers of each place where this code stands, however it is spaced."""
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    wanted, plain = _plain_lines(code), _plain_lines(lines)
    candidates = (at for at, line in enumerate(plain) if line == wanted[0])
    starts = (at for at in candidates if plain[at : at + len(wanted)] == wanted)
    return [range(numbers[at], numbers[at + len(wanted) - 1] + 1) for at in starts]


def _scopes(lines: Sequence[str], number: int) -> Iterator[str]:
    """Returns the lines that open the blocks around one, innermost first."""
    depth = _indent(lines[number - 1])
    for line in reversed(lines[: number - 1]):
        if len(line.strip()) > 1 and _indent(line) < depth:
            depth = _indent(line)
            yield line


def _around(lines: Sequence[str], span: range) -> tuple[tuple[str, ...], tuple[str, ...]]:
    first, end = span.start - 1, span.stop - 1
    return tuple(lines[max(first - _AROUND, 0) : first]), tuple(lines[end : end + _AROUND])


def _likeness(before: Sequence[str], after: Sequence[str], lines: Sequence[str], span: range) -> int:
    """Scores the neighbours. A nearer line counts for more, and twice if it is at the same distance."""
    above, below = _around(lines, span)
    score = 0
    for then, now in ((before[::-1], above[::-1]), (after, below)):
        present = _plain_lines(now)
        for distance, line in enumerate(_plain_lines(then)):
            if line in present:
                score += (_AROUND - distance) * (2 if present[distance : distance + 1] == [line] else 1)
    return score


def compare_findings(
    earlier: Finding, body: str, lines: Sequence[str]
) -> Literal["same", "possibly", "other"]:
    """Compares two findings, given the file's lines now. Only a person can rule out a reworded repeat."""
    old, new = words_of(earlier.body), words_of(body)
    shares_words = len(old & new) >= _MOSTLY * max(len(old | new), 1)
    is_alike = shares_words or earlier.body_digest == wording_digest(body)
    if not _has_lost_neighbours(earlier.anchor, lines):
        return "same" if is_alike else "possibly"
    if not is_alike:
        return "other"
    # A point that was dismissed while a guard stood can be right once the guard is gone.
    return "possibly" if earlier.state is FindingState.DISMISSED else "same"


def wording_digest(body: str) -> str:
    return digest(" ".join(sorted(words_of(body))), 16)


@dataclass(frozen=True)
class Head:
    """Holds a pull request's files at one commit, each read once, and without their secrets."""

    github: GitHub
    repo: str
    sha: str
    changed: Sequence[FileDiff]
    secrets: Collection[str]
    _read: dict[str, list[str] | None] = field(default_factory=dict)

    async def lines(self, path: str) -> list[str] | None:
        """Returns a text file's lines. One that is deleted keeps them, so that a finding can point there."""
        if path not in self._read:
            lines = None
            if (text := await self._text(path)) is not None:
                masked = await off_loop(redact_lines, text, self.secrets)
                lines = lines_of(masked.replace("\r\n", "\n").removesuffix("\r"))
            self._read[path] = lines
        return self._read[path]

    def deletes(self, path: str) -> bool:
        return any(file.path == path and file.status == "removed" for file in self.changed)

    async def _text(self, path: str) -> str | None:
        if self.deletes(path):
            rows = (row for file in self.changed if file.path == path for row in file.patch.split("\n"))
            return "".join(f"{row[1:]}\n" for row in rows if row.startswith("-")) or None
        with if_found():
            file = await self.github.file(self.repo, path, self.sha)
            return file.text if file.kind == "text" else None
        return None

    async def on_same_code(self, known: Iterable[Finding], path: str, anchor: Anchor) -> list[Finding]:
        """Returns those of the known findings that point at the code of a new one."""
        lines, found = await self.lines(path) or [], []
        for finding in known:
            now_at = await off_loop(follow, finding.anchor, lines, other_file=finding.path != path)
            if not (now_at and _is_same_code(finding.anchor, now_at, anchor)):
                continue
            # In another file it is the same only if it was moved there, and not copied.
            at_home = await self.lines(finding.path) if finding.path != path else None
            if not await off_loop(follow, finding.anchor, at_home or []):
                found.append(finding)
        return found

    async def relocate(self, held: Iterable[Finding]) -> dict[int, Finding | None]:
        """Finds where the code of each finding of another commit is now, if that code is unchanged."""
        return {finding.id: await self._relocate(finding) for finding in held if finding.sha != self.sha}

    async def _relocate(self, finding: Finding) -> Finding | None:
        paths = [finding.path]
        if self.deletes(finding.path) != finding.anchor.deleted or await self.lines(finding.path) is None:
            # It may have been renamed.
            paths = [file.path for file in self.changed if file.status in ("added", "renamed")][:50]
        for path in paths:
            lines, moved = await self.lines(path) or [], path != finding.path
            anchor = await off_loop(follow, finding.anchor, lines, other_file=moved)
            if anchor and _is_unchanged(finding.anchor, anchor):
                return replace(
                    finding, sha=self.sha, path=path, anchor=replace(anchor, deleted=self.deletes(path))
                )
        return None
