"""Reads webhook payloads."""

from dataclasses import replace
from typing import Any

import msgspec

from ghconv.domain.deliveries import Event
from ghconv.domain.errors import UsageError
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Message, said_in
from ghconv.github.payloads import (
    CommentJson,
    IssueJson,
    LabelJson,
    Payload,
    RepoJson,
    ReviewCommentJson,
    ReviewJson,
    UserJson,
    decode,
    person,
)


class _Named(Payload):
    full_name: str | None = None


class _OtherEvent(Payload):
    action: str | None = None
    repository: _Named | None = None


class _Changes(Payload):
    old_issue: Payload | None = None


class _ThreadEvent(Payload, kw_only=True):
    action: str
    repository: RepoJson
    sender: UserJson | None = None

    def message(self) -> Message | None:
        raise NotImplementedError

    def _opening_or_lifecycle(self, issue: Issue) -> Message | None:
        repo = self.repository.value()
        if self.action == "opened":
            return issue.opening(repo)
        if self.action in ("closed", "reopened"):
            at = issue.closed_at if self.action == "closed" and issue.closed_at else issue.updated_at
            return IssueEvent(self.action, issue, person(self.sender), at).message(repo)
        return None


class _Issues(_ThreadEvent, kw_only=True):
    issue: IssueJson
    changes: _Changes | None = None

    def message(self) -> Message | None:
        message = self._opening_or_lifecycle(self.issue.value())
        return message and replace(message, transferred=bool(self.changes and self.changes.old_issue))


class _PullRequest(_ThreadEvent, kw_only=True):
    pull_request: IssueJson
    label: LabelJson | None = None

    def message(self) -> Message | None:
        pull = self.pull_request.value(is_pull=True)
        # Each event lists all the labels, so only the one that it is about counts.
        event = IssueEvent(
            self.action, pull, person(self.sender), pull.updated_at, self.label.name if self.label else ""
        )
        return (
            event.message(self.repository.value())
            if event.labels_an_open_pull
            else self._opening_or_lifecycle(pull)
        )


class _IssueComment(_ThreadEvent, kw_only=True):
    issue: IssueJson
    comment: CommentJson

    def message(self) -> Message | None:
        thread = self.issue.thread(self.repository)
        return said_in(thread, self.comment.value()) if self.action == "created" else None


class _Review(_ThreadEvent, kw_only=True):
    pull_request: IssueJson
    review: ReviewJson

    def message(self) -> Message | None:
        thread = self.pull_request.thread(self.repository, is_pull=True)
        review = self.review.value()
        return said_in(thread, review) if review and self.action == "submitted" else None


class _ReviewComment(_ThreadEvent, kw_only=True):
    pull_request: IssueJson
    comment: ReviewCommentJson

    def message(self) -> Message | None:
        thread = self.pull_request.thread(self.repository, is_pull=True)
        return said_in(thread, self.comment.value()) if self.action == "created" else None


_SHAPES: dict[str, type[_ThreadEvent]] = {
    "issues": _Issues,
    "pull_request": _PullRequest,
    "issue_comment": _IssueComment,
    "pull_request_review": _Review,
    "pull_request_review_comment": _ReviewComment,
}


def read_event(name: str, payload: bytes) -> Event:
    try:
        if name not in _SHAPES:
            other = decode(_OtherEvent, payload)
            return Event(name, other.action, other.repository.full_name if other.repository else None)
        event = decode(_SHAPES[name], payload)
    except msgspec.ValidationError as error:
        raise UsageError(f"The payload is not that of the event {name}: {error}.") from None
    except msgspec.DecodeError as error:
        raise UsageError(f"The payload is not JSON. {error}.") from None
    return Event(name, event.action, event.repository.full_name, event.message())


def guess_event(payload: dict[str, Any]) -> str | None:
    """A saved payload has lost the header that names its event, but its keys mostly tell."""
    for name, keys in (
        ("ping", {"zen"}),
        ("pull_request_review", {"pull_request", "review"}),
        ("pull_request_review_comment", {"pull_request", "comment"}),
        ("pull_request_review_thread", {"pull_request", "thread"}),
        ("pull_request", {"pull_request"}),
        ("issue_comment", {"issue", "comment"}),
        ("issues", {"issue"}),
        ("discussion_comment", {"discussion", "comment"}),
        ("commit_comment", {"comment", "repository"}),
        ("push", {"commits"}),
    ):
        if keys <= payload.keys():
            return name
    return None
