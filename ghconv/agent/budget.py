"""Works out how long an answer the budget leaves room for."""

import math

from ghconv.domain.errors import OverBudgetError
from ghconv.domain.spend import CallEstimate, Totals


def output_allowed(limits: Totals, spent: Totals, with_reserved: Totals, need: CallEstimate) -> int | None:
    """Returns the output cap, or None if running calls are in the way: most cost less than they reserve."""
    limit, room = _tightest(limits, spent, need)
    if room < need.least_room:
        fresh_day = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0)
        raise OverBudgetError(limit, fits_a_day=_tightest(limits, fresh_day, need)[1] >= need.least_room)
    return room if _tightest(limits, with_reserved, need)[1] >= room else None


def less_reserve(limits: Totals, last_call: CallEstimate, *, daily: bool) -> Totals:
    """Returns the limits that leave room for a last call: `turn_tokens`, and with `daily` the others too."""
    tokens = last_call.input_tokens + last_call.output_tokens
    return limits.plus(-tokens, -(last_call.usd(last_call.output_tokens) or 0), daily=daily)


def input_allowed(limits: Totals, spent: Totals, like: CallEstimate, *, daily: bool) -> int:
    """Returns the longest prompt that a call can have, if its output and its prices are those of `like`."""
    rooms = [limits.turn_tokens - spent.turn_tokens - like.output_tokens]
    if daily:
        rooms.append(limits.daily_tokens - spent.daily_tokens - like.output_tokens)
    if daily and (price := like.price) and price.prompt:
        usd = min(limits.daily_usd - spent.daily_usd, limits.person_daily_usd - spent.person_daily_usd)
        rooms.append((usd - price.per_output_token * like.output_tokens) / price.prompt * like.input_tokens)
    return int(min(rooms))


def _tightest(limits: Totals, used: Totals, need: CallEstimate) -> tuple[str, int]:
    left = {name: limit - getattr(used, name) for name, limit in vars(limits).items()}
    rooms = {name: left[name] - need.input_tokens for name in ("daily_tokens", "turn_tokens")}
    if price := need.price:
        for name in ("daily_usd", "person_daily_usd"):
            spare, each = left[name] - price.prompt, price.per_output_token
            rooms[name] = spare / each if each else math.copysign(math.inf, spare)
    # A turn that is too large stays so tomorrow.
    name = "turn_tokens" if rooms["turn_tokens"] < need.least_room else min(rooms, key=rooms.__getitem__)
    return name, int(max(min(rooms[name], need.output_tokens), 0))
