"""Describes pull requests, their diffs, and the comments of a review."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from ghconv.domain.listings import Listing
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
    has_conflicts: bool = False
    """Whether the forge has found that it conflicts with its base. It may not have looked yet."""


@dataclass(frozen=True)
class OpenedPull:
    pull: PullRequest
    created: bool
    """Whether it is new. It is not if one for that head and base was open already."""


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    path: str
    status: str
    additions: int
    deletions: int
    patch: str
    """The hunks. A binary file has none, nor has a pure rename or a change too large for GitHub to show."""
    previous_path: str | None = None
    truncated: bool = False


@dataclass(frozen=True)
class InlineComment:
    """Holds one comment of a review, on lines of the pull request's new side."""

    path: str
    line: int
    start_line: int | None
    body: str


def within_characters(diff: Listing[FileDiff], room: int) -> Listing[FileDiff]:
    """Cuts the patches to fit, each at the end of a line. Every file stays in the list."""
    files = []
    for file in diff.items:
        if len(file.patch) > room:
            file = replace(file, patch=file.patch[: room + 1].rpartition("\n")[0], truncated=True)
        room -= len(file.patch)
        files.append(file)
    return Listing(tuple(files), diff.truncated or any(file.truncated for file in files))
