"""What a handler returns: its task is done, waits, must be tried again later, or has failed."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from sqlalchemy import Connection

from ghconv.access.provenance import FROM_MEMBERS, Provenance
from ghconv.domain.effects import Purpose
from ghconv.domain.events import Tries
from ghconv.domain.tasks import Work


@dataclass(frozen=True, kw_only=True)
class Done:
    """The work is done. The runner cleans the text, if there is any, and posts it as the task's one reply."""

    report: str | None = None
    """Code's own words, in place of `Work.report`. Only a report may name an approval."""
    answer: str = ""
    """The text that follows the report. With neither of them, nothing is posted."""
    evidence: str = ""
    """What ghconv has run. It opens the reply, and is not cleaned, so only `text.evidence` writes it."""
    may_ping: Collection[str] = ()
    """The logins that the reply may mention, besides the asker's."""
    provenance: Provenance = FROM_MEMBERS
    """What the reply may repeat. That limits its links, and keeps private text from a public repository."""
    adds_to: str | None = None
    """The key of an earlier reply, to whose comment this one is added if it can be."""
    purpose: Purpose = Purpose.REPLY
    save: Callable[[Connection], None] | None = None
    """Stores the handler's results, in the same transaction as the reply."""
    then: Work | None = None
    """More that the task must do before it replies, such as the question that follows a command."""
    detail: str = ""
    """What `ghconv why` says of this step."""
    reply_is_absent: bool = False
    """The handler has just read the thread and found no reply, so the outbox need not look again."""


@dataclass(frozen=True, kw_only=True)
class Wait:
    """The handler is run again when there is news of a topic, or else at a time.

    Its task must not be serial, and must leave long work to other tasks, so it never calls `Claim.begin`.
    News that comes while the handler runs discards its outcome, and it is run again. So it is after naming a
    new topic, since news of that may just have passed.
    """

    until: datetime
    why: str
    topics: Collection[str] = ()
    """What wakes it, from `domain/topics.py`."""
    save: Callable[[Connection], Collection[str] | None] | None = None
    """Stores the handler's results in the same transaction. It may return topics of what it has added."""
    is_owed: bool = False
    """A person expects its reply in a moment. It then stays queued, and goes before the tasks that wait."""


@dataclass(frozen=True)
class RetryAt:
    at: datetime
    why: str
    tries: Tries | None = None
    """How it has fared, as the failure policy counts. With `None`, it only waits, and nothing is wrong."""
    tell: tuple[Purpose, str] | None = None
    """The comment that tells the asker of the wait, as its purpose and the cause. It is posted once."""

    @property
    def is_failure(self) -> bool:
        return self.tries is not None and not self.defers

    @property
    def defers(self) -> bool:
        """Whether later tasks may pass this one, so that one person's budget holds up nobody else."""
        return self.tell is not None and self.tell[0] is Purpose.DELAY


@dataclass(frozen=True)
class Failed:
    summary: str | None
    """The cause, in words that are safe to post. Without them, no notice is posted."""
    detail: str
    """The cause in full, for the operator."""


Outcome: TypeAlias = Done | Wait | RetryAt | Failed
