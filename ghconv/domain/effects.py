import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from ghconv.domain.operations import Operation

APPROVALS_LAST = timedelta(days=3)


class EffectState(StrEnum):
    WAITING = "waiting"  # For a person: it is an approval.
    READY = "ready"
    SENDING = "sending"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    EXPIRED = "expired"

    @property
    def settled(self) -> bool:
        return self not in (EffectState.WAITING, EffectState.READY, EffectState.SENDING)


@dataclass(frozen=True, kw_only=True)
class Request:
    """A write that was asked for, before it is stored."""

    origin: str
    """The key of the message that led to it, or a name for a chat."""
    thread: str | None
    asker: str
    tool: str
    operation: Operation
    at_home: bool = True
    """It is in the thread's own repository, whatever that is called by now."""
    admins_only: bool = False
    waits_because: str | None = None

    @property
    def key(self) -> str:
        return effect_key(self.origin, self.operation)


def effect_key(origin: str, operation: Operation) -> str:
    """A turn that is resumed, or run again after a restore, finds what it asked for the first time."""
    return f"{origin}:{hashlib.sha256(repr(operation).encode()).hexdigest()[:20]}"


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One stored write to GitHub, other than a post in the asker's lane."""

    id: str
    key: str
    thread_id: int | None
    """The session that hears of its outcome. What is asked for in a chat has none."""
    thread: str | None
    asker: str
    tool: str
    operation: Operation
    at_home: bool
    admins_only: bool
    waits_because: str | None
    shown: bool
    """Its arguments were posted whole, so it can be approved in the thread."""
    state: EffectState
    version: int
    sends: int
    created_at: datetime
    due_at: datetime | None
    decided_by: str | None
    outcome: str | None
    """What came of it, or why it is held up."""

    @property
    def expires_at(self) -> datetime:
        return self.created_at + APPROVALS_LAST
