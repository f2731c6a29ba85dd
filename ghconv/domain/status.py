"""Holds what `status` reports."""

from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.effects import Effect
from ghconv.domain.feeds import Quota
from ghconv.domain.sessions import Entry
from ghconv.domain.spend import Usage


@dataclass(frozen=True)
class LastSweep:
    at: datetime
    swept: int
    put_off: int
    failures: dict[str, str]
    quota: Quota | None


@dataclass(frozen=True)
class Problem:
    """Holds something that ghconv could not do, other than a request."""

    subject: str
    detail: str
    """It gives the cause, and then the remedy."""
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Status:
    paused_since: datetime | None
    queue: dict[str, int]
    """It counts, by state, what needs work or has failed."""
    oldest_due: datetime | None
    troubled: list[Entry]
    """These are the latest entries that failed or are held up by an error."""
    problems: list[Problem]
    last_sweep: LastSweep | None
    last_delivery: datetime | None
    today: Usage
    approvals: list[Effect]
    held_findings: int


@dataclass(frozen=True)
class Workers:
    count: int
    outage: str | None = None
    """It says why Temporal cannot be asked. Until it can, no worker gets work."""
