"""Says when a waiting job looks again, so that any number of them stay within a share of the forge's quota.

A look takes four requests while checks run, and five once they have ended. News by webhook wakes a job at
once, whatever its pace.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

_EACH = timedelta(seconds=20)
_LONGEST_ALONE = timedelta(minutes=5)
_YOUNGEST = timedelta(minutes=10)
_FEW = 4
CROWD = 100
"""More jobs than this do not look together, unless news has woken them."""
_FIRST_OF_A_CROWD = 10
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
    # Very many jobs are very many pull requests, for which the sweep needs more of the share too.
    between_them = _EACH * max(peers, 1) + _EACH / 2 * max(peers - CROWD, 0)
    pause = max(min(waited / 4, _LONGEST_ALONE), between_them)
    return Pace(pause, follows_everything=peers <= _FEW)


def out_of_step(job_id: int, pause: timedelta) -> timedelta:
    """Makes a long pause up to half shorter or longer, so that jobs that began together look apart."""
    return pause * (0.5 + _share_of(job_id)) if pause > _YOUNGEST else pause


def delays_in_a_crowd(
    due: Mapping[int, datetime], all_since: Sequence[datetime], now: datetime
) -> dict[int, timedelta]:
    """Says which jobs of a crowd put their looks off, each by a part of its own pause.

    `due` says by id since when each has waited, with the most overdue first. Those first ones look at once,
    so that even a rare sweep gets some looks done. `all_since` has that time for every job.
    """
    if len(due) <= CROWD:
        return {}
    in_order, delays = sorted(all_since), {}
    for job_id, since in list(due.items())[_FIRST_OF_A_CROWD:]:
        pace = pace_of(now - since, len(in_order) - bisect_left(in_order, peers_since(since, now)))
        if not pace.follows_everything:
            delays[job_id] = max(pace.pause * _share_of(job_id), _EACH)
    return delays


def _share_of(job_id: int) -> float:
    return job_id * _GOLDEN_RATIO % 1
