from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, TypeAlias

from ghconv.domain.clock import now
from ghconv.domain.commands import Command
from ghconv.domain.jobs import Stage
from ghconv.domain.people import Person, Role
from ghconv.domain.threads import Thread

Lane: TypeAlias = int | None
"""Where something was said: the id of a review thread's first comment, or `None` for the main comments."""

Source: TypeAlias = Literal["webhook", "sweep", "replay", "tool", "terminal"]


class Kind(StrEnum):
    OPENED = "opened"
    COMMENT = "comment"
    REVIEW = "review"
    REVIEW_COMMENT = "review_comment"
    CLOSED = "closed"
    REOPENED = "reopened"
    LABELED = "labeled"  # Its body is the label.
    REQUEST = "request"  # For a review, by a tool or from the terminal. Its `node_id` names the origin.

    @property
    def starts_review(self) -> bool:
        return self in (Kind.LABELED, Kind.REQUEST)

    @property
    def is_lifecycle(self) -> bool:
        return self in (Kind.CLOSED, Kind.REOPENED)


@dataclass(frozen=True)
class Hunk:
    """The code that a review thread is about."""

    path: str
    line: int | None
    diff: str


@dataclass(frozen=True, kw_only=True)
class Comment:
    """Something a person said or did in a thread."""

    kind: Kind
    id: int
    author: Person
    body: str
    created_at: datetime
    url: str = ""
    node_id: str = ""
    lane: Lane = None
    hunk: Hunk | None = None
    changed_at: datetime | None = None
    """When GitHub last touched it, if that was after it was written. That is mostly an edit."""

    @property
    def key(self) -> str:
        # Ids of different kinds can collide.
        return f"{self.kind}:{self.id}"


@dataclass(frozen=True, kw_only=True)
class Message(Comment):
    """One inbound item. Its key is the same on every transport."""

    thread: Thread
    transferred: bool = False
    """It was written in another repository, and arrived here with its issue."""

    @property
    def key(self) -> str:
        if self.kind is Kind.OPENED:
            # A pull request has one id as an issue and another as a pull request.
            return f"{self.kind}:{self.thread.key}"
        if self.kind is Kind.LABELED:
            # With its author, so that a bot's label does not use up the key.
            return f"{self.kind}:{self.thread.key}:{self.author.id}:{self.body.lower()}"
        if self.kind is Kind.REQUEST:
            return f"{self.kind}:{self.node_id}"
        if self.kind.is_lifecycle:
            # Its webhook carries no id.
            return f"{self.kind}:{self.thread.key}@{self.created_at.timestamp():.0f}"
        return super().key


def said_in(thread: Thread, comment: Comment) -> Message:
    return Message(thread=thread, **vars(comment))


def review_request(thread: Thread, author: Person, origin: str, words: str = "") -> Message:
    return Message(
        thread=thread,
        kind=Kind.REQUEST,
        id=thread.number,
        node_id=origin,
        author=author,
        body=words,
        created_at=now(),
    )


class Action(StrEnum):
    ANSWER = "answer"
    NOTE = "note"
    REFUSE = "refuse"
    IGNORE = "ignore"
    WAIT = "wait"


@dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str
    commands: tuple[Command, ...] = ()
    """If there are any, they are what is answered, and not the text."""


class State(StrEnum):
    STORED = "stored"
    WAITING = "waiting"
    DEFERRED = "deferred"  # Until the budget resets.
    DECIDED = "decided"
    RUNNING = "running"
    READY = "ready"
    SENDING = "sending"
    DONE = "done"
    NOTED = "noted"
    IGNORED = "ignored"
    FAILED = "failed"
    STOPPED = "stopped"


@dataclass(frozen=True)
class StoredMessage:
    """A message and how far it has come."""

    id: int
    thread_id: int
    message: Message
    source: Source
    stored_at: datetime
    state: State
    verdict: Verdict | None
    role: Role | None
    stage: Stage
    version: int
    """Rises with every arrow, so that whoever holds an older view can change nothing."""
    attempts: int
    failures: int
    crashes: int
    error: str | None
    due_at: datetime | None
    """When it next needs work. `None` once it is settled."""

    @property
    def commands(self) -> tuple[Command, ...]:
        return self.verdict.commands if self.verdict else ()

    @property
    def was_cut_short(self) -> bool:
        """Its last attempt left no word of how it ended, as when the process is killed."""
        return self.state is State.RUNNING and self.error is None


@dataclass(frozen=True)
class Step:
    """One arrow in a message's life."""

    at: datetime
    state: State
    detail: str
