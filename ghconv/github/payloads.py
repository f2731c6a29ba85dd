"""GitHub's JSON objects, as far as ghconv reads them. Webhooks and the REST API share these."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment, Hunk, Kind
from ghconv.domain.people import GHOST, Person
from ghconv.domain.threads import REPO_NAME, Repo

Id = Annotated[int, Field(gt=-(2**63), lt=2**63)]
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class Payload(BaseModel):
    model_config = ConfigDict(defer_build=True)


class UserJson(Payload):
    login: str
    id: Id
    type: Text = ""


def person(user: UserJson | None) -> Person:
    if user is None or user.login == GHOST.login:
        return GHOST
    return Person(user.login, user.id, is_bot=user.type == "Bot" or user.login.lower().endswith("[bot]"))


class RepoJson(Payload):
    id: Id
    full_name: str = Field(pattern=f"^{REPO_NAME}$")
    private: bool = False
    archived: bool = False
    default_branch: Text = ""

    def value(self) -> Repo:
        return Repo(self.id, self.full_name, self.private, self.default_branch)


class LabelJson(Payload):
    name: str


class IssueJson(Payload):
    """An issue, or a pull request in either of its shapes."""

    number: int = Field(gt=0, lt=2**31)
    title: Text
    body: Text = ""
    user: UserJson | None = None
    state: str = "open"
    state_reason: str | None = None
    labels: list[LabelJson | str] | None = None
    assignees: list[UserJson | None] | None = None
    html_url: Text = ""
    comments: Any = None  # Their count, by which a sweep tells two comments in one second apart.
    pull_request: dict[str, Any] | None = None  # Gitea sends null on an issue; GitHub leaves it out.
    created_at: AwareDatetime
    updated_at: AwareDatetime | None = None
    closed_at: AwareDatetime | None = None

    def value(self, *, is_pull: bool = False) -> Issue:
        return Issue(
            number=self.number,
            title=self.title,
            body=self.body,
            author=person(self.user),
            is_pull=is_pull or self.pull_request is not None,
            state=self.state,
            state_reason=self.state_reason,
            labels=tuple(label if isinstance(label, str) else label.name for label in self.labels or ()),
            assignees=tuple(user.login for user in self.assignees or () if user),
            url=self.html_url,
            created_at=self.created_at,
            updated_at=self.updated_at or self.created_at,
            closed_at=self.closed_at,
        )


class _Written(Payload):
    id: Id
    node_id: Text = ""
    user: UserJson | None = None
    body: Text = ""
    html_url: Text = ""

    def _comment(self, kind: Kind, **rest: Any) -> Comment:
        author = person(self.user)
        return Comment(
            kind=kind,
            id=self.id,
            node_id=self.node_id,
            author=author,
            body=self.body,
            url=self.html_url,
            **rest,
        )


class CommentJson(_Written):
    created_at: AwareDatetime
    updated_at: AwareDatetime | None = None
    issue_url: Text = ""

    def value(self) -> Comment:
        return self._comment(Kind.COMMENT, created_at=self.created_at)

    @property
    def thread_url(self) -> str:
        return self.issue_url


class ReviewCommentJson(CommentJson):
    in_reply_to_id: Id | None = None
    path: Text = ""
    line: Id | None = None
    original_line: Id | None = None
    diff_hunk: Text = ""
    pull_request_url: Text = ""

    def value(self) -> Comment:
        return self._comment(
            Kind.REVIEW_COMMENT,
            created_at=self.created_at,
            lane=self.in_reply_to_id or self.id,
            hunk=Hunk(self.path, self.line or self.original_line, self.diff_hunk),
        )

    @property
    def thread_url(self) -> str:
        return self.pull_request_url


class ReviewJson(_Written):
    submitted_at: AwareDatetime | None = None

    def value(self) -> Comment | None:
        """`None` while it is a draft, which only its author's token can see."""
        return self.submitted(self.submitted_at) if self.submitted_at else None

    def submitted(self, at: datetime) -> Comment:
        return self._comment(Kind.REVIEW, created_at=at)


class IssueEventJson(Payload):
    event: str
    actor: UserJson | None = None
    issue: IssueJson | None = None
    label: LabelJson | None = None
    created_at: AwareDatetime

    def value(self) -> IssueEvent | None:
        if self.issue is None:
            return None
        return IssueEvent(
            self.event,
            self.issue.value(),
            person(self.actor),
            self.created_at,
            self.label.name if self.label else "",
        )
