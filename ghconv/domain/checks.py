"""Describes what CI says of a commit: its checks, their logs, and the runs that have failed."""

from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.messages import Message, WorkflowFailed
from ghconv.domain.people import GHOST, Person
from ghconv.domain.threads import Repo, Thread

# GitHub calls a check stale when it has given up waiting for its result.
_RED = ("failure", "error", "timed_out", "cancelled", "action_required", "startup_failure", "stale")
_GREEN = ("success", "neutral", "skipped")


@dataclass(frozen=True)
class Annotation:
    path: str
    line: int
    level: str
    message: str


@dataclass(frozen=True, kw_only=True)
class WorkflowRun:
    """Holds what has started a run of a workflow, and so who can have written in its logs."""

    id: int
    event: str
    from_fork: bool = False
    branch: str = ""
    pull_number: int | None = None
    """The pull request that it is for. Only Gitea tells that."""
    has_ended: bool = True


@dataclass(frozen=True, kw_only=True)
class Check:
    """Holds a check run, or a commit status."""

    name: str
    state: str
    """The check's conclusion, or its status until it has one."""
    summary: str = ""
    url: str = ""
    job_id: int | None = None
    """The id of its GitHub Actions job, if it is one. Such a job has a log."""
    annotations: tuple[Annotation, ...] = ()
    run: WorkflowRun | None = None
    """The run of Actions that it belongs to, if that could be found out."""
    is_by_another_app: bool = False
    """Whether it is a check run of an app other than Actions, such as a review bot."""

    @property
    def failed(self) -> bool:
        return self.state in _RED

    @property
    def needs_a_person(self) -> bool:
        """Says whether it is red only until someone acts, as a workflow is that waits for approval."""
        return self.state == "action_required"

    @property
    def has_ended(self) -> bool:
        """Says whether it has a result. A state that ghconv does not know counts as none."""
        return self.failed or self.state in _GREEN


@dataclass(frozen=True)
class Checks:
    sha: str
    items: tuple[Check, ...]
    truncated: bool = False
    unread: tuple[str, ...] = ()
    """One sentence for each kind of check that the credential could not read."""
    may_hide_failures: bool = False
    """Whether a check that this credential should see is missing, so that no list of passes is complete.

    It is false if only details are missing, such as annotations and logs, or the check runs of other apps,
    which no fine-grained token can ever see.
    """

    @property
    def state(self) -> str:
        """Returns failure, pending, success or none; or unknown, if none failed but not all were read."""
        if any(check.failed for check in self.items):
            return "failure"
        if any(not check.has_ended for check in self.items):
            return "pending"
        if self.unread:
            return "unknown"
        return "success" if self.items else "none"


@dataclass(frozen=True)
class JobLog:
    text: str
    truncated: bool = False
    """Whether its beginning was cut."""


@dataclass(frozen=True, kw_only=True)
class FailedRun:
    """Holds a run of a workflow that has failed.

    GitHub does not say which pull request a fork's run is for, and a webhook cannot wait for a lookup. So
    it is stored under the number 0 of its repository, and its verdict passes it on to a real thread.
    """

    sha: str
    head: str
    """The branch, written `owner:branch` if that is in a fork."""
    actor: Person
    ended_at: datetime
    url: str

    def message(self, repo: Repo) -> Message:
        nowhere = no_thread(repo, self.ended_at)
        return WorkflowFailed(self.sha, self.head).message(nowhere, self.actor, self.ended_at, self.url)


def no_thread(repo: Repo, at: datetime) -> Thread:
    """Returns the stand-in under which news of CI is stored until its real thread is known."""
    return Thread(repo, 0, False, "Failed workflows", "", GHOST, at)
