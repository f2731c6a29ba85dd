"""Describes issues as the forge reports them, and the changes that can be made to one."""

from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.messages import OPEN_ISSUE_EVENTS, Kind, Message, happening
from ghconv.domain.people import Person
from ghconv.domain.threads import DISCUSSION, Repo, Thread, ThreadKind, ThreadRef, kind_of, matches


@dataclass(frozen=True, kw_only=True)
class Issue:
    """Holds an issue, or a pull request or a discussion seen as one."""

    number: int
    title: str
    body: str
    author: Person
    is_pull: bool
    state: str = "open"
    state_reason: str | None = None
    labels: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    url: str = ""
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None = None
    locked: bool = False
    node_id: str = ""
    head_sha: str = ""
    """The head's commit, which is known only for a pull request that was read as one."""
    category: str | None = None
    """A discussion's category. Every discussion has one, and no other thread does."""

    @property
    def kind(self) -> ThreadKind:
        return kind_of(self.is_pull, self.category)

    @property
    def is_discussion(self) -> bool:
        return self.kind is DISCUSSION

    def ref_in(self, repo: str) -> ThreadRef:
        """Names it together with its kind, so that later calls need not find that out again."""
        return ThreadRef(repo, self.number, self.is_discussion)

    @property
    def repo_name(self) -> str:
        """Returns its present repository, since GitHub follows a transferred issue without a word."""
        return "/".join(self.url.split("/")[-4:-2])

    def was_transferred_from(self, ref: ThreadRef) -> bool:
        """Says whether GitHub, when asked for `ref`, has answered with an issue that is elsewhere now."""
        return self.number != ref.number or not matches(ref.repo, self.repo_name or ref.repo)

    @property
    def may_be_converted(self) -> bool:
        """Says whether it is closed and locked, as an issue is left once it has become a discussion."""
        return self.locked and self.state == "closed" and not self.is_pull

    def suggests_a_move(self, asked_for: Thread) -> bool:
        """Says whether the thread that was asked for may be elsewhere by now, or its name another's."""
        is_another = asked_for.opened_at not in (None, self.created_at)
        return is_another or self.may_be_converted or self.was_transferred_from(asked_for.ref)

    def thread(self, repo: Repo) -> Thread:
        written = self.title, self.body, self.author, self.updated_at
        return Thread(repo, self.number, self.is_pull, *written, self.category, self.created_at)

    def opening(self, repo: Repo) -> Message:
        return Message(
            thread=self.thread(repo),
            kind=Kind.OPENED,
            id=self.number,
            node_id=self.node_id,
            author=self.author,
            body=self.body,
            created_at=self.created_at,
            url=self.url,
        )


@dataclass(frozen=True, kw_only=True)
class IssueFilter:
    state: str = "open"
    labels: tuple[str, ...] = ()
    author: str | None = None
    assignee: str | None = None


@dataclass(frozen=True, kw_only=True)
class IssueEdit:
    """Describes changes to an issue. What is `None`, and every label that is not named, stays as it is."""

    title: str | None = None
    body: str | None = None
    state: str | None = None
    state_reason: str | None = None
    add_labels: tuple[str, ...] = ()
    remove_labels: tuple[str, ...] = ()
    add_assignees: tuple[str, ...] = ()
    remove_assignees: tuple[str, ...] = ()

    @property
    def is_only_labels(self) -> bool:
        return self == IssueEdit(add_labels=self.add_labels, remove_labels=self.remove_labels)


@dataclass(frozen=True)
class Label:
    name: str
    description: str = ""


@dataclass(frozen=True)
class IssueEvent:
    """Holds an entry in a repository's list of issue events, such as `closed` or `transferred`."""

    name: str
    issue: Issue
    actor: Person
    created_at: datetime
    subject: str = ""
    """The label that was added, or the login of whoever was assigned."""

    def message(self, repo: Repo) -> Message | None:
        """Returns it as a message, or `None` if ghconv never acts on it."""
        issue = self.issue
        counts_while_open = self.name in OPEN_ISSUE_EVENTS and issue.state == "open"
        if not (counts_while_open or self.name in (Kind.CLOSED, Kind.REOPENED)):
            return None
        thread = issue.thread(repo)
        return happening(Kind(self.name), thread, self.actor, self.created_at, self.subject, issue.url)
