"""Tells the age of what is remembered, also when the wall clock has been set back since."""

import math
import time


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._monotonic = time.time(), time.monotonic()

    @property
    def seconds(self) -> float:
        """Returns the time since it was made. What began in the future counts as older than any limit.

        The monotonic clock misses a machine's sleep, and the wall clock can go back, so the larger counts.
        """
        by_wall = time.time() - self._wall
        return math.inf if by_wall < 0 else max(by_wall, time.monotonic() - self._monotonic)
