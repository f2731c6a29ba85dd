"""Describes repositories and their threads, and reads the names that people give them."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from ghconv.domain.errors import UsageError
from ghconv.domain.people import Person

OWNER = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
REPO_NAME = rf"{OWNER}/\.*[A-Za-z0-9_-][A-Za-z0-9_.-]*"
"""This pattern never matches `.` or `..`, so a name cannot leave its place in a URL."""

_NUMBER = r"([1-9][0-9]{0,8})"
_REPO = re.compile(rf"(?:https?://[^/\s]+/)?({REPO_NAME}?)(?:\.git)?/?")
_THREAD = re.compile(rf"(?:github:group:)?({REPO_NAME})#{_NUMBER}")
_THREAD_URL = re.compile(
    rf"https?://[^/\s]+(?:/[\w.-]+){{0,3}}?/({REPO_NAME})/(?:issues|pulls?|discussions)/{_NUMBER}(?:[/?#]\S*)?"
)
LONGEST_TEXT = 65536
"""GitHub takes so many characters in one comment, review or description."""


def parse_repo(text: str) -> str:
    if match := _REPO.fullmatch(text.strip()):
        return match[1]
    raise UsageError(f"{text!r} is not a repository. Write owner/name, such as acme/widgets.")


def owner_of(repo: str) -> str:
    return repo.partition("/")[0].lower()


def matches(pattern: str, repo: str) -> bool:
    """Says whether `owner/name` or `owner/*` covers a repository."""
    return pattern.lower() in (repo.lower(), f"{owner_of(repo)}/*")


@dataclass(frozen=True, kw_only=True)
class ThreadKind:
    """Says what the threads of one kind can do. Ask this, rather than which kind a thread is."""

    noun: str
    lane_noun: str = "review thread"
    has_main_comments: bool = True
    """A comment can stand outside every lane. Otherwise each new one begins a lane, in which people reply."""
    takes_only_labels: bool = False
    """ghconv cannot close, reopen, retitle or assign such a thread."""
    is_closed_by_a_merge: bool = True
    """Merging a pull request that says `Fixes #12` closes it."""
    keeps_title_history: bool = True
    """GitHub tells who has changed its title."""
    has_its_own_outages: bool = False
    """Such a thread is read through another API, whose outage must not hold up other threads."""


ISSUE = ThreadKind(noun="issue")
PULL_REQUEST = ThreadKind(noun="pull request")
DISCUSSION = ThreadKind(
    noun="discussion",
    lane_noun="comment thread",
    has_main_comments=False,
    takes_only_labels=True,
    is_closed_by_a_merge=False,
    keeps_title_history=False,
    has_its_own_outages=True,
)


def kind_of(is_pull: bool, category: str | None) -> ThreadKind:
    if category is not None:
        return DISCUSSION
    return PULL_REQUEST if is_pull else ISSUE


@dataclass(frozen=True)
class ThreadRef:
    """Names a thread as people and URLs do."""

    repo: str
    number: int
    is_discussion: bool | None = field(default=False, compare=False)
    """Whether it names a discussion, or `None` if only a number was given, which may be either."""

    @classmethod
    def of_any_kind(cls, repo: str, number: int) -> Self:
        """Names whichever thread has this number, be it an issue, a pull request or a discussion."""
        return cls(repo, number, is_discussion=None)

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := _THREAD.fullmatch(text.strip()) or _THREAD_URL.fullmatch(text.strip()):
            is_discussion = match.string.startswith("/discussions/", match.end(1))
            return cls(match[1], int(match[2]), is_discussion or None)
        remedy = "Write owner/repo#N, such as acme/widgets#12, or its URL."
        raise UsageError(f"{text!r} is not a thread. {remedy}")

    def __str__(self) -> str:
        return f"{self.repo}#{self.number}"


@dataclass(frozen=True)
class Repo:
    id: int
    name: str
    private: bool
    default_branch: str = field(default="", compare=False)
    """This field and those below are known only when the repository itself was read."""
    archived: bool = field(default=False, compare=False)
    has_issues: bool = field(default=True, compare=False)
    size_kb: int = field(default=0, compare=False)
    has_discussions: bool | None = field(default=None, compare=False)
    needs_sign_in: bool = field(default=False, compare=False)
    """Any account can read it, but no visitor. So it holds no private text, and its own is not public."""

    @property
    def owner(self) -> str:
        return owner_of(self.name)

    def is_more_open_than(self, other: "Repo") -> bool:
        return not self.private and (other.private or (other.needs_sign_in and not self.needs_sign_in))


@dataclass(frozen=True)
class Thread:
    """Holds an issue, a pull request or a discussion, as it stood at `updated_at`."""

    repo: Repo
    number: int
    is_pull: bool
    title: str
    body: str
    author: Person
    updated_at: datetime
    category: str | None = None
    """A discussion's category. Every discussion has one, and no other thread does."""
    opened_at: datetime | None = field(default=None, compare=False)
    """When it was opened, which no move changes. Threads of earlier store formats lack this."""

    @property
    def kind(self) -> ThreadKind:
        return kind_of(self.is_pull, self.category)

    @property
    def is_discussion(self) -> bool:
        return self.kind is DISCUSSION

    @property
    def noun(self) -> str:
        return self.kind.noun

    @property
    def ref(self) -> ThreadRef:
        return ThreadRef(self.repo.name, self.number, self.is_discussion)

    @property
    def key(self) -> str:
        """Returns its identity, which a rename does not change."""
        return f"{self.repo.id}/{self.number}"

    @property
    def text(self) -> str:
        return f"{self.title}\n\n{self.body}"

    @property
    def session_title(self) -> str:
        return f"PR {self.title}" if self.is_pull else self.title

    @property
    def session_name(self) -> str:
        return f"{self.ref} · {self.session_title}"


def not_allowed(repo: str) -> str:
    return f"{repo} is not in allowed_repos"
