"""Holds the sums of what model calls have cost, and the limits on them."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Totals:
    """Holds the limits of `[budget]`, or what has been spent against them."""

    turn_tokens: float
    daily_tokens: float
    daily_usd: float
    person_daily_usd: float
    turn_usd: float = math.inf
    """No setting limits this. A turn that is part of larger work is given what is left of that."""

    def plus(self, tokens: float, usd: float) -> "Totals":
        return Totals(
            turn_tokens=self.turn_tokens + tokens,
            daily_tokens=self.daily_tokens + tokens,
            daily_usd=self.daily_usd + usd,
            person_daily_usd=self.person_daily_usd + usd,
            turn_usd=self.turn_usd + usd,
        )


@dataclass(frozen=True)
class Usage:
    """Holds what one person, thread or other name has spent."""

    name: str | None
    calls: int
    tokens: int
    usd: float | None
    """The cost of those calls that have a price."""
    unpriced_tokens: int
