"""A task is one piece of work that an event, a tool or the operator asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from ghconv.domain.events import Action, Event, Source, Tries, Verdict
from ghconv.domain.messages import Lane
from ghconv.domain.people import Principal
from ghconv.domain.threads import Thread

CONTINUATION = "continuation"
"""The kind of work that waits for the decision on a turn's write, and then runs the next turn."""


@dataclass(frozen=True, kw_only=True)
class Work:
    """Describes what a task has to do."""

    kind: str
    """The name under which a feature declares its handler. It is stored, so it never changes."""
    serial: bool = True
    """Serial work is done one at a time in each thread, in the order asked. Other work is done at once."""
    urgent: bool = False
    """Although it is serial, it passes a task that waits for an outage to end."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Whatever else the handler needs, as JSON."""
    report: str = ""
    """What code has to say so far. The reply begins with it."""

    @property
    def continues_after(self) -> str | None:
        """Returns the key of the write after which this work goes on with an earlier turn, if it does."""
        return self.arguments.get("continues_after")

    @property
    def report_is_private(self) -> bool:
        """Says whether the report holds text that must not be posted if its repository is made public."""
        return "report_is_private" in self.arguments

    def in_the_background(self) -> "Work":
        """Marks serial work as part of a lasting order, which leaves places free for members' questions."""
        return replace(self, arguments={**self.arguments, "in_the_background": True})

    def with_private_report(self) -> "Work":
        return replace(self, arguments={**self.arguments, "report_is_private": True})


class TaskState(StrEnum):
    QUEUED = "decided"  # This is the word that users see.
    RUNNING = "running"
    WAITING = "waiting"  # It waits for an event or a time, and nobody is owed a word meanwhile.
    DEFERRED = "deferred"  # It waits until the budget resets. Later tasks pass it.
    READY = "ready"  # Its reply or notice is written, and has yet to reach GitHub.
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"

    @property
    def ended(self) -> bool:
        return self in (TaskState.DONE, TaskState.FAILED, TaskState.STOPPED)


@dataclass(frozen=True, kw_only=True)
class Task:
    id: int
    key: str
    """The markers of its effects are made from this. A task that answers an event has the event's key."""
    work: Work
    thread_id: int
    thread: Thread
    lane: Lane
    principal: Principal
    event: Event | None
    """What led to it, if anything on GitHub did."""
    source: Source | None
    """How it was asked for, unless that was by its event's verdict."""
    stored_at: datetime
    state: TaskState
    version: int
    """A count of its changes, so that whoever holds an older view can change nothing."""
    attempts: int
    """How often its handler has begun afresh."""
    crashes: int
    """How many of those attempts in a row have ended with the process."""
    tries: Tries
    error: str | None
    due_at: datetime | None
    """When it next needs work, or `None` once it has ended."""
    reply_key: str | None
    """The key of the effect that ends it."""
    is_on_a_timer: bool = False
    """Whether it waited, when it was read, for a time that it had set itself: no news had woken it."""

    @property
    def was_requested(self) -> bool:
        """Whether a tool, a command or the operator asked for it, and not a verdict."""
        return self.source is not None

    @property
    def is_request(self) -> bool:
        """Whether it does what its event's author asked for. After a move, its key is not its event's."""
        return not (self.was_requested or self.principal.rule or self.work.kind == "refusal")

    @property
    def as_requested(self) -> Verdict:
        """What is shown in place of a verdict, for a task that was requested."""
        return Verdict(Action.ANSWER, f"{self.principal.account.login} asked for a {self.work.kind}")

    @property
    def was_cut_short(self) -> bool:
        """Whether its last attempt left no word of how it ended, as when the process is killed."""
        return self.state is TaskState.RUNNING and self.error is None


class Stage(StrEnum):
    """Names a thread's queues. So 👀, `/stop` and an approved write wait for no turn, and no look."""

    DECIDE = "decide"  # Verdicts, and the tasks that run at once: most commands, and refusals.
    ANSWER = "answer"  # The serial tasks: turns and reviews.
    WRITE = "write"  # The effects that a person approved or ordered.
    RUN = "run"  # Those among them that take long.
    WAKE = "wake"  # The waiting tasks that have woken, and look whether there is anything to do.


NO_THREAD = 0
"""Stands for the terminal, in the work item that sends what was approved in `ghconv chat`."""


@dataclass(frozen=True)
class WorkItem:
    """Names one queue of one thread in which something is due. A scheduler hands it to the runner."""

    thread_id: int
    stage: Stage


@dataclass(frozen=True)
class Scope:
    """Names the part of all work that a command waits for. By default it is all of it."""

    thread_id: int | None = None
    up_to: datetime | None = None
    """What was stored later than this does not count."""
    stages: tuple[Stage, ...] = tuple(Stage)
    timers_up_to: datetime | None = None
    """A waiting task whose time comes later than this counts only if news wakes it."""
