"""A finding is known by the code that it points at, not by its line number or its wording."""

from collections.abc import Sequence

from ghconv.domain.reviews import Anchor

_AROUND = 5
_DISTINCTIVE = 12  # Characters. Shorter code, such as `return None`, can be anyone's.


def anchor_at(lines: Sequence[str], first: int, last: int) -> Anchor:
    code, before, after = tuple(lines[first - 1 : last]), *_around(lines, first, last - first + 1)
    copies = _copies(code, lines)
    rival = max((_likeness(before, after, lines, at, len(code)) for at in copies if at != first), default=-1)
    return Anchor(first, code, before, after, len(copies), copies.index(first), rival)


def follow(anchor: Anchor, lines: Sequence[str]) -> Anchor | None:
    """The same code in another version of the file, however it is indented."""
    copies, length = _copies(anchor.code, lines), len(anchor.code)
    scores = {at: _likeness(anchor.before, anchor.after, lines, at, length) for at in copies}
    if not scores:
        return None
    best = max(copies, key=lambda at: (scores[at], -abs(at - anchor.first_line)))
    if len(copies) == anchor.copies and scores[copies[anchor.nth]] == scores[best]:
        best = copies[anchor.nth]
    elif scores[best] <= anchor.rival:
        return None  # Ours was mended or removed, and this is one of the others.
    common = sum(len(_plain(line)) for line in anchor.code) < _DISTINCTIVE
    if common and not scores[best] and any(map(_plain, anchor.before + anchor.after)):
        return None
    return anchor_at(lines, best, best + length - 1)


def is_unchanged(old: Anchor, new: Anchor) -> bool:
    """A suggestion would bring back the old indentation."""
    return [line.rstrip() for line in old.code] == [line.rstrip() for line in new.code]


def is_same_place(one: Anchor, other: Anchor) -> bool:
    """A model points at one fault with a line more or less from one review to the next."""
    shared = min(one.last_line, other.last_line) - max(one.first_line, other.first_line) + 1
    lengths = sorted([len(one.code), len(other.code)])
    return shared > 0 and (lengths[1] <= 5 or 2 * shared >= lengths[1] or one.last_line == other.last_line)


def _plain(line: str) -> str:
    return "".join(line.split())


def _copies(code: Sequence[str], lines: Sequence[str]) -> list[int]:
    wanted, plain = [*map(_plain, code)], [*map(_plain, lines)]
    return [
        at + 1
        for at, line in enumerate(plain)
        if line == wanted[0] and plain[at : at + len(wanted)] == wanted
    ]


def _around(lines: Sequence[str], first: int, length: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    end = first - 1 + length
    return tuple(lines[max(first - 1 - _AROUND, 0) : first - 1]), tuple(lines[end : end + _AROUND])


def _likeness(
    before: Sequence[str], after: Sequence[str], lines: Sequence[str], first: int, length: int
) -> int:
    """A nearer line counts for more, and twice if it is still at the same distance."""
    above, below = _around(lines, first, length)
    score = 0
    for then, now in ((before[::-1], above[::-1]), (after, below)):
        present = [*map(_plain, now)]
        for distance, line in enumerate(map(_plain, then)):
            if line and line in present:
                score += (_AROUND - distance) * (2 if present[distance : distance + 1] == [line] else 1)
    return score
