"""Says whether a finding makes the same point as an earlier one on the same code."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from ghconv.features.forgetting.removal import words_of
from ghconv.features.reviews.anchors import has_lost_neighbours
from ghconv.features.reviews.findings import Finding, FindingState

_MOSTLY = 0.75


def compare(earlier: Finding, body: str, lines: Sequence[str]) -> Literal["same", "possibly", "other"]:
    """Compares two findings, given the file's lines now. Only a person can rule out a reworded repeat."""
    old, new = words_of(earlier.body), words_of(body)
    shares_words = len(old & new) >= _MOSTLY * max(len(old | new), 1)
    is_alike = shares_words or earlier.body_digest == wording_digest(body)
    if not has_lost_neighbours(earlier.anchor, lines):
        return "same" if is_alike else "possibly"
    if not is_alike:
        return "other"
    # A point that was dismissed while a guard stood can be right once the guard is gone.
    return "possibly" if earlier.state is FindingState.DISMISSED else "same"


def wording_digest(body: str) -> str:
    return hashlib.sha256(" ".join(sorted(words_of(body))).encode()).hexdigest()[:16]
