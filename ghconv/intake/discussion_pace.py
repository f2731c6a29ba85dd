"""Paces the sweep of one installation's discussions by GraphQL's points."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import msgspec

from ghconv.db.facts import DISCUSSION_PACES, Facts
from ghconv.domain.feeds import Quota

_POINTS_A_MINUTE = 30  # That is 1,800 an hour, and the sweep's share is half of at least 5,000.
_POINTS_FOR_A_LONG_ONE = 5  # A minute.
_FEW_PAGES = 9
_LONGEST_SAVING = timedelta(minutes=30)
_LARGEST_BATCH = 25


@dataclass
class Pace:
    """It is stored, since a sweep that cron starts would otherwise forget what the last one spent."""

    filled_at: datetime
    allowance: float = _POINTS_A_MINUTE
    """The points that the sweep may still spend. A large look leaves it in debt."""
    quota: Quota | None = None
    batch_size: int = _LARGEST_BATCH
    """How many repositories one look may serve."""
    resting: dict[str, datetime] = field(default_factory=dict)
    """It holds, by repository id and number, until when each long discussion is not read again."""

    def fill(self, at: datetime) -> None:
        passed = min(max(at - self.filled_at, timedelta()), _LONGEST_SAVING)
        earned = _POINTS_A_MINUTE * (passed / timedelta(minutes=1))
        self.allowance, self.filled_at = min(self.allowance, _POINTS_A_MINUTE) + earned, at
        self.resting = {key: until for key, until in self.resting.items() if until > at}

    def spend(self, points: int) -> None:
        self.allowance -= points
        self.quota = self.quota and replace(self.quota, remaining=self.quota.remaining - points)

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
        """GitHub does not say which repository a timeout is due to, so batches shrink until it is alone."""
        self.spend(repos)  # Its cost is unknown. A look takes about a point for each repository.
        if repos > 1:
            self.batch_size = repos // 2


async def load_paces(facts: Facts) -> dict[str, Pace]:
    """Returns them by installation."""
    return msgspec.json.decode(await facts.get(DISCUSSION_PACES) or "{}", type=dict[str, Pace])


async def save_paces(facts: Facts, paces: Mapping[str, Pace]) -> None:
    await facts.set(DISCUSSION_PACES, msgspec.json.encode(paces).decode())
