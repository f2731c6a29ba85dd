import hashlib
import re
from dataclasses import dataclass, replace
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

Source: TypeAlias = Literal["webhook", "sweep", "replay", "tool", "terminal", "turn"]


class Kind(StrEnum):
    OPENED = "opened"
    COMMENT = "comment"
    REVIEW = "review"
    REVIEW_COMMENT = "review_comment"
    CLOSED = "closed"
    REOPENED = "reopened"
    LABELED = "labeled"  # Its body is the label.
    REQUEST = "request"  # For a review, by a tool or from the terminal. Its `node_id` names the origin.
    EDITED = "edited"  # Its author is the editor, or GHOST if that is not known.
    DELETED = "deleted"

    @property
    def starts_review(self) -> bool:
        return self in (Kind.LABELED, Kind.REQUEST)

    @property
    def is_lifecycle(self) -> bool:
        return self in (Kind.CLOSED, Kind.REOPENED)

    @property
    def is_text(self) -> bool:
        """Whether a person wrote it, so that it can be edited or deleted."""
        return self in (Kind.OPENED, Kind.COMMENT, Kind.REVIEW, Kind.REVIEW_COMMENT)


@dataclass(frozen=True)
class Hunk:
    """The code that a review thread is about."""

    path: str
    line: int | None
    diff: str


@dataclass(frozen=True)
class Revision:
    """What an edit or a deletion is about. The text's id is that of the message which tells of it."""

    kind: Kind
    digest: str = ""
    """It tells the text after the edit from other versions, and is too short to give it away."""
    adds_mention: bool = False
    """The bot's name was not in the text before. Only a webhook tells that."""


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
    revision: Revision | None = None

    @property
    def subject(self) -> str:
        """The key of the text that it is, or that it tells of."""
        kind = self.revision.kind if self.revision else self.kind
        # A pull request has one id as an issue and another as a pull request.
        return f"{kind}:{self.thread.key if kind is Kind.OPENED else self.id}"

    @property
    def text(self) -> str:
        """All that its author wrote, which for an issue or a pull request includes the title."""
        return self.thread.text if self.kind is Kind.OPENED else self.body

    @property
    def key(self) -> str:
        if self.kind is Kind.OPENED:
            return self.subject
        if self.kind is Kind.DELETED:
            return f"{self.kind}:{self.subject}"
        if self.revision:
            when = f"{self.created_at.timestamp():.0f}"
            return f"{self.kind}:{self.subject}@{when}:{self.author.id}:{self.revision.digest}"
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


def edit_of(text: Message, editor: Person, *, adds_mention: bool = False) -> Message:
    """The news that a text was edited into what it says now."""
    at = text.changed_at or text.thread.updated_at
    return _news(text, Kind.EDITED, editor, at, Revision(text.kind, text_digest(text.text), adds_mention))


def deletion_of(text: Message, by: Person) -> Message:
    return _news(text, Kind.DELETED, by, now(), Revision(text.kind))


def _news(text: Message, kind: Kind, by: Person, at: datetime, revision: Revision) -> Message:
    """It holds none of the text. News can be late or out of order, so the worker asks GitHub what stands."""
    return replace(text, kind=kind, author=by, created_at=at, body="", hunk=None, revision=revision)


def text_digest(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:6]


_ANCHORS = {
    "issuecomment-": Kind.COMMENT,
    "discussion_r": Kind.REVIEW_COMMENT,
    "r": Kind.REVIEW_COMMENT,
    "pullrequestreview-": Kind.REVIEW,
}


def comment_at(url: str) -> tuple[Kind, int] | None:
    """The kind and the id of the comment that a link points at."""
    match = re.fullmatch(r"(\D+)(\d{1,18})", url.partition("#")[2])
    return (_ANCHORS[match[1]], int(match[2])) if match and match[1] in _ANCHORS else None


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
    """Those that have yet to run."""
    question: bool = True
    """The text goes to the model, after any commands."""
    report: str = ""
    """What code has to say of the commands so far. The reply begins with it."""

    @property
    def takes_its_turn(self) -> bool:
        """Whether its next step waits for the turns before it."""
        if self.commands:
            return all(command.takes_its_turn for command in self.commands)
        return self.question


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
    def report(self) -> str:
        return self.verdict.report if self.verdict else ""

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
