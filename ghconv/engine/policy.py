"""How long to wait before trying again, and when to stop."""

from datetime import datetime, timedelta

from ghconv.domain.errors import GitHubError

MAX_FAILURES = 3
MAX_CRASHES = 10
MAX_POSTPONEMENTS = 30
MAX_SENDS = 10
MAX_ROLE_WAIT = timedelta(days=1)


def next_try(since: datetime, now: datetime, error: GitHubError | None = None) -> datetime:
    """The longer something has been stuck the less often it is tried: every 2 s at first, then 5 min."""
    if error and error.retry_after_ms is not None:
        return now + timedelta(milliseconds=error.retry_after_ms)
    return now + min(max((now - since) / 4, timedelta(seconds=2)), timedelta(minutes=5))


def next_turn(failures: int, now: datetime, asked_for: float) -> datetime:
    """5 s after a first failure and 20 s after a second, or as long as the vendor asked, to an hour."""
    return now + timedelta(seconds=min(max(5 * 4 ** (failures - 1), asked_for), 3600))
