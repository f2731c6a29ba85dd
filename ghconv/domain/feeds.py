"""Describes a repository's lists of recent activity, and what reading them costs."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from ghconv.domain.checks import FailedRun
from ghconv.domain.issues import Issue, IssueEvent
from ghconv.domain.messages import Comment


class Feed(StrEnum):
    PULLS = "pulls"
    ISSUES = "issues"
    COMMENTS = "issues/comments"
    REVIEW_COMMENTS = "pulls/comments"
    EVENTS = "issues/events"
    FAILED_RUNS = "actions/runs?status=failure"
    TIMED_OUT_RUNS = "actions/runs?status=timed_out"
    UNSTARTED_RUNS = "actions/runs?status=completed"


COULD_NOT_START = "startup_failure"
RUN_FEEDS = {
    Feed.FAILED_RUNS: "failure",
    Feed.TIMED_OUT_RUNS: "timed_out",
    Feed.UNSTARTED_RUNS: COULD_NOT_START,
}
"""Each conclusion that counts as failed CI has its own feed, since GitHub lists runs by one at a time."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Holds what one feed has listed since a time."""

    issues: tuple[Issue, ...] = ()
    comments: tuple[tuple[int, Comment], ...] = ()
    """Each comment comes after the number of its thread."""
    events: tuple[IssueEvent, ...] = ()
    runs: tuple[FailedRun, ...] = ()
    unread: tuple[int | None, ...] = ()
    """The id, if there is one, of each row that could not be read."""
    broken: tuple[int, ...] = ()
    """The numbers of the threads that the server failed to give. The next read tries them again."""
    newest: datetime | None = None
    version: str | None = None
    """An ETag for the next read, once the items are stored. If nothing has changed, that read is free."""
    switched_off: bool = False
    """The repository can be seen but has no such list, as when its pull requests are switched off."""


@dataclass(frozen=True)
class Quota:
    """Says how many requests or points a credential has left, and when it gets new ones."""

    limit: int
    remaining: int
    reset_at: datetime


@dataclass(frozen=True)
class LastSweep:
    """Holds what the latest sweep did, as it is stored for `status`."""

    at: datetime
    swept: int
    put_off: int
    failures: dict[str, str]
    quota: Quota | None
