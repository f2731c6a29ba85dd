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
    """A thread's lasting conversation, in figures."""

    thread_id: int
    thread: Thread
    answered: int
    pending: int
    failed: int
    active_at: datetime


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What the terminal calls a message: an event together with its task, or a task that was requested."""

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
    """That of its task if it has one, or "sending" while its reply is unconfirmed."""
    error: str | None
    due_at: datetime | None


@dataclass(frozen=True)
class Step:
    """One change of state in the life of an event or a task."""

    at: datetime
    state: str
    detail: str


@dataclass(frozen=True)
class Exchange:
    """An entry, with all that came of it."""

    entry: Entry
    steps: tuple[Step, ...]
    replies: tuple[Effect, ...]
    writes: tuple[Effect, ...]
    transcript: str | None
    usage: Usage


@dataclass(frozen=True)
class Memory:
    """What the agent has of a session. Only the agent can read a transcript."""

    transcripts: tuple[str, ...] = ()
    heard: frozenset[str] = frozenset()
    """The keys of what those transcripts hold."""
    outside: str | None = None
    """The first outside text that the session read. From then on, every tool write waits for approval."""
    confidential: bool = False
    """It read another private repository."""
    forgotten_at: datetime | None = None


@dataclass(frozen=True)
class ClassifiedText:
    """A comment and its author's role. Ours have no role."""

    comment: Message
    role: Role | None
    outside: str | None
    """Why it is outside text, if it is."""


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What a turn adds to the session: the request, and what happened since the last turn."""

    thread: Thread
    request: ClassifiedText
    opening: ClassifiedText | None
    """Set if the agent has yet to read the thread's title and body."""
    earlier: tuple[ClassifiedText, ...]
    left_out: int
    outcomes: tuple[Effect, ...]
    code_outside: str | None
    """Why the code that review comments point at is outside text, if it is."""
    heard: frozenset[str]
    room: int
    """The characters that the request may take, and the opening too."""

    @property
    def said(self) -> list[ClassifiedText]:
        return [said for said in (self.opening, *self.earlier, self.request) if said]

    @property
    def outside(self) -> str | None:
        return next((said.outside for said in self.said if said.outside), self.code_outside)


@dataclass(frozen=True)
class LiveThread:
    """All that stands in a thread on GitHub now, in every lane."""

    opening: Message
    comments: tuple[Message, ...]

    @property
    def texts(self) -> tuple[Message, ...]:
        return (self.opening, *self.comments)
