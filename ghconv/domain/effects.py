"""An effect is one write to the outside. It is stored before it is sent, and it is sent once."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from ghconv.domain.events import Tries
from ghconv.domain.operations import Operation
from ghconv.domain.people import rule_called

APPROVALS_LAST = timedelta(days=3)
_MAY_EXIST = "It may have been written all the same."


class EffectState(StrEnum):
    WAITING = "waiting"  # It is an approval, and waits for a person.
    READY = "ready"
    SENDING = "sending"  # It may be on GitHub, and is looked for before it is sent again.
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    EXPIRED = "expired"
    REPLACED = "replaced"  # It waited, and a later one holds its changes too.

    @property
    def settled(self) -> bool:
        return self not in (EffectState.WAITING, EffectState.READY, EffectState.SENDING)


class Purpose(StrEnum):
    """Says why a task comments in its asker's lane. It has at most one comment for each purpose."""

    REPLY = "reply"
    REFUSAL = "refusal"
    NOTICE = "notice"  # It says that the task has failed.
    DELAY = "delay"  # It says that the task waits for the budget.
    OUTAGE = "outage"  # It says that the task waits for GitHub or the model.

    def key(self, task_key: str) -> str:
        return f"{self}:{task_key}"


def effect_key(origin: str, operation: Operation) -> str:
    """Returns the key by which a turn that runs again finds what it asked for the first time."""
    return f"{origin}:{hashlib.sha256(operation.fingerprint.encode()).hexdigest()[:20]}"


@dataclass(frozen=True, kw_only=True)
class NewEffect:
    """Holds a write that was asked for, before it is stored."""

    key: str
    thread: str | None
    asker: str
    tool: str
    """The tool or command that asked for it. A reply has its purpose here."""
    operation: Operation
    at_home: bool = True
    """Whether it is in the thread's own repository, whatever that is called by now."""
    admins_only: bool = False
    waits_because: str | None = None
    """Why it needs a person's approval, if it does."""


@dataclass(frozen=True, kw_only=True)
class Effect(NewEffect):
    id: str
    thread_id: int | None
    """The session that hears of its outcome. What is asked for in a chat has none."""
    shown: bool
    """Whether its arguments were posted whole, or printed for the operator as they approved it.

    Only what was posted can be approved in the thread.
    """
    state: EffectState
    version: int
    tries: Tries
    created_at: datetime
    sent_at: datetime | None
    due_at: datetime | None
    decided_by: str | None
    outcome: str | None
    """What came of it, or why it is held up."""
    result: str | None = None
    """What its receiver has answered in words of its own. That is for the model, and is never posted."""
    ended_in_doubt: bool = False
    """Whether it was given up after it was sent, and nobody knows if it arrived."""

    @property
    def outside(self) -> str | None:
        """Says why its result is outside text, if it is."""
        return f"a result of {self.tool}" if self.result and not self.operation.result_is_trusted else None

    @property
    def must_not_be_resent(self) -> bool:
        """Whether it is a write that has left, or may have, and that nobody can look for."""
        if self.operation.IS_SAFE_TO_RESEND or self.operation.only_reads:
            return False
        return self.is_in_doubt or self.result is not None

    @property
    def is_unasked(self) -> bool:
        """Whether no person has asked for it or approved it."""
        return rule_called(self.asker) is not None and not self.decided_by

    @property
    def continues_its_turn(self) -> bool:
        """Whether a person's decision on it has been carried out, so that the turn that asked can go on."""
        has_ended = self.state in (EffectState.DONE, EffectState.FAILED, EffectState.DENIED)
        return self.operation.CONTINUES_ITS_TURN and has_ended and self.decided_by is not None

    @property
    def expires_at(self) -> datetime:
        return self.created_at + APPROVALS_LAST

    @property
    def is_in_doubt(self) -> bool:
        """Whether it was sent, and nobody knows if it arrived."""
        return self.state is EffectState.SENDING or self.ended_in_doubt

    def with_doubt(self, why: str) -> str:
        """Completes the reason for giving it up, which must not suggest that a write in doubt is absent."""
        return in_doubt(why) if self.is_in_doubt else why

    @property
    def url(self) -> str | None:
        """Where a reply stands on GitHub, once it does."""
        return self.outcome if self.state is EffectState.DONE else None


def in_doubt(why: str) -> str:
    """Adds to a reason that the write may exist nevertheless."""
    return f"{why.rstrip('.')}. {_MAY_EXIST}"


def in_sending_order(writes: Iterable[Effect]) -> list[Effect]:
    """Puts the kinds that go first before the others, and otherwise keeps the order."""
    return sorted(writes, key=lambda effect: not effect.operation.GOES_FIRST)
