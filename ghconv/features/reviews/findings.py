"""A finding is one fault that a review reports. A ledger holds all of a pull request's."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, TypeAlias

from ghconv.domain.pulls import FileDiff
from ghconv.domain.runs import Proof
from ghconv.domain.threads import Thread

Severity: TypeAlias = Literal["high", "medium", "low"]
MOST_FINDINGS = 50
"""One review records no more than these."""


class FindingState(StrEnum):
    DRAFT = "draft"  # Until its review is finished.
    HELD = "held"
    DISMISSED = "dismissed"
    PUBLISHED = "published"
    OUTDATED = "outdated"


@dataclass(frozen=True)
class Anchor:
    """Holds the code that a finding points at, and enough around it to find it again."""

    first_line: int
    code: tuple[str, ...]
    before: tuple[str, ...]
    after: tuple[str, ...]
    scope: str
    """The line that opens its block, such as a function's first, or empty at the top level."""
    copies: int
    """How often the same code stood in the file."""
    nth: int
    """Which of those copies this is, counted from 0."""
    rival: int
    """How well the best of the other copies matched these surroundings."""
    blind: bool = False
    """Whether its lines were forgotten, and are only hashes."""
    deleted: bool = False
    """Whether its lines are those of a file that the pull request deletes."""

    @property
    def last_line(self) -> int:
        return self.first_line + len(self.code) - 1

    @property
    def span(self) -> tuple[int, int]:
        return self.first_line, self.last_line


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Holds one fault that a review has reported, and what has become of it."""

    id: int = 0
    """The finding's number in its thread, counted from 1. It is 0 until the finding is stored."""
    key: str
    sha: str
    path: str
    anchor: Anchor
    severity: Severity
    body: str
    suggestion: str | None
    state: FindingState = FindingState.DRAFT
    decided_by: str | None = None
    decided_at: datetime | None = None
    url: str | None = None
    repeats: int | None = None
    """The id of an earlier finding on the same code, of which this one may be a repeat in other words."""
    body_digest: str | None = None
    """A hash of its wording, which is all that is left of that once it is forgotten."""
    proof: Proof | None = None
    is_inside_text: bool | None = None
    """Whether it was made from members' text alone. It is `None` if an old release has stored it."""
    task_id: int = 0
    """The id of its review's task. It gets that when it is stored."""

    @property
    def reproduced(self) -> bool | None:
        """Whether its proof has reproduced the fault, or `None` if nothing was run."""
        return self.proof.reproduced if self.proof else None

    @property
    def place(self) -> str:
        first, last = self.anchor.span
        lines = f"{first}-{last}" if last > first else str(first)
        return f"{self.path}:{lines} (deleted)" if self.anchor.deleted else f"{self.path}:{lines}"


@dataclass(frozen=True)
class Unread:
    """Names a file that a review has not read to a normal end, and says why."""

    path: str
    why: str
    kind: Literal["skipped", "broken off", "lost finding"] = "skipped"
    """With a lost finding the file was read, but what the model found in it could not be recorded."""


@dataclass(frozen=True, kw_only=True)
class Review:
    """Represents the agent's reading of one commit of a pull request."""

    sha: str
    parts: tuple[tuple[FileDiff, ...], ...]
    """The files that it reads, divided so that each part fits the model. A finished review has none."""
    unread: tuple[Unread, ...]
    parts_done: int = 0
    transcript: str | None = None
    """The transcript of the part that is under way."""
    since: str | None = None
    """If it reads only what has changed since an earlier review, this is the commit of that one."""
    digests: Mapping[str, str] | None = None
    """A digest of the patch of each file that it reads, or that an earlier review has read."""
    read_before: tuple[FileDiff, ...] | None = None
    """The whole patches of the files that an earlier review has read, until it is finished."""
    finished_at: datetime | None = None
    """When it was finished, by GitHub's clock."""

    @property
    def read(self) -> dict[str, str]:
        """Returns the digests of the files that were read to a normal end, and need not be read again."""
        unread = {each.path for each in self.unread}
        return {path: digest for path, digest in (self.digests or {}).items() if path not in unread}

    @property
    def count_read(self) -> int:
        missed = {each.path for each in self.unread if each.kind != "lost finding"}
        return len((self.digests or {}).keys() - missed)

    @property
    def extent(self) -> Literal["reviewed", "reviewed in part", "not reviewed"]:
        if not self.unread:
            return "reviewed"
        return "reviewed in part" if self.count_read else "not reviewed"

    @property
    def shortfall(self) -> list[Unread]:
        """Returns what it has set out to review and has not. What its plan skips is not among that."""
        return [each for each in self.unread if each.kind != "skipped"]

    @property
    def changed(self) -> list[FileDiff]:
        """Returns what the pull request changes, as far as the review reads it or an earlier one has."""
        earlier = {file.path for file in self.read_before or ()}
        planned = (file for part in self.parts for file in part if file.path not in earlier)
        return [*(self.read_before or ()), *planned]


@dataclass(frozen=True)
class Ledger:
    """Holds all of one pull request's findings, and its latest finished review."""

    thread_id: int
    thread: Thread
    findings: tuple[Finding, ...]
    """The findings that are no drafts, with those that were reproduced first."""
    review: Review | None

    @property
    def held(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.state is FindingState.HELD]
