"""What the practice GitHub holds."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(eq=False)
class User:
    id: int
    login: str


@dataclass(eq=False)
class Repo:
    id: int
    name: str
    owner: User
    private: bool
    permissions: dict[str, str]
    archived: bool = False
    threads: list["Thread"] = field(default_factory=list)
    events: list["Event"] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class Writing:
    id: int
    author: User | None
    body: str | None
    created_at: datetime
    updated_at: datetime
    reactions: set[tuple[str, str]] = field(default_factory=set)


@dataclass(eq=False, kw_only=True)
class Thread(Writing):
    repo: Repo = field(repr=False)
    number: int
    title: str
    is_pull: bool
    labels: list[str] = field(default_factory=list)
    assignees: list[User] = field(default_factory=list)
    closed_at: datetime | None = None
    state_reason: str | None = None
    comments: list["Comment"] = field(default_factory=list)
    review_comments: list["ReviewComment"] = field(default_factory=list)
    reviews: list["Review"] = field(default_factory=list)

    @property
    def state(self) -> str:
        return "closed" if self.closed_at else "open"


@dataclass(eq=False, kw_only=True)
class Comment(Writing):
    thread: Thread = field(repr=False)


@dataclass(eq=False, kw_only=True)
class Review(Comment):
    pass


@dataclass(eq=False, kw_only=True)
class ReviewComment(Comment):
    review: Review
    path: str
    line: int
    hunk: str
    reply_to: "ReviewComment | None" = None


@dataclass(eq=False)
class Event:
    id: int
    name: str
    thread: Thread
    actor: User
    created_at: datetime
