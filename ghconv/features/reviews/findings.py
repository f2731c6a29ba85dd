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
    """It is the line that opens its block, such as a function's first, or empty at the top level."""
    copies: int
    """It says how often the same code stood in the file."""
    nth: int
    rival: int
    """It says how well the best of the other copies matched these surroundings."""
    blind: bool = False
    """Its lines were forgotten, and are hashes."""
    deleted: bool = False
    """Its lines are those of a file that the pull request deletes."""

    @property
    def last_line(self) -> int:
        return self.first_line + len(self.code) - 1

    @property
    def span(self) -> tuple[int, int]:
        return self.first_line, self.last_line


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: int = 0
    """Counts from 1 in its thread, once it is stored."""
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
    """It is an earlier finding on the same code, of which this one may be a repeat in other words."""
    body_digest: str | None = None
    """Only this is left of its wording once it is forgotten."""
    proof: Proof | None = None
    is_inside_text: bool | None = None
    """It was made from members' text alone. For a finding from before this was recorded, it is `None`."""
    task_id: int = 0
    """That of its review, once it is stored."""

    @property
    def reproduced(self) -> bool | None:
        """It is `None` if nothing was run."""
        return self.proof.reproduced if self.proof else None

    @property
    def place(self) -> str:
        first, last = self.anchor.span
        return (
            f"{self.path}:{first}" + (f"-{last}" if last > first else "") + " (deleted)" * self.anchor.deleted
        )


@dataclass(frozen=True)
class Unread:
    path: str
    why: str
    kind: Literal["skipped", "broken off", "lost finding"] = "skipped"
    """With a lost finding the file was read, but what the model found in it could not be recorded."""


@dataclass(frozen=True, kw_only=True)
class Review:
    """Represents the agent's reading of one commit of a pull request."""

    sha: str
    parts: tuple[tuple[FileDiff, ...], ...]
    """They are emptied once it is finished."""
    unread: tuple[Unread, ...]
    parts_done: int = 0
    transcript: str | None = None
    """It is the transcript of the part that is under way."""
    since: str | None = None
    """If it reads only what has changed since an earlier review, this is the commit of that one."""
    digests: Mapping[str, str] | None = None
    """It has a digest of the patch of each file that it reads, or that an earlier review has read."""
    read_before: tuple[FileDiff, ...] | None = None
    """These are the whole patches of the files that an earlier review has read, until it is finished."""
    finished_at: datetime | None = None
    """It is by GitHub's clock."""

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
    """Those that were reproduced come first."""
    review: Review | None

    @property
    def held(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.state is FindingState.HELD]
