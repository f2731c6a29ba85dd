"""Makes a note of the reason for a dismissal, so that reviews of other pull requests learn from it."""

from collections.abc import Sequence
from dataclasses import replace

from ghconv.agent.tags import cut
from ghconv.features.notes.note import NewNote
from ghconv.features.reviews.findings import Finding

_LONGEST_ABOUT, _MOST_FINDINGS = 700, 5
_STANDS_ALONE = (
    "\n\nThe review had read outside text, so the note does not have the finding's own words. If the "
    "reason is unclear without them, add a note that says what not to report."
)


def as_a_reason(note: NewNote, dismissed: Sequence[Finding]) -> NewNote:
    """Adds what the findings said, unless they could repeat outside text, which must never become a note."""
    inside = [finding for finding in dismissed if finding.is_inside_text][:_MOST_FINDINGS]
    said = (" ".join(f"In {finding.path}: {finding.body}".split()) for finding in inside)
    about = "\n".join(cut(each, _LONGEST_ABOUT // len(inside)) for each in said)
    # What is erased from one review is erased from the later ones too, so the latest stands for them all.
    return replace(note, about=about, for_reviews=True, task_id=max(finding.task_id for finding in dismissed))


def remark_on(dismissed: Sequence[Finding]) -> str:
    return "" if all(finding.is_inside_text for finding in dismissed) else _STANDS_ALONE
