"""Says which repositories a sweep reads and how fast, when there are too many to read them all each time."""

import asyncio
from collections import deque
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from ghconv.domain.clock import now
from ghconv.domain.feeds import Quota
from ghconv.intake.cursors import Cursor

FEW = 100
"""Up to this many repositories, each is checked on every sweep."""
QUIET_AFTER = timedelta(minutes=10)

_OVERDUE = timedelta(minutes=12)  # So that each is read within 15, though a sweep itself takes a while.
_MOST_HINTED = 25
_MOST_LIVELY = 15
_A_MINUTE = 280  # Under 300, with room for further pages, tokens and redirects, which are not counted.


def is_quiet(cursor: Cursor) -> bool:
    """Says whether it was read well after its last activity, so that two lists tell of any more."""
    if cursor.active_at is None:
        return True
    return cursor.read_at is not None and cursor.read_at - cursor.active_at >= QUIET_AFTER


def sweep_order(
    cursors: Sequence[Cursor], hinted: Collection[int], talking: Collection[int], next_sweep: datetime
) -> list[Cursor]:
    """Puts first the repositories that search points at, then the lively ones, then the longest unread."""
    if len(cursors) <= FEW:
        return list(cursors)
    waiting = sorted(cursors, key=lambda cursor: cursor.checked_at)
    overdue = sum(next_sweep - cursor.checked_at > _OVERDUE for cursor in waiting)
    urgent = [cursor for cursor in waiting if cursor.repo.id in hinted][:_MOST_HINTED]
    # Search does not see a follow-up that has no mention.
    lively = [cursor for cursor in waiting if cursor.repo.id in talking or not is_quiet(cursor)]
    chosen = (*urgent, *lively[:_MOST_LIVELY], *waiting[: max(FEW, overdue)])
    return list({cursor.repo.id: cursor for cursor in chosen}.values())


def is_quota_low(quota: Quota | None, now: datetime, *, routine: bool) -> bool:
    """Says whether to stop: replies keep a tenth of the quota, and a large routine round leaves half."""
    if quota is None or quota.reset_at <= now:
        return False
    return quota.remaining < (quota.limit // 2 + 30 if routine else quota.limit // 10)


class Throttle:
    """Spaces out one installation's requests. GitHub's secondary limits count the free ones too."""

    def __init__(self) -> None:
        self.on = False
        self._made: deque[datetime] = deque(maxlen=_A_MINUTE)

    async def take(self) -> None:
        # A request that lies in the future was made before the clock was set back.
        while self.on and len(self._made) == _A_MINUTE and abs(now() - self._made[0]) < timedelta(minutes=1):
            await asyncio.sleep(0.05)
        self._made.append(now())
