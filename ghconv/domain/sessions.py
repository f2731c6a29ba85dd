"""A session is a thread's lasting conversation. These are the ways in which it is read."""

from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.effects import Effect
from ghconv.domain.events import Source, Verdict
from ghconv.domain.messages import Hunk, Lane, Message
from ghconv.domain.people import Person, Role
from ghconv.domain.spend import Usage
from ghconv.domain.threads import Thread


@dataclass(frozen=True)
class Session:
    """Holds a thread's lasting conversation, in figures."""

    thread_id: int
    thread: Thread
    answered: int
    pending: int
    failed: int
    active_at: datetime


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Holds what the terminal calls a message: an event with its task, or a task that was requested."""

    key: str
    thread: Thread
    kind: str
    author: Person
    created_at: datetime
    github_id: int | None = None
    lane: Lane = None
    hunk: Hunk | None = None
    body: str = ""
    url: str = ""
    role: Role | None
    source: Source
    verdict: Verdict | None
    state: str
    """It is the state of its task if it has one, or "sending" while its reply is unconfirmed."""
    error: str | None
    due_at: datetime | None


@dataclass(frozen=True)
class Step:
    """Holds one change of state in the life of an event or a task."""

    at: datetime
    state: str
    detail: str


@dataclass(frozen=True)
class Exchange:
    """Holds an entry, with all that came of it."""

    entry: Entry
    steps: tuple[Step, ...]
    replies: tuple[Effect, ...]
    writes: tuple[Effect, ...]
    transcript: str | None
    usage: Usage
    by_rules: bool
    """All its tasks are those of rules."""

    @property
    def silence(self) -> str | None:
        """Returns why rules that were set off have ended with no reply, if they have."""
        is_silent = self.by_rules and self.entry.state == "done" and not self.replies
        return "; ".join(step.detail for step in self.steps if step.state == "done") if is_silent else None


@dataclass(frozen=True)
class ClassifiedText:
    """Holds a comment, its author's role, and whether it is outside text. Our own have no role."""

    comment: Message
    role: Role | None
    outside: str | None
    """It says why it is outside text, if it is."""


@dataclass(frozen=True)
class LiveThread:
    """Holds all that stands in a thread on GitHub now, in every lane."""

    opening: Message
    comments: tuple[Message, ...]
    may_have_moved: bool = False
    """It looks transferred, or converted to a discussion."""

    @property
    def texts(self) -> tuple[Message, ...]:
        return (self.opening, *self.comments)
