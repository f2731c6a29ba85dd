"""Holds what `status` and `doctor` report."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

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


@dataclass(frozen=True, kw_only=True)
class Status:
    paused_since: datetime | None
    queue: dict[str, int]
    """It counts, by state, what needs work or has failed."""
    oldest_due: datetime | None
    troubled: list[Entry]
    """These are the latest entries that failed or are held up by an error."""
    last_sweep: LastSweep | None
    last_delivery: datetime | None
    today: Usage
    approvals: list[Effect]
    held_findings: int


@dataclass(frozen=True)
class Diagnosis:
    """Holds the result of one of `doctor`'s checks. Unless it is ok, the detail ends with the remedy."""

    check: str
    result: Literal["ok", "warning", "failure"]
    detail: str


@dataclass(frozen=True)
class Workers:
    count: int
    outage: str | None = None
    """It says why Temporal cannot be asked. Until it can, no worker gets work."""
