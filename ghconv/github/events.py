"""Reads GitHub's webhook payloads into messages."""

from dataclasses import replace
from typing import Any

import msgspec

from ghconv.domain.errors import UsageError
from ghconv.domain.events import ParsedPayload
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Kind, Message, Pushed, deletion_of, edit_of, said_in
from ghconv.github.news import ON_GITHUB, topic_of
from ghconv.github.payloads import (
    CommentJson,
    DiscussionCommentJson,
    DiscussionJson,
    IssueJson,
    LabelJson,
    Payload,
    RepoJson,
    ReviewCommentJson,
    ReviewJson,
    T,
    UserJson,
    WorkflowRunJson,
    decode,
    person,
    subject_of,
)
from ghconv.text.own_words import may_mention


class _Named(Payload):
    full_name: str | None = None


class _OtherEvent(Payload):
    action: str | None = None
    repository: _Named | None = None


class _Before(Payload):
    text: str | None = msgspec.field(name="from", default=None)


class _Changes(Payload):
    old_issue: Payload | None = None
    title: _Before | None = None
    body: _Before | None = None


class _ThreadEvent(Payload, kw_only=True):
    action: str
    repository: RepoJson
    sender: UserJson | None = None
    changes: _Changes | None = None

    def message(self) -> Message | None:
        """Returns what has happened, for an action other than an edit or a deletion."""
        return self.text() if self.action in ("created", "submitted") else None

    def text(self) -> Message | None:
        """Returns the text that the event is about, as it stands after the event."""
        raise NotImplementedError

    def edit_or_deletion(self, bot_name: str | None) -> Message | None:
        text, sender, changes = self.text(), person(self.sender), self.changes or _Changes()
        if text is None:
            return None
        if self.action == "deleted":
            return deletion_of(text, sender)
        if not (changes.title or changes.body) or (sender.is_bot and sender == text.author):
            return None  # Only a base branch was changed, or a bot keeps its own report current.
        title = text.thread.title if text.kind is Kind.OPENED else ""
        before = f"{_earlier(changes.title, title)}\n{_earlier(changes.body, text.body)}"
        is_named_anew = bot_name and may_mention(text.text, bot_name) and not may_mention(before, bot_name)
        return edit_of(text, sender, adds_mention=bool(is_named_anew))


def _earlier(change: _Before | None, current: str) -> str:
    """Returns a title or a body as it was before an edit."""
    if change is None:
        return current
    return change.text or ""


class _ActOnAThread(_ThreadEvent, kw_only=True):
    # Each event lists all the labels and assignees, so only the one that it is about counts.
    label: LabelJson | None = None
    assignee: UserJson | None = None

    def _act_on(self, issue: Issue) -> Message | None:
        repo = self.repository.value()
        if self.action == "opened":
            return issue.opening(repo)
        at = issue.closed_at if self.action == "closed" and issue.closed_at else issue.updated_at
        subject = subject_of(self.label, self.assignee)
        return IssueEvent(self.action, issue, person(self.sender), at, subject).message(repo)


class _Issues(_ActOnAThread, kw_only=True):
    issue: IssueJson

    def text(self) -> Message:
        return self.issue.value().opening(self.repository.value())

    def message(self) -> Message | None:
        message = self._act_on(self.issue.value())
        if message and self.changes and self.changes.old_issue:
            return replace(message, transferred=True)
        return message


class _PullRequest(_ActOnAThread, kw_only=True):
    pull_request: IssueJson

    def text(self) -> Message:
        return self.pull_request.value(is_pull=True).opening(self.repository.value())

    def message(self) -> Message | None:
        pull = self.pull_request.value(is_pull=True)
        if self.action != "synchronize":
            return self._act_on(pull)
        thread = pull.thread(self.repository.value())
        return Pushed(pull.head_sha).message(thread, person(self.sender), pull.updated_at, pull.url)


class _WorkflowRun(_ThreadEvent, kw_only=True):
    workflow_run: WorkflowRunJson

    def text(self) -> None:
        return None

    def message(self) -> Message | None:
        run = self.workflow_run.failure() if self.action == "completed" else None
        return run.message(self.repository.value()) if run else None


class _IssueComment(_ThreadEvent, kw_only=True):
    issue: IssueJson
    comment: CommentJson

    def text(self) -> Message:
        return said_in(self.issue.thread(self.repository), self.comment.value())


class _Review(_ThreadEvent, kw_only=True):
    pull_request: IssueJson
    review: ReviewJson

    def text(self) -> Message | None:
        review = self.review.value()
        return said_in(self.pull_request.thread(self.repository, is_pull=True), review) if review else None


class _ReviewComment(_ThreadEvent, kw_only=True):
    pull_request: IssueJson
    comment: ReviewCommentJson

    def text(self) -> Message:
        return said_in(self.pull_request.thread(self.repository, is_pull=True), self.comment.value())


class _Discussion(_ThreadEvent, kw_only=True):
    discussion: DiscussionJson

    def text(self) -> Message:
        opening = self.discussion.value().opening(self.repository.value())
        return replace(opening, transferred=self.discussion.state in ("converting", "transferring"))


class _DiscussionComment(_Discussion, kw_only=True):
    comment: DiscussionCommentJson

    def text(self) -> Message:
        opening = super().text()
        return replace(said_in(opening.thread, self.comment.value()), transferred=opening.transferred)


_SHAPES: dict[str, type[_ThreadEvent]] = {
    "issues": _Issues,
    "pull_request": _PullRequest,
    "issue_comment": _IssueComment,
    "pull_request_review": _Review,
    "pull_request_review_comment": _ReviewComment,
    "workflow_run": _WorkflowRun,
    "discussion": _Discussion,
    "discussion_comment": _DiscussionComment,
}


def read_event(name: str, payload: bytes, bot_name: str | None = None) -> ParsedPayload:
    parsed = read_message(name, payload, bot_name)
    topic = topic_of(ON_GITHUB, name, parsed.action, payload)
    return parsed._replace(topic=topic) if topic else parsed


def read_message(name: str, payload: bytes, bot_name: str | None) -> ParsedPayload:
    if name not in _SHAPES:
        other = decode_event(_OtherEvent, name, payload)
        return ParsedPayload(name, other.action, other.repository.full_name if other.repository else None)
    event = decode_event(_SHAPES[name], name, payload)
    message = event.edit_or_deletion(bot_name) if event.action in ("edited", "deleted") else event.message()
    return ParsedPayload(name, event.action, event.repository.full_name, message)


def decode_event(shape: type[T], name: str, payload: bytes) -> T:
    try:
        return decode(shape, payload)
    except msgspec.ValidationError as error:
        raise UsageError(f"The payload is not that of the event {name}: {error}.") from None
    except msgspec.DecodeError as error:
        raise UsageError(f"The payload is not JSON. {error}.") from None


def guess_event(payload: dict[str, Any]) -> str | None:
    """Names the event of a saved payload by its keys, since the header that named it is lost."""
    for name, keys in (
        ("ping", {"zen"}),
        ("pull_request_review", {"pull_request", "review"}),
        ("pull_request_review_comment", {"pull_request", "comment"}),
        ("pull_request_review_thread", {"pull_request", "thread"}),
        ("pull_request", {"pull_request"}),
        ("issue_comment", {"issue", "comment"}),
        ("issues", {"issue"}),
        ("discussion_comment", {"discussion", "comment"}),
        ("discussion", {"discussion"}),
        ("commit_comment", {"comment", "repository"}),
        ("push", {"commits"}),
        ("workflow_run", {"workflow_run"}),
        ("check_suite", {"check_suite"}),
        ("status", {"sha", "state"}),
    ):
        if keys <= payload.keys():
            return name
    return None
