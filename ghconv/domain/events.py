"""An event is something that arrived from GitHub. It is stored once, and gets one verdict."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple, Self, TypeAlias

from ghconv.domain.messages import Message
from ghconv.domain.people import Role
from ghconv.domain.threads import not_allowed

Source: TypeAlias = Literal["webhook", "sweep", "replay", "tool", "terminal", "turn", "clock"]


class Action(StrEnum):
    ANSWER = "answer"
    NOTE = "note"  # The agent is told of it in its next turn.
    REFUSE = "refuse"
    IGNORE = "ignore"
    WAIT = "wait"  # A lookup failed, so the real verdict is still to come.


class Ground(StrEnum):
    """A reason for ignoring an event that the operator may want to mend, and is given advice on."""

    OWN_TEXT = "own text"
    NOT_ALLOWED = "not allowed"


@dataclass(frozen=True)
class Verdict:
    action: Action
    reason: str
    ground: Ground | None = None
    was_declined: bool = False
    """Automatic work was considered for the event, and none was set off."""

    @classmethod
    def repo_not_allowed(cls, repo: str) -> Self:
        return cls(Action.IGNORE, not_allowed(repo), Ground.NOT_ALLOWED)


class EventState(StrEnum):
    STORED = "stored"
    WAITING = "waiting"
    DECIDED = "decided"  # It has led to a task, which tells how it goes on.
    NOTED = "noted"
    IGNORED = "ignored"
    STOPPED = "stopped"
    FAILED = "failed"
    MOVED = "moved"  # It only holds the key that a text had before its thread moved.


@dataclass(frozen=True)
class Tries:
    """Says how badly an event, a task or an effect has fared so far. The failure policy goes by this."""

    failures: int = 0
    """How often it has failed. Outages are not counted, since there is no cap on their tries."""
    outage_since: datetime | None = None
    """When an outage first held it up."""


@dataclass(frozen=True, kw_only=True)
class Event:
    id: int
    thread_id: int
    message: Message
    source: Source
    stored_at: datetime
    state: EventState
    verdict: Verdict | None
    role: Role | None
    """The role that its author had when it was decided."""
    version: int
    """A count of its changes, so that whoever holds an older view can change nothing."""
    tries: Tries
    error: str | None
    due_at: datetime | None
    """When it is next due for a verdict, or `None` once it has one."""

    @property
    def is_first_try(self) -> bool:
        """Whether this is the first time that it is decided, and nothing has changed it since it arrived."""
        return self.version == 0

    @property
    def key(self) -> str:
        return self.message.key


class ParsedPayload(NamedTuple):
    """Holds what the body of a webhook comes to: a message, news, both, or nothing that ghconv acts on."""

    event: str
    action: str | None = None
    repo: str | None = None
    message: Message | None = None
    topic: str | None = None
    """What it is news of, for the tasks that wait. See `domain/topics.py`."""

    def __str__(self) -> str:
        return f"{self.event}.{self.action}" if self.action else self.event


class Delivery(NamedTuple):
    """Describes one signed webhook request. Its body is kept only if it addressed the bot."""

    id: str
    event: str
    action: str | None
    repo: str | None
    received_at: datetime
    payload: bytes | None = None
    dropped: str | None = None
    """Why it added no event."""
