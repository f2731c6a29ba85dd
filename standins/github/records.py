"""Defines what only the stand-in GitHub keeps: Apps, hooks, CI, discussions and the events of issues."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ghconv.domain.clock import now
from ghconv.practice.records import Grant, Repo, Thread, User, Writing

_UNDER_WAY = ("queued", "in_progress")


@dataclass(eq=False)
class GitHubApp:
    id: int
    slug: str
    pem: str
    bot: User
    permissions: dict[str, str]
    hook: "HookSetup | None" = None
    owner: str = "acme"
    public: bool = False


@dataclass(eq=False)
class Installation:
    id: int
    app: GitHubApp
    owner: User
    suspended: bool = False


@dataclass(eq=False, kw_only=True)
class InstallationGrant(Grant):
    """What an installation's token stands for. It keeps the permissions that the App had at its making."""

    installation: Installation
    is_of_an_app = True

    def role_in(self, repo: Repo) -> str | None:
        return "write" if self.installation.owner is repo.owner else None


@dataclass(eq=False)
class HookSetup:
    url: str
    events: list[str]
    content_type: str = "json"
    statuses: list[int] = field(default_factory=list)
    """The statuses that its deliveries got, oldest first."""


@dataclass(eq=False)
class CheckRun:
    id: int
    sha: str
    name: str
    conclusion: str
    """It is `queued` or `in_progress` until the job has ended."""
    annotations: Sequence[tuple[str, int, str]]
    log: str
    workflow: str | None
    """The name of the job's Actions workflow. Another App's check has none."""
    event: str
    """What started the workflow."""
    branch: str
    in_fork: bool
    actor: User
    ended_at: datetime = field(default_factory=lambda: now().replace(microsecond=0))
    first_id: int = 0
    """The id that it had in its first attempt."""

    def __post_init__(self) -> None:
        self.first_id = self.first_id or self.id


@dataclass(eq=False)
class FullRepo(Repo):
    deleted: set[int] = field(default_factory=set)
    """The numbers of the issues that were deleted."""
    transferred: dict[int, Thread] = field(default_factory=dict)
    """What each issue that has left has become, by its former number."""
    events: list["IssueEvent"] = field(default_factory=list)
    check_runs: list[CheckRun] = field(default_factory=list)
    jobs_run_again: list[CheckRun] = field(default_factory=list)
    """The jobs whose place in `check_runs` a later attempt has taken."""
    hooks: list[HookSetup] = field(default_factory=list)
    discussions: list["Discussion"] = field(default_factory=list)
    deleted_discussions: set[int] = field(default_factory=set)
    categories: list[str] = field(default_factory=lambda: ["General", "Ideas", "Q&A"])

    def next_number(self) -> int:
        discussions = (each.number for each in self.discussions)
        taken = (*self.deleted, *self.transferred, *self.deleted_discussions, *discussions)
        return max(super().next_number(), max(taken, default=0) + 1)

    def workflow_runs(self) -> list[list[CheckRun]]:
        """Groups the jobs of one workflow, commit and event into a run, which has the id of the first."""
        runs: dict[tuple[str, str, str, bool], list[CheckRun]] = {}
        for job in self.check_runs:
            if job.workflow:
                runs.setdefault((job.sha, job.workflow, job.event, job.in_fork), []).append(job)
        return list(runs.values())


@dataclass(eq=False, kw_only=True)
class Discussion(Writing):
    repo: FullRepo = field(repr=False)
    number: int
    title: str
    category: str
    locked: bool = False
    closed_at: datetime | None = None
    edited_at: datetime | None = None
    labels: list[str] = field(default_factory=list)
    comments: list["DiscussionComment"] = field(default_factory=list)
    """The top-level comments and their replies."""

    @property
    def node_id(self) -> str:
        return f"D_{self.id}"


@dataclass(eq=False, kw_only=True)
class DiscussionComment(Writing):
    discussion: Discussion = field(repr=False)
    parent: "DiscussionComment | None"
    edited_at: datetime | None = None
    deleted_at: datetime | None = None

    @property
    def node_id(self) -> str:
        return f"DC_{self.id}"

    @property
    def replies(self) -> list["DiscussionComment"]:
        return [comment for comment in self.discussion.comments if comment.parent is self]


@dataclass(eq=False)
class IssueEvent:
    id: int
    name: str
    thread: Thread
    actor: User
    created_at: datetime
    label: str | None = None
    assignee: User | None = None


def conclusion_of(jobs: Sequence[CheckRun]) -> str:
    """Returns how a workflow's run has ended, which is as its first job that did not succeed."""
    if any(job.conclusion in _UNDER_WAY for job in jobs):
        return "in_progress"
    return next((job.conclusion for job in jobs if job.conclusion != "success"), "success")


def state_of(conclusion: str) -> dict[str, str | None]:
    """Returns the two fields in which GitHub tells how a job or a run stands."""
    if conclusion in _UNDER_WAY:
        return {"status": conclusion, "conclusion": None}
    return {"status": "completed", "conclusion": conclusion}


def full(repo: Repo) -> FullRepo:
    """Gives a repository its true type, which the records of `ghconv.practice` do not know."""
    assert isinstance(repo, FullRepo)
    return repo
