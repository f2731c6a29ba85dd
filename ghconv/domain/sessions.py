from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.effects import Effect
from ghconv.domain.messages import Comment, Message, Step, StoredMessage
from ghconv.domain.people import Role
from ghconv.domain.threads import Thread


@dataclass(frozen=True)
class Session:
    """A thread's lasting conversation, in figures."""

    thread_id: int
    thread: Thread
    answered: int
    pending: int
    failed: int
    active_at: datetime


@dataclass(frozen=True)
class Exchange:
    """A message, with all that came of it."""

    stored: StoredMessage
    steps: tuple[Step, ...]
    effects: tuple[Effect, ...]


@dataclass(frozen=True)
class Memory:
    """What the agent has of a session. Only the agent can read a transcript."""

    transcripts: tuple[str, ...]
    heard: frozenset[str]
    """The keys of what those transcripts hold."""


@dataclass(frozen=True)
class Said:
    """An earlier comment and its author's role. Ours have no role."""

    comment: Comment
    role: Role | None


@dataclass(frozen=True)
class Briefing:
    """What a turn adds to the session: the request, and what happened since the last turn."""

    request: Message
    role: Role
    opener_role: Role | None
    """Set if the agent has yet to read the thread's title and body."""
    earlier: tuple[Said, ...]
    left_out: int
    heard: frozenset[str]
