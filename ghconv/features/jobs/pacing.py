"""Says when a waiting job looks again, so that any number of them stay within a share of the forge's quota.

A look takes about six requests. News by webhook wakes a job at once, whatever its pace.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

_EACH = timedelta(seconds=20)
_LONGEST_ALONE = timedelta(minutes=5)
_YOUNGEST = timedelta(minutes=10)
_FEW = 4


@dataclass(frozen=True)
class Pace:
    pause: timedelta
    follows_everything: bool
    """Whether it also looks after each sweep, and after each push to its base."""


def peers_since(waits_since: datetime, now: datetime) -> datetime:
    """Returns the time from which other jobs count as its peers: they have waited at most twice as long.

    So a thousand jobs that have waited for days do not slow one whose checks have just begun.
    """
    return now - max(2 * (now - waits_since), _YOUNGEST)


def pace_of(waited: timedelta, peers: int) -> Pace:
    """Has a job's peers, which include itself, look three times a minute between them, or less often."""
    pause = max(min(waited / 4, _LONGEST_ALONE), _EACH * max(peers, 1))
    return Pace(pause, follows_everything=peers <= _FEW)
