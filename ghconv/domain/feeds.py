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
"""It has each conclusion that counts as failed CI. GitHub lists runs by only one at a time."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    issues: tuple[Issue, ...] = ()
    comments: tuple[tuple[int, Comment], ...] = ()
    """Each comes with the number of its thread."""
    events: tuple[IssueEvent, ...] = ()
    runs: tuple[FailedRun, ...] = ()
    unread: tuple[int | None, ...] = ()
    """It holds the id, if there is one, of each row that could not be read."""
    broken: tuple[int, ...] = ()
    """It holds the numbers of the threads that the server failed to give. The next read tries them again."""
    newest: datetime | None = None
    version: str | None = None
    """Give it to the next read, once the items are stored. If nothing has changed, that read is free."""
    switched_off: bool = False
    """The repository can be seen but has no such list, as when its pull requests are switched off."""


@dataclass(frozen=True)
class Quota:
    limit: int
    remaining: int
    reset_at: datetime
