"""Ends requests that take too long. One timer serves all, since a timer for each cost a tenth of intake."""

import asyncio
import time
from typing import Any

_TICK_SECONDS = 0.25


class Watchdog:
    def __init__(self) -> None:
        self._deadlines: dict[asyncio.Task[Any], float] = {}
        self._is_ticking = False

    def allow(self, request: asyncio.Task[Any], seconds: float) -> None:
        """Cancels a request unless it is released, or allowed more time, within these seconds."""
        self._deadlines[request] = time.monotonic() + seconds
        if not self._is_ticking:
            self._tick()

    def release(self, request: asyncio.Task[Any]) -> bool:
        """Stops watching a request. Returns false if it is too late, and the request has been cancelled."""
        return self._deadlines.pop(request, None) is not None

    def _tick(self) -> None:
        for request, deadline in list(self._deadlines.items()):
            if deadline < time.monotonic():
                del self._deadlines[request]
                request.cancel()
        self._is_ticking = bool(self._deadlines)
        if self._is_ticking:
            asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
