"""Holds a thread's texts as a session reads them. A session is a thread's lasting conversation."""

from dataclasses import dataclass

from ghconv.domain.messages import Message
from ghconv.domain.people import Role


@dataclass(frozen=True)
class ClassifiedText:
    """Holds a comment, its author's role, and whether it is outside text. Our own comments have no role."""

    comment: Message
    role: Role | None
    outside: str | None
    """Why it is outside text, if it is."""


@dataclass(frozen=True)
class LiveThread:
    """Holds all that stands in a thread on GitHub now, in every lane."""

    opening: Message
    comments: tuple[Message, ...]
    may_have_moved: bool = False
    """Whether it looks transferred, or converted to a discussion."""

    @property
    def texts(self) -> tuple[Message, ...]:
        return (self.opening, *self.comments)
