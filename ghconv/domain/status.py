"""Holds what `status` and `doctor` report."""

from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ghconv.domain.effects import Effect
from ghconv.domain.errors import GhconvError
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


class NonFatalError(GhconvError):
    """Something is worth a warning, though ghconv works."""


@dataclass(frozen=True)
class Outcome:
    """Holds what came of one check of a set-up, which `doctor` prints and `init` stops at."""

    check: str
    result: str | GhconvError

    @property
    def failure(self) -> GhconvError | None:
        return None if isinstance(self.result, str | NonFatalError) else self.result

    @property
    def diagnosis(self) -> Diagnosis:
        if isinstance(self.result, str):
            return Diagnosis(self.check, "ok", self.result)
        return Diagnosis(self.check, "failure" if self.failure else "warning", str(self.result))


async def outcome_of(name: str, check: Awaitable[str]) -> Outcome:
    try:
        return Outcome(name, await check)
    except GhconvError as error:
        return Outcome(name, error)
