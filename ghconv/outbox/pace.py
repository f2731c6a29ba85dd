"""Keeps under GitHub's limits on creating content."""

from collections import deque
from collections.abc import Iterable
from datetime import datetime, timedelta

LIMITS = ((80, timedelta(minutes=1)), (500, timedelta(hours=1)))
MEMORY = max(window for _, window in LIMITS)


class Pace:
    def __init__(self, earlier: Iterable[datetime] = ()) -> None:
        self._writes = deque(sorted(earlier), maxlen=max(limit for limit, _ in LIMITS))

    def claim(self, now: datetime, *, share: float = 1) -> datetime | None:
        """Count a write, if less than this share of each limit is used. If not, say when that will be."""
        free_at = now
        for limit, window in LIMITS:
            if len(self._writes) >= (allowed := int(limit * share)):
                free_at = max(free_at, self._writes[-allowed] + window)
        if free_at > now:
            return free_at
        self._writes.append(now)
        return None
