"""Describes GitHub's JSON objects, as far as ghconv reads them. Webhooks and the REST API share these."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from ghconv.domain.checks import FailedRun
from ghconv.domain.feeds import RUN_FEEDS
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.listings import Hit
from ghconv.domain.messages import Comment, Hunk, Kind
from ghconv.domain.people import GHOST, Person
from ghconv.domain.threads import REPO_NAME, Repo, Thread, owner_of

T = TypeVar("T")
Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Sha = Annotated[str, Meta(pattern=r"\A\w{0,64}\Z")]
Time = Annotated[datetime, Meta(tz=True)]
_BOT_ENDING = "[bot]"
# This matches an escaped backslash, an escaped pair of surrogates, and in its group one half of such a pair.
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


class Payload(msgspec.Struct):
    """Every shape derives from this. Other fields are skipped unread, and an empty text is mostly `null`."""


class UserJson(Payload):
    login: str
    id: Id
    type: str | None = None


def person(user: UserJson | None) -> Person:
    if user is None or user.login == GHOST.login:
        return GHOST
    return Person(user.login, user.id, is_bot=user.type == "Bot" or user.login.lower().endswith(_BOT_ENDING))


def app_login(slug: str) -> str:
    """Returns an App's login as REST and webhooks write it. GraphQL leaves its ending out."""
    return slug.removesuffix(_BOT_ENDING) + _BOT_ENDING


def storable(written: str | None) -> str:
    """Replaces each NUL, which PostgreSQL cannot hold.

    That is done on reading, since a stored text that differed from GitHub's would pass for edited.
    """
    return (written or "").replace("\0", "\ufffd")


class RepoJson(Payload):
    id: Id
    full_name: Annotated[str, Meta(pattern=rf"\A{REPO_NAME}\Z", max_length=500)]
    private: bool = False
    archived: bool = False
    has_issues: bool = True
    has_pull_requests: bool = True
    has_discussions: bool = False
    default_branch: str | None = None
    size: int | None = None

    def value(self) -> Repo:
        return Repo(
            id=self.id,
            name=self.full_name,
            private=self.private,
            default_branch=self.default_branch or "",
            archived=self.archived,
            has_issues=self.has_issues,
            size_kb=self.size or 0,
            has_discussions=self.has_discussions,
        )


class LabelJson(Payload):
    name: str


class _GivenLabelJson(Payload):
    """Holds an issue's label. GitHub's description lets it lack a name, which must not cost the issue."""

    name: str | None = None


def _label_names(labels: list[_GivenLabelJson | str | None] | None) -> tuple[str, ...]:
    names = (label.name if isinstance(label, _GivenLabelJson) else label for label in labels or ())
    return tuple(name for name in names if name)


class PullLinkJson(Payload):
    merged_at: str | None = None


class IdJson(Payload):
    id: Id


class SideJson(Payload):
    """Holds the head or the base of a pull request."""

    ref: str = ""
    sha: Sha = ""
    repo: IdJson | None = None  # It is null once a fork is deleted.


class IssueJson(Payload, kw_only=True):
    """Holds an issue, or a pull request in either of its shapes."""

    number: Annotated[int, Meta(gt=0, lt=2**31)]
    node_id: str | None = None
    title: str | None
    body: str | None = None
    user: UserJson | None = None
    state: str = "open"
    state_reason: str | None = None
    locked: bool = False
    labels: list[_GivenLabelJson | str | None] | None = None
    assignees: list[UserJson | None] | None = None
    html_url: str | None = None
    comments: int | None = None  # By this count a sweep tells two comments in one second apart.
    pull_request: PullLinkJson | None = None
    created_at: Time
    updated_at: Time | None = None
    closed_at: Time | None = None
    head: SideJson | None = None

    def thread(self, repo: RepoJson, *, is_pull: bool = False) -> Thread:
        is_pull, at = is_pull or self.pull_request is not None, self.updated_at or self.created_at
        return Thread(
            repo.value(),
            self.number,
            is_pull,
            storable(self.title),
            storable(self.body),
            person(self.user),
            at,
            opened_at=self.created_at,
        )

    def value(self, *, is_pull: bool = False) -> Issue:
        return Issue(
            number=self.number,
            title=storable(self.title),
            body=storable(self.body),
            author=person(self.user),
            is_pull=is_pull or self.pull_request is not None,
            state=self.state,
            state_reason=self.state_reason,
            locked=self.locked,
            labels=_label_names(self.labels),
            assignees=tuple(user.login for user in self.assignees or () if user),
            url=self.html_url or "",
            created_at=self.created_at,
            updated_at=self.updated_at or self.created_at,
            closed_at=self.closed_at,
            node_id=self.node_id or "",
            head_sha=self.head.sha if self.head else "",
        )

    def hit(self) -> Hit:
        issue = self.value()
        return Hit(
            repo=issue.repo_name,
            number=issue.number,
            title=issue.title,
            state="merged" if self.pull_request and self.pull_request.merged_at else issue.state,
            author=issue.author,
            url=issue.url,
        )


class WrittenJson(Payload, kw_only=True):
    """Holds what comments and reviews have in common."""

    id: Id
    node_id: str | None = None
    user: UserJson | None = None
    body: str | None = None
    html_url: str | None = None

    def comment(self, kind: Kind, **rest: Any) -> Comment:
        author = person(self.user)
        return Comment(
            kind=kind,
            id=self.id,
            node_id=self.node_id or "",
            author=author,
            body=storable(self.body),
            url=self.html_url or "",
            **rest,
        )


class CommentJson(WrittenJson, kw_only=True):
    created_at: Time
    updated_at: Time | None = None
    issue_url: str | None = None

    def value(self) -> Comment:
        return self.comment(Kind.COMMENT, created_at=self.created_at, changed_at=self.changed_at)

    @property
    def changed_at(self) -> datetime | None:
        return self.updated_at if self.updated_at and self.updated_at > self.created_at else None

    @property
    def thread_url(self) -> str:
        return self.issue_url or ""

    @property
    def thread_number(self) -> int | None:
        """Reads the number of the comment's thread from a URL, since no field has it."""
        number = self.thread_url.rpartition("/")[2]
        return int(number) if number.isdecimal() else None


class ReviewCommentJson(CommentJson, kw_only=True):
    in_reply_to_id: Id | None = None
    pull_request_review_id: Id | None = None
    path: str | None = None
    line: Id | None = None
    original_line: Id | None = None
    diff_hunk: str | None = None
    pull_request_url: str | None = None

    def value(self) -> Comment:
        return self.comment(
            Kind.REVIEW_COMMENT,
            created_at=self.created_at,
            changed_at=self.changed_at,
            lane=self.in_reply_to_id or self.id,
            hunk=Hunk(self.path or "", self.line or self.original_line, self.diff_hunk or ""),
        )

    @property
    def thread_url(self) -> str:
        return self.pull_request_url or ""


class DiscussionJson(IssueJson, kw_only=True):
    """Holds a discussion, as a webhook has it."""

    category: LabelJson

    def value(self, *, is_pull: bool = False) -> Issue:
        state = "closed" if self.state == "closed" else "open"  # It can also be locked, or on its way here.
        return replace(super().value(), category=storable(self.category.name), state=state)


class DiscussionCommentJson(CommentJson, kw_only=True):
    parent_id: Id | None = None

    def value(self) -> Comment:
        return replace(super().value(), kind=Kind.DISCUSSION_COMMENT, lane=self.parent_id or self.id)


class ReviewJson(WrittenJson, kw_only=True):
    state: str | None = None
    submitted_at: Time | None = None

    def value(self) -> Comment | None:
        """Returns `None` for a draft, which only its author's token can see."""
        return self.submitted(self.submitted_at) if self.submitted_at else None

    def submitted(self, at: datetime) -> Comment:
        return self.comment(Kind.REVIEW, created_at=at, is_approval=self.approves)

    @property
    def approves(self) -> bool:
        return (self.state or "").upper() == "APPROVED"  # A webhook writes it in lower case.


class IssueEventJson(Payload, kw_only=True):
    event: str
    actor: UserJson | None = None
    issue: IssueJson | None = None
    label: LabelJson | None = None
    assignee: UserJson | None = None
    assigner: UserJson | None = None  # The actor of an assignment can be the assignee.
    created_at: Time

    def value(self) -> IssueEvent | None:
        if self.issue is None:
            return None
        actor, subject = person(self.assigner or self.actor), subject_of(self.label, self.assignee)
        return IssueEvent(self.event, self.issue.value(), actor, self.created_at, subject)


def subject_of(label: LabelJson | None, assignee: UserJson | None) -> str:
    """Returns the label or the login that an act is about, if it is about either."""
    if label:
        return storable(label.name)
    return storable(assignee.login) if assignee else ""


class _HeadRepoJson(IdJson):
    full_name: str


class WorkflowRunJson(Payload, kw_only=True):
    conclusion: str | None = None
    head_sha: Sha
    head_branch: str | None = None
    head_repository: _HeadRepoJson | None = None
    repository: IdJson | None = None
    actor: UserJson | None = None
    html_url: str | None = None
    created_at: Time | None = None
    updated_at: Time | None = None

    def failure(self) -> FailedRun | None:
        """Returns `None` unless it has failed on a branch that can still be named."""
        source, branch = self.head_repository, storable(self.head_branch)
        if not (self.conclusion in RUN_FEEDS.values() and source and branch and self.updated_at):
            return None
        in_fork = self.repository is not None and self.repository.id != source.id
        return FailedRun(
            sha=self.head_sha,
            head=f"{owner_of(source.full_name)}:{branch}" if in_fork else branch,
            actor=person(self.actor),
            ended_at=self.updated_at,
            url=self.html_url or "",
        )


def decode(shape: type[T], content: bytes) -> T:
    """Reads JSON into a shape. The message of a `DecodeError` names the place, but holds no value."""
    try:
        return msgspec.json.decode(content, type=shape)
    except (RecursionError, UnicodeDecodeError):
        raise msgspec.DecodeError("It is nested too deeply, or is not UTF-8") from None
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        # JSON allows half of a character, as in a text that was cut. For msgspec it spoils the whole answer.
        mended = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], content)
        if mended == content:
            raise
    return decode(shape, mended)
