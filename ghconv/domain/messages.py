"""Describes what people say and do in a thread on GitHub.

A `Message` is the one flat form in which providers report all of that, and in which the store keeps it.
Code that cares what has happened matches on `Message.what`, which has a type for each kind of happening.
"""

import hashlib
import re
from dataclasses import astuple, dataclass, fields, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import ClassVar, NamedTuple, Self, TypeAlias

from ghconv.domain.clock import now
from ghconv.domain.people import Person
from ghconv.domain.threads import Thread

HEARD_TWICE_WITHIN = timedelta(seconds=10)
"""A webhook has no time for an act such as labelling. Its thread's time stands in, and can be later."""

Lane: TypeAlias = int | None
"""A lane is where something was said: the id of a review thread's first comment, or `None` for the rest.

In a discussion, each top-level comment begins a lane, and only the opening is in none.
"""


class Kind(StrEnum):
    """Names each kind of message. The names are stored and begin each key, so they never change."""

    OPENED = "opened"
    COMMENT = "comment"
    REVIEW = "review"
    REVIEW_COMMENT = "review_comment"
    DISCUSSION_COMMENT = "discussion_comment"
    CLOSED = "closed"
    REOPENED = "reopened"
    LABELED = "labeled"
    EDITED = "edited"
    DELETED = "deleted"
    HINT = "hint"
    LABEL_ADDED = "label_added"
    ASSIGNED = "assigned"
    READY = "ready_for_review"
    PUSHED = "pushed"
    WORKFLOW_FAILED = "workflow_failed"
    CI_FAILED = "ci_failed"
    SCHEDULED = "scheduled"

    @property
    def is_text(self) -> bool:
        """Says whether a person wrote it, so that it can be edited or deleted."""
        return self in TEXT_KINDS

    @property
    def is_lifecycle(self) -> bool:
        return self in (Kind.CLOSED, Kind.REOPENED)


COMMENT_KINDS = (Kind.COMMENT, Kind.REVIEW, Kind.REVIEW_COMMENT, Kind.DISCUSSION_COMMENT)
TEXT_KINDS = (Kind.OPENED, *COMMENT_KINDS)
OPEN_ISSUE_EVENTS = (Kind.LABELED, Kind.ASSIGNED, Kind.READY)
"""GitHub lists these among an issue's events, under the same names. They count while the issue is open."""


class On(StrEnum):
    """Names the events that can set a rule off, as the settings write them."""

    ISSUE_OPENED = "issue_opened"
    DISCUSSION_OPENED = "discussion_opened"
    PULL_REQUEST_OPENED = "pull_request_opened"
    PULL_REQUEST_PUSHED = "pull_request_pushed"
    LABEL_ADDED = "label_added"
    ASSIGNED = "assigned"
    CI_FAILED = "ci_failed"
    SCHEDULE = "schedule"


@dataclass(frozen=True)
class Hunk:
    """Holds the code that a review thread is about."""

    path: str
    line: int | None
    diff: str


@dataclass(frozen=True)
class Revision:
    """Holds the stored facts of an edit or a deletion. Its message has the id of the text."""

    kind: Kind
    """The kind of the text that was edited or deleted."""
    digest: str = ""
    """A digest of the text after the edit, which is too short to give that away."""
    adds_mention: bool = False
    """Whether the bot's name was not in the text before. Only a webhook tells that."""
    retitled: bool = False
    """Whether a discussion's title differed from the stored one. GitHub keeps no history of that."""


@dataclass(frozen=True, kw_only=True)
class Comment:
    """Holds something that a person said or did in a thread."""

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
    is_approval: bool = False
    """Whether it is a review that approves. It is not stored, so only what the forge has just sent tells."""

    @property
    def key(self) -> str:
        return comment_key(self.kind, self.id)


@dataclass(frozen=True, kw_only=True)
class Message(Comment):
    """Holds a text or an act together with its thread. An act's `body` is only its stored form."""

    thread: Thread
    transferred: bool = False
    """Whether it was written in another repository, and arrived here with its issue."""
    revision: Revision | None = None

    @cached_property
    def what(self) -> "Happening":
        return _TYPES[self.kind].read(self)

    @property
    def key(self) -> str:
        """Returns the key under which it is stored once. That is the same by webhook and by sweep."""
        return self.what.key(self)

    @property
    def subject(self) -> str:
        """Returns the key of the text that it is, or whose edit or deletion it reports."""
        return text_key(self.revision.kind if self.revision else self.kind, self.id, self.thread)

    @property
    def text(self) -> str:
        """Returns all that its author wrote, which for an issue or a pull request includes the title."""
        return self.thread.text if self.kind is Kind.OPENED else self.body

    @property
    def rule_event(self) -> On | None:
        """Returns the event of the rules that care for it, if any can."""
        return opening_event(self.thread) if self.kind is Kind.OPENED else self.what.ON


@dataclass(frozen=True)
class Happening:
    """Says what a message reports. Who did it, where and when is in the message."""

    ON: ClassVar[On | None] = None
    """The event by which a rule names it."""
    IS_ONLY_FOR_RULES: ClassVar[bool] = False
    """Whether it is dropped unless a rule names it. It is then never a person's request."""
    HAS_NO_TIME_OF_ITS_OWN: ClassVar[bool] = False
    """Whether its webhook and its row in a list can give times that are `HEARD_TWICE_WITHIN` apart."""

    @classmethod
    def read(cls, message: Message) -> Self:
        return cls()

    def key(self, message: Message) -> str:
        raise NotImplementedError


class Opened(Happening):
    """A thread was opened. The message's body is its text."""

    def key(self, message: Message) -> str:
        return opening_key(message.thread)


class Commented(Happening):
    """Somebody wrote a comment or a review. The message's body is its text."""

    def key(self, message: Message) -> str:
        return comment_key(message.kind, message.id)


class ClosedOrReopened(Happening):
    """A thread was closed or reopened. The agent is told of that, and never answers it."""

    def key(self, message: Message) -> str:
        return _place_and_time(message)  # Its webhook carries no id.


@dataclass(frozen=True)
class Edited(Happening):
    """A text was edited. The message's author is the editor, or GHOST if that is not known."""

    text_key: str
    digest: str
    adds_mention: bool

    @classmethod
    def read(cls, message: Message) -> Self:
        assert message.revision
        return cls(message.subject, message.revision.digest, message.revision.adds_mention)

    def key(self, message: Message) -> str:
        return f"{Kind.EDITED}:{self.text_key}@{_seconds(message)}:{message.author.id}:{self.digest}"


@dataclass(frozen=True)
class Deleted(Happening):
    """A comment was deleted, or a whole thread."""

    text_key: str
    is_the_thread: bool

    @classmethod
    def read(cls, message: Message) -> Self:
        assert message.revision
        return cls(message.subject, is_the_thread=message.revision.kind is Kind.OPENED)

    def key(self, message: Message) -> str:
        return f"{Kind.DELETED}:{self.text_key}"


class Act(Happening):
    """Something was done to a thread, and not written in it.

    Its fields are texts, and are stored as the message's body with a space between them. So only the last
    may hold a space.
    """

    KIND: ClassVar[Kind]
    IS_ONLY_FOR_RULES = True

    @classmethod
    def read(cls, message: Message) -> Self:
        count = len(fields(cls))
        return cls(*message.body.split(" ", count - 1)[:count])

    @property
    def body(self) -> str:
        return " ".join(astuple(self))

    def message(self, thread: Thread, by: Person, at: datetime, url: str = "") -> Message:
        return happening(self.KIND, thread, by, at, self.body, url)

    def key(self, message: Message) -> str:
        return f"{_place_and_time(message)}:{message.author.id}:{text_digest(message.body.lower())}"


@dataclass(frozen=True)
class Hint(Act):
    """A webhook has left out what happened."""

    KIND = Kind.HINT
    IS_ONLY_FOR_RULES = False
    lookup: str
    """Where the provider must look, in a form of its own."""

    def key(self, message: Message) -> str:
        return f"{self.KIND}:{message.thread.key}:{hashlib.sha256(self.lookup.encode()).hexdigest()[:16]}"


@dataclass(frozen=True)
class LabelAdded(Act):
    """A label was added. It counts each time."""

    KIND = Kind.LABEL_ADDED
    ON = On.LABEL_ADDED
    HAS_NO_TIME_OF_ITS_OWN = True
    label: str


class ReviewLabelAdded(LabelAdded):
    """The label that starts a review was added. It counts once for each pull request and person.

    A provider reports every label as this. Intake, which knows the settings, makes the others `LabelAdded`.
    """

    KIND = Kind.LABELED
    IS_ONLY_FOR_RULES = False
    HAS_NO_TIME_OF_ITS_OWN = False

    def key(self, message: Message) -> str:
        # The author is part of it, so that a bot's label does not use up the key.
        return f"{self.KIND}:{message.thread.key}:{message.author.id}:{self.label.lower()}"


@dataclass(frozen=True)
class Assigned(Act):
    """Somebody was assigned to a thread."""

    KIND = Kind.ASSIGNED
    ON = On.ASSIGNED
    HAS_NO_TIME_OF_ITS_OWN = True
    login: str


class MadeReady(Act):
    """A draft was marked as ready for review."""

    KIND = Kind.READY
    ON = On.PULL_REQUEST_OPENED
    HAS_NO_TIME_OF_ITS_OWN = True


@dataclass(frozen=True)
class Pushed(Act):
    """A pull request has a new head."""

    KIND = Kind.PUSHED
    ON = On.PULL_REQUEST_PUSHED
    sha: str

    def key(self, message: Message) -> str:
        # It has the time, since a force-push can bring a head back. A list does not say who pushed.
        return f"{_place_and_time(message)}:{self.sha}"


@dataclass(frozen=True)
class WorkflowFailed(Act):
    """A workflow has failed, and its thread is not known yet. Its verdict passes it on as `CiFailed`."""

    KIND = Kind.WORKFLOW_FAILED
    ON = On.CI_FAILED
    sha: str
    head: str = ""
    """The branch, written `owner:branch` if that is in a fork."""

    def key(self, message: Message) -> str:
        return _key_of_a_run(message)


@dataclass(frozen=True)
class CiFailed(Act):
    """A workflow has failed on a pull request, or on the default branch."""

    KIND = Kind.CI_FAILED
    ON = On.CI_FAILED
    sha: str
    branch: str = ""
    """The default branch, if it failed there. The thread is then the one that a rule names."""

    @property
    def body(self) -> str:
        return f"{self.sha} {self.branch}" if self.branch else self.sha

    def key(self, message: Message) -> str:
        return _key_of_a_run(message)


@dataclass(frozen=True)
class Scheduled(Act):
    """A time on a rule's schedule has come."""

    KIND = Kind.SCHEDULED
    ON = On.SCHEDULE
    rule: str


_ACTS = (
    Hint,
    LabelAdded,
    ReviewLabelAdded,
    Assigned,
    MadeReady,
    Pushed,
    WorkflowFailed,
    CiFailed,
    Scheduled,
)
_TYPES: dict[Kind, type[Happening]] = {
    Kind.OPENED: Opened,
    **dict.fromkeys(COMMENT_KINDS, Commented),
    Kind.CLOSED: ClosedOrReopened,
    Kind.REOPENED: ClosedOrReopened,
    Kind.EDITED: Edited,
    Kind.DELETED: Deleted,
    **{act.KIND: act for act in _ACTS},
}
KINDS_THAT_SET_OFF_RULES = (Kind.OPENED, *(act.KIND for act in _ACTS if act.ON and act is not WorkflowFailed))
"""A failed workflow is not among them, since it has no thread yet."""


def opening_event(thread: Thread) -> On:
    if thread.is_discussion:
        return On.DISCUSSION_OPENED
    return On.PULL_REQUEST_OPENED if thread.is_pull else On.ISSUE_OPENED


def said_in(thread: Thread, comment: Comment) -> Message:
    return Message(thread=thread, **vars(comment))


def happening(kind: Kind, thread: Thread, by: Person, at: datetime, body: str = "", url: str = "") -> Message:
    """Returns the message of an act that a forge reports by its name. Other code uses `Act.message`."""
    return Message(thread=thread, kind=kind, id=thread.number, author=by, body=body, created_at=at, url=url)


def edit_of(text: Message, editor: Person, *, adds_mention: bool = False) -> Message:
    """Returns the news that a text was edited into what it says now."""
    at = text.changed_at or text.thread.updated_at
    return _news(text, Kind.EDITED, editor, at, Revision(text.kind, text_digest(text.text), adds_mention))


def deletion_of(text: Message, by: Person) -> Message:
    return _news(text, Kind.DELETED, by, now(), Revision(text.kind))


def _news(text: Message, kind: Kind, by: Person, at: datetime, revision: Revision) -> Message:
    """Leaves the text out. News can be late or out of order, so the worker asks GitHub what stands."""
    return replace(text, kind=kind, author=by, created_at=at, body="", hunk=None, revision=revision)


def text_digest(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:6]


def text_key(kind: Kind, github_id: int, thread: Thread) -> str:
    return opening_key(thread) if kind == Kind.OPENED else comment_key(kind, github_id)


def opening_key(thread: Thread) -> str:
    # A pull request has one id as an issue and another as a pull request, so its number serves instead.
    return f"{Kind.OPENED}:{thread.key}"


def comment_key(kind: Kind, github_id: int) -> str:
    return f"{kind}:{github_id}"  # Ids of different kinds can collide.


def _seconds(message: Message) -> str:
    return f"{message.created_at.timestamp():.0f}"


def _place_and_time(message: Message) -> str:
    return f"{message.kind}:{message.thread.key}@{_seconds(message)}"


def _key_of_a_run(message: Message) -> str:
    # The address is part of it, since two workflows can fail at one commit in the same second.
    digest = text_digest(f"{message.body.lower()} {message.url}")
    return f"{_place_and_time(message)}:{message.author.id}:{digest}"


class CommentRef(NamedTuple):
    """Names a comment or a review as GitHub knows it."""

    kind: Kind
    id: int

    @property
    def key(self) -> str:
        return comment_key(self.kind, self.id)


def comment_with_key(key: str) -> CommentRef | None:
    """Returns the comment that has this stored key, or `None` if the key is that of a thread's opening."""
    kind, _, github_id = key.partition(":")
    return None if kind == Kind.OPENED else CommentRef(Kind(kind), int(github_id))


_ANCHORS = {
    "issuecomment-": Kind.COMMENT,
    "discussioncomment-": Kind.DISCUSSION_COMMENT,
    "discussion_r": Kind.REVIEW_COMMENT,
    "r": Kind.REVIEW_COMMENT,
    "pullrequestreview-": Kind.REVIEW,
}


def comment_at(url: str) -> CommentRef | None:
    """Returns the comment that a link points at."""
    page, _, anchor = url.partition("#")
    match = re.fullmatch(r"(\D+)(\d{1,18})", anchor)
    if not (match and match[1] in _ANCHORS):
        return None
    # A pull request's page of files shows only review comments, whatever their anchors are called.
    return CommentRef(Kind.REVIEW_COMMENT if page.endswith("/files") else _ANCHORS[match[1]], int(match[2]))
