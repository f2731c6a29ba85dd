"""Decides what is done while calls to a model break off. Each may be billed, so few are made."""

from collections.abc import Sequence
from datetime import timedelta
from enum import Enum, auto

from ghconv.domain.spend import Totals

CALLS_IN_A_ROW = 3
"""So many calls that broke off are an outage."""
PROBE_EVERY = timedelta(seconds=30)
SHARE_OF_THE_DAY, SHARE_AFTER_A_PROBE = 0.1, 0.5
"""Calls that broke off take at most so much of each daily limit, so that an outage cannot use up the day."""


class Step(Enum):
    CALL = auto()
    PROBE = auto()  # A call of a few tokens finds out whether the model is back.
    AWAIT_THE_PROBE = auto()
    COME_BACK_LATER = auto()


def is_an_outage(broken_off: Sequence[bool]) -> bool:
    """`broken_off` tells of the latest calls that have ended."""
    return len(broken_off) >= CALLS_IN_A_ROW and all(broken_off)


def step_in_an_outage(age: timedelta, *, has_ended: bool) -> Step:
    """Decides by the latest call, so that all requests share one probe."""
    if not timedelta(0) <= age < PROBE_EVERY:  # The clock may have been set back.
        return Step.PROBE
    return Step.COME_BACK_LATER if has_ended else Step.AWAIT_THE_PROBE


def part_to_book(limits: Totals, share: float, booked: Totals, tokens: int, usd: float | None) -> float:
    """Returns how much of a call that broke off fits in a `share` of the limits, beside those `booked`."""
    parts = [1, (limits.daily_tokens * share - booked.daily_tokens) / tokens]
    if usd:
        parts.append((limits.daily_usd * share - booked.daily_usd) / usd)
        parts.append((limits.person_daily_usd * share - booked.person_daily_usd) / usd)
    return max(min(parts), 0)
