"""The one failure policy, for verdicts, tasks and effects alike. Nothing here does I/O."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto

from ghconv.domain import errors
from ghconv.domain.clock import next_day
from ghconv.domain.effects import Purpose
from ghconv.domain.errors import Code
from ghconv.domain.events import Tries
from ghconv.engine.outcomes import Failed, RetryAt
from ghconv.text.redaction import redact

MOST_FAILURES = 3
MOST_CRASHES = 10
"""How many attempts in a row may end with the process."""
MOST_ATTEMPTS = 30
"""This ends a task whose crashes are never in a row, as when each takes the model's server down too."""
TELL_AFTER = timedelta(minutes=3)
GIVE_UP_AFTER = timedelta(days=1)
OUR_FAULT = "I ran into a fault in my own code"

_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=2), timedelta(minutes=5)
_GITHUB_IS_DOWN = "GitHub is not answering"
_GITHUB_SUMMARIES = {
    Code.AUTH: "GitHub does not give me a permission that this needs, which `ghconv doctor` can name",
    Code.NOT_FOUND: "GitHub does not show me something that this needs, which `ghconv doctor` can name",
}


class Cause(Enum):
    """What has made a piece of work fail."""

    OUTAGE = auto()  # Something outside, which will pass or which the operator can mend.
    PERMANENT = auto()  # This request, in a way that another try would only repeat.
    TRANSIENT = auto()  # This request, though another try may go better.
    BUG = auto()
    BUDGET = auto()  # Today's budget is spent.
    NOT_YET = auto()  # It waits for other work of ours, which has limits of its own.


@dataclass(frozen=True)
class Failure:
    cause: Cause
    summary: str
    """The cause, in words that are safe to post. If they are empty, nothing is posted."""
    detail: str
    not_before: datetime | None = None
    """When whoever failed has told us to come back."""
    outage_since: datetime | None = None
    """When an outage began to hold up the other work that it waits for."""


def after_failure(failure: Failure, tries: Tries, now: datetime, *, may_give_up: bool) -> RetryAt | Failed:
    """Decides what becomes of work that has failed.

    An outage ends it only if `may_give_up`. While GitHub is down nobody can be told, so the work waits on.
    """
    summary, detail, not_before = failure.summary, failure.detail, failure.not_before
    match failure.cause:
        case Cause.OUTAGE:
            since = min(tries.outage_since or now, now)  # The clock may have been set back.
            if may_give_up and now - since > GIVE_UP_AFTER:
                return Failed(f"for over a day, {summary}", f"after a day, {detail}")
            # The longer it has lasted, the less often it is tried.
            pause = min(max((now - since) / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            at = max(now + pause, not_before or now)
            return RetryAt(at, detail, replace(tries, outage_since=since), _tell(summary, since, now))
        case Cause.TRANSIENT | Cause.BUG if tries.failures + 1 < MOST_FAILURES:
            at = max(now + _SHORTEST_PAUSE * 10**tries.failures, not_before or now)
            return RetryAt(at, detail, Tries(tries.failures + 1))
        case Cause.BUDGET:
            return RetryAt(next_day(now), detail, Tries(tries.failures), (Purpose.DELAY, summary))
        case Cause.NOT_YET:
            return RetryAt(not_before or now, detail, tries, _tell(summary, failure.outage_since, now))
        case _:
            return Failed(summary, detail)


def _tell(summary: str, since: datetime | None, now: datetime) -> tuple[Purpose, str] | None:
    return (Purpose.OUTAGE, summary) if since and now - since >= TELL_AFTER else None


def failure_of(error: Exception, now: datetime, secrets: Collection[str]) -> Failure:
    """Names the cause of an error. Whatever is not known to come from outside is a bug of ours."""
    detail = redact(str(error), secrets)
    match error:
        case errors.GitHubError(retryable=True):
            summary = "GitHub does not accept my credential" if error.unauthenticated else _GITHUB_IS_DOWN
            not_before = now + timedelta(milliseconds=error.retry_after_ms) if error.retry_after_ms else None
            return Failure(Cause.OUTAGE, summary, detail, not_before)
        case errors.GitHubError():
            summary = _GITHUB_SUMMARIES.get(error.code, "GitHub refused a request")
            return Failure(Cause.PERMANENT, summary, detail)
        case errors.NoVerdictYetError():
            return Failure(Cause.OUTAGE, _GITHUB_IS_DOWN, detail)
        case errors.ModelError():
            pause = timedelta(seconds=min(max(error.retry_after, 5), 3600))
            return Failure(_cause_of(error), error.summary, detail, now + pause)
        case errors.OverBudgetError(resets=False):
            return Failure(Cause.PERMANENT, "it needs more than my budget for one request", detail)
        case errors.OverBudgetError(fits_a_day=True):
            return Failure(Cause.BUDGET, "today's budget. I will answer after it resets at 00:00 UTC", detail)
        case errors.OverBudgetError():
            return Failure(Cause.BUDGET, "a whole day's budget. I will answer once that is raised", detail)
        case errors.PostponedError():
            summary = "GitHub is not taking a write that this needs"
            return Failure(Cause.NOT_YET, summary, detail, error.until, error.outage_since)
        case errors.InterruptedTooOftenError():
            return Failure(Cause.PERMANENT, "I kept being interrupted", detail)
        case errors.MovedAwayError():
            return Failure(Cause.PERMANENT, "", detail)
        case errors.DeniedError() | errors.UnconfirmedError():
            return Failure(Cause.PERMANENT, detail, detail)
        case _:  # Its own text could hold anything, so that goes only to the log.
            return Failure(Cause.BUG, OUR_FAULT, f"unexpected {type(error).__name__}; see the log")


def _cause_of(error: errors.ModelError) -> Cause:
    if error.final:
        return Cause.PERMANENT
    return Cause.OUTAGE if error.outage else Cause.TRANSIENT
