"""Decides what a model call may cost, and what is done while calls break off.

A call that breaks off may still be billed, so few are made during an outage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import Enum, auto

from ghconv.domain.errors import OverBudgetError
from ghconv.domain.spend import Totals

CALLS_IN_A_ROW = 3
"""The number of calls in a row that must break off for it to count as an outage."""
PROBE_EVERY = timedelta(seconds=30)
SHARE_OF_THE_DAY, SHARE_AFTER_A_PROBE = 0.1, 0.5
"""Calls that broke off take at most so much of each daily limit, so that an outage cannot use up the day."""
_KEPT_FOR_OTHERS = 0.1  # No one person can use this share of the day, whatever the model costs.
NOTHING_SPENT = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0, turn_usd=0)


@dataclass(frozen=True, kw_only=True)
class Account:
    """Names whom a model call is charged to."""

    turn: str
    person: str
    repo: str | None
    thread: str | None


@dataclass(frozen=True)
class Price:
    """Holds the most that one call costs, in US dollars."""

    prompt: float
    per_output_token: float


@dataclass(frozen=True, kw_only=True)
class CallEstimate:
    """Holds the most that one call takes. With no price, only the limits on tokens bind it."""

    input_tokens: int
    output_tokens: int
    price: Price | None
    least_output: int = 500
    """With less room than this, an answer is not worth asking for."""

    @property
    def least_room(self) -> int:
        return min(self.least_output, self.output_tokens)

    def usd(self, output_tokens: int) -> float | None:
        return self.price.prompt + self.price.per_output_token * output_tokens if self.price else None


@dataclass(frozen=True)
class Reservation:
    """Holds the place in the budget of a call that is about to be made."""

    id: int
    output_tokens: int
    spent: Totals
    """What had been spent before this call, or is kept for other people."""
    is_a_probe: bool
    """Says that a probe of an outage is to be made, in place of the call that was asked for."""


@dataclass(frozen=True)
class Reserve:
    """Says what a call must leave of the budget, so that a last call can follow it."""

    input_tokens: int
    daily: bool
    """Says whether the daily limits must leave it too, and not only `turn_tokens`."""


def kept_for_others(limits: Totals) -> Totals:
    tokens, usd = limits.daily_tokens * _KEPT_FOR_OTHERS, limits.daily_usd * _KEPT_FOR_OTHERS
    return replace(NOTHING_SPENT, daily_tokens=tokens, daily_usd=usd)


def output_allowed(limits: Totals, spent: Totals, with_reserved: Totals, need: CallEstimate) -> int | None:
    """Returns the output cap, or None if running calls are in the way: most cost less than they reserve."""
    limit, room = _tightest(limits, spent, need)
    if room < need.least_room:
        fresh_day = kept_for_others(limits)
        raise OverBudgetError(limit, fits_a_day=_tightest(limits, fresh_day, need)[1] >= need.least_room)
    return room if _tightest(limits, with_reserved, need)[1] >= room else None


def less_reserve(limits: Totals, last_call: CallEstimate, *, daily: bool) -> Totals:
    """Returns the limits that leave room for a last call: the turn's, and with `daily` the others too."""
    tokens = last_call.input_tokens + last_call.output_tokens
    usd = last_call.usd(last_call.output_tokens) or 0
    if not daily:
        return replace(limits, turn_tokens=limits.turn_tokens - tokens, turn_usd=limits.turn_usd - usd)
    return limits.plus(-tokens, -usd)


def input_allowed(limits: Totals, spent: Totals, like: CallEstimate, *, daily: bool) -> int:
    """Returns the longest prompt that a call can have, if its output and its prices are those of `like`."""
    rooms = [limits.turn_tokens - spent.turn_tokens - like.output_tokens]
    usd = limits.turn_usd - spent.turn_usd
    if daily:
        rooms.append(limits.daily_tokens - spent.daily_tokens - like.output_tokens)
        usd = min(usd, limits.daily_usd - spent.daily_usd, limits.person_daily_usd - spent.person_daily_usd)
    if (price := like.price) and price.prompt:
        rooms.append((usd - price.per_output_token * like.output_tokens) / price.prompt * like.input_tokens)
    return int(min(rooms))


def _tightest(limits: Totals, used: Totals, need: CallEstimate) -> tuple[str, int]:
    """Returns the name of the limit that leaves a call the fewest output tokens, and that number."""
    left = {name: limit - getattr(used, name) for name, limit in vars(limits).items()}
    rooms = {name: left[name] - need.input_tokens for name in ("daily_tokens", "turn_tokens")}
    if price := need.price:
        for name in ("daily_usd", "person_daily_usd", "turn_usd"):
            spare, each = left[name] - price.prompt, price.per_output_token
            rooms[name] = spare / each if each else math.copysign(math.inf, spare)
    # A turn that is too large stays so tomorrow.
    exceeded = [name for name in ("turn_tokens", "turn_usd") if rooms.get(name, math.inf) < need.least_room]
    name = exceeded[0] if exceeded else min(rooms, key=rooms.__getitem__)
    return name, int(max(min(rooms[name], need.output_tokens), 0))


class OutageStep(Enum):
    """Names what a request does next, when the model may be down."""

    CALL = auto()
    PROBE = auto()  # A call of a few tokens finds out whether the model is back.
    AWAIT_THE_PROBE = auto()
    COME_BACK_LATER = auto()


def is_an_outage(broken_off: Sequence[bool]) -> bool:
    """Says whether the model is down, given whether each of its latest calls broke off."""
    return len(broken_off) >= CALLS_IN_A_ROW and all(broken_off)


def step_in_an_outage(age: timedelta, *, has_ended: bool) -> OutageStep:
    """Decides what a request does, by the age of the latest call, so that all requests share one probe."""
    if not timedelta(0) <= age < PROBE_EVERY:  # The clock may have been set back.
        return OutageStep.PROBE
    return OutageStep.COME_BACK_LATER if has_ended else OutageStep.AWAIT_THE_PROBE


def part_to_book(limits: Totals, share: float, booked: Totals, tokens: int, usd: float | None) -> float:
    """Returns how much of a call that broke off fits in a `share` of the limits, beside those `booked`."""
    parts = [1, (limits.daily_tokens * share - booked.daily_tokens) / tokens]
    if usd:
        parts.append((limits.daily_usd * share - booked.daily_usd) / usd)
        parts.append((limits.person_daily_usd * share - booked.person_daily_usd) / usd)
    return max(min(parts), 0)
