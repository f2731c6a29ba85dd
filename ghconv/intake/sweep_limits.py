"""Keeps the sweep within GitHub's limits: which repositories it reads, how fast, and when it stops."""

import asyncio
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import msgspec

from ghconv.db.facts import DISCUSSION_PACES, Facts
from ghconv.domain.clock import now
from ghconv.domain.feeds import Quota
from ghconv.intake.cursors import Cursor

FEW = 100
"""Up to this many repositories, each is checked on every sweep."""
QUIET_AFTER = timedelta(minutes=10)

_OVERDUE = timedelta(minutes=12)  # So that each is read within 15, though a sweep itself takes a while.
_MOST_HINTED = 25
_MOST_LIVELY = 15
_REQUESTS_A_MINUTE = 280  # Under 300, since further pages, tokens and redirects are not counted.
_POINTS_A_MINUTE = 30  # That is 1,800 an hour, and the sweep's share is half of at least 5,000.
_POINTS_FOR_A_LONG_ONE = 5  # One long discussion may spend so many a minute.
_FEW_PAGES = 9
_LONGEST_SAVING = timedelta(minutes=30)
_LARGEST_BATCH = 25


def is_quiet(cursor: Cursor) -> bool:
    """Says whether a repository was read well after its last activity. Two lists then tell of any more."""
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
    overdue = [cursor for cursor in waiting if next_sweep - cursor.checked_at > _OVERDUE]
    urgent = [cursor for cursor in waiting if cursor.repo.id in hinted][:_MOST_HINTED]
    # Search does not see a follow-up that has no mention.
    lively = [cursor for cursor in waiting if cursor.repo.id in talking or not is_quiet(cursor)]
    chosen = (*urgent, *lively[:_MOST_LIVELY], *waiting[: max(FEW, len(overdue))])
    return list({cursor.repo.id: cursor for cursor in chosen}.values())


def is_quota_low(quota: Quota | None, now: datetime, *, routine: bool) -> bool:
    """Says whether to stop: replies keep a tenth of the quota, and a large routine round leaves half."""
    if quota is None or quota.reset_at <= now:
        return False
    kept = quota.limit // 2 + 30 if routine else quota.limit // 10
    return quota.remaining < kept


class Throttle:
    """Spaces out one installation's requests. GitHub's secondary limits count the free ones too."""

    def __init__(self) -> None:
        self.on = False
        self._made: deque[datetime] = deque(maxlen=_REQUESTS_A_MINUTE)

    async def take(self) -> None:
        """Waits until one more request may be made, and counts it."""
        while self.must_wait():
            await asyncio.sleep(0.05)
        self._made.append(now())

    def must_wait(self) -> bool:
        if not self.on or len(self._made) < _REQUESTS_A_MINUTE:
            return False
        # A request that lies in the future was made before the clock was set back.
        return abs(now() - self._made[0]) < timedelta(minutes=1)


@dataclass
class DiscussionPace:
    """Paces the sweep of one installation's discussions by GraphQL's points.

    It is stored, since a sweep that cron starts would otherwise forget what the last one spent.
    """

    filled_at: datetime
    allowance: float = _POINTS_A_MINUTE
    """The points that the sweep may still spend. A large look leaves it in debt."""
    quota: Quota | None = None
    batch_size: int = _LARGEST_BATCH
    """How many repositories one look may serve."""
    resting: dict[str, datetime] = field(default_factory=dict)
    """Until when each long discussion is not read again, by its thread's key."""

    def fill(self, at: datetime) -> None:
        """Adds the points that the time since the last sweep has earned."""
        passed = min(max(at - self.filled_at, timedelta()), _LONGEST_SAVING)
        earned = _POINTS_A_MINUTE * (passed / timedelta(minutes=1))
        self.allowance, self.filled_at = min(self.allowance, _POINTS_A_MINUTE) + earned, at
        self.resting = {key: until for key, until in self.resting.items() if until > at}

    def spend(self, points: int) -> None:
        self.allowance -= points
        if self.quota:
            self.quota = replace(self.quota, remaining=self.quota.remaining - points)

    def record_length(self, key: str, points: int) -> None:
        """Spends what a discussion's further pages have cost, and keeps it to its share of the allowance."""
        self.spend(points)
        if points > _FEW_PAGES:
            self.resting[key] = self.filled_at + timedelta(minutes=points / _POINTS_FOR_A_LONG_ONE)

    def record_look(self, points: int, quota: Quota | None) -> None:
        self.spend(points)
        self.quota = quota or self.quota
        self.batch_size = min(self.batch_size * 2, _LARGEST_BATCH)

    def record_failed_look(self, repos: int) -> None:
        """Halves the batch, since GitHub does not say which repository a timeout is due to."""
        self.spend(repos)  # Its cost is unknown. A look takes about a point for each repository.
        if repos > 1:
            self.batch_size = repos // 2


async def load_paces(facts: Facts) -> dict[str, DiscussionPace]:
    """Returns the pace of each installation."""
    return msgspec.json.decode(await facts.get(DISCUSSION_PACES) or "{}", type=dict[str, DiscussionPace])


async def save_paces(facts: Facts, paces: Mapping[str, DiscussionPace]) -> None:
    await facts.set(DISCUSSION_PACES, msgspec.json.encode(paces).decode())
