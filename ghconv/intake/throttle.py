"""Spaces out a large sweep's requests. GitHub's secondary limits count the free ones too."""

import asyncio
from collections import deque
from datetime import datetime, timedelta

from ghconv.domain.clock import now

_A_MINUTE = 280  # Under 300, with room for further pages, tokens and redirects, which are not counted.


class Throttle:
    """Counts the requests of one installation."""

    def __init__(self) -> None:
        self.on = False
        self._made: deque[datetime] = deque(maxlen=_A_MINUTE)

    async def take(self) -> None:
        # A request that lies in the future was made before the clock was set back.
        while self.on and len(self._made) == _A_MINUTE and abs(now() - self._made[0]) < timedelta(minutes=1):
            await asyncio.sleep(0.05)
        self._made.append(now())
