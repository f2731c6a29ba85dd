from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ghconv.domain.people import Person


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    number: int
    title: str
    body: str
    author: Person
    state: Literal["open", "closed", "merged"]
    draft: bool
    head: str
    head_sha: str
    base: str
    from_fork: bool
    labels: tuple[str, ...]
    changed_files: int | None
    url: str
    created_at: datetime


@dataclass(frozen=True)
class OpenedPull:
    pull: PullRequest
    created: bool
    """It is False if one for that head and base was open already."""


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    path: str
    status: str
    additions: int
    deletions: int
    patch: str
    """It is empty for a binary file, a pure rename, or a change too large for GitHub to show."""
    previous_path: str | None = None
    truncated: bool = False


@dataclass(frozen=True)
class InlineComment:
    """Holds one comment of a review, on lines of the pull request's new side."""

    path: str
    line: int
    start_line: int | None
    body: str
