"""Makes a note of the reason for a dismissal, so that reviews of other pull requests learn from it."""

from collections.abc import Sequence
from dataclasses import replace

from ghconv.agent.tags import cut
from ghconv.notes.note import NewNote
from ghconv.reviews.findings import Finding

_LONGEST_ABOUT = 700
_STANDS_ALONE = (
    "\n\nThe review had read outside text, so the note does not have the finding's own words. If the "
    "reason is unclear without them, add a note that says what not to report."
)


def as_a_reason(note: NewNote, dismissed: Sequence[Finding]) -> NewNote:
    """Adds what the findings said, unless they could repeat outside text, which must never become a note."""
    inside = [finding for finding in dismissed if finding.is_inside]
    room = _LONGEST_ABOUT // max(len(inside), 1)
    about = " ".join(cut(" ".join(f"In {each.path}: {each.body}".split()), room) for each in inside[:5])
    return replace(note, about=about, for_reviews=True, task_id=dismissed[0].task_id)


def remark_on(dismissed: Sequence[Finding]) -> str:
    return "" if all(finding.is_inside for finding in dismissed) else _STANDS_ALONE
