"""Reads webhook payloads."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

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
    person,
)


class _OtherEvent(Payload):
    action: Any = None
    repository: dict[str, Any] | None = None


class _ThreadEvent(Payload):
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


class _Issues(_ThreadEvent):
    issue: IssueJson
    changes: dict[str, Any] | None = None

    def message(self) -> Message | None:
        message = self._opening_or_lifecycle(self.issue.value())
        return message and replace(message, transferred="old_issue" in (self.changes or {}))


class _PullRequest(_ThreadEvent):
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


class _IssueComment(_ThreadEvent):
    issue: IssueJson
    comment: CommentJson

    def message(self) -> Message | None:
        thread = self.issue.value().thread(self.repository.value())
        return said_in(thread, self.comment.value()) if self.action == "created" else None


class _Review(_ThreadEvent):
    pull_request: IssueJson
    review: ReviewJson

    def message(self) -> Message | None:
        thread = self.pull_request.value(is_pull=True).thread(self.repository.value())
        review = self.review.value()
        return said_in(thread, review) if review and self.action == "submitted" else None


class _ReviewComment(_ThreadEvent):
    pull_request: IssueJson
    comment: ReviewCommentJson

    def message(self) -> Message | None:
        thread = self.pull_request.value(is_pull=True).thread(self.repository.value())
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
            other = _OtherEvent.model_validate_json(payload)
            return Event(name, _text(other.action), _text((other.repository or {}).get("full_name")))
        event = _SHAPES[name].model_validate_json(payload)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        if problem["type"] == "json_invalid":
            raise UsageError(f"The payload is not JSON. {problem['msg']}.") from None
        place = ".".join(map(str, problem["loc"])) or "the top level"
        raise UsageError(f"The payload is not that of the event {name}: {place}: {problem['msg']}.") from None
    return Event(name, event.action, event.repository.full_name, event.message())


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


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
