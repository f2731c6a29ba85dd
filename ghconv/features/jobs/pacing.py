"""Says when a waiting job looks again, so that any number of them stay within a share of the forge's quota.

A look takes four requests while checks run, and five once they have ended. News by webhook wakes a job at
once, whatever its pace.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

_EACH = timedelta(seconds=20)
_LONGEST_ALONE = timedelta(minutes=5)
_YOUNGEST = timedelta(minutes=10)
_FEW = 4
_CROWD = 100
_GOLDEN_RATIO = 0.6180339887  # Its multiples spread any run of ids evenly between 0 and 1.


@dataclass(frozen=True)
class Pace:
    pause: timedelta
    follows_everything: bool
    """Whether it also looks after each sweep, and after each push to its base."""


def peers_since(waits_since: datetime, now: datetime) -> datetime:
    """Returns the time from which jobs are its peers: they have waited at most four times as long.

    So a thousand jobs that have waited for days do not slow one whose checks have just begun.
    """
    return now - max(4 * (now - waits_since), _YOUNGEST)


def pace_of(waited: timedelta, peers: int) -> Pace:
    """Has a job's peers, which include itself, look three times a minute between them, or less often."""
    pause = max(min(waited / 4, _LONGEST_ALONE), _EACH * max(peers, 1))
    return Pace(pause, follows_everything=peers <= _FEW)


def delay_in_a_crowd(job_id: int, pace: Pace, due: int) -> timedelta | None:
    """Says for how long a job puts off a look whose time has come, if too many are `due` with it.

    After a long stop all of them are due. Each then waits for a part of its own pause, so that they neither
    spend the quota at once nor stay in step from then on. The last of the crowd look at once.
    """
    if due <= _CROWD or pace.follows_everything:
        return None
    return max(pace.pause * (job_id * _GOLDEN_RATIO % 1), _EACH)
