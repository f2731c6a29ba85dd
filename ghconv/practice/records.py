"""Defines the practice GitHub's records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ghconv.domain.clock import now
from ghconv.practice.git import Git


@dataclass(eq=False)
class User:
    id: int
    login: str
    is_public_member: bool = False
    """Anyone can see which organisations it is in."""


@dataclass(eq=False)
class App:
    id: int
    slug: str
    pem: str
    bot: User
    permissions: dict[str, str]
    hook: "HookSetup | None" = None
    owner: str = "acme"
    public: bool = False


@dataclass(eq=False)
class Installation:
    id: int
    app: App
    owner: User
    suspended: bool = False


@dataclass(eq=False)
class Grant:
    """Holds what a token stands for."""

    user: User
    installation: Installation | None = None
    expires_at: datetime | None = None
    permissions: dict[str, str] | None = None
    """A fine-grained token has them, and an installation's has those of its making. A classic has none."""

    def allows(self, name: str, level: str) -> bool:
        return self.permissions is None or self.permissions.get(name) in (level, "write")

    def role_in(self, repo: "Repo") -> str | None:
        if self.installation:
            return "write" if self.installation.owner is repo.owner else None
        return "admin" if self.user is repo.owner else repo.permissions.get(self.user.login)


@dataclass(eq=False)
class HookSetup:
    url: str
    events: list[str]
    content_type: str = "json"
    statuses: list[int] = field(default_factory=list)
    """Its deliveries got these, oldest first."""


@dataclass(eq=False)
class CheckRun:
    id: int
    sha: str
    name: str
    conclusion: str
    annotations: Sequence[tuple[str, int, str]]
    log: str
    workflow: str | None
    """It names the job's Actions workflow. Another App's check has none."""
    event: str
    """It is what started the workflow."""
    branch: str
    in_fork: bool
    actor: User
    ended_at: datetime = field(default_factory=lambda: now().replace(microsecond=0))


@dataclass(eq=False)
class Repo:
    id: int
    name: str
    owner: User
    private: bool
    permissions: dict[str, str]
    archived: bool = False
    has_issues: bool = True
    has_pulls: bool = True
    size_kb: int = 1
    protected: set[str] = field(default_factory=set)
    """It holds the names of the branches that are reported as protected."""
    rules: dict[str, list[str]] = field(default_factory=dict)
    """It maps a pattern of branch names to the types of the rules that a ruleset has for them."""
    threads: list["Thread"] = field(default_factory=list)
    deleted: set[int] = field(default_factory=set)
    """It holds the numbers of the issues that were deleted."""
    transferred: dict[int, "Thread"] = field(default_factory=dict)
    """It maps the number of each issue that has left to the issue that it became."""
    events: list["Event"] = field(default_factory=list)
    git: Git = field(default_factory=Git)
    check_runs: list[CheckRun] = field(default_factory=list)
    statuses: list[tuple[str, str, str]] = field(default_factory=list)
    """Each holds a commit, a context and a state."""
    labels: list[str] = field(default_factory=lambda: ["bug", "documentation", "enhancement", "question"])
    authors: dict[str, User] = field(default_factory=dict)
    """It maps a commit to the account that GitHub takes for its author."""
    hooks: list[HookSetup] = field(default_factory=list)
    has_discussions: bool = False
    discussions: list["Discussion"] = field(default_factory=list)
    deleted_discussions: set[int] = field(default_factory=set)
    categories: list[str] = field(default_factory=lambda: ["General", "Ideas", "Q&A"])

    def next_number(self) -> int:
        taken = (*(each.number for each in self.threads), *(each.number for each in self.discussions))
        return max((0, *self.deleted, *self.transferred, *self.deleted_discussions, *taken)) + 1

    def workflow_runs(self) -> list[list[CheckRun]]:
        """Groups the jobs of one workflow, commit and event into a run, which has the id of the first."""
        runs: dict[tuple[str, str, str], list[CheckRun]] = {}
        for job in self.check_runs:
            if job.workflow:
                runs.setdefault((job.sha, job.workflow, job.event), []).append(job)
        return list(runs.values())


@dataclass(eq=False, kw_only=True)
class Writing:
    id: int
    author: User | None
    body: str | None
    created_at: datetime
    updated_at: datetime
    reactions: set[tuple[str, str]] = field(default_factory=set)
    editors: list[User] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Thread(Writing):
    repo: Repo = field(repr=False)
    number: int
    title: str
    is_pull: bool
    locked: bool = False
    renamers: list[User] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    assignees: list[User] = field(default_factory=list)
    closed_at: datetime | None = None
    state_reason: str | None = None
    comments: list["Comment"] = field(default_factory=list)
    review_comments: list["ReviewComment"] = field(default_factory=list)
    reviews: list["Review"] = field(default_factory=list)
    head: str = "change"
    base: str = "main"
    fork_sha: str | None = None
    """It is the head commit, if its branch is in a fork."""
    draft: bool = False
    merged: bool = False

    @property
    def head_sha(self) -> str:
        branches = self.repo.git.branches
        return self.fork_sha or branches.get(self.head, branches["main"])

    @property
    def state(self) -> str:
        return "closed" if self.closed_at else "open"


@dataclass(eq=False, kw_only=True)
class Comment(Writing):
    thread: Thread = field(repr=False)


@dataclass(eq=False, kw_only=True)
class Review(Comment):
    sha: str
    pending: bool = False

    def is_shown_to(self, user: User) -> bool:
        return not self.pending or self.author is user


@dataclass(eq=False, kw_only=True)
class ReviewComment(Comment):
    review: Review
    path: str
    line: int
    hunk: str
    reply_to: "ReviewComment | None" = None
    resolved: bool = False
    """On the first comment of a review thread, it says whether the thread is resolved."""


@dataclass(eq=False, kw_only=True)
class Discussion(Writing):
    repo: Repo = field(repr=False)
    number: int
    title: str
    category: str
    locked: bool = False
    closed_at: datetime | None = None
    edited_at: datetime | None = None
    labels: list[str] = field(default_factory=list)
    comments: list["DiscussionComment"] = field(default_factory=list)
    """It holds the replies too."""

    @property
    def node_id(self) -> str:
        return f"D_{self.id}"


@dataclass(eq=False, kw_only=True)
class DiscussionComment(Writing):
    discussion: Discussion = field(repr=False)
    parent: "DiscussionComment | None"
    edited_at: datetime | None = None
    deleted_at: datetime | None = None

    @property
    def node_id(self) -> str:
        return f"DC_{self.id}"

    @property
    def replies(self) -> list["DiscussionComment"]:
        return [comment for comment in self.discussion.comments if comment.parent is self]


@dataclass(eq=False)
class Event:
    id: int
    name: str
    thread: Thread
    actor: User
    created_at: datetime
    label: str | None = None
    assignee: User | None = None
