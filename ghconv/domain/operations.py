"""The writes that can be asked for, each with exactly the arguments that go to GitHub."""

from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(frozen=True, kw_only=True)
class NewIssue:
    repo: str
    title: str
    body: str
    labels: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NewComment:
    repo: str
    number: int
    body: str


@dataclass(frozen=True, kw_only=True)
class IssueUpdate:
    repo: str
    number: int
    state: str | None = None
    title: str | None = None
    add_labels: tuple[str, ...] = ()
    remove_labels: tuple[str, ...] = ()
    title_was: str | None = field(default=None, repr=False)  # No part of the key, like a commit's start.
    """A digest of the title that a new one is to replace."""


@dataclass(frozen=True, kw_only=True)
class Edit:
    """`content` is the whole file, or with `old` what takes that text's place.

    With neither, it is deleted.
    """

    path: str
    old: str | None = None
    content: str | None = None


@dataclass(frozen=True, kw_only=True)
class NewCommit:
    repo: str
    branch: str
    start: str = field(repr=False)  # No part of the key: it can move while a turn is resumed.
    """Where the branch was when this was asked for, or where it begins if it is new."""
    exists: bool = field(repr=False)
    message: str
    co_author: str | None
    changes: tuple[Edit, ...]


@dataclass(frozen=True, kw_only=True)
class NewPull:
    repo: str
    head: str
    base: str
    title: str
    body: str


@dataclass(frozen=True, kw_only=True)
class Publication:
    """Only a person asks for this."""

    repo: str
    number: int
    findings: tuple[int, ...]


Operation: TypeAlias = NewIssue | NewComment | IssueUpdate | NewCommit | NewPull | Publication
