"""How long an answer the budget leaves room for."""

import math

from ghconv.domain.errors import OverBudgetError
from ghconv.domain.spend import Need, Totals

_SHORTEST = 500  # With less room than this, an answer is not worth asking for.


def output_allowed(limits: Totals, spent: Totals, with_reserved: Totals, need: Need) -> int | None:
    """`None` if calls that are under way are in the way: most end up costing far less than they reserved."""
    limit, room = _tightest(limits, spent, need)
    if room < min(_SHORTEST, need.output_tokens):
        fresh_day = Totals(turn_tokens=0, daily_tokens=0, daily_usd=0, person_daily_usd=0)
        raise OverBudgetError(
            limit, fits_a_day=_tightest(limits, fresh_day, need)[1] >= min(_SHORTEST, need.output_tokens)
        )
    return room if _tightest(limits, with_reserved, need)[1] >= room else None


def _tightest(limits: Totals, used: Totals, need: Need) -> tuple[str, int]:
    left = {name: limit - getattr(used, name) for name, limit in vars(limits).items()}
    rooms = {name: left[name] - need.input_tokens for name in ("daily_tokens", "turn_tokens")}
    if price := need.price:
        for name in ("daily_usd", "person_daily_usd"):
            spare = left[name] - price.prompt
            rooms[name] = (
                spare / price.per_output_token if price.per_output_token else math.copysign(math.inf, spare)
            )
    # A turn that is too large stays so tomorrow.
    name = (
        "turn_tokens"
        if rooms["turn_tokens"] < min(_SHORTEST, need.output_tokens)
        else min(rooms, key=rooms.__getitem__)
    )
    return name, int(max(min(rooms[name], need.output_tokens), 0))
