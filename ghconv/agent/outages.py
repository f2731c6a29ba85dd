"""Decides what is done while calls to a model break off. Each may be billed, so few are made."""

from collections.abc import Sequence
from datetime import timedelta
from enum import Enum, auto

from ghconv.domain.spend import Totals

CALLS_IN_A_ROW = 3
"""So many calls that broke off are an outage."""
PROBE_EVERY = timedelta(seconds=30)
_SHARE_OF_THE_DAY = 0.1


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


def share_to_book(limits: Totals, booked: Totals, tokens: int, usd: float | None) -> float:
    """Returns how much of a call that broke off counts. All such calls share a tenth of the day."""
    shares = [1, (limits.daily_tokens * _SHARE_OF_THE_DAY - booked.daily_tokens) / tokens]
    if usd:
        shares.append((limits.daily_usd * _SHARE_OF_THE_DAY - booked.daily_usd) / usd)
        shares.append((limits.person_daily_usd * _SHARE_OF_THE_DAY - booked.person_daily_usd) / usd)
    return max(min(shares), 0)
