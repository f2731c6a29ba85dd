"""Says what a note is, and what may be kept as one."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.errors import DeniedError
from ghconv.domain.threads import Repo
from ghconv.text.code import code_span
from ghconv.text.redaction import redact
from ghconv.text.unseen import escape_unseen

LONGEST_NOTE = 500
TERMINAL = "terminal"


@dataclass(frozen=True, kw_only=True)
class NewNote:
    """Holds a note that is about to be kept."""

    key: str
    """The same whenever its command or its tool call runs again, so that it is kept once."""
    text: str
    author: str
    source: str = TERMINAL
    """The address of the comment that it came from, if it came from one."""
    about: str = ""
    """What the dismissed findings said, if the note is the reason for a dismissal."""
    by_model: bool = False
    """Whether the model has worded it. Its author then asked for that or approved it."""
    for_reviews: bool = False
    """Whether only reviews are told it, since it may tell of a held finding."""
    event_id: int | None = None
    """The event of its comment. The note is removed when that is deleted or forgotten."""
    task_id: int | None = None
    """The turn or the review whose words it holds. The note is removed when that is forgotten."""


@dataclass(frozen=True, kw_only=True)
class Note(NewNote):
    id: int
    created_at: datetime
    private: bool
    """Whether its repository was private when it was kept. It is held back if that is made public."""

    def is_held_back_in(self, repo: Repo) -> bool:
        return self.private and not repo.private


def note_text(text: str, secrets: Collection[str]) -> str:
    """Returns a text as it is kept, which is on one line and with no secret. Raises if it is no note."""
    if not (kept := " ".join(redact(text, secrets).split())):
        raise DeniedError("a note needs some text")
    if kept.endswith(":"):
        raise DeniedError("it ends in a colon. A note is one paragraph, with no block of code or quotation")
    if len(kept) > LONGEST_NOTE:
        raise DeniedError(f"a note has at most {LONGEST_NOTE} characters. Put longer guidance in AGENTS.md")
    return kept


def quoted(text: str) -> str:
    """Returns a note for a comment, in which it must show exactly and do nothing."""
    return code_span(escape_unseen(text))
