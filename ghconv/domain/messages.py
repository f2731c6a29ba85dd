"""What people say and do in a thread on GitHub."""

import hashlib
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TypeAlias

from ghconv.domain.clock import now
from ghconv.domain.people import Person
from ghconv.domain.threads import Thread

HEARD_TWICE_WITHIN = timedelta(seconds=10)
"""A webhook has no time for an act such as labelling. Its thread's time stands in, and can be later."""

Lane: TypeAlias = int | None
"""Where something was said: the id of a review thread's first comment, or `None` for the main comments.

In a discussion, each top-level comment begins a lane, and only the opening is in none.
"""


class Kind(StrEnum):
    OPENED = "opened"
    COMMENT = "comment"
    REVIEW = "review"
    REVIEW_COMMENT = "review_comment"
    DISCUSSION_COMMENT = "discussion_comment"
    CLOSED = "closed"
    REOPENED = "reopened"
    LABELED = "labeled"  # Its body is the label.
    EDITED = "edited"  # Its author is the editor, or GHOST if that is not known.
    DELETED = "deleted"
    HINT = "hint"  # A webhook that leaves out what happened. Its body tells the provider where to look.
    # The rest are heard only for the sake of rules.
    LABEL_ADDED = "label_added"  # Its body is a label other than the one that starts a review.
    ASSIGNED = "assigned"  # Its body is the assignee's login.
    READY = "ready_for_review"
    PUSHED = "pushed"  # Its body is the new head.
    WORKFLOW_FAILED = "workflow_failed"  # Its thread is not known yet. See `domain.checks.FailedRun`.
    CI_FAILED = "ci_failed"  # Its body is the commit.
    SCHEDULED = "scheduled"  # Its body is the rule's name.
    INSTRUCTION = "instruction"  # It is a rule's `do` as the request of its turn, and is never stored.

    @property
    def is_for_rules(self) -> bool:
        return not (
            self.is_text or self.is_lifecycle or self in (Kind.LABELED, Kind.EDITED, Kind.DELETED, Kind.HINT)
        )

    @property
    def may_set_off_rules(self) -> bool:
        has_a_thread = self is not Kind.WORKFLOW_FAILED
        return (self.is_for_rules and has_a_thread) or self in (Kind.OPENED, Kind.LABELED)

    @property
    def has_no_time_of_its_own(self) -> bool:
        """Its webhook and its row in a list can give times that are `HEARD_TWICE_WITHIN` apart."""
        return self in (Kind.LABEL_ADDED, Kind.ASSIGNED, Kind.READY)

    @property
    def is_lifecycle(self) -> bool:
        return self in (Kind.CLOSED, Kind.REOPENED)

    @property
    def is_text(self) -> bool:
        """Whether a person wrote it, so that it can be edited or deleted."""
        return self in (Kind.OPENED, Kind.COMMENT, Kind.REVIEW, Kind.REVIEW_COMMENT, Kind.DISCUSSION_COMMENT)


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
    retitled: bool = False
    """A discussion's title was no longer the stored one. GitHub keeps no history of that."""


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
    """A comment together with its thread. Its key is the same on every transport."""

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
        if self.kind is Kind.HINT:
            return f"{self.kind}:{self.thread.key}:{hashlib.sha256(self.body.encode()).hexdigest()[:16]}"
        if self.kind is Kind.LABELED:
            # With its author, so that a bot's label does not use up the key.
            return f"{self.kind}:{self.thread.key}:{self.author.id}:{self.body.lower()}"
        if self.kind is Kind.PUSHED:
            # With its time, since a force-push can bring a head back. A list does not say who pushed.
            return f"{self.kind}:{self.thread.key}@{self.created_at.timestamp():.0f}:{self.body}"
        if self.kind.is_for_rules:
            when = f"{self.created_at.timestamp():.0f}"
            what = self.body.lower()
            if self.kind in (Kind.WORKFLOW_FAILED, Kind.CI_FAILED):
                what += f" {self.url}"  # Two workflows can fail at one commit in the same second.
            return f"{self.kind}:{self.thread.key}@{when}:{self.author.id}:{text_digest(what)}"
        if self.kind.is_lifecycle:
            # Its webhook carries no id.
            return f"{self.kind}:{self.thread.key}@{self.created_at.timestamp():.0f}"
        return super().key


def said_in(thread: Thread, comment: Comment) -> Message:
    return Message(thread=thread, **vars(comment))


def happening(kind: Kind, thread: Thread, by: Person, at: datetime, body: str = "", url: str = "") -> Message:
    """Returns the news of something that was done to a thread, and not written in it."""
    return Message(thread=thread, kind=kind, id=thread.number, author=by, body=body, created_at=at, url=url)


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
    "discussioncomment-": Kind.DISCUSSION_COMMENT,
    "discussion_r": Kind.REVIEW_COMMENT,
    "r": Kind.REVIEW_COMMENT,
    "pullrequestreview-": Kind.REVIEW,
}


def comment_at(url: str) -> tuple[Kind, int] | None:
    """The kind and the id of the comment that a link points at."""
    page, _, anchor = url.partition("#")
    match = re.fullmatch(r"(\D+)(\d{1,18})", anchor)
    if not (match and match[1] in _ANCHORS):
        return None
    # A pull request's page of files shows only review comments, whatever their anchors are called.
    return Kind.REVIEW_COMMENT if page.endswith("/files") else _ANCHORS[match[1]], int(match[2])
