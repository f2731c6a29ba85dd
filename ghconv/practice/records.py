"""Defines what the practice GitHub keeps: people, repositories, threads, comments and webhooks."""

import json
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from http.client import HTTPConnection
from typing import Any, ClassVar
from urllib.parse import urlsplit

from ghconv.intake.signature import sign
from ghconv.practice.git import HostedGit


@dataclass(eq=False)
class User:
    id: int
    login: str
    is_public_member: bool = False
    """Anyone can see which organisations this user is in."""


@dataclass(eq=False)
class Grant:
    """What a token stands for."""

    user: User
    expires_at: datetime | None = None
    permissions: dict[str, str] | None = None
    """The level of each permission. A classic token has no such list, and may do all that its user may."""
    is_of_an_app: ClassVar[bool] = False

    def allows(self, name: str, level: str) -> bool:
        return self.permissions is None or self.permissions.get(name) in (level, "write")

    def role_in(self, repo: "Repo") -> str | None:
        return "admin" if self.user is repo.owner else repo.permissions.get(self.user.login)

    @property
    def refusal(self) -> str:
        """GitHub's words for a permission that the token lacks."""
        return f"Resource not accessible by {'integration' if self.is_of_an_app else 'personal access token'}"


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
    has_discussions: bool = False
    size_kb: int = 1
    protected: set[str] = field(default_factory=set)
    """The names of the branches that are reported as protected."""
    rules: dict[str, list[str]] = field(default_factory=dict)
    """The types of a ruleset's rules, by the pattern of the branch names that they are for."""
    bypassing: set[str] = field(default_factory=set)
    """The logins of those whom the rules do not bind."""
    threads: list["Thread"] = field(default_factory=list)
    git: HostedGit = field(default_factory=HostedGit)
    labels: list[str] = field(default_factory=lambda: ["bug", "documentation", "enhancement", "question"])
    authors: dict[str, User] = field(default_factory=dict)
    """The account that GitHub takes for a commit's author, by the commit."""
    statuses: list[tuple[str, str, str]] = field(default_factory=list)
    """The commit statuses, each as a commit, a context and a state."""
    status_descriptions: dict[tuple[str, str], str | None] = field(default_factory=dict)
    """What a status says besides its state, by its commit and its context."""

    def next_number(self) -> int:
        return max((thread.number for thread in self.threads), default=0) + 1


@dataclass(eq=False, kw_only=True)
class Writing:
    """What every text on GitHub has."""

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
    """The head commit, if the branch is in a fork."""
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
    approves: bool = False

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
    """Whether the review thread is resolved. Only its first comment says so."""


@dataclass(frozen=True)
class Hook:
    """A webhook. It is sent only when asked, so that a test can drop, repeat or reorder it."""

    event: str
    payload: dict[str, Any]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    @property
    def body(self) -> bytes:
        return json.dumps(self.payload, ensure_ascii=False, separators=(",", ":")).encode()

    def headers(self, secret: str) -> dict[str, str]:
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.id,
            "X-Hub-Signature-256": sign(secret, self.body),
        }

    def deliver(self, url: str, secret: str) -> int:
        address = urlsplit(url)
        with closing(HTTPConnection(address.netloc, timeout=10)) as connection:
            connection.request("POST", address.path, self.body, self.headers(secret))
            return connection.getresponse().status
