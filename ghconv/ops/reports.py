"""Holds what the terminal shows of sessions and of the worker. It is quick to import, as `cli` needs."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from ghconv.domain.effects import Effect
from ghconv.domain.events import Source, Verdict
from ghconv.domain.feeds import LastSweep
from ghconv.domain.messages import Hunk, Lane
from ghconv.domain.people import Person, Role
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import Thread
from ghconv.features import jobs

if TYPE_CHECKING:
    from ghconv.db.problems import Problem
    from ghconv.features.jobs.tally import Fault


@dataclass(frozen=True)
class Session:
    """Holds a thread's lasting conversation, in figures."""

    thread_id: int
    thread: Thread
    answered: int
    pending: int
    failed: int
    active_at: datetime
    job: str | None
    """The state of its latest job, if it has had one."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Holds what the terminal calls a message: an event with its task, or a task that was requested."""

    key: str
    thread: Thread
    kind: str
    author: Person
    created_at: datetime
    github_id: int | None = None
    lane: Lane = None
    hunk: Hunk | None = None
    body: str = ""
    url: str = ""
    role: Role | None
    source: Source
    verdict: Verdict | None
    state: str
    """The state of its task if it has one, or "sending" while its reply is unconfirmed."""
    error: str | None
    due_at: datetime | None

    @property
    def is_at_rest(self) -> bool:
        """Whether its task waits with nothing wrong. The state of an event that waits is spelt the same."""
        return self.state is TaskState.WAITING and not self.error


@dataclass(frozen=True)
class Step:
    """Holds one change of state in the life of an event or a task."""

    at: datetime
    state: str
    detail: str


@dataclass(frozen=True)
class Exchange:
    """Holds an entry, with all that came of it."""

    entry: Entry
    steps: tuple[Step, ...]
    replies: tuple[Effect, ...]
    writes: tuple[Effect, ...]
    transcript: str | None
    usage: Usage
    by_rules: bool
    """Whether all its tasks are those of rules."""
    job_task: Task | None = None
    """The task of the job that it has started, or the one that hands it to a job."""
    continues: str | None = None
    """The key of the message whose turn it goes on with, after a decision on a write."""
    unposted: str = ""
    """What the model has said that no reply holds, such as the summary of a job's round."""

    @property
    def has_started_a_job(self) -> bool:
        return self.job_task is not None and self.job_task.work.kind == jobs.KIND

    @property
    def silence(self) -> str | None:
        """Returns why rules that were set off have ended with no reply, if they have."""
        if not self.by_rules or self.entry.state != "done" or self.replies:
            return None
        return "; ".join(step.detail for step in self.steps if step.state == "done")


@dataclass(frozen=True, kw_only=True)
class Status:
    """Holds what `ghconv status` reports of the store."""

    paused_since: datetime | None
    queue: dict[str, int]
    """How much needs work or has failed, by state."""
    oldest_due: datetime | None
    troubled: list[Entry]
    """The latest entries that failed or are held up by an error."""
    problems: "list[Problem]"
    last_sweep: LastSweep | None
    last_delivery: datetime | None
    today: Usage
    approvals: list[Effect]
    held_findings: int
    jobs: dict[str, int]
    """How many jobs are in each state."""
    faulty_jobs: "list[Fault]"


@dataclass(frozen=True)
class Workers:
    """Says how many workers are running."""

    count: int
    outage: str | None = None
    """Why Temporal cannot be asked, if it cannot. Until it can, no worker gets work."""
