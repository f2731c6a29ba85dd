"""What ghconv keeps of people's texts, and what it knows of their edits."""

from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.people import Role


@dataclass(frozen=True, slots=True)
class Copy:
    """One copy in the store of something that was written on GitHub."""

    key: str
    text: str
    follows_edits: bool
    """It should equal the text as it stands. Any other copy must change only if words were removed."""


@dataclass(frozen=True)
class KnownEdit:
    editor: str
    """A login, which is GHOST's if nobody is known."""
    digest: str


@dataclass(frozen=True, slots=True)
class Arrived:
    """When a message came, and its author's role then."""

    position: int
    created_at: datetime
    role: Role | None
